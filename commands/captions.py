"""The command that captions photographs."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import tracecap
from tracecap.commands import options
from tracecap.commands.options import PATH, print_json
from tracecap.errors import BadRecord, TracecapError

if TYPE_CHECKING:
    from tracecap.api.captioner import Captioner


@click.command()
@click.argument("image", type=PATH, nargs=-1, required=True)
@options.run
@click.option("--trace", type=PATH, help="A narrative record, or just its `traces`.")
@click.option("--tau", type=float, help="A larger τ gives a terser caption.  [default: the run's]")
@click.option("--output", type=PATH, help="Write a .csv or .jsonl. The same command resumes it.")
@click.option("--maps", type=PATH, help="A folder for each noun's attention and Grad-CAM maps.")
@options.png("Also draw the trace, the caption and each word's region.")
@click.option("--weights", help="The detector's weights, if they have moved since training.")
@options.decode
@options.as_json
@options.config
def caption(image: tuple[Path, ...], run: Path, **flags: Any) -> None:
    """Caption photographs, or folders of them."""
    if flags["png"] and (len(image) > 1 or image[0].is_dir() or flags["output"]):
        raise click.UsageError("--png draws one photograph, without --output. Try --maps.")
    if flags["png"] and flags["png"].resolve() == image[0].resolve():
        raise click.UsageError(f"--png would overwrite the photograph {image[0]}. Name another.")
    if missing := [path for path in image if not path.exists()]:
        raise TracecapError(f"{missing[0]} does not exist. Give photographs, or folders of them.")
    captioner = tracecap.load(run, weights=flags["weights"], decode=flags["changes"])
    if flags["trace"] and not captioner.reads_trace:
        click.echo(f"{run} was trained without traces, and ignores this one.", err=True)
    skipped = (_write if flags["output"] else _print)(captioner, image, flags)
    if skipped:
        raise TracecapError(f"Skipped {skipped:,} of the photographs: each is named above.")


def _write(captioner: Captioner, given: tuple[Path, ...], flags: dict[str, Any]) -> int:
    chosen = {name: flags[name] for name in ("trace", "tau", "maps")}
    done = tracecap.caption_folder(captioner, given, flags["output"], **chosen)
    if flags["as_json"]:
        print_json(done)
    if done["captioned"] or done["kept"]:
        counts = f"{done['captioned']:,} new, and {done['kept']:,} from before"
        click.echo(f"The captions are in {flags['output']}: {counts}.", err=True)
    return len(done["skipped"])


def _print(captioner: Captioner, given: tuple[Path, ...], flags: dict[str, Any]) -> int:
    from tracecap.api.collection import each_outcome, find_photographs
    from tracecap.api.inputs import points_of
    from tracecap.api.maps import MapFolder

    trace = points_of(flags["trace"]) if flags["trace"] else None
    windows = captioner.windows(trace, flags["tau"])
    paths = [p for each in given for p in (find_photographs([each]) if each.is_dir() else [each])]
    maps = flags["maps"] and MapFolder(flags["maps"], captioner, captioner.fingerprint(windows))
    # On a terminal, the captions themselves show the progress.
    progress, results, skipped = flags["as_json"] or not sys.stdout.isatty(), {}, 0
    for place, found in each_outcome(captioner, paths, windows, maps, progress=progress):
        if isinstance(found, BadRecord):
            skipped += 1
            continue
        path, said = paths[place], found.caption
        if flags["as_json"]:
            labels = captioner.labels(said)
            results[place] = {"image": str(path)} | said.to_json() | {"labels": labels}
        else:
            name = click.format_filename(path)
            click.echo(said.text if given == (path,) else f"{name}\t{said.text}")
        if flags["png"]:
            from tracecap.commands.pictures import write_caption

            drawn = trace if len(windows) else None
            write_caption(flags["png"], path, drawn, flags["tau"] or captioner.tau, said)
    if flags["as_json"]:
        print_json([results[place] for place in sorted(results)])
    return skipped
