"""A three-way merge of a row, a sidecar, and what the last export put into that sidecar.

`tracecap:Written` holds a fingerprint of each text, keyword and region that was exported. An item
that still has one of them is ours to correct. Any other is a person's, and a fingerprint without
its item is something that a person took out.
"""

import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy

from lxml import etree

from tracecap.collection.sidecars.changes import Change, Outcome
from tracecap.collection.sidecars.packet import (
    ALT_TEXT,
    CAPTION,
    DEFAULT,
    KEYWORDS,
    LANGUAGE,
    NAMESPACES,
    REGIONS,
    TAG_LISTS,
    Element,
    Packet,
    tag,
    text_of,
    values_of,
)
from tracecap.files.digests import digest_of
from tracecap.pipeline.readers.annotations.entries import CAMERAS_OWN

_WRITTEN = "tracecap:Written"
_LABELS = {CAPTION: "caption", ALT_TEXT: "alt text", KEYWORDS: "keyword", REGIONS: "region"}
_LABELS |= {name: name for name in TAG_LISTS}
# What people type. A raw converter's settings, and pointers into the file, must not be copied.
_DESCRIPTIVE = {
    *(NAMESPACES[prefix] for prefix in ("dc", "Iptc4xmpCore", "Iptc4xmpExt", "lr", "digiKam")),
    *(f"{{http://ns.adobe.com/xap/1.0/}}{name}" for name in ("Rating", "Label", "CreateDate")),
    "http://ns.adobe.com/xap/1.0/rights/",
    "http://ns.adobe.com/photoshop/1.0/",
    "http://www.metadataworkinggroup.com/schemas/regions/",
}
_OF_THE_FILE = {"format", "ColorMode", "ICCProfile", "DocumentAncestors", "History", "TextLayers"}
_OF_THE_FILE |= {"LegacyIPTCDigest", "EmbeddedXMPDigest", "SidecarForExtension"}


class Merge:
    """Changes `packet`, and tells `outcome`."""

    def __init__(self, packet: Packet, outcome: Outcome, *, overwrite: bool = False) -> None:
        self._packet, self._outcome, self._overwrite = packet, outcome, overwrite
        self._written = set(packet.value(_WRITTEN).split())
        self._inherited: dict[str, str] = {}

    def might_mask(self, fields: dict[str, list[Element]]) -> list[str]:
        """The fields that the sidecar would have for the first time."""
        return [
            name
            for name, wanted in fields.items()
            if wanted and not self._ours_in(name) and not any(map(_says, self._packet.items(name)))
        ]

    def inherit(self, beneath: Packet, names: Sequence[str]) -> None:
        """Take over what people wrote elsewhere, since a sidecar hides that from its readers.

        A new one hides all that the photograph holds, at least from digiKam.
        """

        def wanted(name: str) -> bool:
            if self._outcome.existed or (parts := etree.QName(name)).localname in _OF_THE_FILE:
                return name in map(tag, names)
            return bool(_DESCRIPTIVE & {name, parts.namespace})

        Merge(beneath, Outcome(existed=True)).apply({name: [] for name in _LABELS})  # less our own
        for packet in (beneath, self._packet) if CAPTION in names else ():
            for old in filter(_is_cameras, packet.items(CAPTION)):
                packet.remove(old)
        self._inherited |= self._packet.take_from(beneath, wanted)

    def tag_lists(self, keywords: list[Element], *, asked: bool) -> dict[str, list[Element]]:
        """The keywords again, for each manager's list that is there. Once in it, they keep up."""
        fields = {}
        for name, separator in TAG_LISTS.items():
            if self._ours_in(name) or (asked and self._packet.items(name)):
                paths = [text_of(each).casefold() for each in self._packet.items(name)]
                filed = {path.rpartition(separator)[2] for path in paths if separator in path}
                fields[name] = [deepcopy(k) for k in keywords if text_of(k).casefold() not in filed]
        return fields

    def apply(self, fields: dict[str, list[Element]]) -> None:
        for name, wanted in fields.items():
            (self._text if name in (CAPTION, ALT_TEXT) else self._bag)(name, wanted)
        self._packet.set_value(_WRITTEN, " ".join(sorted(self._written)))
        if self._inherited and (self._outcome.changes or not self._outcome.existed):
            self._outcome.changes.append(
                Change(field="copied", old=None, new=", ".join(self._inherited.values()))
            )

    def _text(self, name: str, wanted: list[Element]) -> None:
        """The default language's. Without one, readers show the first of any other."""
        items, ours = self._packet.items(name), self._ours_in(name)
        default = [each for each in items if each.get(LANGUAGE, DEFAULT).lower() == DEFAULT]
        default.sort(key=lambda each: _fingerprint(name, each) in ours)  # if there are two
        new, old = next(iter(wanted), None), next(filter(_says, [*default, *items]), None)
        was, will = (None if each is None else _fingerprint(name, each) for each in (old, new))
        if was == will:
            if will and tag(name) in self._inherited:  # a correction may replace the copy
                self._written.add(will)
            return
        change = _change(name, old, new)
        if (will in ours if was is None else was not in ours) and not (wanted and self._overwrite):
            self._outcome.kept += [change] * len(wanted)
            return
        # Adobe's programs repeat the default under the user's own language.
        echoes = [
            each for each in items if each not in default and _fingerprint(name, each) in ours
        ]
        if new is not None:
            for echo in echoes:
                echo.text = new.text
            self._packet.add(name, new)
        for each in default if wanted else [*default, *echoes]:
            self._packet.remove(each)
        self._written = (self._written - ours) | ({will} if will else set())
        self._outcome.changes.append(change)

    def _bag(self, name: str, wanted: list[Element]) -> None:
        prints = {_fingerprint(name, each): each for each in wanted}
        outdated, present = self._ours_in(name) - prints.keys(), set()
        for old in self._packet.items(name):
            if _fingerprint(name, old) in outdated:
                self._outcome.changes.append(_change(name, old, None))
                self._packet.remove(old)
            else:
                present.add(_content(old).casefold())
        self._written -= outdated
        for fingerprint, new in prints.items():
            if (content := _content(new).casefold()) in present:
                continue
            present.add(content)
            if fingerprint in self._written and not self._overwrite:
                self._outcome.kept.append(_change(name, None, new))
            else:
                self._outcome.changes.append(_change(name, None, new))
                self._packet.add(name, new)
                self._written.add(fingerprint)

    def _ours_in(self, name: str) -> set[str]:
        return {each for each in self._written if each.startswith(_key(name))}


def _says(node: Element) -> bool:
    return any(values_of(node)) and not _is_cameras(node)


def _is_cameras(node: Element) -> bool:
    return bool(CAMERAS_OWN.fullmatch(text_of(node)))


def _change(name: str, old: Element | None, new: Element | None) -> Change:
    before, after = (None if each is None else text_of(each) for each in (old, new))
    return Change(field=_LABELS[name], old=before, new=after)


def _key(name: str) -> str:
    return f"{name.partition(':')[2]}="


def _fingerprint(name: str, node: Element) -> str:
    return _key(name) + digest_of(_content(node))[:16]


def _content(node: Element) -> str:
    """The same after another program has saved it, in its own order and spelling."""
    values = []
    for field, text in values_of(node):
        with suppress(ValueError):
            text = f"{float(text):.4f}" if field else text
        values.append(f"{field}={' '.join(text.split())}")
    return unicodedata.normalize("NFC", "\n".join(sorted(values)))
