"""The commands that set a project up."""

from importlib.resources import files
from pathlib import Path

import click

from tracecap.commands.options import PATH
from tracecap.errors import TracecapError
from tracecap.recipes.settings import PROJECT_FILE


@click.command()
def init() -> None:
    """Write a commented tracecap.yaml in this folder."""
    if PROJECT_FILE.exists():
        raise TracecapError(f"{PROJECT_FILE} is already here, and is left as it is.")
    PROJECT_FILE.write_bytes(files("tracecap.commands").joinpath("template.yaml").read_bytes())
    click.echo(
        f"Wrote {PROJECT_FILE}. Point it at your photographs and narratives, then run "
        "extract-features, build-supervision and train."
    )


@click.command()
@click.argument("folder", type=PATH, default="demo-output")
def demo(folder: Path) -> None:
    """Train a small captioner on collages, and steer it.

    Everything is written to FOLDER, by default demo-output.
    """
    from tracecap.demo.tour import run_demo

    run_demo(folder)
