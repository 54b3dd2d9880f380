"""The values of a JSON file that is too large to load, by ijson."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ijson

from tracecap.errors import TracecapError
from tracecap.files.text import open_text, utf8
from tracecap.pipeline.readers.annotations import records

DAMAGED = "\uffff"
"""Stands for an invalid byte or half a surrogate pair, at which ijson would stop."""

_BLOCK = 1 << 18
_LAX = {"NaN": "null", "-Infinity": "null", "Infinity": "null", "\ufeff": ""}
_LAST_COMMA = re.compile(r",(?=\s*+[]}])")
_LONG_INTEGER = re.compile(r"([:,\[\s])(-?\d{19,}+)(?![.eE])")
_ALL_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
_HALF_A_PAIR = re.compile(r"\\u(?i:(d[89ab]..\\ud[c-f]..)|d[89a-f]..)")
_ESCAPES = {code: f"\\u{code:04x}" for code in range(32)} | dict.fromkeys(
    range(0xD800, 0xE000), DAMAGED
)


def parsed(
    path: Path, encoding: str | None, parser: Any, *prefix: str, level: int
) -> Iterator[Any]:
    """What one of ijson's coroutines finds. What it holds whole lies within `level` brackets."""
    found, number = ijson.sendable_list(), 1
    target = parser(found, *prefix, use_float=True, multiple_values=True)
    try:
        for block in _blocks(path, encoding, level):
            for line in block.splitlines(keepends=True):  # ijson does not say where it stopped
                target.send(line)
                number += line.endswith(b"\n")
            yield from found
            found.clear()
        target.close()
    except (ijson.JSONError, ValueError) as error:
        cause = " ".join(str(error).partition("(right here)")[0].split())
        raise TracecapError(
            f"{path}, line {number}: not JSON ({cause}). If the file is cut off, copy it again."
        ) from None
    yield from found


def _blocks(path: Path, encoding: str | None, level: int) -> Iterator[bytes]:
    """The file as strict JSON, within the limits that ijson lacks."""
    rest, depth, held = "", 0, 0
    with open_text(path, encoding) as file:
        while text := rest + (block := file.read(_BLOCK)):
            # Once no quote is escaped, every second part is a string.
            parts = text.replace("\\\\", "\\u005c").replace('\\"', "\\u0022").split('"')
            rest = _cut_off_end(parts) if block else ""
            between = "\0".join(parts[::2])
            depths = depth + records.depths(utf8(between))
            depth, held = depths[-1], 0 if depths.min() <= level else held + len(block)
            if depths.max() > records.MAX_NESTING:
                raise TracecapError(f"{path}: {records.too_deep()}")
            if max(held, len(rest)) > (limit := records.MAX_LINE_BYTES):
                raise TracecapError(f"{path}: a record is over the limit of {limit >> 20} MiB.")
            parts[::2] = _strict_marks(between).split("\0")
            if not "".join(parts[1::2]).isprintable():
                parts[1::2] = [string.translate(_ESCAPES) for string in parts[1::2]]
            yield utf8(
                _HALF_A_PAIR.sub(lambda pair: pair[0] if pair[1] else DAMAGED, '"'.join(parts))
            )


def _cut_off_end(parts: list[str]) -> str:
    """Take away the last token, which may go on in the next block."""
    unclosed = [parts.pop()] if len(parts) % 2 == 0 else []
    parts[-1], comma, tail = parts[-1].rpartition(",")
    return '"'.join([comma + tail, *unclosed])


def _strict_marks(text: str) -> str:
    """Python writes NaN and integers past 64 bits, and people leave a last comma."""
    for lax, strict in _LAX.items():
        text = text.replace(lax, strict)
    if b"0" * 19 in utf8(text).translate(_ALL_ZERO):  # far quicker than the search
        text = _LONG_INTEGER.sub(
            lambda n: n[0] if abs(int(n[2])) < 2**63 else f'{n[1]}"{n[2]}"', text
        )
    return _LAST_COMMA.sub("", text)
