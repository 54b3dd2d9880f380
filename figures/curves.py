"""A run's log as small charts. They are coordinates for SVG, so a page's theme can colour them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

_TITLES = {
    "total": "Total loss",
    "generation": "Generation loss",
    "guidance": "Guidance loss",
    "contrastive": "Contrastive loss",
    "penalty": "Attention penalty",
    "duration": "Duration loss",
    "CIDEr-D": "CIDEr-D",
}
_MOST_POINTS = 200


@dataclass(frozen=True)
class Chart:
    """Positions are percentages of the plot's width and height, from its top left corner."""

    title: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    lines: dict[str, list[list[float]]]
    """The points of "training", of "validation", or of both."""
    evaluated: float
    """Where the evaluated checkpoint lies on the x axis."""


def charts(log: list[dict[str, Any]], evaluated: int) -> list[Chart]:
    """One for each quantity that the run logged."""
    found = []
    for name, title in _TITLES.items():
        series = {kind: _series(log, kind, name) for kind in ("training", "validation")}
        if present := {kind: points for kind, points in series.items() if len(points)}:
            found.append(_chart(title, present, max(evaluated, log[-1]["step"]), evaluated))
    return found


def _series(log: list[dict[str, Any]], kind: str, name: str) -> np.ndarray:
    """(n, 2) steps and values. A long log is averaged in blocks, to keep the page small."""
    entries = (entry for entry in log if entry["kind"] == kind)
    points = np.array([(entry["step"], entry.get(name)) for entry in entries], float).reshape(-1, 2)
    points = points[np.isfinite(points[:, 1])]
    if len(points) <= _MOST_POINTS:
        return points
    return np.array([block.mean(axis=0) for block in np.array_split(points, _MOST_POINTS)])


def _chart(title: str, series: dict[str, np.ndarray], steps: int, evaluated: int) -> Chart:
    values = np.concatenate(list(series.values()))[:, 1]
    least, most = values.min(), values.max()
    ys = _ticks(*((0, most or 1) if math.isclose(least, most, rel_tol=1e-4) else (least, most)))
    origin, span = np.array([0, ys[-1]]), np.array([steps, ys[0] - ys[-1]]) / 100
    return Chart(
        title,
        [(x / span[0], _steps(x)) for x in _ticks(0, steps) if x <= steps and x.is_integer()],
        [((y - origin[1]) / span[1], f"{y:g}") for y in ys],
        {kind: ((points - origin) / span).round(2).tolist() for kind, points in series.items()},
        evaluated / span[0],
    )


def _ticks(low: float, high: float) -> list[float]:
    """Round numbers that cover the range."""
    return list(map(float, MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)))


def _steps(count: float) -> str:
    return f"{count / 1000:g}k" if count >= 10_000 else f"{count:,.0f}"
