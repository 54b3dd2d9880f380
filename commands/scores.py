"""The commands that score captions."""

from pathlib import Path
from typing import Any

import click

import tracecap
from tracecap.commands import options
from tracecap.commands.options import PATH, READING, flags_of, typed
from tracecap.commands.printing import print_comparison, print_json, print_result
from tracecap.evaluation.request import CHECKPOINTS, PHOTOGRAPHS_ONLY, SPLIT_ONLY, EvaluateRequest
from tracecap.pipeline.readers.annotations.options import ReadingOptions

_REFERENCES = "People's captions, in any format that `build-supervision` reads."
_metrics = flags_of(
    EvaluateRequest,
    meteor="METEOR needs Java.",
    spice="Also run SPICE, with CoreNLP 3.6.0 from this folder.",
)
_conditions = flags_of(
    EvaluateRequest,
    store="The store's folder.  [default: the run's]",
    split="One of the store's, or holdout: the run's held-out images.",
    tau="A τ that the store has.  [default: the run's]",
    reverse="Reverse the sentences, with their traces.",
    checkpoint=(
        "likelihood is from before self-critical training.  [default: best, or else last]",
        click.Choice(CHECKPOINTS),
    ),
    instances="COCO instances JSON, for the measures of objects. Repeatable.",
)


@click.command()
@flags_of(
    EvaluateRequest,
    run="The run's folder.  [default: run]",
    model="A pretrained model, in place of a run.",
    images="A folder of photographs to caption, in place of a store's split. Repeatable.",
    references=_REFERENCES,
    **READING,
    html="Also write a run's report, as one self-contained page.",
    save="Write the captions of --images to a new .jsonl file.",
)
@_conditions
@options.decode
@_metrics
@options.as_json
@options.config
def evaluate(changes: dict[str, str], as_json: bool, **flags: Any) -> None:
    """Caption a split or a folder, and score the captions."""
    print_result(tracecap.evaluate(**_keywords(flags | {"decode": changes})), as_json)


def _keywords(flags: dict[str, Any]) -> dict[str, Any]:
    """Settings are shared with other commands, so one that does not apply here is passed over.

    A flag that does not apply is passed on, to be refused.
    """
    given = {name for name in flags if typed("changes" if name == "decode" else name)}
    has_run = flags["run"] is not None or Path("run").is_dir()
    all_set = flags["images"] and (flags["references"] or flags["instances"])
    if given & {"model", "images", "references"} or (all_set and not has_run):
        flags["run"], flags["model"] = options.choose_model(flags["run"], flags["model"])
        from_store = not flags["images"] or ("store" in given and "images" not in given)
        unused = {*SPLIT_ONLY, *(("images", "references") if from_store else ("store", "split"))}
        unused |= {"decode"} if flags["run"] is None else set()
    else:
        unused = set(PHOTOGRAPHS_ONLY)
    return {name: value for name, value in flags.items() if name not in unused - given}


@click.command()
@click.option(
    "--predictions", type=PATH, required=True, help="COCO results, or `caption`'s output."
)
@click.option("--references", type=PATH, required=True, help=_REFERENCES)
@flags_of(ReadingOptions, **READING)
@click.option("--prediction-image-column", metavar="NAME", help="The same, in the predictions.")
@click.option("--prediction-caption-column", metavar="NAME", multiple=True, help="Likewise.")
@click.option(
    "--match-by",
    type=click.Choice(["name", "id", "imgid", "cocoid"]),
    help="Which of an image's names the predictions use.  [default: the one that fits]",
)
@_metrics
@options.as_json
@options.config
def score(predictions: Path, references: Path, as_json: bool, **flags: Any) -> None:
    """Score a file of captions against references."""
    from tracecap.evaluation.metrics.standard import score
    from tracecap.evaluation.pairing import read_pairs

    def reading(prefix: str) -> ReadingOptions:
        columns = {name: flags[prefix + name] for name in ("image_column", "caption_column")}
        return ReadingOptions(encoding=flags["encoding"], **columns)

    readings = reading("prediction_"), reading("")
    items, notes = read_pairs(predictions, references, readings, flags["match_by"])
    scores = score(items, meteor=flags["meteor"], spice=flags["spice"])
    print_result(scores.to_json() | {"notes": notes + scores.notes}, as_json)


@click.command()
@click.argument("a", type=PATH)
@click.argument("b", type=PATH)
@_conditions
@options.decode
@options.as_json
@options.config
def compare(a: Path, b: Path, changes: dict[str, str], as_json: bool, **flags: Any) -> None:
    """Test whether run B differs from run A."""
    from tracecap.evaluation.evaluate import Evaluation
    from tracecap.evaluation.results import compare

    requests = [EvaluateRequest(run=run, decode=changes, meteor=False, **flags) for run in (a, b)]
    evaluations = [*map(Evaluation.prepare, requests)]
    comparison = compare(*(evaluation.result() for evaluation in evaluations))
    print_json(comparison) if as_json else print_comparison(comparison)
