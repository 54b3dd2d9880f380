"""How text, lists of words and file names are spelt in a spreadsheet's cell, and read back."""

import json
import os
import re
from pathlib import Path
from typing import Any

# A spreadsheet that is set to semicolons starts a cell after one, even within our quotes.
_CELL_START, _FORMULA = r"(?:^|(?<=[;\n]))", r"(?=(?:['\"]|[^\S\n])*+[=+\-@＝＋－＠])"
_UNGUARDED, _GUARDED = re.compile(_CELL_START + _FORMULA), re.compile(f"{_CELL_START}'{_FORMULA}")
_NUMBER = re.compile(r"[-+][\d.,]*")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_ESCAPE = re.compile(rb"\\(x[0-9a-f]{2}|[nrt])")
_WORD = re.compile(r'\s*(?:"((?:[^"]|"")*+)"\s*(?=[,;\n]|$)|([^,;\n]+))')


def guarded(text: str) -> str:
    """With an apostrophe wherever a spreadsheet would see a formula."""
    return text if _NUMBER.fullmatch(text) else _UNGUARDED.sub("'", text)


def unguarded(cell: str) -> str:
    return _GUARDED.sub("", cell) if "'" in cell else cell


def text_of(value: Any) -> str:
    """Any value of JSON. Words are joined by commas, and one that holds a comma is quoted."""
    if isinstance(value, str):
        return value
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return ", ".join(map(_quoted, value))
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def words_in(text: str) -> tuple[str, ...]:
    words = (quoted.replace('""', '"') or bare.strip() for quoted, bare in _WORD.findall(text))
    return tuple(dict.fromkeys(filter(None, words)))


def spelt_name(name: str) -> str:
    """A path on one line, in valid text. One that looks like a formula gets `./` before it."""
    name = f"./{name}" if _UNGUARDED.match(name) else name
    name = name.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], name)


def path_of(folder: Path, name: str) -> Path:
    """A backslash is one of `spelt_name`'s escapes, or was typed on Windows, or is itself."""
    if "\\" not in name:
        return folder / name
    unescaped = _ESCAPE.sub(
        lambda match: match[0].decode("unicode_escape").encode("latin-1"), os.fsencode(name)
    )
    readings = [folder / each for each in (name, os.fsdecode(unescaped), name.replace("\\", "/"))]
    return next(filter(os.path.lexists, readings), readings[0])


def _quoted(word: str) -> str:
    return '"{}"'.format(word.replace('"', '""')) if re.search(r'[,;\n]|^"', word) else word
