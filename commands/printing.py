"""Results as text for a terminal."""

import json
from collections.abc import Sequence
from typing import Any

import click


def print_json(value: object) -> None:
    click.echo(json.dumps(value, allow_nan=False))


def print_result(result: dict[str, Any], as_json: bool) -> None:
    """What `train-classifier`, `evaluate` or `score` found."""
    if as_json:
        print_json(result)
    elif "mAP" in result:
        scores = ", ".join(f"{split} {value:.1f}" for split, value in result["mAP"].items())
        click.echo(f"mAP: {scores or 'none, for want of held-out images that mention a class'}.")
    else:
        _print_scores(result)


def print_columns(rows: Sequence[Sequence[object]], align: str) -> None:
    """`align` has a < or > for each column."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (
            f"{cell:{side}{width}}" for cell, side, width in zip(row, align, widths, strict=True)
        )
        click.echo("  ".join(padded).rstrip())


def _print_scores(scores: dict[str, Any]) -> None:
    rows = []
    for name, value in scores.items():
        if name in scores["skipped"]:
            rows.append((name, "-", f"skipped: {scores['skipped'][name]}"))
        elif isinstance(value, float) and name != "tau":
            low, high = scores.get("intervals", {}).get(name, (None, None))
            rows.append(
                (name, f"{value:.2f}", "" if low is None else f"95%: {low:.2f} to {high:.2f}")
            )
    print_columns(rows, "<><")
    if scores["tokenizer"]:
        click.echo(f"{scores['items']:,} captions, with the {scores['tokenizer']} tokenizer.")
    for note in scores["notes"]:
        click.echo(note)


def print_comparison(comparison: dict[str, dict[str, float | None]]) -> None:
    formats = {"a": ".2f", "b": ".2f", "mean": "+.2f", "low": "+.2f", "high": "+.2f", "p": ".3f"}
    rows = [
        [name, *("-" if row[key] is None else format(row[key], f) for key, f in formats.items())]
        for name, row in comparison.items()
    ]
    print_columns([["", "A", "B", "B - A", "95% from", "to", "p"], *rows], "<>>>>>>")
