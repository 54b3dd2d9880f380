"""The command that predicts a trace for a caption."""

from pathlib import Path
from typing import Any

import click

import tracecap
from tracecap.commands import options
from tracecap.commands.options import PATH
from tracecap.commands.printing import print_columns, print_json
from tracecap.pipeline.requests import SupervisionRequest


@click.command()
@click.argument("image", type=PATH)
@click.option("--caption", metavar="TEXT", required=True, help="In English, of at most 200 words.")
@options.flags_of(SupervisionRequest, **options.LOCATING)
@options.png("Draw the trace on the photograph.")
@options.as_json
@options.config
def locate(image: Path, caption: str, png: Path | None, as_json: bool, **models: Any) -> None:
    """Predict the trace of a caption: where each thing that it names is.

    --json prints a narrative record, which `caption --trace` and `build-supervision` take.
    """
    if png and png.resolve() == image.resolve():
        raise click.UsageError(f"--png would overwrite the photograph {image}. Name another.")
    record = tracecap.locate(image, caption, **models)
    found = [thing for thing in record["things"] if thing["box"]]
    if absent := [thing["name"] for thing in record["things"] if not thing["box"]]:
        click.echo(f"Not found in the picture: {', '.join(absent)}.", err=True)
    if not found:
        click.echo("There is nothing to point at, so the trace goes round the picture.", err=True)
    if png:
        from tracecap.figures.located import draw_located

        draw_located(png, image, record)
    if as_json:
        print_json(record)
    elif found:
        print_columns([("thing", "said at", "box"), *map(_row, found)], "<><")


def _row(thing: dict[str, Any]) -> tuple[str, str, str]:
    return thing["name"], f"{thing['start']:.1f} s", ",".join(f"{e:.2f}" for e in thing["box"])
