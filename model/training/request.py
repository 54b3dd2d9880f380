"""What `train` can be asked, with its defaults. A field is the flag of the same name."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True, kw_only=True)
class TrainRequest:
    store: Path = Path("store")
    run: Path = Path("run")
    preset: str | None = None
    """None: the settings of the run that is fine-tuned, or else the default preset."""
    init_from: Path | None = None
    steps: int | None = None
    seed: int | None = None
    tau: float | None = None
    features: str | None = None
    """None, here and for `tau`: the run's own, or its parent's, or else the store's latest."""
    settings: dict[str, Any] = field(default_factory=dict)
    """Those of `--set`, by dotted name."""

    @property
    def changes(self) -> dict[str, Any]:
        short = {"train.steps": self.steps, "train.seed": self.seed}
        return self.settings | {key: value for key, value in short.items() if value is not None}
