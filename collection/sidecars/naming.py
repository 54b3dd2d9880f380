"""Which file is each photograph's sidecar."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tracecap.collection.catalogue import Entry
from tracecap.errors import BadRecord, name_items
from tracecap.store.image_ids import IMAGE_SUFFIXES

_RAW = ".3fr .arw .cr2 .cr3 .crw .dng .erf .iiq .mrw .nef .nrw .orf .pef .raf .raw .rw2 .rwl .sr2"
_RAW_SUFFIXES = (*_RAW.split(), ".srw", ".x3f")
_PICTURES = {*IMAGE_SUFFIXES, *_RAW_SUFFIXES, ".avif", ".jp2", ".jxl", ".psd"}


@dataclass(frozen=True)
class Target:
    entry: Entry
    sidecar: Path
    other: Path | None
    """The photograph's sidecar under the other naming, if it has one."""
    raws: tuple[str, ...]
    """Raw files of the same shot, whose sidecar this is too."""


class _Folder:
    """Listed once. Names are compared as macOS and Windows do, where the folder may go next."""

    def __init__(self, path: Path) -> None:
        self._names: dict[str, list[str]] = defaultdict(list)
        self._pictures: dict[str, list[str]] = defaultdict(list)
        for name in sorted(os.listdir(path)):  # noqa: PTH208 (a Path for each is slow)
            self._names[_folded(name)].append(name)
            if _folded(suffix := Path(name).suffix) in _PICTURES:
                for base in (name, name.removesuffix(suffix)):
                    self._pictures[_folded(base)].append(name)

    def sharing(self, photograph: Path) -> list[str]:
        """The other pictures whose sidecar may have the name of this one's short one."""
        names = self._pictures[_folded(photograph.stem)]
        return _without(photograph.name, names)

    def find(self, photograph: Path, base: str, suffix: str) -> str | None:
        """`base` and `suffix`, in any letter case that is not another photograph's."""
        names = self._names[_folded(base + suffix)]
        if _without(photograph.name, self._names[_folded(photograph.name)]):
            names = [name for name in names if name.startswith(base)]
        return min(names, key=lambda name: name != base + suffix, default=None)


def targets_of(
    entries: Iterable[Entry], suffix: str, *, short: bool
) -> Iterator[tuple[Entry, Target | BadRecord]]:
    """Each sidecar once. Rows share one only if they say the same."""
    folder_at, real = cache(_Folder), cache(Path.resolve)
    rows: dict[Path, list[Entry]] = defaultdict(list)
    for entry in entries:
        try:
            _check(entry)
            folder_at(real(entry.path.parent))
            rows[real(entry.path.parent) / entry.path.name].append(entry)
        except BadRecord as error:
            yield entry, error
        except OSError as error:
            yield entry, BadRecord("unreadable folder", f"{error.filename}: {error.strerror}.")
    taken = set()
    for path, (entry, *again) in rows.items():
        folder = folder_at(path.parent)
        others = folder.sharing(path)
        raws = [name for name in others if name.lower().endswith(_RAW_SUFFIXES)]
        namesakes = [name for name in others if name not in raws]
        rivals = [n for n in namesakes if not _alike(entry, rows.get(path.with_name(n), []))]
        base, other_base = (path.stem, path.name) if short else (path.name, path.stem)
        name = folder.find(path, base, suffix) or base + suffix
        other = folder.find(path, other_base, suffix) if short or not others else None
        if not _alike(entry, [entry, *again]):
            detail = f"the row {again[0].image} is of the same file. Delete one of them."
            yield entry, BadRecord("two rows", detail)
        elif short and rivals:
            detail = f"{name} would be that of {name_items(rivals)} too. Use --naming full."
            yield entry, BadRecord("shared sidecar", detail)
        elif path.with_name(name) not in taken:
            taken.add(path.with_name(name))
            beside = entry.path.with_name
            yield (
                entry,
                Target(entry, beside(name), beside(other) if other else None, (*raws,) * short),
            )


def _check(entry: Entry) -> None:
    """A catalogue can have files written beside photographs, and nowhere else."""
    if ".." in entry.image.replace("\\", "/").split("/"):
        raise BadRecord("path leaves the folder", "it has `..` in it. Give the full path.")
    if not entry.path.name.lower().endswith(IMAGE_SUFFIXES):
        raise BadRecord(
            "not a photograph", f"its name ends in none of {', '.join(IMAGE_SUFFIXES)}."
        )
    if not os.path.isfile(entry.path):  # noqa: PTH113 (it never raises)
        detail = f"there is no {entry.path}. Move it back, or delete the row."
        raise BadRecord("missing photograph", detail)


def _alike(entry: Entry, rows: list[Entry]) -> bool:
    said = {(row.caption, row.all_keywords, row.regions) for row in rows}
    return said == {(entry.caption, entry.all_keywords, entry.regions)}


def _without(name: str, names: list[str]) -> list[str]:
    """A disk that ignores letter case may list a file otherwise than its row spells it."""
    return [n for n in names if (n != name if name in names else _folded(n) != _folded(name))]


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
