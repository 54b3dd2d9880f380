"""The commands that score captions."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import tracecap
from tracecap.commands import options
from tracecap.commands.options import PATH, READING, flags_of, typed
from tracecap.commands.printing import print_comparison, print_json, print_result
from tracecap.errors import TracecapError
from tracecap.evaluation.request import CHECKPOINTS, PHOTOGRAPHS_ONLY, SPLIT_ONLY, EvaluateRequest
from tracecap.pipeline.readers.annotations.options import ReadingOptions
from tracecap.recipes.settings import flag_form

if TYPE_CHECKING:
    from tracecap.evaluation.results import Result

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
_OF_A_SPLIT = ("store", "split", "tau", "reverse", "checkpoint")
_SUITS = {
    ("instances",): ((2,), "two runs"),
    (*_OF_A_SPLIT, "changes"): ((1, 2), "a run"),
    ("encoding", "prediction_image_column", "prediction_caption_column"): ((0, 1), "a file"),
    ("references", "image_column", "caption_column", "match_by"): (
        (0,),
        "two files. With a run, the references are those of its split",
    ),
}
"""Flags of `compare`, and how many of its two sides may be runs for them to apply."""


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
    keywords = _keywords(flags | {"decode": changes})
    if keywords.get("decode") and not keywords.get("model"):
        keywords["decode"] = _decode_for(keywords["run"] or Path("run"), changes)
    print_result(tracecap.evaluate(**keywords), as_json)


def _decode_for(run: Path, changes: dict[str, str]) -> dict[str, str]:
    return options.for_loading(run, None, changes)["decode"]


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


_reading_pairs = options.stacked(
    flags_of(ReadingOptions, **READING),
    click.option("--prediction-image-column", metavar="NAME", help="The same, in the predictions."),
    click.option("--prediction-caption-column", metavar="NAME", multiple=True, help="Likewise."),
    click.option(
        "--match-by",
        type=click.Choice(["name", "id", "imgid", "cocoid"]),
        help="Which of an image's names the predictions use.  [default: the one that fits]",
    ),
)


def _readings(flags: dict[str, Any]) -> tuple[ReadingOptions, ...]:
    """Of the predictions, and of the references."""
    return tuple(
        ReadingOptions(
            encoding=flags["encoding"],
            image_column=flags[f"{prefix}image_column"],
            caption_column=flags[f"{prefix}caption_column"],
        )
        for prefix in ("prediction_", "")
    )


@click.command()
@click.option(
    "--predictions", type=PATH, required=True, help="COCO results, or `caption`'s output."
)
@click.option("--references", type=PATH, required=True, help=_REFERENCES)
@_reading_pairs
@_metrics
@options.as_json
@options.config
def score(predictions: Path, references: Path, as_json: bool, **flags: Any) -> None:
    """Score a file of captions against references."""
    from tracecap.evaluation.metrics.standard import score
    from tracecap.evaluation.pairing import read_pairs
    from tracecap.evaluation.results import Result

    items, notes = read_pairs(predictions, references, _readings(flags), flags["match_by"])
    scores = Result.of(items, score(items, meteor=flags["meteor"], spice=flags["spice"])).scores
    print_result(scores | {"notes": notes + scores["notes"]}, as_json)


@click.command()
@click.argument("a", type=PATH)
@click.argument("b", type=PATH)
@_conditions
@options.decode
@click.option("--references", type=PATH, help="For two files: people's captions, as for `score`.")
@_reading_pairs
@options.as_json
@options.config
def compare(a: Path, b: Path, as_json: bool, **flags: Any) -> None:
    """Test whether B differs from A.

    Each is a run's folder, or a file of captions that `score` reads.
    """
    from tracecap.evaluation import comparison, results

    for path in (a, b):
        if not path.exists():
            raise TracecapError(f"{path} does not exist. Give a run, or a file of captions.")
    runs = [path for path in (a, b) if path.is_dir()]
    for names, (counts, what) in _SUITS.items():
        if len(runs) not in counts and (name := next(filter(typed, names), None)):
            flag = "set" if name == "changes" else flag_form(name)
            raise click.UsageError(f"--{flag} is for comparing {what}.")
    if len(runs) == 2:
        sides = _evaluated(runs, flags)
    elif runs:
        [run], file = runs, b if a in runs else a
        [result] = _evaluated(runs, flags | {"instances": ()})
        sides = comparison.file_and_run(file, _readings(flags)[0], run, result)
        sides = sides if file == a else sides[::-1]
    elif flags["references"]:
        sides = comparison.two_files(a, b, flags["references"], _readings(flags), flags["match_by"])
    else:
        raise click.UsageError("Two files need --references, to be scored against.")
    found = results.compare(*sides)
    print_json(found) if as_json else print_comparison(found)


def _evaluated(runs: list[Path], flags: dict[str, Any]) -> list[Result]:
    """Each run is checked before any is evaluated."""
    from tracecap.api.evaluating import prepared

    conditions = {name: flags[name] for name in (*_OF_A_SPLIT, "instances")}
    request = partial(EvaluateRequest, meteor=False, **conditions)
    evaluations = [prepared(request(run=r, decode=_decode_for(r, flags["changes"]))) for r in runs]
    return [evaluation.result() for evaluation in evaluations]
