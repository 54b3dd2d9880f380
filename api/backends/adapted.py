"""A pretrained model with a run's adapters behind a `Captioner`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from tracecap.api.backends.pretrained import PretrainedModel, checked_settings
from tracecap.files.hub import CONFIG, read_json
from tracecap.model.families.pretrained import DECODE
from tracecap.model.run import Run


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
        recorded = run.record.config.flat()
        own = {name: recorded[name] for name in DECODE if recorded[name] != DECODE[name]}
        decode, adapters = own | dict(checked_settings(decode)), run.weights_in(checkpoint)
        super().__init__(run.base_files, detector, decode, adapters)
        self.name, self._run = run.folder.absolute().name, run

    def __str__(self) -> str:
        return f"{self._run.folder}: {self._run.record.preset}"
