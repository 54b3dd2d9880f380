"""A catalogue's row as the items of XMP's fields."""

import re
from collections.abc import Iterable, Sequence

from tracecap.collection.catalogue import Entry, Region
from tracecap.collection.sidecars.packet import (
    ALT_TEXT,
    CAPTION,
    DEFAULT,
    KEYWORDS,
    REGIONS,
    Element,
    element,
    item,
    structure,
)
from tracecap.errors import BadRecord
from tracecap.store.sentences import sentence_ends
from tracecap.store.tokens import tokenize

LONGEST_ALT_TEXT = 250  # IPTC's limit
_SHORTEST_CUT = 80  # "Untitled." alone is no use to a listener
_LINE_BREAK = re.compile(r"\r\n?|[\v\f\x85]")
_NOT_XML = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def fields_of(entry: Entry, orientation: int) -> dict[str, list[Element]]:
    caption = printable(entry.caption)
    return {
        CAPTION: _items([caption], DEFAULT),
        ALT_TEXT: _items([alt_text(caption)], DEFAULT),
        KEYWORDS: _items(map(printable, entry.all_keywords)),
        REGIONS: [_region(region, orientation) for region in entry.regions],
    }


def printable(text: str) -> str:
    """XML has no way to spell most control characters."""
    return _NOT_XML.sub("", _LINE_BREAK.sub("\n", text)).strip()


def alt_text(caption: str) -> str:
    """One line: as many whole sentences as fit, or else as many words."""
    if len(text := " ".join(caption.split())) <= LONGEST_ALT_TEXT:
        return text
    ends = sentence_ends(tokenize(text[: 2 * LONGEST_ALT_TEXT]))
    gaps = re.compile(r" |(?<=。)").finditer(text, _SHORTEST_CUT, LONGEST_ALT_TEXT + 1)
    starts = [text[: gap.start()] for gap in gaps if gap.start() <= LONGEST_ALT_TEXT]
    if sentences := [start for start in starts if len(tokenize(start)) in ends]:
        return sentences[-1]
    words = [start for start in starts if len(start) < LONGEST_ALT_TEXT]
    return (words[-1].rstrip(",;:") if words else text[: LONGEST_ALT_TEXT - 1]) + "…"


def stored_box(box: Sequence[float], orientation: int) -> tuple[float, float, float, float]:
    """A box on the upright picture, on the pixels as the file stores them.

    Readers of regions turn them along with the picture, by its EXIF orientation.
    """
    x1, y1, x2, y2 = box
    if orientation in (5, 6, 7, 8):
        x1, y1, x2, y2 = y1, x1, y2, x2
    if orientation in (2, 3, 7, 8):
        x1, x2 = 1 - x2, 1 - x1
    if orientation in (3, 4, 6, 7):
        y1, y2 = 1 - y2, 1 - y1
    return x1, y1, x2, y2


def _items(texts: Iterable[str], language: str | None = None) -> list[Element]:
    return [item(text, language) for text in texts if text]


def _region(region: Region, orientation: int) -> Element:
    x1, y1, x2, y2 = stored_box([min(max(side, 0), 1) for side in region.box], orientation)
    if x1 >= x2 or y1 >= y2:
        detail = f"{[*region.box]} is not x1, y1, x2, y2 in shares of the picture. Mend the row."
        raise BadRecord("bad region", detail)
    sides = {"rbX": x1, "rbY": y1, "rbW": x2 - x1, "rbH": y2 - y1}
    boundary = {"rbShape": "rectangle", "rbUnit": "relative"}
    boundary |= {name: f"{share:.4f}" for name, share in sides.items()}
    parts = [element(f"Iptc4xmpExt:{name}", text=value) for name, value in boundary.items()]
    made = structure("rdf:li", structure("Iptc4xmpExt:RegionBoundary", *parts))
    if name := _items([printable(region.text)], DEFAULT):
        made.append(element("Iptc4xmpExt:Name", element("rdf:Alt", *name)))
    return made
