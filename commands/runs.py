"""The commands that train a run, and use one."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tracecap.commands import options
from tracecap.commands.options import PATH, print_json
from tracecap.commands.printing import print_comparison, print_scores

if TYPE_CHECKING:
    from tracecap.evaluation.results import Conditions
    from tracecap.model.preparation import Request

_decode = options.changes("Change a decode.* setting, such as decode.beam=5. Repeatable.")
_metrics = options.stacked(
    click.option("--meteor/--no-meteor", default=True, help="METEOR needs Java."),
    click.option("--spice", type=PATH, help="Also run SPICE, with CoreNLP 3.6.0 from this folder."),
)
_conditions = options.stacked(
    click.option("--store", type=PATH, help="The store's folder.  [default: the run's]"),
    click.option("--split", default="val"),
    click.option("--tau", type=float, help="A τ that the store has.  [default: the run's]"),
    click.option("--reverse", is_flag=True, help="Reverse the sentences, with their traces."),
    click.option(
        "--checkpoint", type=click.Choice(["best", "last"]), help="[default: best, or else last]"
    ),
    _decode,
)


@click.command()
@options.store
@options.run
@click.option("--preset", default="loopcag", help="loopcag, or loopcag-small for a CPU.")
@click.option("--steps", type=int, help="Short for --set train.steps=N.")
@click.option("--seed", type=int, help="Short for --set train.seed=N.")
@click.option("--tau", type=float, help="A τ that the store has.  [default: the latest]")
@options.features
@options.changes("Change a setting, such as model.trace=false. Repeatable.")
@options.config
def train(**flags: Any) -> None:
    """Train a captioner. The same command resumes it."""
    from tracecap.evaluation.validation import cider
    from tracecap.model.trainer import train

    train(training_request(flags), cider)


@click.command()
@options.run
@_conditions
@_metrics
@click.option("--html", type=PATH, help="Also write a report, as one self-contained page.")
@options.as_json
@options.config
def evaluate(run: Path, html: Path | None, as_json: bool, **flags: Any) -> None:
    """Caption a split and score the captions."""
    from tracecap.evaluation.evaluate import Evaluation

    evaluation = Evaluation.prepare(run, flags["store"], conditions(flags))
    result = evaluation.result(flags["meteor"], flags["spice"])
    if html:
        from tracecap.commands.pictures import write_report

        write_report(html, evaluation, result)
    print_json(result.scores) if as_json else print_scores(result.scores)


@click.command()
@click.argument("image", type=PATH, nargs=-1, required=True)
@options.run
@click.option("--trace", type=PATH, help="A narrative record, or just its `traces`.")
@click.option("--tau", type=float, help="A larger τ gives a terser caption.  [default: the run's]")
@click.option("--weights", help="The detector's weights, if they have moved since training.")
@click.option("--png", type=PATH, help="Also draw the trace, the caption and each word's region.")
@_decode
@options.as_json
@options.config
def caption(
    image: tuple[Path, ...], trace: Path | None, png: Path | None, as_json: bool, **flags: Any
) -> None:
    """Caption photographs, along a trace."""
    from tracecap.captioner import Captioner
    from tracecap.pipeline.readers.narratives import read_trace

    if png and len(image) > 1:
        raise click.UsageError("--png draws one photograph, and several were given.")
    drawn = read_trace(trace) if trace else None
    captioner = Captioner(flags["run"], flags["changes"], flags["weights"])
    if drawn and not captioner.config.model.trace:
        click.echo(f"{flags['run']} was trained without traces, and ignores this one.", err=True)
    windows, results = captioner.windows(drawn, flags["tau"]), []
    for path in image:
        found = captioner.caption(captioner.regions(path), windows)
        results.append({"image": str(path)} | found.to_json())
        if not as_json:
            click.echo(found.text if len(image) == 1 else f"{path}\t{found.text}")
        if png:
            from tracecap.commands.pictures import write_caption

            tau = flags["tau"] or captioner.run.record.tau_ms / 1000
            write_caption(png, path, drawn if len(windows) else None, tau, found)
    if as_json:
        print_json(results)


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
    """Test whether run B differs from run A, on the same narratives."""
    from tracecap.evaluation.evaluate import Evaluation
    from tracecap.evaluation.results import compare

    evaluations = [Evaluation.prepare(run, flags["store"], conditions(flags)) for run in (a, b)]
    comparison = compare(*(evaluation.result(meteor=False) for evaluation in evaluations))
    print_json(comparison) if as_json else print_comparison(comparison)


def training_request(flags: dict[str, Any]) -> Request:
    from tracecap.model.config import preset
    from tracecap.model.preparation import Request

    short = {f"train.{name}": flags[name] for name in ("steps", "seed") if flags[name] is not None}
    config = preset(flags["preset"]).changed(flags["changes"] | short)
    return Request(
        flags["store"], flags["run"], flags["preset"], config, flags["tau"], flags["features"]
    )


def conditions(flags: dict[str, Any]) -> Conditions:
    from tracecap.evaluation.results import Conditions

    return Conditions(
        flags["split"], flags["tau"], flags["reverse"], flags["changes"], flags["checkpoint"]
    )
