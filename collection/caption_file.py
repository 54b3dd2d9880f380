"""What `caption --output` adds to a catalogue: what is missing, and nothing over a person's text.

The file is its own record of progress. Each change is decided twice: when the work is planned,
and again on the rows as they are when it is saved, since a person may have corrected them between.
"""

import os
import time
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from tracecap.collection.catalogue import (
    EDITED,
    KNOWN,
    MODEL,
    SOURCES,
    Catalogue,
    Region,
    Rows,
    SavedMeanwhile,
)
from tracecap.collection.cells import path_of, text_of
from tracecap.collection.ledger import SHEET, STALE, Stamp, mark, stamp_of
from tracecap.collection.sheet import Sheet
from tracecap.collection.tables import RUN
from tracecap.errors import TracecapError

_WORK_FOR_EACH_SAVE = 20  # times as long as saving takes
_QUICK = 0.1  # seconds. A file that is saved in less is saved after every batch


@dataclass(frozen=True)
class Plan:
    """What a command has to give."""

    run: str
    """The captioner's fingerprint."""
    tagger: str = ""
    """The tagger's, if there are to be keywords."""
    sheet: Sheet | None = None
    known: Mapping[Path, Mapping[str, str]] = field(default_factory=dict)
    """The sheet's cells for each photograph, by column."""


class Need(NamedTuple):
    draft: bool
    keywords: bool


class Draft(NamedTuple):
    caption: str
    labels: list[str]
    regions: tuple[Region, ...] = ()


class Found(NamedTuple):
    """What the models made of a photograph, as far as they were asked."""

    draft: Draft | None = None
    keywords: list[str] | None = None


def name_from(folder: Path, photograph: Path) -> Path:
    """The path from `folder` if the photograph is under it, or else from the root."""
    folder, photograph = (Path(os.path.abspath(each)) for each in (folder, photograph))  # noqa: PTH100
    return photograph.relative_to(folder) if photograph.is_relative_to(folder) else photograph


@contextmanager
def open_captions(path: Path, plan: Plan) -> Iterator["CaptionFile"]:
    """A new file, or one that `caption` began. A new one that gets no row is not made."""
    if os.path.lexists(path) and not path.is_file():
        raise TracecapError(f"{path} is not a regular file. Name another --output.")
    catalogue = Catalogue(path, create=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    with catalogue.ledger.writing():
        file = CaptionFile(catalogue, plan)
        try:
            yield file
        finally:
            file.close()


class CaptionFile:
    def __init__(self, catalogue: Catalogue, plan: Plan) -> None:
        self._catalogue, self._ledger, self._plan = catalogue, catalogue.ledger, plan
        self._path, self._names = catalogue.path, dict[Path, str]()
        self._saved_ns = self._path.stat().st_mtime_ns if self._path.exists() else 0
        self._unsaved: dict[Path, Found] = {}
        self._added: set[str] = set()
        self._next_save = 0.0
        self._before: dict[Path, Stamp] = {}
        self.due: dict[Path, Need] = {}
        """Photographs that need a new row, or the models' work on the one that they have."""
        self.replaced_at: dict[Path, float] = {}
        self.corrected: list[Path] = []
        """Replaced, but with a caption that may be a person's work."""
        self.doubtful: list[Path] = []
        """Newer than the file, and unknown to its ledger."""
        self.disputed: list[str] = []
        """Cells that the sheet has new text for, but that a person may have written."""
        self.counts = {"captioned": 0, "known": 0, "tagged": 0, "kept": 0}
        self._check_is_ours(catalogue.rows())

    def review(self, photographs: Iterable[Path]) -> None:
        """Compare each with its row, by whatever path it is given, and take the sheet's news."""
        self._name(photographs)
        with self._catalogue.editing() as rows:
            listed = {path: name for path, name in self._names.items() if name in rows.named}
            self._add_columns(rows)
            for path, name in self._names.items():
                taken = path in listed and self._take_from_sheet(rows, path)
                if any(need := self._need(rows, path)) or path not in listed:
                    self.due[path], self._before[path] = need, stamp_of(path)
                self.counts["kept"] += path in listed and not (need.draft or taken)
                if path in listed and not need.draft and self._is_outdated(rows, name):
                    self.corrected.append(path)
            if self._tells_sources(rows):
                rows.tell_sources()
            rows.changed |= rows.table.ends_early and bool(rows.named)
            self._ledger.append([*rows.named] if rows.changed else [])

    def first(self) -> list[Path]:
        """The photograph to caption before all others, if its row is to prove the file ours."""
        if not (cut := self._unproven(self._catalogue.rows())):
            return []
        for path in self.due:
            start = self._line(path, Draft("@", [])).rpartition("@")[0]
            if start.startswith(cut[: len(start)]):
                return [path]
        raise self._foreign()

    def add(self, found: Mapping[Path, Found]) -> None:
        """Of photographs that are `due`. A very large file is saved less often."""
        self._unsaved |= found
        if (began := time.monotonic()) >= self._next_save:
            with suppress(SavedMeanwhile):
                self._save()
            took = time.monotonic() - began
            self._next_save = began + _WORK_FOR_EACH_SAVE * took * (took > _QUICK)

    def close(self) -> None:
        self._save()
        with self._catalogue.editing() as rows:
            self._sort_added(rows)
        for name in rows.named:  # from now on, an empty cell is one that a person has cleared
            for column, origins in self._ledger[name].cells.items():
                if origins.get("") == STALE and rows.text(name, column):
                    del origins[""]

    def _name(self, photographs: Iterable[Path]) -> None:
        rows, folder = self._catalogue.rows(), self._path.absolute().parent
        places = cache(lambda: {_place(path_of(folder, name)): name for name in rows.named})  # slow
        for path in photographs:
            name = rows.table.name(str(name_from(folder, path)))
            if name not in rows.named:
                name = places().get(_place(path), name)
            self._names[path] = name
            if name in rows.named:
                self._look_at(rows, path)
        listed = any(name in rows.named for name in self._names.values())
        if rows.named and not listed and not any(map(os.path.exists, places())):
            raise TracecapError(
                f"No photograph that {self._path} lists, such as {min(rows.named)}, is there any "
                "more, so each would get a second row. Move them back, or name another --output."
            )

    def _look_at(self, rows: Rows, path: Path) -> None:
        name = self._names[path]
        record, stamp = self._ledger[name], stamp_of(path)
        if stamp and not record.digest and stamp[1] > self._saved_ns:
            self.doubtful.append(path)
        before = record.stamp, record.digest
        record.look_at(path)
        self.replaced_at[path] = record.replaced_at
        if rows.source(name) == EDITED or "caption" not in record.cells:
            record.corrections.setdefault(self._correction(rows, name), before[1] or record.digest)
        if before != (record.stamp, record.digest):
            self._ledger.append([name])

    def _correction(self, rows: Rows, name: str) -> str:
        return mark(" | ".join(rows.text(name, each) for each in ("caption", "labels", "keywords")))

    def _is_outdated(self, rows: Rows, name: str) -> bool:
        record = self._ledger[name]
        return record.corrections.get(self._correction(rows, name), record.digest) != record.digest

    def _need(self, rows: Rows, path: Path) -> Need:
        name, plan = self._names[path], self._plan
        record = self._ledger[name]
        if rows.text(name, "caption").strip():
            draft = self._is_draft(rows, name) and self._origin(rows, name) != record.digest
        else:
            draft = "caption" not in plan.known.get(path, ())
        if self._is_missing(rows, name, "keywords"):
            keywords = name in rows.named or "keywords" not in plan.known.get(path, ())
        else:
            fresh = f"{record.digest} {plan.tagger}"
            keywords = self._origin(rows, name, "keywords") not in (None, SHEET, fresh)
        return Need(draft, bool(plan.tagger) and keywords)

    def _origin(self, rows: Rows, name: str, column: str = "caption") -> str | None:
        return self._ledger[name].origin(column, rows.text(name, column))

    def _is_draft(self, rows: Rows, name: str) -> bool:
        """Known to be the model's, and neither corrected nor approved."""
        return self._origin(rows, name) not in (None, SHEET) and rows.source(name) == MODEL

    def _is_missing(self, rows: Rows, name: str, column: str) -> bool:
        """Empty, and not because a person took out what was there. Every row needs a caption."""
        if rows.text(name, column).strip():
            return False
        never_filled = name not in rows.named or column not in self._ledger[name].cells
        return never_filled or column == "caption" or self._origin(rows, name, column) == STALE

    def _add_columns(self, rows: Rows) -> None:
        """A column that was deleted comes back, and its cells are missing, not cleared."""
        sheet = self._plan.sheet
        columns = [*["source"] * bool(sheet), *["keywords"] * bool(self._plan.tagger)]
        for column in [*columns, *(sheet.columns if sheet else ())]:
            for name, row in rows.named.items():
                if column not in row.cells:
                    self._write(rows, name, column, [] if column == "keywords" else "", STALE)
            rows.table.add_column(column)

    def _take_from_sheet(self, rows: Rows, path: Path) -> bool:
        """Whether the caption was among what it took."""
        name, described = self._names[path], False
        for column, text in self._plan.known.get(path, {}).items():
            record, origin = self._ledger[name], self._origin(rows, name, column)
            ours = self._is_draft(rows, name) if column == "caption" else origin is not None
            if mark(text) == mark(rows.text(name, column)):
                record.note(column, text, SHEET)
            elif ours or origin == SHEET or self._is_missing(rows, name, column):
                self._write(rows, name, column, text, SHEET)
                described |= column == "caption"
            elif record.origin(column, text) is None:
                self.disputed.append(f"{name} ({column})")
        if described:
            self._describe(rows, name, Draft(rows.text(name, "caption"), []), SHEET)
        return described

    def _describe(self, rows: Rows, name: str, draft: Draft, origin: str) -> None:
        self._write(rows, name, "caption", draft.caption, origin)
        for column, value in (
            ("labels", draft.labels),
            ("run", self._plan.run * (origin != SHEET)),
        ):
            if column in rows.table.columns:
                self._write(rows, name, column, value, origin)
        rows.put(name, regions=draft.regions)
        if self._tells_sources(rows):
            rows.set_source(name, KNOWN if origin == SHEET else MODEL)
        self.counts["known" if origin == SHEET else "captioned"] += 1

    def _write(self, rows: Rows, name: str, column: str, value: Any, origin: str) -> None:
        record = self._ledger[name]
        if column not in ("run", "source") and (origin != STALE or value or column in record.cells):
            if name in rows.named and self._is_missing(rows, name, column):
                record.note(column, "", STALE)  # in case this is never saved
            record.note(column, text_of(value), origin)
        rows.set(name, column, value)

    def _save(self) -> None:
        if not self._unsaved:
            return
        for path in self._unsaved:
            self._ledger[self._names[path]].look_at(path)
        counts = dict(self.counts)
        try:
            with self._catalogue.editing() as rows:
                for path, found in self._unsaved.items():
                    self._fill(rows, path, found)
                self._ledger.append([self._names[path] for path in self._unsaved])
        except SavedMeanwhile:
            self.counts = counts
            raise
        self._unsaved = {}

    def _fill(self, rows: Rows, path: Path, found: Found) -> None:
        name, need = self._names[path], self._need(rows, path)
        record, is_new = self._ledger[name], name not in rows.named
        if (cut := self._unproven(rows)) and not self._line(path, found.draft).startswith(cut):
            raise self._foreign()
        if is_new and need.draft and not found.draft:
            return
        # A photograph that changed while the models looked at it is outdated already.
        picture = record.digest if record.stamp == self._before[path] else STALE
        if is_new:
            self._added |= set() if cut else {name}
            self._start_row(rows, name)
            self._take_from_sheet(rows, path)
        if need.draft and found.draft:
            self._describe(rows, name, found.draft, picture)
        if need.keywords and found.keywords is not None:
            self._write(rows, name, "keywords", found.keywords, f"{picture} {self._plan.tagger}")
            self.counts["tagged"] += 1

    def _start_row(self, rows: Rows, name: str) -> None:
        rows.set(name, "caption", "")
        for column in self._ledger[name].cells:  # of a row that was deleted
            self._ledger[name].note(column, "", STALE)
        sheet = self._plan.sheet
        for column in ("source", *sheet.columns) if sheet else ():
            rows.set(name, column, "")

    def _sort_added(self, rows: Rows) -> None:
        """Workers finish in any order."""
        tail = rows.table.rows[len(rows.table.rows) - len(self._added) :]
        ordered = [rows.named.get(name) for name in self._names.values() if name in self._added]
        if tail != ordered and {*tail} == {*ordered}:
            rows.table.rows[-len(tail) :], rows.changed = [*filter(None, ordered)], True

    def _tells_sources(self, rows: Rows) -> bool:
        return bool(self._plan.sheet) or "source" in rows.table.columns

    def _check_is_ours(self, rows: Rows) -> None:
        """A plain file holds one run's captions. A catalogue outlives its models."""
        runs = {run for name in rows.named if RUN.fullmatch(run := rows.text(name, "run"))}
        is_catalogue = any(rows.text(name, "source") in SOURCES for name in rows.named)
        known = any(self._origin(rows, name) is not None for name in rows.named)
        is_empty = not rows.named and "run" in rows.table.columns
        if not (runs or is_catalogue or known or is_empty):
            raise self._foreign()
        others = runs - {self._plan.run}
        if others and not (is_catalogue or self._plan.sheet or self._plan.tagger):
            raise TracecapError(
                f"{self._path} holds the captions of {min(others)}, and these would be of "
                f"{self._plan.run}: the weights, the decode settings, the trace, the boxes or the "
                "word list differ. Name another --output."
            )

    def _unproven(self, rows: Rows) -> str:
        """All that the file holds, if that may be a row of ours that was cut short."""
        is_headless = self._path.suffix.lower() == ".jsonl" and not rows.named
        return rows.table.cut if is_headless else ""

    def _line(self, path: Path, draft: Draft | None) -> str:
        table = type(self._catalogue.rows().table)(self._path, "")
        row, (caption, labels, _) = table.append(self._names[path]), draft or Draft("", [])
        row.cells |= {"caption": caption, "labels": labels, "run": self._plan.run}
        return table.line(row)

    def _foreign(self) -> TracecapError:
        return TracecapError(
            f"{self._path} exists, and its row 1 is not as `caption` writes it. It is untouched. "
            "Name a new --output. If it is the archive's own sheet, give it as --known."
        )


def _place(photograph: Path) -> str:
    """The same for every path to a photograph. A link under another name is another one."""
    path = photograph.parent.resolve() / photograph.name
    return unicodedata.normalize("NFC", str(path))  # macOS decomposes accents
