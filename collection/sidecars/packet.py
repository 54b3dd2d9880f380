"""An XMP packet, in any of the ways that RDF/XML may spell it. What is not asked for stays."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import TypeAlias

from lxml import etree

from tracecap.errors import BadRecord

Element: TypeAlias = etree._Element

NAMESPACES = {
    "x": "adobe:ns:meta/",
    "xml": "http://www.w3.org/XML/1998/namespace",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "Iptc4xmpCore": "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
    "Iptc4xmpExt": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "tracecap": "urn:tracecap:xmp/1.0/",
}
CAPTION, ALT_TEXT = "dc:description", "Iptc4xmpCore:AltTextAccessibility"
KEYWORDS, REGIONS = "dc:subject", "Iptc4xmpExt:ImageRegion"
TAG_LISTS = {"lr:hierarchicalSubject": "|", "digiKam:TagsList": "/"}
"""Photo managers' own trees of keywords, each with what it puts between two levels."""
_EMPTY = f"""<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="{NAMESPACES["x"]}" x:xmptk="tracecap">
 <rdf:RDF xmlns:rdf="{NAMESPACES["rdf"]}">
  <rdf:Description rdf:about="" xmlns:dc="{NAMESPACES["dc"]}"/>
 </rdf:RDF>
</x:xmpmeta>
<?xpacket end="w"?>""".encode()


def tag(name: str) -> str:
    """`dc:subject` as lxml spells it, which is the same whatever prefix a file uses."""
    prefix, _, local = name.partition(":")
    return f"{{{NAMESPACES[prefix]}}}{local}"


LANGUAGE, DEFAULT = tag("xml:lang"), "x-default"
_ARRAYS = [tag(f"rdf:{kind}") for kind in ("Alt", "Bag", "Seq")]


def element(name: str, *children: Element, text: str | None = None) -> Element:
    prefix = name.partition(":")[0]
    made = etree.Element(tag(name), nsmap={prefix: NAMESPACES[prefix]})
    made.text = text
    made.extend(children)
    return made


def item(text: str, language: str | None = None) -> Element:
    made = element("rdf:li", text=text)
    if language:
        made.set(LANGUAGE, language)
    return made


def structure(name: str, *fields: Element) -> Element:
    made = element(name, *fields)
    made.set(tag("rdf:parseType"), "Resource")
    return made


def values_of(node: Element, field: str = "") -> Iterator[tuple[str, str]]:
    """Every value within, by the field that holds it, be that an attribute or an element."""
    field = field if _is_syntax(node.tag) else etree.QName(node).localname
    if text := "".join(node.xpath("text()")).strip():
        yield field, text
    for name, value in node.items():
        if not _is_syntax(name):
            yield etree.QName(name).localname, value
    for child in node.iterchildren(etree.Element):
        yield from values_of(child, field)


def text_of(node: Element) -> str:
    """Of an item. Of a region, it is the name."""
    return " ".join(text for field, text in values_of(node) if field in ("", "Name"))


class Packet:
    def __init__(self, data: bytes = b"") -> None:
        self._root = _parsed(data if data.strip() else _EMPTY)
        self._declared = self._root.getroottree().docinfo.standalone is not None
        if self._root.tag == tag("x:xmpmeta") and not len(self._root):
            self._root.append(element("rdf:RDF"))
        if (rdf := next(self._root.iter(tag("rdf:RDF")), None)) is None:
            raise BadRecord("damaged sidecar", "it is XML, but not XMP. Move it away.")
        if rdf.find("*") is None:
            etree.SubElement(rdf, tag("rdf:Description"), {tag("rdf:about"): ""})
        self._descriptions: list[Element] = rdf.findall("*")

    def __bytes__(self) -> bytes:
        """In UTF-8, whatever it was read from, since Exiv2 takes no other sidecar."""
        etree.indent(self._root, " ")
        before = [*self._root.itersiblings(preceding=True)][::-1]
        nodes = [*before, self._root, *self._root.itersiblings()]
        lines = [b'<?xml version="1.0" encoding="UTF-8"?>'] * self._declared
        return b"\n".join([*lines, *(etree.tostring(n, encoding="utf-8") for n in nodes), b""])

    def items(self, name: str) -> list[Element]:
        """Of an array. A bare value, as careless programs write, counts as its one item."""
        return [each for array in self._arrays(name) for each in array.iterchildren(tag("rdf:li"))]

    def add(self, name: str, new: Element) -> None:
        """To an array. A text in the default language goes first, as XMP requires."""
        if not self._arrays(name):
            self._append(element(name))
        array = self._arrays(name)[0]
        array.insert(0 if new.get(LANGUAGE) == DEFAULT else len(array), new)

    def remove(self, old: Element) -> None:
        (array := old.getparent()).remove(old)
        if not len(array):
            (holder := array.getparent()).getparent().remove(holder)

    def value(self, name: str) -> str:
        return " ".join(each.text or "" for each in self._properties(tag(name)))

    def set_value(self, name: str, value: str) -> None:
        self._drop(tag(name))
        if value:
            self._append(element(name, text=value))

    def take_from(self, other: Packet, wanted: Callable[[str], bool]) -> dict[str, str]:
        """Copy the wanted properties that have no value here. Returns their names, by tag."""
        taken = {}
        for name in filter(wanted, other._tags()):
            if other._has(name) and not self._has(name):
                self._drop(name)
                source = other._properties(name)[0]
                self._append(deepcopy(source))
                taken[name] = f"{source.prefix}:{etree.QName(name).localname}"
        return taken

    def _tags(self) -> list[str]:
        attributes = [name for each in self._descriptions for name in each.attrib]
        elements = [child.tag for each in self._descriptions for child in each.findall("*")]
        return [name for name in dict.fromkeys([*attributes, *elements]) if not _is_syntax(name)]

    def _has(self, name: str) -> bool:
        return any(any(values_of(each)) for each in self._properties(name))

    def _properties(self, name: str) -> list[Element]:
        """As elements: one that was an attribute becomes one."""
        for description in self._descriptions:
            if name in description.attrib:
                etree.SubElement(description, name).text = description.attrib.pop(name)
        return [each for description in self._descriptions for each in description.findall(name)]

    def _arrays(self, name: str) -> list[Element]:
        arrays = []
        for holder in self._properties(tag(name)):
            if holder.find("*") is None and holder.attrib.keys() in ([], [LANGUAGE]):
                _make_array(holder, of_languages=name in (CAPTION, ALT_TEXT))
            if (array := next(holder.iterchildren(*_ARRAYS), None)) is None:
                detail = f"its {name}, on line {holder.sourceline}, is neither a list nor text."
                raise BadRecord("damaged sidecar", f"{detail} Mend it, or move it away.")
            arrays.append(array)
        return arrays

    def _append(self, new: Element) -> None:
        uri = etree.QName(new).namespace
        homes = [each for each in self._descriptions if uri in each.nsmap.values()]
        (homes or self._descriptions)[0].append(new)

    def _drop(self, name: str) -> None:
        for each in self._properties(name):
            each.getparent().remove(each)


def _make_array(holder: Element, *, of_languages: bool) -> None:
    text, language = "".join(holder.xpath("text()")), holder.attrib.pop(LANGUAGE, DEFAULT)
    items = [item(text, language if of_languages else None)] if text.strip() else []
    holder.text, holder[:] = None, [element("rdf:Alt" if of_languages else "rdf:Bag", *items)]


def _is_syntax(name: str) -> bool:
    return etree.QName(name).namespace in (None, NAMESPACES["rdf"], NAMESPACES["xml"])


def _parsed(data: bytes) -> Element:
    try:
        root = etree.fromstring(data, etree.XMLParser(resolve_entities=False, no_network=True))
    except etree.XMLSyntaxError as error:
        detail = f"it is not XML: {error.msg}. Mend it, or move it away."
        raise BadRecord("damaged sidecar", detail) from None
    if root.getroottree().docinfo.doctype:
        raise BadRecord("damaged sidecar", "it has a DOCTYPE, which XMP forbids. Take that out.")
    return root
