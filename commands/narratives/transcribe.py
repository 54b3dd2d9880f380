"""The command that turns recordings into timed captions."""

from pathlib import Path
from typing import Any

import click

import tracecap
from tracecap.commands import options
from tracecap.commands.options import PATH
from tracecap.commands.printing import print_json
from tracecap.errors import TracecapError
from tracecap.pipeline.speech.published import DEFAULT


@click.command()
@click.argument("file", type=PATH)
@click.option("--output", type=PATH, required=True, help="A .jsonl. The same command resumes it.")
@click.option("--whisper", metavar="NAME|FOLDER", default=DEFAULT, help="What writes captions.")
@options.workers("one per GPU or core")
@options.as_json
@options.config
def transcribe(file: Path, output: Path, as_json: bool, **flags: Any) -> None:
    """Write narratives' captions from their speech, and time the words.

    Each record of FILE names a `voice_recording`, relative to FILE: English, of at most 20
    minutes, in WebM, Ogg, WAV, MP3, M4A or FLAC. A caption that is there is kept.
    """
    options.stop_at_sigterm()
    done = tracecap.transcribe(file, output, **flags)
    if as_json:
        print_json(done)
    if done["transcribed"] or done["kept"]:
        counts = f"{done['transcribed']:,} new, and {done['kept']:,} from before"
        click.echo(f"The narratives are in {output}: {counts}.", err=True)
    if skipped := len(done["skipped"]):
        raise TracecapError(f"Skipped {skipped:,} of the records: each is named above.")
