"""The command that captions photographs."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tracecap.commands import options
from tracecap.commands.options import PATH, print_json

if TYPE_CHECKING:
    pass


@click.command()
@click.argument("image", type=PATH, nargs=-1, required=True)
@options.run
@click.option("--trace", type=PATH, help="A narrative record, or just its `traces`.")
@click.option("--tau", type=float, help="A larger τ gives a terser caption.  [default: the run's]")
@click.option("--weights", help="The detector's weights, if they have moved since training.")
@click.option("--png", type=PATH, help="Also draw the trace, the caption and each word's region.")
@options.decode
@options.as_json
@options.config
def caption(
    image: tuple[Path, ...], trace: Path | None, png: Path | None, as_json: bool, **flags: Any
) -> None:
    """Caption photographs, along a trace."""
    from tracecap.api.captioner import Captioner
    from tracecap.pipeline.readers.narratives import read_trace

    if png and len(image) > 1:
        raise click.UsageError("--png draws one photograph, and several were given.")
    drawn = read_trace(trace) if trace else None
    captioner = Captioner(flags["run"], weights=flags["weights"], decode=flags["changes"])
    if drawn and not captioner.config.model.trace:
        click.echo(f"{flags['run']} was trained without traces, and ignores this one.", err=True)
    windows, results = captioner.windows(drawn, flags["tau"]), []
    for path in image:
        found = captioner.caption(path, windows)
        results.append({"image": str(path)} | found.to_json())
        if not as_json:
            click.echo(found.text if len(image) == 1 else f"{path}\t{found.text}")
        if png:
            from tracecap.commands.pictures import write_caption

            tau = flags["tau"] or captioner.run.record.tau_ms / 1000
            write_caption(png, path, drawn if len(windows) else None, tau, found)
    if as_json:
        print_json(results)
