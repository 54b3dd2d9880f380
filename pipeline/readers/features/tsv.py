"""Bottom-up features: a line for each image, with its boxes and features in base64."""

import binascii
import codecs
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from tracecap.errors import BadRecord, TracecapError
from tracecap.files import text
from tracecap.files.digests import digest_of
from tracecap.pipeline.readers import pieces
from tracecap.pipeline.readers.features.parts import Entry, Part, checked_regions
from tracecap.pipeline.readers.fingerprints import Fingerprints
from tracecap.pipeline.readers.images import namesakes
from tracecap.store.image_ids import canonical_id
from tracecap.store.regions import Regions

PART_BYTES = 256 << 20
MAX_ROW_BYTES = 64 << 20

_LINES_TO_TRY = 20
_NEEDED = ("image_id", "image_w", "image_h", "num_boxes", "boxes", "features")
_LABELS = ("objects_id", "objects_conf", "attrs_id", "attrs_conf")
_LAYOUTS = {6: _NEEDED, 10: ("image_id", "image_h", "image_w", *_LABELS, *_NEEDED[3:])}
_SYNONYMS = {
    "img_id": "image_id",
    "img_w": "image_w",
    "img_h": "image_h",
    "width": "image_w",
    "height": "image_h",
}


def tsv_parts(path: Path, fingerprints: Fingerprints) -> list[Part]:
    columns = _columns(path)
    if text.is_plain_utf8(path):
        return [
            Part(
                digest=digest_of(piece.digest, columns),
                folder=path.parent,
                start=f"{path.name}:{piece.first_line}",
                stored_bytes=(piece.stop - piece.start) * 3 / 8,  # base64 of float32, to float16
                entries=partial(_entries, path, columns, piece),
            )
            for piece in fingerprints.cut(path, PART_BYTES)
        ]
    if path.stat().st_size > PART_BYTES:
        raise TracecapError(
            f"{path} is compressed or not UTF-8, so workers cannot share it, and it is over "
            f"{PART_BYTES >> 20} MiB. Unpack it (gunzip), or save it as UTF-8."
        )
    digest, size = fingerprints.digest(path), path.stat().st_size
    return [Part(digest, path.parent, path.name, size, partial(_entries, path, columns, None))]


def _entries(path: Path, columns: tuple[str, ...], piece: pieces.Piece | None) -> Iterator[Entry]:
    """`piece` is None for a gzip or UTF-16 file, which can only be read from its start."""
    lines = pieces.lines_of(path, piece, MAX_ROW_BYTES) if piece else _decoded_lines(path)
    first: dict[str, tuple[str, int]] = {}
    for number, line in enumerate(lines, piece.first_line if piece else 1):
        cells = None if line is None else _cells(line)
        if cells is None or (any(cells) and not _header(cells)):
            name = _name(row := dict(zip(columns, cells or [], strict=False)))
            given = row.get("image_id", b"")[:1024].decode(errors="replace").replace("\\", "/")
            if name and "/" in given:
                other, at = first.setdefault(name, (given, number))
                if Path(other).parent != Path(given).parent:
                    raise namesakes(other, f"{given} ({path}, lines {at} and {number})")
            is_last = line is not None and not line.endswith(b"\n")
            yield Entry(str(path), number, name, partial(_regions, cells, columns), is_last)


def _decoded_lines(path: Path) -> Iterator[bytes | None]:
    with text.open_text(path) as file:
        for line in text.bounded_lines(file, MAX_ROW_BYTES):
            yield None if line is None else text.utf8(line)


def _cells(line: bytes) -> list[bytes]:
    return [cell.strip(b' "\r\n') for cell in line.removeprefix(codecs.BOM_UTF8).split(b"\t", 64)]


def _header(cells: list[bytes]) -> tuple[str, ...] | None:
    names = [cell[:32].decode(errors="replace").lower().replace(" ", "_") for cell in cells]
    columns = tuple(_SYNONYMS.get(name, name) for name in names)
    return columns if set(_NEEDED) <= set(columns) else None


def _columns(path: Path) -> tuple[str, ...]:
    """By the header if there is one, or else by the number of cells in the first whole row."""
    rows = (_cells(line) for line in _decoded_lines(path) if line and not line.isspace())
    for cells in islice(rows, _LINES_TO_TRY):
        if header := _header(cells):
            return header
        while cells and not cells[-1]:
            cells.pop()
        if len(cells) in _LAYOUTS and cells[-3].removesuffix(b".0").isdigit():
            return _LAYOUTS[len(cells)]
    raise TracecapError(
        f"{path} is neither .npy, .npz nor a TSV of features with 6 or 10 columns. For another "
        f"layout, add a tab-separated header row that names {', '.join(_NEEDED)}."
    )


def _name(row: dict[str, bytes]) -> str:
    try:
        return canonical_id(row.get("image_id", b"")[:1024].decode())
    except (BadRecord, UnicodeDecodeError):
        return ""


def _regions(cells: list[bytes] | None, columns: tuple[str, ...]) -> Regions:
    if cells is None:
        raise BadRecord("line too long", f"it is over the limit of {MAX_ROW_BYTES >> 20} MiB.")
    if len(cells) < len(columns) or any(cells[len(columns) :]):
        raise _damaged(f"it has {len(cells)} columns and not {len(columns)}")
    row = dict(zip(columns, cells, strict=False))
    if not _name(row):
        raise BadRecord("bad image id", "it is empty, a rounded number, or not UTF-8.")
    try:
        width, height = float(row["image_w"]), float(row["image_h"])
        count = int(row["num_boxes"].removesuffix(b".0"))
    except ValueError:
        raise _damaged("its width, height or number of boxes is not a number") from None
    boxes, features = _base64(row, "boxes"), _base64(row, "features")
    if count <= 0:
        raise BadRecord("no regions", "the image has no boxes.")
    size = 8 if len(boxes) == 32 * count else 4
    if len(boxes) != 4 * size * count or len(features) % (4 * count):
        raise _damaged(f"its boxes and features do not make {count} rows")
    return checked_regions(
        np.frombuffer(boxes, f"<f{size}").reshape(count, 4),
        np.frombuffer(features, "<f4").reshape(count, -1),
        (width, height),
    )


def _base64(row: dict[str, bytes], column: str) -> bytes:
    cell = row[column]
    if cell.startswith(b"b'") and cell.endswith(b"'"):  # Python 3's csv module writes bytes so
        cell = cell[2:-1]
    try:
        return binascii.a2b_base64(cell, strict_mode=True)
    except binascii.Error as error:
        raise _damaged(f"its {column} are not valid base64 ({error})") from None


def _damaged(cause: str) -> BadRecord:
    return BadRecord("damaged line", f"{cause}. If the file is cut off, copy it again.")
