"""Which columns of a table, or keys of JSON records, hold the images and the captions."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from tracecap.errors import TracecapError, name_items
from tracecap.pipeline.readers.annotations.entries import (
    FLAG,
    PLACEHOLDER,
    Place,
    captioned,
    is_true,
    texts_of,
)
from tracecap.pipeline.readers.annotations.options import ReadingOptions
from tracecap.store.image_ids import IMAGE_SUFFIXES, image_id

Rows = list[list[str]]
SAMPLE_ROWS = 200

# Patterns for a `_plain` header, best first. Two columns that match the same one are rivals.
_IMAGE = (
    *("filename", "imagename", "imagefile", "imagepath", "filepath", "imageid", "imgid"),
    *("image", "file", "path", "img", "photo", "picture"),
    "sourcefile|(image|img|photo|picture)(file|name|filename|path)",
)
_PHOTO_ID = "(photo|picture|pic|file|scan|coco)(id|no|number)"
_ANY_ID = "identifier|(?!annotator|user|worker|caption|comment|sent).*(id|number)"
_MAYBE_IMAGE = (_PHOTO_ID, "name|key", _ANY_ID)
_ABOUT_CAPTIONS = "writer|token|author|by|source|date|status|lang|type|len|count|score"
_CAPTION = (
    *("caption", "captions", "(image|photo|picture)captions?|caption(str|text)", "sentences?|raw"),
    f"text|alt|alttext|(image|photo)?descriptions?|.*caption(?!(?:s|ed)?(?:{_ABOUT_CAPTIONS})).*",
)
_MORE = "second|third|fourth|fifth|other|extra|additional|alt|alternate|alternative"
_FURTHER_CAPTION = f"({_MORE})caption|caption({_MORE}|[b-e])"
_BY_A_MODEL = "pred|prediction|hypothesis|(predicted|generated)(caption|text)?"
_MAYBE_CAPTION = "comments?|title"
_DESCRIPTION = (
    *_CAPTION[:3],
    *("(image|photo)?descriptions?", "captionabstract", "alt|alttext", "text", "title", "headline"),
    *_CAPTION[3:],
)
_ABOUT_PHOTOGRAPHS = (
    "photographer|creator|artist|author|credit|source|rights|copyright|place|location|date"
    "|keywords?|tags?|subjects?|collection|album"
)
_FOLDER_NAME = "dir|directory|(sub)?folder|album|filepath"
_OTHER_IDS = {"imageid": "id", "imgid": "imgid", "cocoid": "cocoid"}

SUFFIX = "|".join(map(re.escape, IMAGE_SUFFIXES))
FILE_NAME = re.compile(rf"(https?://[^?]+(?:{SUFFIX})\?.*|.+(?:{SUFFIX}))(?:#\d+)?", re.I)
"""Flickr's caption files add `#0` to `#4` to the name."""
ID = re.compile(r"(?=\D*\d)[\w.-]+")
_PHRASE = re.compile(r"[^\W\d],?\s+[^\W\d]|[\u0e00-\ud7ff]{2}")  # two words, or a spaceless script
_PROSE = re.compile(r"[^\W\d],?\s+\S++\s+[^\W\d]|[\u0e00-\ud7ff]{5}")  # more than a person's name
_ANYTHING = re.compile(".")
_CODE = re.compile(rf"{ID.pattern}|true|false|yes|no", re.I)
_SERIAL = re.compile(r"[A-Za-z][A-Za-z_-]*\d{2}[\w.-]*")  # IMG_0012
_NUMBER = re.compile(r"\d+")
_SENTENCE = re.compile(r".*[.!]", re.S)
_FOLDER = re.compile(r"\.|([.~]*/|[A-Z]:\\).*|(?!\d|http)(?=.*[/\\])\S*")
_URL = re.compile(r"https?://.*")


class Columns:
    """Chosen by the user, or else by `header`, or else by what the first `rows` hold."""

    def __init__(self, where: str, header: list[str], rows: Rows, options: ReadingOptions) -> None:
        self._where, self._header, self._rows = where, header, rows
        self.names = [*map(_plain, header)]
        self._images = self._asked([options.image_column or ""], "image") or self._find_images()
        self.image = self._images[0]
        folders = self._named([_FOLDER_NAME]) if any(header) else self._mostly(_FOLDER)
        self.folder = [at for at in folders if at not in self._images]
        self._further: list[int] = []
        self.named = bool(options.caption_column)
        self.captions = self._asked(options.caption_column, "caption") or self._find_captions()
        numbers = {re.sub(r"\D", "", self.names[at]) for at in self.captions}
        self._rivals = not options.caption_column and len(numbers) < max(2, len(self.captions))
        if not options.caption_column:
            self._further = self._worded([_FURTHER_CAPTION])
            self.captions = self.captions + self._further
        self._flags, self._other_ids = self._named([FLAG.pattern]), self._named(_OTHER_IDS)
        self.numeric = self._mostly(_NUMBER)
        self.stopped = self._mostly(_SENTENCE)
        """The columns whose cells mostly end in a full stop."""
        workers = self._mostly(re.compile(r"\w*[^\W\d]\w*"))  # such as Mechanical Turk's ids
        self._annotator = [at for at in self._named(["annotatorid"]) if at not in workers]

    def note(self) -> str:
        unread = self._worded(_CAPTION)
        return (
            f"{self._where}: the images are read from {self._list([self.image])}, and the captions "
            f"from {self._list(self.captions)}{f', not {self._list(unread)}' * bool(unread)}. "
            "--image-column and --caption-column name others."
        )

    def read(self, cells: Sequence[Any]) -> Place:
        image = cells[self.image] if isinstance(cells[self.image], str | int | float) else ""
        image = _unnumbered(image) if isinstance(image, str) else image
        texts = self._texts(image, cells)
        own = {"annotator_id": cells[self._annotator[0]]} if self._annotator else {}
        fields = self.whereabouts(cells)
        return captioned(image, texts, own if len(texts) < 2 else {}, self.flag(cells), **fields)

    def flag(self, cells: Sequence[Any]) -> str:
        """The header that marks the row as not to be used, if one does."""
        return next((self._header[at] for at in self._flags if is_true(cells[at])), "")

    def whereabouts(self, cells: Sequence[Any]) -> dict[str, Any]:
        """An entry's `path` and `other_ids`."""
        path = max([str(cells[at]) for at in self._images], key=len)
        if self.folder and not re.search(r"[/\\]", path):
            path = f"{cells[self.folder[0]] or '.'}/{path}"
        ids = {_OTHER_IDS[self.names[at]]: str(cells[at]) for at in self._other_ids}
        return {"path": _unnumbered(path), "other_ids": ids}

    def _texts(self, image: object, cells: Sequence[Any]) -> list[str]:
        """Rivals serve as one column while they agree, as a photograph's copies of a field do."""
        held = {at: texts_of(cells[at]) for at in self.captions}
        if not self._rivals or len(held) - len(self._further) == 1:
            return [text for texts in held.values() for text in texts]
        real = {at: each for at, each in held.items() if not all(map(PLACEHOLDER.fullmatch, each))}
        if len({*map(tuple, real.values())}) > 1:
            raise self._choose([*real], "caption", f"differ for {image}, and could each be the")
        return max((real or held).values())

    def _asked(self, wanted: Iterable[str], what: str) -> list[int]:
        found = []
        for name in filter(None, wanted):
            if len(matches := _matches(name, self._header)) != 1:
                raise self._choose(matches, what, f"hold no one column '{name}' for the")
            found += matches
        return [*dict.fromkeys(found)]

    def _find_images(self) -> list[int]:
        """File names win over ids, but a URL may name other files than the user's."""
        files, best = self._mostly(FILE_NAME), self._best(_IMAGE)
        found = [at for at in self._named(_IMAGE + _MAYBE_IMAGE) if at in files] or best or files
        remote = self._mostly(_URL)
        found = [at for at in found if at not in remote] or found + self._named([_PHOTO_ID])
        found = found or self._best(_MAYBE_IMAGE) or self._unindexed(self._mostly(ID))
        if not found:
            raise self._choose([], "image", "show no column of")
        if found[0] in self._mostly(_NUMBER) and not self._is_of_pictures(found[0]):  # of rows?
            counts = [row[found[0]] for row in self._rows[:2]] in (["0", "1"], ["1", "2"])
            named = self._named(["negative|scan|original|slide", *[".+(no|nr|num|ref)"] * counts])
            found = sorted({*found, *self._mostly(_SERIAL), *named})
        if any(len({image_id(row[at]) for at in found if row[at]}) > 1 for row in self._rows):
            raise self._choose(found, "image")
        return found

    def _is_of_pictures(self, at: int) -> bool:
        return not self.names[at] or at in self._named([*_IMAGE, _PHOTO_ID])

    def _find_captions(self) -> list[int]:
        others = set(self._unindexed(range(len(self.names)))) - {*self._images, *self.folder}
        worded = others - set(self._mostly(_CODE))
        for name in _CAPTION:
            among = others if name in ("caption", "captions") else worded
            if found := [at for at in self._named([rf"({name})\d*"]) if at in among]:
                # "Fig. 1" under `Caption` does not outrank a description, nor a caption a model's.
                rivals = [_BY_A_MODEL, *([] if self._has(_PHRASE, found[0]) else _CAPTION)]
                prose = [at for at in self._named(rivals) if at in worded and self._has(_PROSE, at)]
                if {*prose} - {*found} and self._has(_ANYTHING, found[0]):
                    raise self._choose([*{*found, *prose}], "caption")
                return found
        if doubtful := others & set(self._named([_MAYBE_CAPTION])):
            doubtful = {at for at in doubtful if self._has(_ANYTHING, at)} or doubtful
            found = [at for at in others if at in doubtful or self._has(_PROSE, at)]
        else:
            words = _PHRASE if len(self.names) > 2 else _ANYTHING
            found = [at for at in (worded if any(self._header) else others) if self._has(words, at)]
        if not found:
            raise self._choose([], "caption", "show no column of")
        if len(found) > 1:
            raise self._choose(found, "caption")
        return found

    def _worded(self, patterns: Iterable[str]) -> list[int]:
        """The columns of such names that hold phrases, and are not read yet."""
        named = self._named(rf"({pattern})\d*" for pattern in patterns)
        return [at for at in named if at not in self.captions and self._has(_PHRASE, at)]

    def _named(self, patterns: Iterable[str]) -> list[int]:
        found = (at for p in patterns for at, n in enumerate(self.names) if re.fullmatch(p, n))
        return [*dict.fromkeys(found)]

    def _best(self, patterns: Iterable[str]) -> list[int]:
        return next(filter(None, (self._named([pattern]) for pattern in patterns)), [])

    def _unindexed(self, columns: Iterable[int]) -> list[int]:
        """Without the row numbers that pandas, R and people put first."""
        is_index = any(self._header) and re.fullmatch("|0|index|row|no|nr", self.names[0])
        first = self._rows[0][0] if self._rows else ""
        return [at for at in columns if at or not (is_index and first in ("0", "1"))]

    def _mostly(self, pattern: re.Pattern[str]) -> list[int]:
        return mostly(pattern, self._rows, len(self.names))

    def _has(self, words: re.Pattern[str], at: int) -> bool:
        """By the cells that are filled, as few photographs may have been described so far."""
        cells = [row[at] for row in self._rows if row[at] and not PLACEHOLDER.fullmatch(row[at])]
        return 2 * sum(bool(words.search(cell)) for cell in cells) >= max(1, len(cells))

    def _list(self, columns: Iterable[int]) -> str:
        shown = [f"'{self._header[at]}'" if self._header[at] else str(at + 1) for at in columns]
        return f"column{'s' * (len(shown) > 1)} {name_items(shown, 30)}"

    def _choose(self, among: list[int], what: str, why: str = "could each be the") -> TracecapError:
        return TracecapError(
            f"{self._where}: {self._list(sorted(among) or range(len(self.names)))} {why} {what}s. "
            f"Choose with --{what}-column, by name or by number."
        )


class Descriptions(Columns):
    """Of an archive's sheet, which may have no descriptions yet. Its other columns are kept too,
    so the likeliest one is chosen where training would ask.
    """

    def _find_captions(self) -> list[int]:
        others = {*self._unindexed(range(len(self.names)))} - {*self._images, *self.folder}
        named = [at for at in self._named(_DESCRIPTION) if at in others]
        filled = [at for at in named if self._has(_ANYTHING, at)]
        if named:
            return ([at for at in filled if self._has(_PHRASE, at)] or filled or named)[:1]
        others -= {*self._named([_ABOUT_PHOTOGRAPHS])}
        prose = [at for at in sorted(others) if self._has(_PROSE, at)]
        if len(prose) > 1:
            raise self._choose(prose, "caption")
        return prose or [at for at in others if len(others) == 1 and self._has(_PHRASE, at)]


def names_image(name: str, options: ReadingOptions) -> bool:
    return _is_among(name, (*_IMAGE, _PHOTO_ID, "name|id"), [options.image_column or ""])


def names_caption(name: str, options: ReadingOptions) -> bool:
    return _is_among(
        name, (rf"({p})\d*" for p in (*_CAPTION, _MAYBE_CAPTION)), options.caption_column
    )


def _is_among(name: str, patterns: Iterable[str], asked: Iterable[str]) -> bool:
    if len(name) < 100 and re.fullmatch("|".join(patterns), _plain(name)):
        return True
    return any(_matches(each, [name]) for each in asked if each and not each.isdecimal())


def _unnumbered(name: str) -> str:
    return found[1] if "#" in name and (found := FILE_NAME.fullmatch(name)) else name


def _plain(name: str) -> str:
    """Without case, punctuation, or a group such as `XMP-dc:` or `http://purl.org/dc/terms/`."""
    return re.sub(r"[\W_]", "", re.split("[:/#]", name[:200].rstrip(":/# "))[-1].lower())


def _matches(wanted: str, header: list[str]) -> list[int]:
    if wanted.isdecimal():
        return [at for at in range(len(header)) if str(at + 1) == wanted]
    exact = [at for at, name in enumerate(header) if name.casefold() == wanted.casefold()]
    return exact or [at for at, name in enumerate(header) if _plain(name) == _plain(wanted) != ""]


def mostly(pattern: re.Pattern[str], rows: Rows, width: int) -> list[int]:
    """The columns in which at least half of the cells match."""
    counts = Counter(at for row in rows for at, cell in enumerate(row) if pattern.fullmatch(cell))
    return [at for at in range(width) if 2 * counts[at] >= max(1, len(rows))]
