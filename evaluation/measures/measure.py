"""The measures that `evaluate` adds to the standard metrics. Each is a mean, in percent."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

CONTROL = ("order-following", "grounding", "grounding-by-chance")
FLAWS = ("fragments", "repetition", "reference-fragments", "reference-repetition")
FACTS = "invented-facts"
CORRECTNESS = (
    "attention-correctness",
    "attention-correctness-peak",
    "attention-correctness-uniform",
    "attention-correctness-targets",
)
CHAIR = ("CHAIRi", "CHAIRs")
CIRCLING = ("names-circled", "names-other")
MEASURES = (*CONTROL, *FLAWS, FACTS, *CORRECTNESS, *CHAIR, *CIRCLING)


@dataclass(frozen=True)
class Measure:
    values: np.ndarray
    """One for each caption. NaN where the measure is not defined."""
    needs: str = ""
    """Why there is no mean, if every value is NaN."""
    weights: np.ndarray | None = None
    """For a mean over mentions, how many each caption has."""

    @classmethod
    def over_mentions(cls, sums: np.ndarray, counts: np.ndarray, needs: str) -> Measure:
        return cls(100 * sums / np.where(counts > 0, counts, np.nan), needs, counts.astype(int))

    @property
    def mentions(self) -> int:
        return 0 if self.weights is None else int(self.weights.sum())

    @property
    def mean(self) -> float | None:
        defined = ~np.isnan(self.values)
        weights = None if self.weights is None else self.weights[defined]
        return float(np.average(self.values[defined], weights=weights)) if defined.any() else None
