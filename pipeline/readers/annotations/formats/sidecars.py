"""Plain captions in a folder of text files, each named after its photograph."""

import re
from pathlib import Path

from tracecap.errors import BadRecord, TracecapError, name_items
from tracecap.files.folders import files_under
from tracecap.files.text import open_text
from tracecap.pipeline.readers.annotations.entries import (
    AnnotationFile,
    Place,
    Skipped,
    captioned,
    texts_of,
)
from tracecap.pipeline.readers.annotations.options import ReadingOptions
from tracecap.store.image_ids import IMAGE_SUFFIXES, image_id

MAX_CHARACTERS = 1 << 17

_ABOUT_THE_SET = re.compile(r"(read_?me|licen[cs]e)\b.*|notes|classes|labels|captions", re.I)
# A line goes on if it ends on such a word. So does one within a sentence that a full stop ends,
# if the next is in lower case or it is as long as an editor makes them.
_WRAP = re.compile(
    r"(\b(?:an?|the|and|of|in|on|at|to|with|by|near|from|is|are)) *\n(?=.)"
    r"|(^[^\n]{55,}(?<![.!?])|(?<![.!?\n])(?=\n[a-z]))\n(?=[^.!?]{0,300}[.!?])",
    re.M,
)


def sidecars_under(folder: Path) -> tuple[list[Path], list[Path]]:
    """The text files that are sidecars, and the rest. Of photo.caption and photo.txt, the first."""
    files = list(files_under(folder))
    photographs = {image_id(file.name) for file in files if file.suffix.lower() in IMAGE_SUFFIXES}
    texts = [file for file in files if file.suffix.lower() in (".caption", ".txt")]
    found: dict[Path, Path] = {}
    for file in texts:
        image = image_id(file.stem)
        if image in photographs if photographs else not _ABOUT_THE_SET.fullmatch(image):
            found.setdefault(file.with_suffix(""), file)
    return [*found.values()], sorted({*texts} - {*found.values()})


def open_sidecars(
    folder: Path, sidecars: list[Path], rest: list[Path], options: ReadingOptions
) -> AnnotationFile:
    if not sidecars:
        raise TracecapError(
            f"{folder} is a folder without sidecars such as photo.txt or photo.caption. "
            f"Name its files, as in '{folder / '*.jsonl'}'."
        )
    notes = [f"{folder}: the captions are read from {len(sidecars):,} sidecars, one to a line."]
    if names := [str(file.relative_to(folder)) for file in rest]:
        notes.append(f"Left out, as no photograph's sidecar or as its second: {name_items(names)}.")
    return AnnotationFile("sidecar", notes, (_place(file, options) for file in sidecars))


def _place(sidecar: Path, options: ReadingOptions) -> Place:
    with open_text(sidecar, options.encoding) as file:
        text = file.read(MAX_CHARACTERS + 1)
    if len(text) > MAX_CHARACTERS:
        return [BadRecord("line too long", f"{sidecar} has over {MAX_CHARACTERS:,} characters.")]
    joined = _WRAP.sub(r"\1\2 ", text).split("\n")
    lines = [
        line for line in joined if not re.fullmatch(r"\d+( [\d.]+){4,} *", line)
    ]  # YOLO's boxes
    place = captioned(
        sidecar.stem, texts_of(lines), {}, path=str(sidecar.absolute().with_suffix(""))
    )
    why = f"{sidecar} holds no caption."
    return [Skipped(e.reason, why, e.entry) if isinstance(e, Skipped) else e for e in place]
