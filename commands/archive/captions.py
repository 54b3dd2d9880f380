"""The command that captions photographs."""

from __future__ import annotations

import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

import tracecap
from tracecap.commands import options
from tracecap.commands.options import PATH
from tracecap.commands.printing import print_json
from tracecap.errors import BadRecord, TracecapError
from tracecap.pipeline.readers.annotations.options import ReadingOptions

_FOR_OUTPUT = ("known", *options.READING, "workers", "scheduler", "cluster", "worker_timeout")


def _boxes(
    ctx: click.Context, parameter: click.Parameter, values: tuple[str, ...]
) -> list[list[float]] | None:
    def numbers(value: str) -> list[float]:
        with suppress(ValueError):
            x1, y1, x2, y2 = map(float, re.split(r"\s*[,;\s]\s*", value.strip(" []()")))
            return [x1, y1, x2, y2]
        raise click.BadParameter(f"'{value}' is not four numbers, such as 0.1,0.2,0.5,0.9.")

    return [*map(numbers, values)] or None


@click.command()
@click.argument("image", type=PATH, nargs=-1, required=True)
@options.run_or_model
@click.option("--trace", type=PATH, help="A narrative record, or just its `traces`.")
@click.option(
    "--box",
    "boxes",
    metavar="X1,Y1,X2,Y2",
    multiple=True,
    callback=_boxes,
    help="A part to describe, in shares of the picture's sides. Repeatable.",
)
@click.option("--tau", type=float, help="A larger τ makes a run terser.  [default: the run's]")
@click.option("--output", type=PATH, help="Write a .csv or .jsonl. The same command resumes it.")
@click.option(
    "--known", type=PATH, help="The archive's own sheet. What it describes gets no draft."
)
@options.flags_of(
    ReadingOptions,
    encoding="The sheet's, such as cp1250.  [default: detected]",
    image_column="The header or number of the sheet's column of file names.",
    caption_column="Likewise, of descriptions.",
)
@click.option("--keywords", is_flag=True, help="Also name the things that each picture shows.")
@click.option("--vocabulary", type=PATH, help="The archive's own terms, for --keywords.")
@click.option("--maps", type=PATH, help="A folder for each noun's attention and Grad-CAM maps.")
@options.png("Also draw the trace, the caption and each word's region.")
@click.option("--weights", help="The detector's weights or a run's base model, if they have moved.")
@options.decode
@options.workers("0, or the cluster's")
@options.as_json
@options.config
def caption(image: tuple[Path, ...], run: Path | None, model: str | None, **flags: Any) -> None:
    """Caption photographs, or folders of them."""
    if flags["png"] and (len(image) > 1 or image[0].is_dir() or flags["output"]):
        raise click.UsageError("--png draws one photograph, without --output. Try --maps.")
    if flags["png"] and flags["png"].resolve() == image[0].resolve():
        raise click.UsageError(f"--png would overwrite the photograph {image[0]}. Name another.")
    if flags["boxes"] and flags["trace"]:
        if options.typed("trace"):
            raise click.UsageError("Give --trace or --box, and not both.")
        flags["trace"] = None  # a flag wins over the settings
    if missing := [path for path in image if not path.exists()]:
        raise TracecapError(f"{missing[0]} does not exist. Give photographs, or folders of them.")
    _check_archive_flags(flags)
    run, model = options.choose_model(run, model)
    if run is None:
        _check_before_loading(flags)
    keywords = options.for_loading(run, flags["weights"], flags["changes"])
    captioner = tracecap.load(run, model=model, **keywords)
    if flags["trace"] and not captioner.reads_trace:
        click.echo(f"{run} was trained without traces, and ignores this one.", err=True)
    skipped = (_write if flags["output"] else _print)(captioner, image, flags)
    if skipped:
        raise TracecapError(f"Skipped {skipped:,} of the photographs: each is named above.")


def _check_archive_flags(flags: dict[str, Any]) -> None:
    from tracecap.api.archive.captioning import sheet_of, tagger_of

    if not flags["output"] and (idle := [*filter(options.typed, _FOR_OUTPUT)]):
        raise click.UsageError(f"--{idle[0].replace('_', '-')} needs --output FILE.")
    if flags["output"] and flags["known"]:
        sheet_of(flags["known"], flags["output"], {name: flags[name] for name in options.READING})
    flags["tagger"] = tagger_of(flags["keywords"], flags["vocabulary"])


def _check_before_loading(flags: dict[str, Any]) -> None:
    """A slip should not have to wait for a download."""
    from tracecap.api.inputs import boxes_of, points_of

    boxes_of(flags["boxes"] or [])
    if flags["trace"]:
        flags["trace"] = points_of(flags["trace"])
    if flags["tau"] is not None:
        click.echo(
            "τ has no effect on a pretrained model: it says a sentence for each thing.", err=True
        )


def _write(captioner: tracecap.Captioner, given: tuple[Path, ...], flags: dict[str, Any]) -> int:
    names = ("trace", "tau", "boxes", "maps", "keywords", "vocabulary", *_FOR_OUTPUT)
    flags = options.with_workers(flags)
    done = tracecap.caption_folder(
        captioner, given, flags["output"], **{n: flags[n] for n in names}
    )
    if flags["as_json"]:
        print_json(done)
    if done["captioned"] or done["kept"] or done.get("known"):
        known = f"{done['known']:,} from the sheet, " if "known" in done else ""
        counts = f"{known}{done['captioned']:,} new, and {done['kept']:,} from before."
        if "tagged" in done:
            counts += f" Keywords were found for {done['tagged']:,}."
        if done.get("unmatched"):
            counts += f" Rows of the sheet that are not used: {len(done['unmatched']):,}."
        click.echo(f"The captions are in {flags['output']}: {counts}", err=True)
    return len(done["skipped"])


def _print(captioner: tracecap.Captioner, given: tuple[Path, ...], flags: dict[str, Any]) -> int:
    from tracecap.api.archive.captioning import each_outcome
    from tracecap.api.archive.drafting import fingerprint
    from tracecap.api.archive.maps import MapFolder
    from tracecap.api.photographs import find_photographs

    steering = captioner.steering(flags["trace"], flags["tau"], flags["boxes"])
    paths = [p for each in given for p in (find_photographs([each]) if each.is_dir() else [each])]
    maps = flags["maps"] and MapFolder(flags["maps"], captioner, fingerprint(captioner, steering))
    # On a terminal, the captions themselves show the progress.
    progress, results, skipped = flags["as_json"] or not sys.stdout.isatty(), {}, 0
    for place, found in each_outcome(captioner, paths, steering, maps, progress=progress):
        if isinstance(found, BadRecord):
            skipped += 1
            continue
        path, said = paths[place], found.caption
        tags = {"keywords": tagger.keywords([path])[0] or []} if (tagger := flags["tagger"]) else {}
        if flags["as_json"]:
            labels = captioner.labels(said)
            results[place] = {"image": str(path)} | said.to_json() | {"labels": labels} | tags
        else:
            name = [] if given == (path,) else [click.format_filename(path)]
            click.echo("\t".join([*name, said.text, *map(", ".join, tags.values())]))
        if flags["png"]:
            from tracecap.figures.captions import draw_caption

            tau_ms = steering.tau_ms if captioner.config else None
            draw_caption(flags["png"], path, steering.trace, said, tau_ms)
    if flags["as_json"]:
        print_json([results[place] for place in sorted(results)])
    return skipped
