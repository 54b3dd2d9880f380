"""Finding the delimiter and the columns of a table of captions, from its first rows."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tracecap.errors import TracecapError
from tracecap.store.image_ids import IMAGE_SUFFIXES

Rows = list[list[str]]

# Best first: a file name says more than an id, and an id more than a row number.
_IMAGE = (
    *("filename", "imagename", "imagefile", "imagepath", "filepath", "imageid", "imgid"),
    *("image", "file", "path", "img", "photo", "picture", "name", "id"),
)
_CAPTION = ("caption", "captions", "sentence", "raw", "text", "description", "comment")
_MEND = "Add a header row that names one column `file_name` and one `caption`."

FILE_NAME = re.compile(rf"(.+(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES))}))(?:#\d+)?", re.I)
"""Flickr's caption files add `#0` to `#4` to the name."""
_ID = re.compile(r"(?=\D*\d)[\w.-]+")
_PHRASE = re.compile(r"[^\W\d],?\s+[^\W\d]|[\u0e00-\ud7ff]{2}")  # two words, or a spaceless script


@dataclass(frozen=True)
class Columns:
    delimiter: str
    first_row: int
    """The number of rows before the data: titles and the header."""
    width: int
    image: int
    caption: int
    annotator: int | None = None


def find_columns(path: Path, readings: dict[str, Rows]) -> Columns:
    """`readings` holds the first rows as each possible delimiter splits them."""
    for find in (_by_header, _by_content):
        for delimiter, rows in readings.items():
            if columns := find(path, delimiter, rows):
                return columns
    raise TracecapError(
        f"{path} is neither JSON nor a table of file names and captions. If it is a table: {_MEND}"
    )


def _by_header(path: Path, delimiter: str, rows: Rows) -> Columns | None:
    for number, row in enumerate(rows, 1):
        names = [re.sub(r"[\W_]", "", cell.lower()) for cell in row]
        image = next((name for name in _IMAGE if name in names), None)
        caption = next((name for name in _CAPTION if name in names), None)
        if image is None or caption is None:
            continue
        if names.count(image) > 1 or names.count(caption) > 1:
            raise TracecapError(
                f"{path}, row {number}: two columns have one name. Keep one column of file names "
                "and one of captions, with a row for each caption."
            )
        if "traces" in names or "timedcaption" in names:
            raise TracecapError(
                f"{path}, row {number}: traces and timings cannot be read from a table. Save it "
                "as JSON Lines (pandas: to_json(orient='records', lines=True))."
            )
        # File names win over ids, but a column such as `flickr_url` names other files than ours.
        files = [
            at
            for at in _mostly(FILE_NAME, rows[number:], len(row))
            if names[at] in _IMAGE or image in ("name", "id")
        ]
        return Columns(
            delimiter,
            first_row=number,
            width=len(row),
            image=files[0] if len(files) == 1 else names.index(image),
            caption=names.index(caption),
            annotator=names.index("annotatorid") if "annotatorid" in names else None,
        )
    return None


def _by_content(path: Path, delimiter: str, rows: Rows) -> Columns | None:
    filled = list(filter(_is_filled, rows))
    if 2 * len(filled) < sum(map(any, rows[1:])) or not filled:
        return None
    width = Counter(map(len, reversed(filled))).most_common(1)[0][0]
    pattern = FILE_NAME if _mostly(FILE_NAME, filled, width) else _ID
    images = _mostly(pattern, filled, width)
    if not images:
        return None
    first = next(at for at, row in enumerate(rows) if _holds(pattern, row, images[0]))
    others = [at for at in range(width) if at not in images]
    captions = others if width == 2 else [at for at in others if _has_phrases(rows[first:], at)]
    if not captions:
        return None
    for found, what in ((images, "images"), (captions, "captions")):
        if len(found) > 1:
            numbers = " and ".join(str(at + 1) for at in found)
            raise TracecapError(f"{path}: columns {numbers} could each be the {what}. {_MEND}")
    return Columns(delimiter, first, width, images[0], captions[0])


def _is_filled(row: list[str]) -> bool:
    """Not a title, nor a line that this delimiter leaves whole. A file may lack its caption."""
    return sum(map(bool, row)) > 1 or (len(row) > 1 and any(map(FILE_NAME.fullmatch, row)))


def _holds(pattern: re.Pattern[str], row: list[str], at: int) -> bool:
    return at < len(row) and _is_filled(row) and pattern.fullmatch(row[at]) is not None


def _mostly(pattern: re.Pattern[str], rows: Rows, width: int) -> list[int]:
    """The columns in which at least half of the cells match."""
    half = max(1, sum(map(any, rows)) / 2)
    return [at for at in range(width) if sum(_holds(pattern, row, at) for row in rows) >= half]


def _has_phrases(rows: Rows, at: int) -> bool:
    """By the cells that are not empty, as few photographs may have been described so far."""
    cells = [row[at] for row in rows if at < len(row) and row[at]]
    return 2 * sum(bool(_PHRASE.search(cell)) for cell in cells) >= max(1, len(cells))
