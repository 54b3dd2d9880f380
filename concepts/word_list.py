"""The text of a word list: a line per class, its name first, then its other words."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import regex

from tracecap.errors import TracecapError

EXCLUDED = "!"
"""Before a phrase that holds a listed word and yet is no mention, such as "train station"."""

_FORMAT = "Give a line per class, its name first, such as: dog, puppy, terrier"
_SEPARATOR = regex.compile(r"[,;\t，；、،]")  # a spreadsheet's, in any locale


def parse_entries(text: str, name: str) -> dict[str, list[str]]:
    """Each class's entries, its name among them. Lines that name the same class are joined."""
    classes: dict[str, list[str]] = {}
    for number, line in enumerate(text.splitlines(), 1):
        cells = [" ".join(cell.strip().strip('"\ufeff').split()) for cell in _SEPARATOR.split(line)]
        cells = [cell for cell in cells if cell]
        if not cells or cells[0].startswith("#"):
            continue
        if cells[0].startswith(EXCLUDED):
            raise TracecapError(f"{name}, line {number}: '{cells[0]}' names no class. {_FORMAT}")
        classes.setdefault(cells[0].lower(), []).extend(cells)
    if not classes:
        raise TracecapError(f"{name} lists no classes. {_FORMAT}")
    return {cells[0]: list(dict.fromkeys(cells)) for cells in classes.values()}


def format_entries(classes: Mapping[str, Sequence[str]]) -> str:
    return "".join(f"{', '.join(entries)}\n" for entries in classes.values())
