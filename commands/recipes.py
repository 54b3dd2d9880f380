"""The command that runs a recipe."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tracecap.commands import options
from tracecap.commands.configuration import all_keys
from tracecap.commands.options import PATH
from tracecap.commands.printing import print_result
from tracecap.errors import TracecapError
from tracecap.files.sizes import size_text

if TYPE_CHECKING:
    from tracecap.recipes.steps import Step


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
    from tracecap.recipes.recipe import read_recipe
    from tracecap.recipes.steps import Command

    variables = dict(options.pairs(var, "--var NAME=VALUE", blank=True))
    files = [Path(file) for file in (ctx.find_root().params["config"], config) if file]
    steps = read_recipe(recipe, variables, files, all_keys(ctx))
    if dry_run:
        _print_forecast(steps)
        return
    options.stop_at_sigterm()
    for number, step in enumerate(steps, 1):
        click.secho(f"[{number}/{len(steps)}] {step.title}", bold=True, err=True)
        result: Any = step.execute()
        if not isinstance(step, Command):
            click.echo(result)
        elif result:
            print_result(result, step.as_json)


def _print_forecast(steps: list[Step]) -> None:
    from tracecap.recipes.forecast import Forecast

    forecast, size, failed = Forecast(), 0.0, 0
    for step in steps:
        try:
            works = forecast.of(step)
        except TracecapError as error:
            click.echo(f"{step.title}: cannot run as things stand. {error}")
            failed += 1
            continue
        click.echo(f"{step.title}:{'' if works else ' up to date'}")
        for work in works:
            about = f" (about {size_text(work.size)})" if work.size else ""
            click.echo(f"  {work.what}{about}, as {work.why}")
            size += work.size
    click.echo(f"Disk needed: about {size_text(size)}.")
    if failed:
        raise TracecapError(f"{failed} of the {len(steps)} steps cannot run.")
