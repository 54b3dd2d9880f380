"""Opening a text file, whatever it was compressed with or saved as."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import chardet

from tracecap.errors import TracecapError

_SAMPLE = 1 << 16
_GZIP = b"\x1f\x8b"
_MOST_ROWS = 1 << 20  # of a spreadsheet, which may save them all
_LONG_LINE = 64  # bytes that count as one more line, so that endless spaces are refused too
_UNICODE = ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_CODE_PAGES = [f"cp{page}" for page in (*range(1250, 1259), 874, 932, 949, 950)] + ["gb18030"]
_WESTERN_ODDS = 3  # one "naïve" in an English catalogue is too little to make it Latvian
_PHRASE = re.compile(rb"[a-zA-Z ]{0,40}+[\x80-\xff][ -!#-+.@-~\x80-\xff]*")


class _Gzip(gzip.GzipFile):
    """A record packs into a byte at the least, and blank lines into a thousandth of one."""

    lines = 0

    def read1(self, size: Any = -1) -> bytes:
        data = super().read1(size)
        self.lines += max(data.count(b"\n"), data.count(b"\r"), len(data) // _LONG_LINE)
        if self.myfileobj and self.lines > _MOST_ROWS + self.myfileobj.tell():
            raise TracecapError(
                f"{self.name} unpacks to over {_MOST_ROWS:,} lines that are blank or all alike, "
                "the limit. Take them out."
            )
        return data


def head_of(path: Path, size: int) -> bytes:
    with naming_failures(path), path.open("rb") as file:
        return file.read(size)


def is_plain_utf8(path: Path) -> bool:
    """Whether the file, by its head, can be cut into UTF-8 lines at its newline bytes."""
    head = head_of(path, 16 * _SAMPLE)
    cuttable = not head.startswith(_GZIP) and (b"\n" in head or b"\r" not in head)
    return cuttable and _form(head) in (None, "utf-8-sig") and _is_utf8(head)


@contextmanager
def naming_failures(path: Path) -> Iterator[None]:
    """Turn a failure to open, unpack or decode `path` into a message for the user."""
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise TracecapError(
            f"{path} is a damaged or cut-off gzip file ({error}). Download or copy it again."
        ) from None
    except UnicodeEncodeError:
        raise
    except UnicodeError as error:
        raise TracecapError(f"{path} is not valid text: {error}. Save it again as UTF-8.") from None
    except (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError) as error:
        raise TracecapError(f"Cannot read {path}: {error.strerror}.") from None


@contextmanager
def open_text(
    path: Path, encoding: str | None = None, newline: str | None = None
) -> Iterator[TextIO]:
    """The file's text, with every kind of line end as a newline, unless `newline` is "".

    A damaged byte survives as a surrogate, so that it spoils one record and not the file.
    """
    with naming_failures(path):
        codec = _codec(path, encoding)
        with io.TextIOWrapper(_unpacked(path), codec, "surrogateescape", newline) as text:
            yield text


def guessed_encoding(path: Path) -> str | None:
    """The code page that `open_text` takes the file to be in, if it is not in Unicode."""
    with naming_failures(path):
        return codec if (codec := _codec(path, None)) in _CODE_PAGES else None


def bounded_lines(file: TextIO, limit: int) -> Iterator[str | None]:
    """Each line. One over `limit` characters is None, and is not held."""
    while line := file.readline(limit):
        if len(line) < limit or line.endswith("\n"):
            yield line
            continue
        while (line := file.readline(_SAMPLE)) and not line.endswith("\n"):
            pass
        yield None


def utf8(text: str) -> bytes:
    """Text from `open_text` as UTF-8, in which damaged bytes stay invalid."""
    return text.encode(errors="surrogatepass")


def _unpacked(path: Path) -> Any:
    return _Gzip(path) if head_of(path, 2) == _GZIP else path.open("rb")


def _codec(path: Path, named: str | None) -> str:
    """Unicode shows itself, whatever is `named`: one --encoding may have to serve several files."""
    try:
        "a".encode(named or "utf-8")
    except (LookupError, ValueError):
        raise TracecapError(f"--encoding {named} is unknown. Name one such as cp1250.") from None
    with _unpacked(path) as file:
        if (form := _form(file.peek(1024))) in _UNICODE:
            return form
        if form:
            raise TracecapError(
                f"{path} is not text, but {form}. Is it a workbook (.xlsx)? Save it as CSV. "
                "Is it packed? Unpack it, or use gzip."
            )
        sample = b""
        while len(sample) < _SAMPLE and (block := file.read1(_SAMPLE) + file.readline(_SAMPLE)):
            if not block.isascii():  # only these phrases tell encodings apart
                sample += b" ".join(_PHRASE.findall(block)) + b" "
    if named:
        return "utf-8" if sample and "\ufffd" not in sample.decode(errors="replace") else named
    if _is_utf8(sample):
        return "utf-8"
    guesses = chardet.detect_all(sample, True, include_encodings=_CODE_PAGES, compat_names=False)
    odds = {"cp1252": _WESTERN_ODDS}
    best = max(guesses, key=lambda each: each["confidence"] * odds.get(each["encoding"] or "", 1))
    return best["encoding"] or "cp1252"


def _form(head: bytes) -> str | None:
    """What a file's first bytes show: a form of Unicode, or a media type that is not text."""
    known = [*_UNICODE, "utf-8", "cp1252"]
    found = chardet.detect(head := head[:1024], include_encodings=known, compat_names=False)
    sure = found["confidence"] == 1 or 8 * head.count(0) > len(head)  # not for a stray zero byte
    if found["encoding"] is None and found["confidence"] == 1:
        return found["mime_type"]
    return found["encoding"] if sure and found["encoding"] in _UNICODE else None


def _is_utf8(sample: bytes) -> bool:
    """But for some damage."""
    text = sample.decode(errors="replace")
    beyond_ascii = len(text) - len(text.encode("ascii", errors="ignore"))
    return 2 * text.count("\ufffd") <= beyond_ascii
