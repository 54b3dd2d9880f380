"""What a file of any format holds at each of its places, and the checks across places."""

import ast
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple

import msgspec

from tracecap.errors import BadRecord
from tracecap.pipeline.execution.report import NOT_DESCRIBED
from tracecap.store.image_ids import canonical_id, image_id

_LITERAL = re.compile(r""""(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'""")
_ITEMS = rf"\s*+(?:(?:{_LITERAL.pattern}|None|null|nan|NaN)[\s,]*+)*+"  # numpy writes no commas
_LIST = re.compile(rf"\[{_ITEMS}\]|\((?=.*['\"],){_ITEMS}\)")
FLAG = re.compile(r"(is[\W_]?)?(rejected|pre[\W_]?canned|canned|spam)", re.IGNORECASE)
CAMERAS_OWN = re.compile(r"(olympus|(konica )?minolta|samsung|sanyo) digital camera|sony dsc", re.I)
PLACEHOLDER = re.compile(
    r"[-–—?._ ]++|[\[(<#]?(n/?a|nan|none|null|tbd|todo|untitled|no (caption|description))[])>.]?"
    rf"|{CAMERAS_OWN.pattern}"
    r"|quality issues are too severe to recognize visual content\.?",  # VizWiz
    re.IGNORECASE,
)


class Entry(NamedTuple):
    record: dict[str, Any] | bytes
    """A narrative record, or its line of JSON unparsed."""
    other_ids: dict[str, str] = {}  # noqa: RUF012
    """The image's other names in the file: COCO's `id`, Karpathy's `imgid` and `cocoid`."""
    path: str = ""
    """The image, with as much of its folder or address as the file gives."""
    numbered: bool = False
    """The file names no annotator, so the caption's rank among its image's stands in."""


class Skipped(BadRecord):
    """A record that is not to be learnt from, though it may still be of use in scoring."""

    def __init__(self, reason: str, detail: str, entry: Entry | None = None) -> None:
        super().__init__(reason, detail)
        self.entry = entry


class Flags(msgspec.Struct, kw_only=True, gc=False):
    """For records that are decoded into typed fields."""

    is_rejected: Any = None
    is_precanned: Any = None
    is_spam: Any = None

    @property
    def flag(self) -> str:
        return next((name for name in Flags.__struct_fields__ if is_true(getattr(self, name))), "")


class _Flagged(str):
    """A caption in a list, whose own object marks it as rejected or canned."""


Place = list[Entry | BadRecord]


class AnnotationFile(NamedTuple):
    unit: str
    """What a place is called: a line, a row, a record..."""
    notes: list[str]
    """What the user should know of how the file is read."""
    places: Iterator[Place]


def texts_of(value: Any) -> list[str]:
    """A list may be JSON's own, or be written out in a cell as JSON or Python spells it."""
    match value:
        case {"raw": inner} | {"caption": inner} | {"text": inner}:
            is_flagged = any(FLAG.fullmatch(str(key)) and is_true(value[key]) for key in value)
            return [*map(_Flagged if is_flagged else str, texts_of(inner))]
        case list():
            return [text for item in value for text in texts_of(item)]
        case str() if _LIST.fullmatch(value):
            with suppress(ValueError, SyntaxError):
                return texts_of([*map(_unquoted, _LITERAL.findall(value))])
        case str() if value.startswith(("[{'", '[{"')):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return texts_of(_unquoted(value))
    return [value.strip()] if isinstance(value, str) and value.strip() else []


def is_true(value: object) -> bool:
    return str(value).lower() in ("true", "1", "1.0", "yes")


def _unquoted(literal: str) -> Any:
    with suppress(ValueError):
        return json.loads(literal)
    return ast.literal_eval(literal)


def captioned(
    image: object, texts: list[str], own: dict[str, Any], flag: str = "", **fields: Any
) -> Place:
    """An entry for each text, or the reason for none. `own` has the annotator, if one is named."""

    def entry(text: str) -> Entry:
        return Entry({"image_id": image, "caption": str(text)} | own, numbered=not own, **fields)

    def held(text: str) -> Entry | BadRecord:
        if flag or isinstance(text, _Flagged):
            return Skipped("flagged", f"it is marked {flag or 'as not to be used'}.", entry(text))
        if PLACEHOLDER.fullmatch(text):
            return Skipped("placeholder", f"'{text}' stands for a missing caption.", entry(text))
        return entry(text)

    return [*map(held, texts)] or [
        Skipped(NOT_DESCRIBED, "the caption's cell is empty.", entry(""))
    ]


def entry_of(held: Entry | BadRecord) -> Entry | None:
    return held if isinstance(held, Entry) else getattr(held, "entry", None)


def numbered(places: Iterable[Place]) -> Iterator[Place]:
    seen: Counter[str] = Counter()

    def number(entry: Entry | BadRecord) -> Entry | BadRecord:
        if not (isinstance(entry, Entry) and entry.numbered and isinstance(entry.record, dict)):
            return entry
        try:
            image = canonical_id(entry.record["image_id"])
        except BadRecord as problem:
            return problem
        seen[image] += 1
        return Entry(entry.record | {"annotator_id": seen[image] - 1}, *entry[1:])

    return ([*map(number, place)] for place in places)


def without_namesakes(file: AnnotationFile, again: Callable[[], AnnotationFile]) -> Iterator[Place]:
    """Pictures that would be taken for one get no captions. Only folders cost a second reading."""
    clashes, whole = None, {"row": "table", "sidecar": "folder"}.get(file.unit, "file")
    for place in file.places:
        entries = [entry for entry in place if isinstance(entry, Entry)]
        if entries and clashes is None and _folders(entries[0].path):
            clashes = namesakes(_paths(again().places))
        if entries and clashes and (both := clashes.get(image_id(entries[0].path))):
            why = f"the {whole} has {both}. Photographs are matched by name alone, so rename one."
            yield [Skipped("one name in two folders", why, entry) for entry in entries]
        else:
            yield place


def paths_with_folders(file: AnnotationFile) -> list[str]:
    """None, unless the first records have any: such a file may be gigabytes of traces."""
    first = list(islice(file.places, 200))
    if not any(map(_folders, _paths(first))):
        return []
    return [*filter(_folders, dict.fromkeys(_paths(chain(first, file.places))))]


def _paths(places: Iterable[Place]) -> Iterator[str]:
    return (entry.path for place in places for entry in place if isinstance(entry, Entry))


def namesakes(paths: Iterable[str]) -> dict[str, str]:
    """The ids that `paths` place in different folders, each with two of its paths."""
    fullest: dict[str, str] = {}
    found = {}
    for path in dict.fromkeys(paths):
        other = fullest.setdefault(image := image_id(path), path)
        folders, others = _folders(path), _folders(other)
        rooted = path.startswith("./") and other.startswith("./")  # as `find` and ExifTool list
        if any(a != b for a, b in (zip_longest if rooted else zip)(folders, others)):
            found[image] = f"{other} and {path}"
        elif len(folders) > len(others):
            fullest[image] = path
    return found


@lru_cache(1 << 16)
def _folders(path: str) -> list[str]:
    """Innermost first, so that a longer path to the same folder agrees with a shorter one."""
    path, _, query = path.partition("://")[2].partition("?") if "://" in path else (path, "", "")
    parts = [query, *re.split(r"[/\\]", path.casefold())[-2::-1]]
    return [part for part in parts if part.strip(".")]
