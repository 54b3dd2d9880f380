"""From a pretrained model's files to a describer."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from tracecap.errors import TracecapError
from tracecap.files.hub import ModelFiles
from tracecap.files.memory import require_memory
from tracecap.files.quiet import loading
from tracecap.model.config import Config, DecodeConfig
from tracecap.model.decoding.hints import Detection
from tracecap.model.devices import Compute
from tracecap.model.steering.describer import Describer
from tracecap.model.steering.zooming import Zooming
from tracecap.vlm.linear import fastest_linear, float_linear
from tracecap.vlm.published import is_smolvlm, read_config, read_processor

_FOR_WHOLE = DecodeConfig(beam=3)
_FOR_BOX = DecodeConfig()
_MOST_BEAMS = 16
_BATCH = {"cpu": 12, "cuda": 64}


@dataclass(frozen=True)
class Loaded:
    describer: Describer
    decode: tuple[DecodeConfig, DecodeConfig]
    """For whole pictures, and for boxes."""
    detector: tuple[Path, ...]
    """The weights of the detector that helps it, if one does."""
    batch: int


def load_describer(
    files: ModelFiles,
    fetch_detector: Callable[[], list[Path]],
    decode: Mapping[str, object],
    adapters: Mapping[str, torch.Tensor],
) -> Loaded:
    """Nothing large is downloaded until it is known that it can be used."""
    settings, compute, folder = _settings(decode), Compute.local(), files.folder
    config = read_config(files)
    tuned = is_smolvlm(config)
    require_memory(_memory(files, compute, tuned), files.name)
    files.fetch()
    detector = tuple(fetch_detector()) if tuned else ()
    describer: Describer
    processor = read_processor(files)
    with loading(files.name):
        if tuned:
            detect = _Detector(detector[0], compute.device) if detector else None
            describer = Zooming(folder, config, processor, compute, settings, detect, adapters)
        else:
            from tracecap.model.steering.cropping import Cropping

            describer = Cropping(folder, processor, compute, settings)
    return Loaded(describer, settings, detector, _BATCH[compute.device.type] if tuned else 1)


def _settings(decode: Mapping[str, object]) -> tuple[DecodeConfig, DecodeConfig]:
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


class _Detector:
    """Loaded when the first box comes, since a whole picture's caption needs none."""

    def __init__(self, checkpoint: Path, device: torch.device) -> None:
        self._checkpoint, self._device, self._loading = checkpoint, device, threading.Lock()
        self._detector: Any = None

    def __call__(self, picture: Image.Image) -> list[Detection]:
        from tracecap.pipeline.extractors.detr_network import ObjectDetector

        with self._loading:
            self._detector = self._detector or ObjectDetector(self._checkpoint, self._device)
        return self._detector(picture)
