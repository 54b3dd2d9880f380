"""What a user can choose about a classifier. The defaults are the paper's (§4.2)."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class ClassifierSettings:
    images: Sequence[Path] = ()
    annotations: Mapping[str, Sequence[str]] = field(default_factory=dict)
    weights: str = "timm/resnet101.a1_in1k"
    """Where training starts: a timm name, a hub id, a folder, a file, or another store."""
    concepts: Path | None = None
    """A word list. None: that of `weights` if they are a classifier's, or else COCO's."""
    head_only: bool = False
    epochs: int = 50
    batch_size: int = 32
    max_bad: float = 0.05

    @property
    def recipe(self) -> dict[str, Any]:
        """Those that shape the training itself."""
        schedule = {} if self.head_only else {"epochs": self.epochs, "batch_size": self.batch_size}
        return {"head_only": self.head_only} | schedule
