"""Percentile bootstrap of a mean over items.

Whole groups (images) are resampled, since the narratives of one image are not independent. NaN
marks an item on which the measure is undefined; it is left out. Fewer than two groups say nothing
about the spread, so their bounds and p are NaN. With weights, such as each caption's number of
mentions, the mean is a ratio of two sums, and both are resampled.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_SEED = 0
_RESAMPLES = 5000
_BATCH = 50  # resamples drawn at once, which bounds the memory on a large split


@dataclass(frozen=True)
class Difference:
    """The mean of b - a, its 95% interval, and the two-sided p-value of "no difference"."""

    mean: float
    low: float
    high: float
    p: float


def interval(
    values: np.ndarray, groups: Sequence[str], weights: np.ndarray | None = None
) -> tuple[float, float]:
    """The 95% interval of the mean of `values`. `groups[i]` is the image of item i."""
    return _bounds(_resampled_means(*_totals(values, groups, weights)))


def paired(
    a: np.ndarray, b: np.ndarray, groups: Sequence[str], weights: Sequence[np.ndarray] = ()
) -> Difference:
    """Compare two runs on the same items, in the same order, where both are defined.

    With each run's weights, an item counts for the run that gives it any.
    """
    weights = weights or [1.0 * ~np.isnan(a + b)] * 2
    unused = weights[0] + weights[1] == 0
    totals = [
        _totals(np.where(unused, np.nan, np.nan_to_num(each)), groups, weight)
        for each, weight in zip((a, b), weights, strict=True)
    ]
    with np.errstate(invalid="ignore"):  # a resample may hold no weight of one run
        before, after = (float(sums.sum() / counts.sum()) for sums, counts in totals)
        means = _resampled_means(*totals[1]) - _resampled_means(*totals[0])  # the same draws
    means = means[~np.isnan(means)]
    return Difference(after - before, *_bounds(means), _p_value(means, len(totals[0][0])))


def _totals(
    values: np.ndarray, groups: Sequence[str], weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each group's sum and count, sorted by name so that the order of items does not matter."""
    values = np.asarray(values, dtype=float)
    defined = ~np.isnan(values)
    _, group = np.unique(np.asarray(groups)[defined], return_inverse=True)
    weights = np.ones(len(group)) if weights is None else weights[defined]
    return np.bincount(group, values[defined] * weights), np.bincount(group, weights)


def _resampled_means(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    if len(sums) < 2:
        return np.empty(0)
    rng = np.random.default_rng(_SEED)
    draws = (rng.integers(len(sums), size=(_BATCH, len(sums))) for _ in range(_RESAMPLES // _BATCH))
    return np.concatenate([sums[draw].sum(axis=1) / counts[draw].sum(axis=1) for draw in draws])


def _bounds(means: np.ndarray) -> tuple[float, float]:
    low, high = np.percentile(means, [2.5, 97.5]) if len(means) else (math.nan, math.nan)
    return float(low), float(high)


def _p_value(means: np.ndarray, groups: int) -> float:
    """No less than the chance that every group favours the same run by luck."""
    if not len(means):
        return math.nan
    tail = min(int((means <= 0).sum()), int((means >= 0).sum()))
    resampled = 2 * (tail + 1) / (len(means) + 1)  # finitely many draws cannot show p = 0
    return min(1.0, max(resampled, 0.5 ** (groups - 1)))
