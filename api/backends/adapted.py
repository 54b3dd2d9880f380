"""A pretrained model with a run's adapters behind a `Captioner`."""

from collections.abc import Mapping

from tracecap.api.backends.pretrained import PretrainedModel, checked_settings
from tracecap.model.families.pretrained import DECODE
from tracecap.model.run import Run


class AdaptedModel(PretrainedModel):
    """It is steered and decoded as its base is, so untrained adapters change no word."""

    def __init__(
        self, run: Run, decode: Mapping[str, object], checkpoint: str | None = None
    ) -> None:
        assert run.base
        recorded = run.record.config.flat()
        own = {name: recorded[name] for name in DECODE if recorded[name] != DECODE[name]}
        decode, adapters = own | dict(checked_settings(decode)), run.weights_in(checkpoint)
        super().__init__(run.base_files, None, decode, adapters)
        self.name, self._run = run.folder.absolute().name, run

    def __str__(self) -> str:
        return f"{self._run.folder}: {self._run.record.preset}"
