"""From a pretrained model's files to a describer, with one message for whatever goes wrong."""

from __future__ import annotations

import logging
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from transformers import AutoConfig, AutoProcessor
from transformers.models.auto.modeling_auto import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES

from tracecap.api.backends.pretrained import DEFAULT, DETECTOR, REVISIONS, SETTINGS
from tracecap.api.inputs import PathLike
from tracecap.errors import TracecapError
from tracecap.files.hub import ModelFiles, Progress, find_model, weight_files
from tracecap.files.memory import explaining_memory, require_memory
from tracecap.files.quiet import quiet_transformers
from tracecap.model.config import Config, DecodeConfig
from tracecap.model.decoding.hints import Detection
from tracecap.model.devices import Compute
from tracecap.model.networks.linear import fastest_linear, float_linear
from tracecap.model.steering.describer import Describer
from tracecap.model.steering.zooming import Zooming, is_smolvlm

_FOR_WHOLE = DecodeConfig(beam=3)
_FOR_BOX = DecodeConfig()
_MOST_BEAMS = 16
_BATCH = {"cpu": 12, "cuda": 64}
_WORTH_A_DETECTOR = 200e6  # bytes of weights. The detector should not outweigh the model it helps

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Loaded:
    describer: Describer
    decode: tuple[DecodeConfig, DecodeConfig]
    """For whole pictures, and for boxes."""
    detector: tuple[Path, ...]
    """The weights of the detector that helps it, if one does."""
    batch: int


def fetch(
    files: ModelFiles, weights: PathLike | None, progress: Progress | None = None
) -> tuple[Any, tuple[Path, ...]]:
    """Download what is missing, if it can be used. Returns its config and its detector's files."""
    if (
        kind := str(files.config.get("model_type"))
    ) not in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES:
        raise TracecapError(
            f"{files.name} is of the type {kind!r}, which transformers cannot describe a picture "
            f"with. Give an image-text-to-text model, such as {DEFAULT}."
        )
    with _explained(files.name):
        config = AutoConfig.from_pretrained(files.folder, trust_remote_code=False)
        tuned = is_smolvlm(config)
    require_memory(_memory(files, Compute.local(), tuned), files.name)
    files.fetch(progress)
    return config, _detector_weights(files, weights, progress) if tuned else ()


def load_describer(
    files: ModelFiles, weights: PathLike | None, decode: Mapping[str, object]
) -> Loaded:
    settings, compute, folder = _settings(decode), Compute.local(), files.folder
    config, detector = fetch(files, weights)
    tuned = is_smolvlm(config)
    describer: Describer
    with _explained(files.name):
        processor = AutoProcessor.from_pretrained(folder, trust_remote_code=False)
        if tuned:
            detect = _Detector(detector[0], compute.device) if detector else None
            describer = Zooming(folder, config, processor, compute, settings, detect)
        else:
            from tracecap.model.steering.cropping import Cropping

            describer = Cropping(folder, processor, compute, settings)
    return Loaded(describer, settings, detector, _BATCH[compute.device.type] if tuned else 1)


def _settings(decode: Mapping[str, object]) -> tuple[DecodeConfig, DecodeConfig]:
    if others := [name for name in decode if name not in SETTINGS]:
        raise TracecapError(
            f"{others[0]} is for trained runs. A pretrained model takes {' and '.join(SETTINGS)}."
        )
    whole, box = (Config(decode=each).changed(decode).decode for each in (_FOR_WHOLE, _FOR_BOX))
    if whole.beam > _MOST_BEAMS:
        raise TracecapError(f"decode.beam is {whole.beam:,}, and the limit is {_MOST_BEAMS}.")
    return whole, box


def _memory(files: ModelFiles, compute: Compute, tuned: bool) -> int:
    """Roughly what it needs beyond torch itself. Most models are published in 16 bits."""
    described = files.config.get("dtype") or files.config.get("torch_dtype")
    parameters = files.weight_bytes // (4 if described == "float32" else 2)
    if compute.device.type != "cpu":
        return 0 if tuned else files.weight_bytes
    if tuned and fastest_linear(compute.device, few_rows=True) is not float_linear:
        return 3 * parameters  # one for the weights, and the rest for the detector and a batch
    return 5 * parameters


def _detector_weights(
    files: ModelFiles, weights: PathLike | None, progress: Progress | None
) -> tuple[Path, ...]:
    """A model in a folder may be on a machine without a network, and can do without."""
    if weights is None and files.weight_bytes < _WORTH_A_DETECTOR:
        return ()
    name = DETECTOR if weights is None else os.fspath(weights)
    try:
        found = find_model(name, REVISIONS.get(name), needs=())
        if found.config.get("model_type") != "detr":
            raise TracecapError(f"{name} is not a DETR, such as {DETECTOR}. Check --weights.")
        return tuple(weight_files(found.fetch(progress)))
    except TracecapError as error:
        if weights is not None or files.revision is not None:
            raise
        log.warning(
            f"Going on without a detector, so circled things are named less often. Name a copy "
            f"with --weights. {error}"
        )
        return ()


class _Detector:
    """Loaded when the first box comes, since a whole picture's caption needs none."""

    def __init__(self, checkpoint: Path, device: torch.device) -> None:
        self._checkpoint, self._device, self._loading = checkpoint, device, threading.Lock()
        self._detector: Any = None

    def __call__(self, picture: Image.Image) -> list[Detection]:
        from tracecap.pipeline.extractors.objects import ObjectDetector

        with self._loading:
            self._detector = self._detector or ObjectDetector(self._checkpoint, self._device)
        return self._detector(picture)


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        with explaining_memory(name), quiet_transformers():
            yield
    except TracecapError:
        raise
    except Exception as error:  # each of transformers' readers has its own errors
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        mend = "If its files are damaged, copy or download them again."
        advice = "Install what it needs." if isinstance(error, ImportError) else mend
        raise TracecapError(f"Cannot load {name} ({cause}). {advice}") from error
