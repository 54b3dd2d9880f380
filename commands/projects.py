"""The commands that set a project up, or run a whole one."""

from __future__ import annotations

from importlib.resources import files
from pathlib import Path

import click

from tracecap.commands import options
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
@click.argument("recipe")
@click.option("--var", metavar="NAME=VALUE", multiple=True, help="Set a variable. Repeatable.")
@click.option("--dry-run", is_flag=True, help="Say what would be built, why, and its size.")
@click.option("--config", type=PATH, help="Settings, over the recipe's, such as `cluster:`.")
@click.pass_context
def run(
    ctx: click.Context, recipe: str, var: tuple[str, ...], dry_run: bool, config: Path | None
) -> None:
    """Run a recipe from raw files to scores.

    RECIPE is a YAML file, or the name of one that comes with tracecap, such as ln-coco.
    What is done already is skipped.
    """
    from tracecap.recipes.forecast import print_forecast
    from tracecap.recipes.recipe import execute, read_workflow

    variables = dict(options.pairs(var, "--var NAME=VALUE", blank=True))
    steps = read_workflow(ctx, recipe, variables, config)
    print_forecast(steps) if dry_run else execute(steps)


@click.command()
@click.argument("folder", type=PATH, default="demo-output")
def demo(folder: Path) -> None:
    """Train a small captioner on collages, and steer it.

    Everything is written to FOLDER, by default demo-output.
    """
    from tracecap.demo.tour import run_demo

    run_demo(folder)
