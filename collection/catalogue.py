"""A catalogue: a row for each photograph, in a file that people and commands both change."""

import codecs
import logging
import re
import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from tracecap.collection.cells import path_of, text_of, words_in
from tracecap.collection.ledger import SHEET, Ledger
from tracecap.collection.tables import FORMATS, OWN_COLUMNS, Row, Table
from tracecap.errors import TracecapError
from tracecap.files.atomic import atomic
from tracecap.files.locks import locked_folder
from tracecap.files.text import guessed_encoding, naming_failures, open_text
from tracecap.store.image_ids import IMAGE_SUFFIXES

SOURCES = KNOWN, MODEL, EDITED = "known", "model", "edited"
MAX_BYTES = 1 << 30

_SUBJECTS = re.compile(r"(.*:)?(keywords?|tags?|subjects?)", re.IGNORECASE)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Region:
    box: tuple[float, float, float, float]
    """x1, y1, x2, y2, as shares of the upright picture."""
    text: str

    @classmethod
    def around(cls, box: Sequence[float], text: str) -> "Region":
        x1, y1, x2, y2 = (round(float(side), 4) for side in box)
        return cls((x1, y1, x2, y2), text)


@dataclass(frozen=True)
class Entry:
    image: str
    """The row's name."""
    path: Path
    caption: str
    keywords: tuple[str, ...] = ()
    regions: tuple[Region, ...] = ()
    source: str = MODEL
    other: dict[str, str] = field(default_factory=dict)
    """The sheet's columns, and those that a person added."""

    @property
    def all_keywords(self) -> tuple[str, ...]:
        """Those of the archive's own columns, such as `Tags`, and then `keywords`."""
        own = (words_in(text) for name, text in self.other.items() if _SUBJECTS.fullmatch(name))
        return tuple(dict.fromkeys([*(word for each in own for word in each), *self.keywords]))


class SavedMeanwhile(TracecapError):
    """Another program was saving the file. Nothing was written, and the edit can be tried again."""


class Rows:
    """The file as it was last read, with the changes since."""

    def __init__(self, table: Table, ledger: Ledger) -> None:
        self.table, self.ledger, self.changed = table, ledger, False
        self._folder = table.path.absolute().parent
        self._entries: dict[str, Entry] = {}
        self._listed: list[Entry] | None = None
        self.named: dict[str, Row] = {}
        for row in filter(self._is_of_photograph, table.rows):
            first = self.named.setdefault(name := table.text(row, "image"), row)
            if first.cells != row.cells:
                both = f"rows {first.number} and {row.number} are both of {name}"
                log.warning(f"{table.path}: {both}. Only the first is read. Delete one.")

    def entries(self) -> list[Entry]:
        if self._listed is None:
            self._listed = [*filter(None, map(self.entry, self.named))]
        return self._listed

    def entry(self, image: str) -> Entry | None:
        if image not in self._entries and image in self.named:
            self._entries[image] = self._entry(image)
        return self._entries.get(image)

    def put(
        self,
        image: str,
        *,
        caption: str | None = None,
        keywords: Sequence[str] | None = None,
        regions: Sequence[Region] | None = None,
        source: str | None = None,
    ) -> None:
        """A row that is not there is added."""
        before = self.entry(image) or Entry(image, Path(), "")
        if caption is not None:
            self.set(image, "caption", caption)
        if keywords is not None and tuple(keywords) != before.keywords:
            self.set(image, "keywords", [*keywords])
        if regions is not None and tuple(regions) != before.regions:
            self.set(image, "regions", msgspec.to_builtins([*regions]))
        if source is not None:
            if "source" not in self.table.columns:
                self.tell_sources()
            self.set_source(image, source)

    def text(self, image: str, column: str) -> str:
        return self.table.text(self.named[image], column) if image in self.named else ""

    def set(self, image: str, column: str, value: Any) -> None:
        if image not in self.named:
            self.named[image] = self.table.append(image)
        elif column in self.named[image].cells and self.text(image, column) == text_of(value):
            return
        self.table.set(self.named[image], column, value)
        self._entries.pop(image, None)
        self._listed, self.changed = None, True

    def source(self, image: str) -> str:
        """What its cell says, unless the ledger shows that a person has changed the row since."""
        said, record = self.text(image, "source").strip().lower(), self.ledger[image]
        cells = self.named[image].cells
        origins = {
            column: record.origin(column, self.text(image, column))
            for column in ("caption", "labels", "keywords")
            if column in record.cells and column in cells
        }
        if None in origins.values():
            return EDITED
        if said in SOURCES:
            return said
        if origins.get("caption") == SHEET:
            return KNOWN
        return MODEL if "caption" in origins or self.text(image, "run") else EDITED

    def set_source(self, image: str, source: str) -> None:
        """A person may have a column of that name, with other things in it."""
        if (said := self.text(image, "source").strip().lower()) != source and said in (
            *SOURCES,
            "",
        ):
            self.set(image, "source", source)

    def tell_sources(self) -> None:
        for image in self.named:
            self.set_source(image, self.source(image))

    def _entry(self, image: str) -> Entry:
        headed = (c for c, header in self.table.columns.items() if header or self.text(image, c))
        columns = (column for column in headed if column not in OWN_COLUMNS)
        return Entry(
            image,
            path_of(self._folder, image),
            self.text(image, "caption"),
            words_in(self.text(image, "keywords")),
            self._regions(image),
            self.source(image),
            {column: self.text(image, column) for column in columns},
        )

    def _regions(self, image: str) -> tuple[Region, ...]:
        try:
            text = self.text(image, "regions").strip()
            return msgspec.json.decode(text, type=tuple[Region, ...]) if text else ()
        except (msgspec.DecodeError, UnicodeError) as error:
            raise TracecapError(
                f"{self.table.path}, row {self.named[image].number}: `regions` cannot be read "
                f"({error}). Clear the cell, or rename the column if it is your own."
            ) from None

    def _is_of_photograph(self, row: Row) -> bool:
        """Not a blank row, a note, or the header of a file that was joined on."""
        name, caption = (self.table.text(row, each).strip() for each in ("image", "caption"))
        named = name.lower().endswith(IMAGE_SUFFIXES) or bool(name and caption)
        return named and (name.lstrip("\ufeff").lower(), caption.lower()) != ("image", "caption")


class Catalogue:
    """Any thread may use it. The file is read again whenever its bytes have changed."""

    def __init__(self, path: Path, *, create: bool = False) -> None:
        if path.suffix.lower() not in FORMATS:
            raise TracecapError(f"{path} must end in .csv or .jsonl, which chooses the format.")
        self.path, self.ledger, self._create = path, Ledger(path), create
        self._lock, self._content = threading.RLock(), b""
        self._rows: Rows | None = None
        self._encoding = "utf-8" if path.suffix.lower() == ".jsonl" else None
        if (
            self._has_text(self._bytes())
            and not self._encoding
            and (page := guessed_encoding(path))
        ):
            log.warning(
                f"{path} is not in UTF-8, and is read as {page}. If letters come out wrong, "
                "save it from the spreadsheet as CSV UTF-8."
            )
        self.rows()

    def entries(self) -> list[Entry]:
        """In the file's order. It is the same list until the file changes."""
        with self._lock:
            return self.rows().entries()

    def entry(self, image: str) -> Entry | None:
        with self._lock:
            return self.rows().entry(image)

    def rows(self) -> Rows:
        with self._lock:
            content = self._bytes()
            if self._rows is None or content != self._content:
                self.ledger.refresh()
                table = FORMATS[self.path.suffix.lower()](self.path, self._text(content))
                self._rows, self._content = Rows(table, self.ledger), content
            return self._rows

    @contextmanager
    def editing(self) -> Iterator[Rows]:
        """The rows as they are now. They are saved, whole or not at all, if the block succeeds."""
        with self._lock, locked_folder(self.path.resolve().parent):
            rows = self.rows()
            try:
                yield rows
                if rows.changed:
                    self._save(rows.table.encode())
                    rows.changed, rows.table.cut = False, ""
            finally:
                if rows.changed:
                    self._rows = None

    def _save(self, content: bytes) -> None:
        with atomic(self.path.resolve()) as temporary:
            temporary.write_bytes(content)
            if self._bytes() != self._content:  # a spreadsheet takes no lock
                raise SavedMeanwhile(f"Another program is saving {self.path}. Try again.")
            if self.path.exists():
                shutil.copymode(self.path, temporary)
        self._content = content

    def _bytes(self) -> bytes:
        if self._create and not self.path.exists():
            return b""
        with naming_failures(self.path):
            if self.path.stat().st_size > MAX_BYTES or not self.path.is_file():
                raise TracecapError(
                    f"{self.path} is not a regular file of at most {MAX_BYTES >> 30} GiB."
                )
            return self.path.read_bytes()

    def _text(self, content: bytes) -> str:
        if not self._has_text(content):
            return ""
        with open_text(self.path, self._encoding, newline="") as file:
            return file.read()

    @staticmethod
    def _has_text(content: bytes) -> bool:
        return not codecs.BOM_UTF8.startswith(content)
