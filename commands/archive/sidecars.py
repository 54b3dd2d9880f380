"""The command that writes a catalogue into sidecars."""

from pathlib import Path
from typing import Any

import click

import tracecap
from tracecap.commands import options
from tracecap.commands.printing import print_json
from tracecap.errors import TracecapError, name_items


@click.command()
@click.argument("catalogue", type=options.PATH)
@click.option(
    "--format",
    type=click.Choice(["xmp", "txt"], case_sensitive=False),
    default="xmp",
    help="For photo managers, or for trainers of image models.",
)
@click.option(
    "--naming",
    type=click.Choice(["full", "short"], case_sensitive=False),
    help="photo.jpg.xmp, for digiKam, darktable and Immich; or photo.xmp, for Lightroom.  "
    "[default: full, or short for txt]",
)
@click.option(
    "--tag-lists",
    is_flag=True,
    help="Also add keywords to darktable's and digiKam's own lists, where a sidecar has one.",
)
@click.option("--overwrite", is_flag=True, help="Replace captions that a person wrote, too.")
@click.option("--dry-run", is_flag=True, help="Show what would change, and write nothing.")
@options.workers("0")
@options.as_json
@options.config
def export(catalogue: Path, as_json: bool, **flags: Any) -> None:
    """Write a catalogue's captions into files beside the photographs."""
    done = tracecap.export_catalogue(catalogue, **options.with_workers(flags))
    if as_json:
        print_json(done)
    elif flags["dry_run"]:
        for name in sorted({*done["changes"], *done["kept"]}):
            click.echo(_described(name, done["changes"].get(name, []), done["kept"].get(name, [])))
    _summarise(done, flags["dry_run"])
    if skipped := len(done["skipped"]):
        raise TracecapError(f"Skipped {skipped:,} of the photographs: each is named above.")


def _summarise(done: dict[str, Any], dry_run: bool) -> None:
    counts = ", ".join(f"{done[key]:,} {key}" for key in ("created", "updated", "unchanged"))
    lines = [
        f"Nothing was written. Sidecars would be: {counts}." if dry_run else f"Sidecars: {counts}."
    ]
    if shared := [f"{name} ({', '.join(raws)})" for name, raws in done["shared"].items()]:
        lines.append(f"These are the sidecars of raw files too: {name_items(shared)}.")
    if kept := done["kept"]:
        lines.append(
            f"A person's work differs from the catalogue, and is kept, in {name_items([*kept])}. "
            "--dry-run shows both, and --overwrite lets the catalogue win."
        )
    click.echo(click.format_filename("\n".join(lines)), err=True)


def _described(name: str, changes: list[dict[str, Any]], kept: list[dict[str, Any]]) -> str:
    """As a diff. Texts are quoted, so that none can steer the terminal."""
    lines = [click.format_filename(name)]
    for each in changes:
        sides = ("-", each["old"]), ("+", each["new"])
        lines += [f"  {sign} {each['field']}: {text!r}" for sign, text in sides if text is not None]
    for each in kept:
        stays = "stays out" if each["old"] is None else f"gives way to {each['old']!r}"
        lines.append(f"  = {each['field']}: {each['new']!r} {stays}")
    return "\n".join(lines)
