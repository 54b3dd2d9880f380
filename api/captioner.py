"""Captioning a raw photograph: the pipeline's own extractor and windows, and a run's model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from tracecap.errors import BadRecord, TracecapError
from tracecap.model.devices import Compute
from tracecap.model.explanation import Caption, caption_one
from tracecap.model.run import Run
from tracecap.pipeline.detectors.detection import detect
from tracecap.pipeline.detectors.extractor import Extractor, resolve
from tracecap.pipeline.detectors.settings import DetectorSettings
from tracecap.pipeline.readers.traces import Trace
from tracecap.pipeline.windows import cut_windows
from tracecap.store.regions import Regions
from tracecap.store.tau import milliseconds


class Captioner:
    def __init__(
        self, folder: Path, decode: Mapping[str, object] | None = None, weights: str | None = None
    ) -> None:
        """`weights` says where the detector's weights are, if they have moved since training."""
        self.run, self._weights, self._compute = Run.open(folder), weights, Compute.local()
        self.config = self.run.record.config.for_decoding(decode or {})
        self._model = self.run.trained_model().to(self._compute.device)
        self._generator = torch.Generator(self._compute.device).manual_seed(self.config.decode.seed)

    def regions(self, image: Path) -> Regions:
        [(_, found)] = detect(self._extractor, [image])
        if isinstance(found, BadRecord):
            raise TracecapError(f"{image}: {found}")
        return found

    def windows(self, trace: Trace | None, tau: float | None = None) -> np.ndarray:
        """The trace as the model reads it: at the run's τ, unless another is given."""
        if not self.config.model.trace:
            return np.empty((0, 5), np.float32)
        if trace is None or len(trace.t) == 0:
            raise TracecapError(
                f"{self.run.folder} was trained to follow a trace. Give one that has points, with "
                "--trace FILE, or train a run with --set model.trace=false."
            )
        tau_ms = self.run.record.tau_ms if tau is None else milliseconds(tau)
        windows = cut_windows(trace.x, trace.y, trace.t, tau_ms)
        if len(windows) > self.config.data.max_windows:
            raise TracecapError(
                f"The trace makes {len(windows):,} windows, and {self.run.folder} reads up to "
                f"{self.config.data.max_windows:,}. Shorten it, or give a larger --tau."
            )
        return windows

    def caption(self, regions: Regions, windows: np.ndarray) -> Caption:
        with self._compute.autocast():
            return caption_one(
                self._model, self.run.vocabulary, self.config, regions, windows, self._generator
            )

    @cached_property
    def _extractor(self) -> Extractor:
        features = self.run.record.features
        if features.extractor["detector"] == "imported":
            raise TracecapError(
                f"{self.run.folder} was trained on imported features, so it has no detector to "
                "read a new photograph with. `evaluate` captions the images of its store; to "
                "caption others, train on features from `extract-features`."
            )
        settings = DetectorSettings(**features.settings)
        extractor = resolve(replace(settings, weights=self._weights or settings.weights))
        for key, value in extractor.identity.items():
            if value != features.extractor.get(key):
                raise TracecapError(
                    f"{extractor.checkpoint} does not give the detector that {self.run.folder} was "
                    f"trained on: '{key}' differs. Name the original weights with --weights."
                )
        return extractor
