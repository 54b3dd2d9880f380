"""The values of a JSON file that is too large to load, by ijson."""

from __future__ import annotations

import json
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
_STRING = re.compile(r'("(?:[^"\\]++|\\.)*+")', re.DOTALL)
_TO_LAST_COMMA = re.compile(rf'(?:,?(?:[^",]++|{_STRING.pattern})*+(?=,))*+', re.DOTALL)
_LAX = re.compile(r"(NaN|-?Infinity)|\ufeff|,(?=\s*+[]}])|(?<![\d.-])(-?\d{19,}+)(?![.eE])")
_SURROGATE = re.compile("[\ud800-\udfff]")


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
            cut = _TO_LAST_COMMA.match(text).end() if block else len(text)  # type: ignore[union-attr]
            parts, rest = _STRING.split(text[:cut]), text[cut:]
            between = "\0".join(parts[::2])
            depths = depth + records.depths(utf8(between))
            depth, held = depths[-1], 0 if depths.min() <= level else held + cut
            if depths.max() > records.MAX_NESTING:
                raise TracecapError(f"{path}: {records.too_deep()}")
            if held + len(rest) > records.MAX_LINE_BYTES:
                limit = records.MAX_LINE_BYTES >> 20
                raise TracecapError(
                    f"{path}: a record is over the limit of {limit} MiB. Remove it."
                )
            parts[::2] = _LAX.sub(_strict_word, between).split("\0")
            parts[1::2] = [
                s if s.isprintable() and "\\ud" not in s else _strict_string(s) for s in parts[1::2]
            ]
            if cut:
                yield utf8("".join(parts))


def _strict_word(match: re.Match[str]) -> str:
    """Python writes NaN and integers past 64 bits, and people leave a last comma."""
    constant, digits = match.groups()
    if digits:
        return digits if abs(int(digits)) < 2**63 else f'"{digits}"'
    return "null" if constant else ""


def _strict_string(string: str) -> str:
    return json.dumps(_SURROGATE.sub(DAMAGED, json.loads(string, strict=False)))
