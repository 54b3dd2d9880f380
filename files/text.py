"""Opening a text file, whatever it was compressed with or saved as."""

from __future__ import annotations

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO, cast

import charset_normalizer

from tracecap.errors import TracecapError

_SAMPLE = 1 << 16
_GZIP = b"\x1f\x8b"
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",  # before UTF-16's mark, with which it begins
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_CODE_PAGES = [f"cp{page}" for page in (*range(1250, 1259), 874, 932, 949, 950)] + ["gb18030"]
# What other code pages look like as cp1252: unassigned bytes, runs of accents, signs within words.
_NOT_WESTERN = re.compile(r"\ufffd|[À-ÿ]{4}|[a-z][³¹¾¿£¥ƒ][a-z]|[ƒ‚][^\0-\x7f]|[¡-¿][À-ÿ]{2}[¡-ÿ]")
_NOT_TEXT = {
    b"PK\x03\x04": "a workbook (.xlsx) or a zip archive. Save it as CSV UTF-8, or unpack it",
    b"\xd0\xcf\x11\xe0": "an Excel workbook (.xls). Save it as CSV UTF-8",
    b"PAR1": "a Parquet file. Save it as JSON Lines",
    b"BZh9": "compressed with bzip2. Unpack it, or use gzip",
    b"\xfd7zXZ": "compressed with xz. Unpack it, or use gzip",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Unpack it, or use gzip",
}


def head_of(path: Path, size: int) -> bytes:
    with naming_failures(path), path.open("rb") as file:
        return file.read(size)


def is_plain_utf8(path: Path) -> bool:
    """Whether the file, by its head, can be cut into UTF-8 lines at its newline bytes."""
    head = head_of(path, 16 * _SAMPLE)
    return (
        not head.startswith((_GZIP, *_NOT_TEXT))
        and not _is_wide(head[:1024])
        and (b"\n" in head or b"\r" not in head)
        and _is_mostly_utf8(head)
    )


@contextmanager
def naming_failures(path: Path) -> Iterator[None]:
    """Turn a failure to open, unpack or decode `path` into a message for the user."""
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise TracecapError(
            f"{path} is a damaged or cut-off gzip file ({error}). Download or copy it again."
        ) from None
    except UnicodeDecodeError as error:
        raise TracecapError(
            f"{path} is not valid {error.encoding} text ({error.reason}). Save it again as UTF-8."
        ) from None
    except (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError) as error:
        raise TracecapError(f"Cannot read {path}: {error.strerror}.") from None


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """The file's text, with every kind of line end as a newline.

    A damaged byte survives as a surrogate, so that it spoils one record and not the file.
    """
    packed = head_of(path, 2) == _GZIP
    with naming_failures(path), gzip.open(path) if packed else path.open("rb") as opened:
        file = cast(BinaryIO, opened)
        encoding = _encoding(path, file)
        file.seek(0)
        with io.TextIOWrapper(file, encoding, errors="surrogateescape") as text:
            yield text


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


def _encoding(path: Path, file: BinaryIO) -> str:
    head = file.read(1024)
    for magic, what in _NOT_TEXT.items():
        if head.startswith(magic):
            raise TracecapError(f"{path} is {what}.")
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    if _is_wide(head):
        return _guess(path, head, ["utf_16_le", "utf_16_be"])
    file.seek(0)
    sample = _beyond_ascii(file)
    if _is_mostly_utf8(sample):
        return "utf-8"
    return "cp1252" if _is_western(sample) else _guess(path, sample, _CODE_PAGES)


def _is_wide(head: bytes) -> bool:
    """UTF-16 has a zero byte in every ASCII character; other text has a stray one at most."""
    return 8 * head.count(0) > len(head)


def _beyond_ascii(file: BinaryIO) -> bytes:
    """The first lines that tell encodings apart. They may lie anywhere in the file."""
    sample = b""
    while len(sample) < _SAMPLE and (block := file.read(_SAMPLE) + file.readline(_SAMPLE)):
        if not block.isascii():
            sample += b"".join(line for line in block.splitlines(True) if not line.isascii())
    return sample


def _is_mostly_utf8(sample: bytes) -> bool:
    text = sample.decode(errors="replace")
    beyond_ascii = len(text) - len(text.encode("ascii", errors="ignore"))
    return 2 * text.count("\ufffd") <= beyond_ascii


def _is_western(sample: bytes) -> bool:
    """Whether cp1252 gives plausible text. Detection by statistics misreads a few accents."""
    return _NOT_WESTERN.search(sample.decode("cp1252", errors="replace")) is None


def _guess(path: Path, sample: bytes, encodings: list[str]) -> str:
    best = charset_normalizer.from_bytes(sample, cp_isolation=encodings).best()
    if best is None:
        raise TracecapError(f"{path} is not text in a known encoding. Save it as UTF-8.")
    return best.encoding
