"""What a photograph's own file says about it."""

import re
from contextlib import suppress
from pathlib import Path

from PIL import ExifTags, Image, IptcImagePlugin

from tracecap.collection.sidecars.fields import printable
from tracecap.collection.sidecars.packet import CAPTION, DEFAULT, KEYWORDS, Packet, item, text_of
from tracecap.errors import BadRecord
from tracecap.pipeline.readers.annotations.entries import PLACEHOLDER
from tracecap.pipeline.readers.images import open_image, orientation_of
from tracecap.store.image_ids import IMAGE_SUFFIXES

_IIM_KEYWORDS, _IIM_CAPTION = (2, 25), (2, 120)
# Real files have stray bytes after the packet, and lack its first one.
_PACKET = re.compile(rb"<(x:x[ma]pmeta|rdf:RDF)\b.*</\1>", re.DOTALL)


def orientation(photograph: Path) -> int:
    with open_image(photograph) as image:
        return image.info.get("original_orientation") or orientation_of(image)  # HEIF's is cleared


def embedded_packets(photograph: Path) -> list[Packet]:
    """Its XMP, and then the caption and keywords of its older IPTC and EXIF, as if they were."""
    with open_image(photograph) as image:
        older, xmp = _older(image), image.info.get("xmp") or b""
    if found := _PACKET.search(xmp.encode() if isinstance(xmp, str) else xmp):
        with suppress(BadRecord):  # what no reader can show, no sidecar hides
            packet = Packet(found[0])
            for each in packet.items(CAPTION):
                if not _describes(text_of(each)):
                    packet.remove(each)
            return [packet, older]
    return [older]


def _describes(text: str) -> bool:
    """Scanners and cameras fill the field with their own name, or the file's."""
    is_path = " " not in text and text.lower().endswith(IMAGE_SUFFIXES)
    return not (is_path or PLACEHOLDER.fullmatch(text))


def _older(image: Image.Image) -> Packet:
    iim, exif, packet = {}, b"", Packet()
    with suppress(Exception):  # viewers show a picture whose metadata is damaged
        iim = IptcImagePlugin.getiptcinfo(image) or {}  # type: ignore[arg-type]
    with suppress(Exception):
        exif = image.getexif()[ExifTags.Base.ImageDescription].encode("latin-1")
    captions = [*_texts(iim.get(_IIM_CAPTION)), *_texts(exif)]
    if caption := next(filter(_describes, captions), None):
        packet.add(CAPTION, item(caption, DEFAULT))
    for keyword in _texts(iim.get(_IIM_KEYWORDS)):
        packet.add(KEYWORDS, item(keyword))
    return packet


def _texts(values: bytes | list[bytes] | None) -> list[str]:
    """Neither format can be trusted to state its encoding."""
    texts = []
    for value in filter(None, values if isinstance(values, list) else [values]):
        try:
            texts.append(printable(value.decode()))
        except UnicodeDecodeError:
            texts.append(printable(value.decode("cp1252", errors="replace")))
    return [*filter(None, texts)]
