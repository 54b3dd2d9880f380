"""The text of a word list: a line per class, its name first, then its other words."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import regex

from tracecap.errors import TracecapError

EXCLUDED = "!"
"""Before a phrase that holds a listed word and yet is no mention, such as "train station"."""
STAND_IN = "~"
"""Before a word that goes to the nearest class for want of its own, such as "plate" to `bowl`."""
FORMAT = "Give a line per class, its name first, such as: dog, puppy, terrier"

_LONGEST_ENTRY = 100  # characters
_SEPARATOR = regex.compile(r"[,;\t|，；、،]")  # a spreadsheet's, in any locale
_QUOTED_CELL = regex.compile(r'(?<=^|[,;\t])"(?:[^"]|"")*+"(?=[,;\t]|$)', regex.MULTILINE)
_COMMENT = regex.compile(r'^[\s"]*(?:#|sep=).*|\s#\s.*')
_PADDING = regex.compile(r'^[\s"“”\p{C}]+|[\s"“”\p{C}]+$')
_FIRST_HEADING = regex.compile(r"(?i)(class|category|concept|label|object|name)([ _]?name)?")
_NEXT_HEADING = regex.compile(r"(?i)(other[ _])?(word|synonym|alias|term|keyword)(e?s)?[ _]?\d*")
_OTHER_HEADING = regex.compile(r"(?i)(note|comment|remark|description|count|id|source)s?|status")


def parse_entries(text: str, name: str) -> dict[str, list[str]]:
    """Each class's entries, its name first. Lines that name the same class are joined."""
    classes: dict[str, list[str]] = {}
    has_header = False
    for number, cells in _rows(text):
        if problem := _problem(cells):
            raise TracecapError(f"{name}, line {number}: {problem}. {FORMAT}")
        if not _is_header(cells):
            classes.setdefault(cells[0].lower(), []).extend(cells)
        elif not has_header:
            classes, has_header = {}, True  # whatever stands above the header is a title
    if not classes:
        raise TracecapError(f"{name} lists no classes. {FORMAT}")
    return {cells[0]: list(dict.fromkeys(cells)) for cells in classes.values()}


def check_header(text: str, name: str) -> None:
    """Every cell is read as a word, so a header must not promise columns of another kind."""
    number, cells = next(_rows(text), (0, []))
    if any(map(_FIRST_HEADING.fullmatch, cells)):
        others = [cell for cell in cells if _OTHER_HEADING.fullmatch(cell)]
        words = [c for c in cells if _FIRST_HEADING.fullmatch(c) or _NEXT_HEADING.fullmatch(c)]
        if len(others + words) == len(cells) and (others or not _is_header(cells)):
            raise TracecapError(
                f"{name}, line {number}: '{', '.join(cells)}' is a header of other columns than "
                f"a class and then its words. Leave out the header, and any other column. {FORMAT}"
            )


def format_entries(classes: Mapping[str, Sequence[str]]) -> str:
    return "".join(f"{', '.join(entries)}\n" for entries in classes.values())


def listed_twice(classes: Mapping[str, Sequence[str]]) -> list[str]:
    lists = ({e.lower().removeprefix(STAND_IN) for e in entries} for entries in classes.values())
    counts = Counter(word for words in lists for word in words)
    return sorted(w for w, count in counts.items() if count > 1 and not w.startswith(EXCLUDED))


def _rows(text: str) -> Iterator[tuple[int, list[str]]]:
    """A spreadsheet's cell may hold several entries, even on several lines."""
    lines = "\n".join(text.replace("\ufeff", "").splitlines())
    number = 1
    for row in _QUOTED_CELL.sub(lambda cell: cell[0].replace("\n", ",\r"), lines).split("\n"):
        cells = [_PADDING.sub("", cell) for cell in _SEPARATOR.split(_COMMENT.sub("", row))]
        if any(cells):
            yield number, [" ".join(cell.split()) for cell in cells if cell]
        number += 1 + row.count("\r")


def _is_header(cells: list[str]) -> bool:
    return (
        len(cells) > 1
        and _FIRST_HEADING.fullmatch(cells[0]) is not None
        and _NEXT_HEADING.fullmatch(cells[1]) is not None
    )


def _problem(cells: list[str]) -> str | None:
    name, longest = cells[0], max(cells, key=len)
    if name.startswith(("[", "{")):
        return "this is JSON or rich text, not a word list"
    if len(longest) > _LONGEST_ENTRY:
        return f"'{longest[:30]}...' is over the limit of {_LONGEST_ENTRY} characters"
    if name.startswith((EXCLUDED, STAND_IN, "#")) or not any(map(str.isalpha, name)):
        return f"'{name}' is no name for a class"
    return None
