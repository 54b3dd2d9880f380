"""The commands that look at a store, and look after it."""

import logging
from pathlib import Path
from typing import Any

import click

from tracecap.commands import options
from tracecap.commands.printing import print_columns, print_json
from tracecap.errors import TracecapError
from tracecap.files.sizes import size_text
from tracecap.model.training.request import TrainRequest

log = logging.getLogger(__name__)


@click.command()
@options.store
@click.option("--image-id", required=True, help="An id, or the photograph's file name.")
@click.option("--annotator-id", type=int, help="Which narrative.  [default: the image's first]")
@options.flags_of(TrainRequest, **options.BUILT)
@options.png("Draw the photograph, boxes, trace and targets.")
@options.as_json
@options.config
def inspect(store: Path, png: Path | None, as_json: bool, image_id: str, **which: Any) -> None:
    """Show one narrative as the trainer gets it."""
    from tracecap.pipeline.upkeep.inspection import inspect
    from tracecap.store.reader import Store

    opened = Store(store)
    found = inspect(opened, image_id, which["annotator_id"], which["tau"], which["features"])
    if len(found.boxes) and not found.has_targets:
        log.warning("These features have no targets yet. `tracecap build-supervision` makes them.")
    document = found.to_json()
    if png:
        from tracecap.api.report import write_inspection

        write_inspection(png, opened, found)
    if as_json:
        print_json(document)
    elif not png:
        click.echo(f"{len(found.boxes)} boxes, {len(found.windows)} windows of {found.tau_ms} ms.")
        if found.is_predicted:
            click.echo("The trace is predicted: nobody drew it.")
        cause, side = ("class", "<") if found.is_gradcam else ("points", ">")
        rows = [
            (each["text"], each["sentence"], _or_dash(each[cause]), _best_box(each["scores"]))
            for each in document["utterances"]
        ]
        print_columns([("utterance", "sentence", cause, "best box"), *rows], f"<>{side}<")


@click.command()
@options.store
@options.as_json
@options.config
def status(store: Path, as_json: bool) -> None:
    """Show each stage's shards, sizes, skips and staleness."""
    from tracecap.pipeline.upkeep.status import status_of
    from tracecap.store.reader import Store

    found = status_of(Store(store))
    if as_json:
        print_json(found)
        return
    splits = ", ".join(f"{split} {count:,}" for split, count in found["narratives"].items())
    click.echo(f"Images: {found['images']:,}. Narratives: {splits or 'none'}.")
    if "predicted" in found:
        click.echo(f"Predicted traces: {found['predicted']:,}.")
    header = ("stage", "for", "shards", "rows", "size", "skipped", "state")
    print_columns([header, *map(_status_row, found["stages"])], "<<>>><<")


@click.command()
@options.store
@options.as_json
@options.config
def verify(store: Path, as_json: bool) -> None:
    """Check every shard against its checksum."""
    from tracecap.pipeline.upkeep.pruning import verify
    from tracecap.store.reader import Store

    opened = Store(store)
    faults, shards = verify(opened), len(opened.manifest.shards())
    if as_json:
        print_json({"shards": shards, "damaged": faults})
    else:
        lines = [f"{fault}: {store / file}" for file, fault in faults.items()]
        click.echo("\n".join(lines) or f"All {shards:,} shards are whole.")
    if faults:
        raise TracecapError(
            f"{len(faults):,} of {shards:,} shards are damaged. Run the command that made them "
            "again (`extract-features` or `import-features` for features and index, "
            "`train-classifier` for a classifier, or `extract-features --weights` if it was a "
            "copy, otherwise `build-supervision`): it rebuilds only those."
        )


@click.command()
@options.store
@click.option("--drop-tau", type=float, multiple=True, help="Also give up this τ's windows.")
@click.option("--drop-features", metavar="NAME", multiple=True, help="Also give up a feature set.")
@click.option("--drop-split", metavar="NAME", multiple=True, help="Also give up a split.")
@click.option("--yes", is_flag=True, help="Remove the files. Without it, they are only counted.")
@options.config
def prune(store: Path, yes: bool, **drop: Any) -> None:
    """Remove shards that nothing uses."""
    from tracecap.pipeline.upkeep.pruning import Unwanted, prune

    unwanted = Unwanted(drop["drop_tau"], drop["drop_features"], drop["drop_split"])
    unused = prune(store, unwanted, delete=yes)
    amount = f"{len(unused):,} files, {size_text(sum(unused.values()))}"
    click.echo(f"Removed {amount}." if yes else f"Unused: {amount}. Add --yes to remove them.")
    if weights := sum(path.suffix == ".safetensors" for path in unused):
        click.echo(f"Classifiers among them, which no kept feature set needs: {weights:,}.")
    if yes and unwanted.splits:
        click.echo("Run `build-supervision` to bring the other splits up to date.")


def _or_dash(value: object) -> object:
    return "-" if value is None else value


def _best_box(scores: list[float] | None) -> str:
    return f"{scores.index(max(scores))} ({max(scores):.2f})" if scores and max(scores) else "-"


def _status_row(stage: dict[str, Any]) -> tuple[object, ...]:
    params = stage["params"]
    subject = (
        f"τ = {params['tau_ms'] / 1000:g}" if "tau_ms" in params else params.get("features", "")
    )
    subject += " (gradcam)" if params.get("source") == "gradcam" else ""
    skipped = ", ".join(f"{count:,} {reason}" for reason, count in stage["skipped"].items())
    state = f"stale: {stage['stale']}" if stage["stale"] else "up to date"
    state = f"{stage['damaged']} damaged" if stage["damaged"] else state
    counts = (stage["shards"], f"{stage['rows']:,}", size_text(stage["bytes"]))
    return (stage["stage"], subject, *counts, skipped or "-", state)
