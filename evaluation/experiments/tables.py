"""An experiment's results as Markdown, with published figures kept apart from measured ones."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from tracecap.evaluation.experiments.experiment import Experiment, Row
from tracecap.evaluation.results import Result, difference

_EMPTY = "–"
_MARKUP = re.compile(r"[|\\`*<\[~$#]|&(?=#?\w+;)|\b_|_\b")

_Results = dict[str, list[Result]]
"""For each row's name, its result at each seed."""


def markdown(experiment: Experiment, by_row: Sequence[list[Result]], steps: Sequence[int]) -> str:
    """For each row, `by_row` has its result at each seed, and `steps` how long it was trained."""
    results = {row.name: each for row, each in zip(experiment.rows, by_row, strict=True)}
    columns = _columns(experiment, results)
    lines = [
        list(columns),
        ["---", *["--:"] * (len(columns) - 1)],
        *zip(*columns.values(), strict=True),
    ]
    table = "\n".join(f"| {' | '.join(map(literal, line))} |" for line in lines)
    notes = [_steps(results, steps), _method(experiment, results), *_gaps(experiment, results)]
    notes.append(literal(experiment.note))
    return f"## {literal(experiment.title)}\n\n{table}\n\n{' '.join(notes)}".strip() + "\n"


def literal(text: str) -> str:
    """On one line, and with no character that Markdown would act on."""
    return _MARKUP.sub(lambda match: f"&#{ord(match[0])};", " ".join(text.split()))


def _columns(experiment: Experiment, results: _Results) -> dict[str, list[str]]:
    rows, headline = experiment.rows, experiment.headline
    columns = {"": [row.name for row in rows]}
    for name in experiment.columns:
        columns[name] = [_mean(results[row.name], name) for row in rows]
    if len(experiment.seeds) > 1:
        by_seed = ([_mean([result], headline) for result in results[row.name]] for row in rows)
        columns[f"{headline} by seed"] = [", ".join(each) for each in by_seed]
    if any(row.against for row in rows):
        columns[f"{headline} change (95% interval)"] = [_change(r, results, headline) for r in rows]
    for name in _published(experiment):
        columns[f"paper: {name}"] = [str(row.paper.get(name, _EMPTY)) for row in rows]
    return columns


def _published(experiment: Experiment) -> list[str]:
    return [name for name in experiment.columns if any(name in r.paper for r in experiment.rows)]


def _mean(results: list[Result], name: str) -> str:
    if any(result.scores.get(name) is None for result in results):
        return _EMPTY
    return f"{fmean(result.scores[name] for result in results):.1f}"


def _change(row: Row, results: _Results, name: str) -> str:
    if row.against is None:
        return _EMPTY
    change = difference(results[row.against], results[row.name], name)
    if math.isnan(change.mean):
        return _EMPTY
    bounds = "" if math.isnan(change.low) else f" ({change.low:+.1f} to {change.high:+.1f})"
    return f"{change.mean:+.1f}{bounds} on {row.against}"


def _steps(results: _Results, steps: Sequence[int]) -> str:
    """The checkpoint that was scored may be from before the last step. Like rows go together."""
    rows: dict[str, list[str]] = defaultdict(list)
    for (name, by_seed), total in zip(results.items(), steps, strict=True):
        scored = sorted({result.scores["step"] for result in by_seed})
        early = f" and scored at step {' or '.join(f'{step:,}' for step in scored)}"
        rows[f"{total:,} steps{early * (scored != [total])}"].append(f"“{literal(name)}”")
    if len(rows) == 1:
        return f"Trained for {next(iter(rows))}."
    parts = (f"for {how} ({', '.join(names)})" for how, names in rows.items())
    return f"Trained {'; '.join(parts)}."


def _method(experiment: Experiment, results: _Results) -> str:
    first, seeds = results[experiment.rows[0].name][0], ", ".join(map(str, experiment.seeds))
    return (
        f"{'The mean of seeds' if len(experiment.seeds) > 1 else 'Seed'} {seeds}, on "
        f"{first.scores['items']:,} {first.unit}s of `{first.scores['split']}`, with the "
        f"{first.scores['tokenizer']} tokenizer."
    )


def _gaps(experiment: Experiment, results: _Results) -> list[str]:
    """Why cells are empty."""
    missing: dict[str, dict[str, None]] = defaultdict(dict)
    for name in experiment.columns:
        for scores in (result.scores for each in results.values() for result in each):
            if scores.get(name) is None:
                missing[scores["skipped"].get(name, "it needs `instances`")][name] = None
    gaps = [
        f"A dash under {', '.join(names)}: {reason.rstrip('.')}."
        for reason, names in missing.items()
    ]
    if any(name not in row.paper for name in _published(experiment) for row in experiment.rows):
        gaps.append("A dash under paper: it gives no such figure.")
    return gaps
