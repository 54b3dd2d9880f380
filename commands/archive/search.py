"""The command that finds photographs."""

from typing import Any

import click

import tracecap
from tracecap.commands import options
from tracecap.commands.options import PATH
from tracecap.commands.printing import print_json


@click.command()
@click.argument("query", nargs=-1, required=True)
@click.option("--images", type=PATH, multiple=True, help="A folder of photographs. Repeatable.")
@click.option("--catalogue", type=PATH, help="Match its words too. Alone, search all of its rows.")
@click.option("--top", type=click.IntRange(1), default=10, help="Photographs for each query.")
@click.option("--index", type=PATH, help="Where to keep it.  [default: ~/.cache/tracecap/index]")
@click.option("--encoder", metavar="NAME|FOLDER", help="A SigLIP.  [default: SigLIP 2, base]")
@options.workers("one per GPU or core")
@options.as_json
@options.config
def search(query: tuple[str, ...], as_json: bool, **flags: Any) -> None:
    """Find photographs by what they show. Put each query in quotes."""
    if not (flags["images"] or flags["catalogue"]):
        raise click.UsageError("Say where to search: give --images, --catalogue, or both.")
    answers = tracecap.search(query, **options.with_workers(flags))
    if as_json:
        print_json(answers)
        return
    for answer in answers:
        if len(answers) > 1:
            click.echo(f"{click.format_filename(answer['query'])}:")
        for found in answer["results"]:
            click.echo(f"{found['score']:6.1f}\t{click.format_filename(found['image'])}")
