"""A run's own detector, found again and put to work on new photographs."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from tracecap.api.backends.backend import Source
from tracecap.api.inputs import ImageLike, photograph_of
from tracecap.concepts.lexicon import Lexicon
from tracecap.errors import BadRecord, TracecapError
from tracecap.model.run import Run
from tracecap.pipeline.classifier.checkpoint import Head, trained_head
from tracecap.pipeline.extractors.batching import detect
from tracecap.pipeline.extractors.extractor import Extractor, resolve
from tracecap.pipeline.extractors.grid import is_grid
from tracecap.pipeline.extractors.settings import DetectorSettings
from tracecap.pipeline.readers.images import Held
from tracecap.store.regions import Regions


class RegionFinder:
    def __init__(self, run: Run) -> None:
        self._run, self._features = run, run.record.features
        self.grid = is_grid(self._features.extractor["detector"])
        self.reads_photographs = bool(self._features.settings)  # imported features have none
        self._resolved: Extractor | None = None
        self._resolving = threading.Lock()

    @cached_property
    def head(self) -> Head | None:
        """The classifier behind grid features, unless they come from published weights."""
        return trained_head(self.extractor().checkpoint) if self.grid else None

    @property
    def lexicon(self) -> Lexicon:
        return self.head.lexicon if self.head else Lexicon.coco()

    def source(self, image: ImageLike | Regions, name: str) -> Source:
        """A photograph to read, or regions that are checked to fit the run."""
        if not isinstance(image, Regions):
            return photograph_of(image, name)
        boxes = np.asarray(image.boxes, np.float32)
        features, width = np.asarray(image.features, np.float16), self._features.width
        if not (boxes.size and boxes.shape[1:] == (4,) and features.shape == (len(boxes), width)):
            raise TracecapError(
                f"{name} has boxes {boxes.shape} and features {features.shape}, and "
                f"{self._run.folder} reads (N, 4) and (N, {width})."
            )
        if not (np.isfinite(features).all() and (np.abs(boxes - 0.5) <= 1).all()):
            raise TracecapError(
                f"{name} needs features that are finite in float16, and boxes from 0 to 1."
            )
        return Regions(boxes, features)

    def find(self, sources: Sequence[Source]) -> Iterator[tuple[int, Regions | BadRecord]]:
        """Each source's place, and its regions or why it has none, in any order."""
        places: dict[Path | Held, list[int]] = {}
        for place, source in enumerate(sources):
            if isinstance(source, Regions):
                yield place, source
            else:
                places.setdefault(source, []).append(place)
        if places:
            for photograph, found in detect(self.extractor(), list(places)):
                yield from ((place, found) for place in places[photograph])

    def extractor(self) -> Extractor:
        """The detector that made the run's features, checked to be that one."""
        with self._resolving:
            self._resolved = self._resolved or self._resolve()
            return self._resolved

    def _resolve(self) -> Extractor:
        folder = self._run.folder
        if not self.reads_photographs:
            raise TracecapError(
                f"{folder} was trained on imported features, so it has no detector to "
                "read a new photograph with. `evaluate` captions the images of its store; to "
                "caption others, train on features from `extract-features`."
            )
        settings = DetectorSettings(**self._features.settings)
        weights = self._run.weights or (settings.weights and self._run.followed(settings.weights))
        architecture = settings.architecture and self._run.followed(settings.architecture)
        extractor = resolve(replace(settings, weights=weights, architecture=architecture))
        for key, value in extractor.identity.items():
            if value != self._features.extractor.get(key):
                raise TracecapError(
                    f"{extractor.checkpoint or settings.detector} does not give the detector that "
                    f"{folder} was trained on: '{key}' differs. Name the original weights with "
                    "--weights, or install the version that it was trained with."
                )
        return extractor
