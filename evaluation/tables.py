"""An experiment's results as Markdown, with published figures kept apart from measured ones."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import numpy as np

from tracecap.errors import TracecapError
from tracecap.evaluation.bootstrap import paired
from tracecap.evaluation.experiment import Experiment
from tracecap.evaluation.results import Result

_HEADLINE = "CIDEr-D"


def markdown(experiment: Experiment, folders: Sequence[Sequence[Path]]) -> str:
    """`folders` has, for each row, the folder of its evaluation at each seed."""
    rows, seeds = experiment.rows, ", ".join(map(str, experiment.seeds))
    results = {row.name: list(map(_read, each)) for row, each in zip(rows, folders, strict=True)}
    columns = {"": [row.name for row in rows]}
    for name in experiment.columns:
        columns[name] = [_mean(results[row.name], name) for row in rows]
    if len(experiment.seeds) > 1:
        by_seed = ([_mean([result], _HEADLINE) for result in results[row.name]] for row in rows)
        columns[f"{_HEADLINE} by seed"] = [", ".join(each) for each in by_seed]
    if any(row.against for row in rows):
        columns[f"{_HEADLINE} change (95% interval)"] = [
            f"{_change(results[row.against], results[row.name])} on {row.against}"
            if row.against
            else ""
            for row in rows
        ]
    for name in (name for name in experiment.columns if any(name in row.paper for row in rows)):
        columns[f"paper: {name}"] = [str(row.paper.get(name, "")) for row in rows]
    lines = [
        list(columns),
        ["---", *["--:"] * (len(columns) - 1)],
        *zip(*columns.values(), strict=True),
    ]
    table = "\n".join(
        f"| {' | '.join(cell.replace('|', '&#124;') for cell in line)} |" for line in lines
    )
    first = results[rows[0].name][0].scores
    method = (
        f"{'The mean of seeds' if len(experiment.seeds) > 1 else 'Seed'} {seeds}, on "
        f"{first['items']:,} narratives of `{first['split']}`, with the {first['tokenizer']} "
        "tokenizer."
    )
    return f"## {experiment.title}\n\n{table}\n\n{method} {experiment.note}".strip() + "\n"


def _read(folder: Path) -> Result:
    if (result := Result.read(folder)) is None:
        raise TracecapError(f"{folder} holds no finished evaluation.")
    return result


def _mean(results: list[Result], name: str) -> str:
    values = [result.scores[name] for result in results]
    return "-" if None in values else f"{fmean(values):.1f}"


def _change(before: list[Result], after: list[Result]) -> str:
    """Paired by narrative, seeds averaged: it covers the choice of images, not of seeds."""
    keys = list(before[0].by_key())

    def values(results: list[Result]) -> np.ndarray:
        keyed = [result.by_key() for result in results]
        return np.mean(
            [[items[key]["scores"][_HEADLINE] for key in keys] for items in keyed], axis=0
        )

    change = paired(values(before), values(after), [image for image, _ in keys])
    return f"{change.mean:+.1f} ({change.low:+.1f} to {change.high:+.1f})"
