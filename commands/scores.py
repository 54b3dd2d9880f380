"""The commands that score captions."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import tracecap
from tracecap.commands import options
from tracecap.commands.options import PATH, print_json
from tracecap.commands.printing import print_comparison, print_scores

if TYPE_CHECKING:
    from tracecap.evaluation.evaluate import Evaluation

_metrics = options.stacked(
    click.option("--meteor/--no-meteor", default=True, help="METEOR needs Java."),
    click.option("--spice", type=PATH, help="Also run SPICE, with CoreNLP 3.6.0 from this folder."),
)
_conditions = options.stacked(
    click.option("--store", type=PATH, help="The store's folder.  [default: the run's]"),
    click.option(
        "--split", default="val", help="One of the store's, or holdout: the run's held-out images."
    ),
    click.option("--tau", type=float, help="A τ that the store has.  [default: the run's]"),
    click.option("--reverse", is_flag=True, help="Reverse the sentences, with their traces."),
    click.option(
        "--checkpoint",
        type=click.Choice(["best", "last", "likelihood"]),
        help="likelihood is from before self-critical training.  [default: best, or else last]",
    ),
    click.option(
        "--instances",
        type=PATH,
        multiple=True,
        help="COCO instances JSON, for attention correctness and CHAIR. Repeatable.",
    ),
    options.decode,
)


@click.command()
@options.run
@_conditions
@_metrics
@click.option("--html", type=PATH, help="Also write a report, as one self-contained page.")
@options.as_json
@options.config
def evaluate(changes: dict[str, str], as_json: bool, **flags: Any) -> None:
    """Caption a split and score the captions."""
    scores = tracecap.evaluate(decode=changes, **flags)
    print_json(scores) if as_json else print_scores(scores)


@click.command()
@click.option("--predictions", type=PATH, required=True, help="COCO results, or predictions.jsonl.")
@click.option("--references", type=PATH, required=True, help="COCO captions, or narratives.")
@_metrics
@options.as_json
@options.config
def score(
    predictions: Path, references: Path, meteor: bool, spice: Path | None, as_json: bool
) -> None:
    """Score a file of captions against references."""
    from tracecap.evaluation.caption_files import read_pairs
    from tracecap.evaluation.metrics import score

    said, wanted, notes = read_pairs(predictions, references)
    scores = score(said, wanted, meteor=meteor, spice=spice).to_json()
    scores["notes"] = notes + scores["notes"]
    print_json(scores) if as_json else print_scores(scores)


@click.command()
@click.argument("a", type=PATH)
@click.argument("b", type=PATH)
@_conditions
@options.as_json
@options.config
def compare(a: Path, b: Path, as_json: bool, **flags: Any) -> None:
    """Test whether run B differs from run A."""
    from tracecap.evaluation.results import compare

    evaluations = [evaluation_of(run, flags) for run in (a, b)]
    comparison = compare(*(evaluation.result(meteor=False) for evaluation in evaluations))
    print_json(comparison) if as_json else print_comparison(comparison)


def evaluation_of(run: Path, flags: dict[str, Any]) -> Evaluation:
    from tracecap.evaluation.evaluate import Evaluation
    from tracecap.evaluation.results import Conditions

    names = ("split", "tau", "reverse", "checkpoint", "instances")
    conditions = Conditions(decode=flags["changes"], **{name: flags[name] for name in names})
    return Evaluation.prepare(run, flags["store"], conditions)
