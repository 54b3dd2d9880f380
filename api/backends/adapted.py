"""A pretrained model with a run's adapters behind a `Captioner`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from tracecap.api.backends.pretrained import PretrainedModel, checked_settings
from tracecap.files.hub import CONFIG, read_json
from tracecap.model.families.pretrained import DECODE
from tracecap.model.run import Run

_GROWN = 1e-3  # a root mean square that a few steps reach


class AdaptedModel(PretrainedModel):
    """It is steered and decoded as its base is, so untrained adapters change no word."""

    def __init__(
        self, run: Run, decode: Mapping[str, object], checkpoint: str | None = None
    ) -> None:
        assert run.base
        detector = None
        config = Path(run.weights or "", CONFIG)
        if run.weights and config.is_file() and read_json(config).get("model_type") == "detr":
            detector, run = run.weights, replace(run, weights=None)
        adapters = run.weights_in(checkpoint)
        decode = _search(run, adapters) | dict(checked_settings(decode))
        super().__init__(run.base_files, detector, decode, adapters)
        self.name, self._run = run.folder.absolute().name, run

    def __str__(self) -> str:
        return f"{self._run.folder}: {self._run.record.preset}"


def _search(run: Run, adapters: Mapping[str, Tensor]) -> dict[str, object]:
    """Training leaves the model less sure of each word, so that plain beam search would take the
    shortest caption. The length penalty that makes up for it grows from zero with the adapters."""
    grown = torch.cat([each.flatten() for name, each in adapters.items() if ".lora_B." in name])
    share = min(1, round(grown.square().mean().sqrt().item() / _GROWN, 2))
    own = run.record.config.decode
    beams = {"decode.beam": own.beam} if own.beam != DECODE["decode.beam"] else {}  # boxes keep one
    return {**beams, "decode.length_penalty": share * own.length_penalty}
