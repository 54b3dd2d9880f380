"""Which photograph each row of a sheet is about. Albums repeat names, so folders count."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path, PurePath
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from tracecap.collection.sheet import Sheet, SheetRow
from tracecap.errors import name_items

Parts = tuple[str, ...]

_COUNTER = re.compile(r"(_?(img|dsc[fn]?|p|pict|image|photo|scan)[\W_]*)?\d+(\.\w+)?")
_SAMPLE = 200  # rows on which a column is tried for its folders


class Matched(NamedTuple):
    known: dict[Path, dict[str, str]]
    """The sheet's cells for each photograph that it has."""
    unmatched: list[str]
    """Each row that is not used, and why."""


def match_rows(sheet: Sheet, photographs: Sequence[Path], given: Sequence[Path]) -> Matched:
    """`given` has the folders that the photographs were found in."""
    shelf = _Shelf(photographs, [*given, sheet.path.parent])
    folder_of = _folders(sheet, shelf)
    foldered = any(len(_joined(folder_of(row), row.file)) > 1 for row in sheet.rows)
    rows: dict[Path, SheetRow] = {}
    unmatched = [*sheet.unread]
    for row in sheet.rows:
        found = shelf.find(folder_of(row), row.file, foldered=foldered)
        if len(found) != 1:
            unmatched.append(f"{row.where}: {_why(shelf, folder_of(row), row.file, found)}")
            continue
        first = rows.setdefault(found[0], row)
        if any(first.cells.get(column, text) != text for column, text in row.cells.items()):
            unmatched.append(
                f"{row.where}: {found[0]} is in an earlier row too, which comes first."
            )
        rows[found[0]] = first._replace(cells=row.cells | first.cells)
    return Matched({path: row.cells for path, row in rows.items()}, unmatched)


class _Shelf:
    """The photographs by name, with and without the extension and the innermost folder."""

    def __init__(self, photographs: Sequence[Path], roots: Sequence[Path]) -> None:
        self._roots = [_absolute(root if root.is_dir() else root.parent) for root in roots]
        self._named: dict[Parts, list[tuple[Path, Parts]]] = defaultdict(list)
        for path in photographs:
            parts = _absolute(path)
            for name in {parts[-1], PurePath(parts[-1]).stem}:
                for key in {(name,), (*parts[-2:-1], name)}:
                    self._named[key].append((path, parts[:-1]))

    def find(self, folder: str, file: str, *, foldered: bool = False) -> list[Path]:
        """In a sheet that gives folders, a bare name is first looked for at the top."""
        if not _parts(file):
            return []
        *folders, name = _joined(folder, file)
        named, wanted = self._named.get((*folders[-1:], name), []), tuple(folders)
        exact = [(*root, *wanted) for root in self._roots] if foldered else []
        found = [path for path, parts in named if parts in exact]
        found = found or [path for path, parts in named if self._agrees(parts, wanted)]
        spelt = [path for path in found if file.endswith((path.name, path.stem))]
        return spelt or found

    def _agrees(self, parts: Parts, wanted: Parts) -> bool:
        """The sheet has the end of the path, or the same albums under another machine's folder."""
        if not wanted or parts[-len(wanted) :] == wanted:
            return True
        below = [parts[len(root) :] for root in self._roots if parts[: len(root)] == root]
        albums = min(below, key=len, default=()) or parts[-1:]
        return wanted[-len(albums) :] == albums


def _folders(sheet: Sheet, shelf: _Shelf) -> Callable[[SheetRow], str]:
    """The column that is named for folders, or else any whose cells tell namesakes apart."""
    if any(row.folder and shelf.find(row.folder, row.file) for row in sheet.rows):
        return lambda row: row.folder
    repeated = [*islice((row for row in sheet.rows if len(shelf.find("", row.file)) > 1), _SAMPLE)]

    def resolved(column: str) -> int:
        return sum(len(shelf.find(row.cells.get(column, ""), row.file)) == 1 for row in repeated)

    best = max(sheet.columns, key=resolved, default="")
    if repeated and 2 * resolved(best) > len(repeated):
        sheet.notes.append(f"{sheet.path}: the folders are read from column '{best}'.")
        return lambda row: row.cells.get(best, "")
    # Its folders may be of cardboard. But a camera's counter alone proves nothing.
    return lambda row: row.folder if _COUNTER.fullmatch(row.file.casefold()) else ""


def _why(shelf: _Shelf, folder: str, file: str, found: list[Path]) -> str:
    if not _parts(file):
        return "it names no file."
    typed = f"{folder}/{file}" if folder and len(_parts(file)) == 1 else file
    if found:
        several = name_items([*map(str, found)], 4)
        return f"{typed} matches several photographs: {several}. Give its folder and extension."
    near = shelf.find("", PurePath(_parts(file)[-1]).stem)
    hint = f" The nearest is {near[0]}." if near else ""
    return f"{typed} matches no photograph.{hint}"


def _joined(folder: str, file: str) -> Parts:
    """A file's own path wins over the folder's column, which may itself end in the file."""
    above, own = _parts(folder), _parts(file)
    return own if len(own) > 1 else above if above[-1:] == own else (*above, *own)


def _parts(path: str) -> Parts:
    """Of a path or an address, as any system spells it."""
    path = unquote(urlsplit(path).path) if re.match(r"(https?|file)://[^\[\]]*$", path) else path
    parts = re.split(r"[/\\]", unicodedata.normalize("NFC", path).casefold())
    return tuple(part.strip() for part in parts if part.strip(". "))


def _absolute(path: Path) -> Parts:
    return _parts(os.path.abspath(path))  # noqa: PTH100
