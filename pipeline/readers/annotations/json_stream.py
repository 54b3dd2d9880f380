"""Walking a large JSON file one value at a time.

The standard decoder does the parsing. Unlike the streaming parsers, it takes the NaN that Python
writes, and it stops at deep nesting instead of filling the memory.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from tracecap.errors import TracecapError
from tracecap.files.text import open_text
from tracecap.pipeline.readers.annotations.records import MAX_LINE_BYTES, cause_of, too_deep

_BLOCK = 1 << 20
_LONGEST_TOKEN = 32
_SPACE = re.compile(r"[\s\ufeff]*")
_decode = json.JSONDecoder(parse_constant=lambda _: None, strict=False).raw_decode


@contextmanager
def open_json(path: Path) -> Iterator[JsonStream]:
    with open_text(path) as file:
        yield JsonStream(path, file)


class JsonStream:
    def __init__(self, path: Path, file: TextIO) -> None:
        self._path, self._file = path, file
        self._text, self._at = "", 0
        self._line, self._column = 1, 1  # where `_text` begins in the file

    def peek(self) -> str:
        """The first character of what comes next; empty at the end of the file."""
        while True:
            self._at = _SPACE.match(self._text, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._read_on():
                return self._text[self._at : self._at + 1]

    def value(self) -> Any:
        """The next value, which is held whole and so must be no larger than a record."""
        self.peek()
        while True:
            try:
                value, end = _decode(self._text, self._at)
            except json.JSONDecodeError as error:
                ran_out = self._near_end(error.pos) or error.msg.startswith("Unterminated")
                if not (ran_out and self._read_on()):
                    raise self._not_json(cause_of(error), error.pos) from None
            except RecursionError:
                raise self._error(str(too_deep()), self._at) from None
            except ValueError:
                raise self._not_json("A number has thousands of digits", self._at) from None
            else:
                if not (self._near_end(end) and self._read_on()):  # a number may go on
                    self._at = end
                    return value

    def items(self) -> Iterator[Any]:
        """Each element of the array that comes next."""
        for _ in self._entries("[", "]"):
            yield self.value()

    def keys(self) -> Iterator[str]:
        """Each key of the object that comes next. The caller reads or skips its value."""
        for _ in self._entries("{", "}"):
            key = self.value()
            self._expect(":")
            yield str(key)

    def skip(self) -> None:
        """Pass over the next value, which may be a long array."""
        if self.peek() == "[":
            for _ in self.items():
                pass
        else:
            self.value()

    def _entries(self, opening: str, closing: str) -> Iterator[None]:
        self._expect(opening)
        while self.peek() != closing:
            yield
            if self.peek() != closing:
                self._expect(",")
        self._expect(closing)

    def _expect(self, mark: str) -> None:
        if self.peek() != mark:
            raise self._not_json(f"Expecting '{mark}'", self._at)
        self._at += 1

    def _near_end(self, at: int) -> bool:
        return len(self._text) - at < _LONGEST_TOKEN

    def _read_on(self) -> bool:
        if not (block := self._file.read(_BLOCK)):
            return False
        if len(self._text) - self._at > MAX_LINE_BYTES:
            limit = MAX_LINE_BYTES >> 20
            raise self._error(f"a record is over the limit of {limit} MiB. Remove it.", self._at)
        self._line, self._column = self._place(self._at)
        self._text, self._at = self._text[self._at :] + block, 0
        return True

    def _place(self, at: int) -> tuple[int, int]:
        if lines := self._text.count("\n", 0, at):
            return self._line + lines, at - self._text.rindex("\n", 0, at)
        return self._line, self._column + at

    def _not_json(self, cause: str, at: int) -> TracecapError:
        return self._error(f"not JSON: {cause}. If the file is cut off, copy it again.", at)

    def _error(self, problem: str, at: int) -> TracecapError:
        line, column = self._place(at)
        return TracecapError(f"{self._path}, line {line}, column {column}: {problem}")
