"""What goes into an XMP sidecar, and what stays in one."""

from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from exports import (
    CAT,
    DOG,
    catalogue,
    everything,
    exiftool,
    export,
    photograph,
    region,
    set_tags,
    tags,
)
from hypothesis import given, strategies
from PIL import ExifTags, Image

from tracecap.collection.sidecars.fields import alt_text
from tracecap.pipeline.readers.images import load_image

SIDECAR, MINE = Path("a.jpg.xmp"), "Aunt Zoë, 1952"
RDF = 'xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"'
DC = 'xmlns:dc="http://purl.org/dc/elements/1.1/"'


def xmp(*descriptions):
    inner = "".join(
        f'<rdf:Description rdf:about="" {each}</rdf:Description>' for each in descriptions
    )
    return f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF {RDF}>{inner}</rdf:RDF></x:xmpmeta>'


def described(**languages):
    items = "".join(
        f'<rdf:li xml:lang="{language.replace("_", "-")}">{text}</rdf:li>'
        for language, text in languages.items()
    )
    return f"{DC}><dc:description><rdf:Alt>{items}</rdf:Alt></dc:description>"


# Written for these tests, each in the manner of the program that it is named for.
DARKTABLE = '<?xml version="1.0" encoding="UTF-8"?>\n' + xmp(f"""{DC}
    xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmlns:darktable="http://darktable.sf.net/"
    xmp:Rating="4" darktable:history_end="1">
   <darktable:history><rdf:Seq>
     <rdf:li darktable:num="0" darktable:operation="exposure" darktable:params="gz11eJxj+/A="/>
   </rdf:Seq></darktable:history>
   <dc:subject><rdf:Seq><rdf:li>Zoë</rdf:li></rdf:Seq></dc:subject>""")
DIGIKAM = (
    '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>\n'
    + xmp(f"""{DC} xmlns:digiKam="http://www.digikam.org/ns/1.0/" digiKam:PickLabel="3"
    xmlns:mwg-rs="http://www.metadataworkinggroup.com/schemas/regions/"
    xmlns:stArea="http://ns.adobe.com/xmp/sType/Area#">
   <digiKam:TagsList><rdf:Seq><rdf:li>People/Zoë</rdf:li></rdf:Seq></digiKam:TagsList>
   <mwg-rs:Regions rdf:parseType="Resource"><mwg-rs:RegionList><rdf:Bag><rdf:li>
     <rdf:Description mwg-rs:Name="Zoë" mwg-rs:Type="Face">
      <mwg-rs:Area stArea:x="0.5" stArea:y="0.4" stArea:w="0.1" stArea:h="0.2"/>
     </rdf:Description></rdf:li></rdf:Bag></mwg-rs:RegionList></mwg-rs:Regions>
   <dc:description><rdf:Alt><rdf:li xml:lang="x-default"/></rdf:Alt></dc:description>
   <dc:subject><rdf:Bag><rdf:li>Zoë</rdf:li></rdf:Bag></dc:subject>""")
    + f'\n{" " * 100}\n<?xpacket end="w"?>'
)
LIGHTROOM = xmp(f"""{DC} xmlns:crs="http://ns.adobe.com/camera-raw-settings/1.0/"
    crs:Exposure2012="+0.35" crs:RawFileName="a &amp; b.CR2">
   <crs:Look><rdf:Description crs:Name="Adobe Color"><dc:description><rdf:Alt>
     <rdf:li xml:lang="x-default">Not the photograph's</rdf:li></rdf:Alt></dc:description>
   </rdf:Description></crs:Look>
   <dc:subject><rdf:Bag><!-- a note --><rdf:li>Zoë</rdf:li></rdf:Bag></dc:subject>""")
EXIFTOOL = xmp(
    "xmlns:xmp='http://ns.adobe.com/xap/1.0/'><xmp:Rating>4</xmp:Rating>",
    f"{DC}><dc:subject><rdf:Bag><rdf:li>Zoë</rdf:li></rdf:Bag></dc:subject>",
)
SPELLINGS = {
    "darktable": DARKTABLE.encode(),
    "digiKam": DIGIKAM.encode(),
    "Lightroom": LIGHTROOM.encode(),
    "ExifTool": EXIFTOOL.encode(),
    "BOM": DARKTABLE.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": DIGIKAM.encode("utf-16"),
    "UTF-16 without BOM": DIGIKAM.encode("utf-16-be"),
    "other prefix": EXIFTOOL.replace("dc:", "ns1:").replace(":dc", ":ns1").encode(),
    "attribute": xmp(f'{DC} dc:subject="Zoë" dc:format="image/jpeg">').encode(),
    "no xmpmeta": EXIFTOOL.partition(">")[2].removesuffix("</x:xmpmeta>").encode(),
}


def test_a_new_sidecar_has_every_field():
    catalogue(keywords=["cat", "porch"], regions=[region()], Tags="Ohio")
    before = everything()
    assert export()["created"] == 1
    boundary = {"RbShape": "rectangle", "RbUnit": "relative"}
    boundary |= {"RbX": 0.1, "RbY": 0.2, "RbW": 0.3, "RbH": 0.6}
    assert tags() == {
        "XMPToolkit": "tracecap",
        "Description": CAT,
        "AltTextAccessibility": CAT,
        "Subject": ["Ohio", "cat", "porch"],
        "ImageRegion": [{"Name": "A hat.", "RegionBoundary": boundary}],
    }
    after = everything()
    assert after == before | {SIDECAR: after[SIDECAR]}
    assert export()["unchanged"] == 1 and everything() == after


def test_text_stays_text():
    text = """<b>Smith & Sons</b> said "it's &amp; ]]> <!-- 猫 🐈"""
    catalogue(
        caption=f"{text}\x00\x1b\uffff\r\nNext\vline", keywords=[text], regions=[region(text)]
    )
    export()
    found = tags()
    assert found["Description"] == f"{text}\nNext\nline"
    assert found["AltTextAccessibility"] == f"{text} Next line"
    assert found["Subject"] == [found["ImageRegion"][0]["Name"]] == [text]
    assert export()["unchanged"] == 1


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("x" * 250, "x" * 250),
        ("x" * 251, "x" * 249 + "…"),
        (f"{CAT} " * 20, " ".join([CAT] * 13)),
        (f"{CAT} " * 12 + "It is Mrs. Ames of St. Louis who feeds it.", " ".join([CAT] * 12)),
        ("Untitled. " + "cats, " * 60, "Untitled. " + "cats, " * 39 + "cats…"),
        ("猫がいる。" * 60, "猫がいる。" * 50),
    ],
)
def test_long_alt_text_is_cut_at_a_sentence_or_a_word(caption, expected):
    assert alt_text(caption) == expected


@given(strategies.text("ab .。", min_size=240, max_size=400))
def test_alt_text_is_never_over_the_limit(caption):
    assert len(alt_text(caption)) <= 250


@pytest.mark.parametrize(
    ("name", "orientation"),
    [*(("b.jpg", each) for each in range(1, 9)), ("b.png", 6), ("b.tif", 8), ("b.heic", 6)],
)
def test_a_region_lies_on_the_stored_pixels(name, orientation):
    stored = np.zeros((80, 160), np.uint8)
    stored[8:32, 32:96] = 255
    (exif := Image.Exif())[ExifTags.Base.Orientation] = orientation
    if name == "b.heic":
        pillow_heif.from_bytes("L", (160, 80), stored.tobytes()).save(name, exif=exif.tobytes())
    else:
        Image.fromarray(stored).save(name, exif=exif)
    upright = load_image(Path(name)).convert("L").point(lambda grey: 255 * (grey > 127))
    box = np.divide(upright.getbbox(), upright.size * 2)
    catalogue(name, regions=[region(box=box.tolist())])
    export()
    found = tags(f"{name}.xmp")["ImageRegion"][0]["RegionBoundary"]
    assert [found[f"Rb{each}"] for each in "XYWH"] == pytest.approx([0.2, 0.1, 0.4, 0.3])


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_all_else_in_a_sidecar_stays(spelling):
    SIDECAR.write_bytes(SPELLINGS["digiKam" if "UTF-16" in spelling else spelling])
    before = tags()
    SIDECAR.write_bytes(SPELLINGS[spelling])
    catalogue(keywords=["cat", "ZOË"])
    assert export()["updated"] == 1
    ours = {"Description": CAT, "AltTextAccessibility": CAT, "Subject": ["Zoë", "cat"]}
    assert tags() == before | ours
    for mark in ("<!-- a note -->", "<?xml version", "<?xpacket begin", "<?xpacket end"):
        was_there = mark.encode() in SPELLINGS[spelling].replace(b"\0", b"")
        assert (mark in SIDECAR.read_text()) == was_there
    assert export()["unchanged"] == 1


@pytest.mark.parametrize(
    "description",
    [
        described(x_default=MINE),
        described(de=MINE),
        described(x_default="", de=MINE),
        f'{DC} dc:description="{MINE}">',
        f"{DC}><dc:description><![CDATA[{MINE}]]></dc:description>",
    ],
)
def test_a_persons_text_is_replaced_only_on_request(description):
    SIDECAR.write_text(xmp("xmlns:xmp='http://ns.adobe.com/xap/1.0/' xmp:Rating='4'>", description))
    change = {"field": "caption", "old": MINE, "new": CAT}
    assert export()["kept"] == {"a.jpg.xmp": [change]}
    found = tags()
    assert MINE in found.values() and found.get("Description") != CAT
    assert found["AltTextAccessibility"] == CAT
    assert export("--overwrite")["changes"] == {"a.jpg.xmp": [change]}
    found = tags()
    assert found["Description"] == CAT
    assert found.get("Description-de") == (MINE if '"de"' in description else None)


@pytest.mark.parametrize(
    "content",
    ["", '<x:xmpmeta xmlns:x="adobe:ns:meta/"/>', xmp(), xmp(described(x_default="SONY DSC"))],
)
def test_a_sidecar_that_says_nothing_is_filled(content):
    SIDECAR.write_text(content)
    assert not export()["kept"] and tags()["Description"] == CAT


def test_a_correction_replaces_ours_after_another_program_saved_the_sidecar():
    catalogue(keywords=["cat", "porch"], regions=[region(), region("A cat.")])
    export()
    theirs = "ImageRegion+={Name=Zoë,RegionBoundary={RbX=5,RbY=5,RbUnit=pixel}}"
    set_tags(SIDECAR, "Subject+=Zoë", "Description-de=Katze", f"Description-en-US={CAT}", theirs)
    catalogue(caption=DOG, keywords=["dog", "Porch"], regions=[region(), region("A dog.")])
    assert not export()["kept"]
    found = tags()
    assert found["Description"] == found["Description-en-US"] == DOG
    assert (found["AltTextAccessibility"], found["Description-de"]) == (DOG, "Katze")
    assert found["Subject"] == ["Zoë", "dog", "Porch"]
    assert [each["Name"] for each in found["ImageRegion"]] == ["A hat.", "Zoë", "A dog."]


def test_what_a_person_changed_or_took_out_stays_so():
    catalogue(keywords=["cat", "porch"], regions=[region()])
    export()
    edits = [f"Description={MINE}", "AltTextAccessibility=", "Subject-=cat", "ImageRegionName=Hut"]
    set_tags(SIDECAR, *edits)
    before = everything()
    kept = export()["kept"]["a.jpg.xmp"]
    assert [each["field"] for each in kept] == ["caption", "alt text", "keyword", "region"]
    assert everything() == before
    export("--overwrite")
    found = tags()
    assert found["Description"] == found["AltTextAccessibility"] == CAT
    assert found["Subject"] == ["porch", "cat"]
    assert [each["Name"] for each in found["ImageRegion"]] == ["Hut", "A hat."]


def test_a_persons_words_do_not_become_ours_by_being_in_the_catalogue():
    set_tags(SIDECAR, f"Description={CAT}", "Subject=cat")
    catalogue(keywords=["cat"])
    export()
    catalogue(caption=DOG)
    export()
    assert tags().items() >= {"Description": CAT, "Subject": ["cat"]}.items()


def test_managers_own_lists_get_keywords_on_request_and_then_keep_up():
    set_tags(SIDECAR, "TagsList=People/Zoë", "HierarchicalSubject=People|Zoë")
    catalogue("a.jpg", str(photograph("b.jpg")), keywords=["cat", "zoë"])
    export("--tag-lists")
    assert tags()["TagsList"] == ["People/Zoë", "cat"] and "TagsList" not in tags("b.jpg.xmp")
    catalogue(keywords=["dog"])
    export()
    assert tags()["HierarchicalSubject"] == ["People|Zoë", "dog"]


def test_an_emptied_row_takes_out_only_ours():
    catalogue(keywords=["cat"], regions=[region()])
    export()
    set_tags(SIDECAR, f"AltTextAccessibility={MINE}")
    catalogue(caption="")
    export("--overwrite")
    assert tags().keys() == {"XMPToolkit", "AltTextAccessibility"}


@pytest.mark.parametrize(
    ("name", "tag"),
    [
        ("b.jpg", "XMP:Description"),
        ("b.jpg", "IPTC:Caption-Abstract"),
        ("b.jpg", "EXIF:ImageDescription"),
        ("b.tif", "IPTC:Caption-Abstract"),
        ("b.tif", "XMP:Description"),
        ("b.png", "XMP:Description"),
    ],
)
def test_a_description_in_the_photograph_is_not_masked(name, tag):
    set_tags(photograph(name), f"{tag}={MINE}")
    catalogue(name)
    assert export()["kept"][f"{name}.xmp"][0]["old"] == MINE
    assert tags(f"{name}.xmp")["Description"] == MINE
    assert export("--overwrite")["changes"][f"{name}.xmp"][0]["new"] == CAT
    assert export()["unchanged"] == 1


def test_nor_is_one_in_a_packet_with_ragged_ends():
    photograph(xmp=f"?xpacket begin=''?>{xmp(described(x_default=MINE))}\0\0".encode())
    assert export()["kept"] and tags()["Description"] == MINE


def test_a_new_sidecar_starts_from_what_people_put_into_the_photograph():
    people = ["XMP:Rating=5", "XMP:Creator=Lange", "IPTC:Keywords=Zoë", f"XMP:Description={CAT}"]
    set_tags("a.jpg", *people, "XMP-crs:AlreadyApplied=True", "XMP-dc:Format=image/jpeg")
    catalogue(keywords=["cat"])
    export()
    catalogue(caption=DOG)
    export()
    found = tags()
    assert found.items() >= {"Rating": 5, "Creator": ["Lange"], "Subject": ["Zoë"]}.items()
    assert found["Description"] == DOG and not {"AlreadyApplied", "Format"} & found.keys()


@pytest.mark.parametrize(
    "options",
    [
        {"exif": b"Exif\0\0nonsense", "xmp": b"<x:xmpmeta"},
        {"xmp": xmp(described(x_default="OLYMPUS DIGITAL CAMERA   ")).encode()},
        {"xmp": xmp(described(x_default=r"FSA/8b34000/8b34500\8b34506a.tif")).encode()},
    ],
)
def test_what_a_camera_left_or_is_damaged_masks_nothing(options):
    photograph(**options)
    assert not export()["kept"] and tags()["Description"] == CAT


def test_a_sidecar_under_the_other_naming_is_not_masked():
    catalogue(keywords=["cat"])
    export("--naming=short")
    set_tags("a.xmp", f"Description={MINE}", "XMP:Rating=5")
    before = Path("a.xmp").read_bytes()
    catalogue(caption=DOG, keywords=["dog"])
    export()
    expected = {"Description": MINE, "Rating": 5, "AltTextAccessibility": DOG, "Subject": ["dog"]}
    assert tags().items() >= expected.items() and Path("a.xmp").read_bytes() == before


def test_exiftool_can_copy_the_sidecar_into_the_photograph():
    catalogue(keywords=["cat"], regions=[region()])
    export()
    exiftool("a.jpg", "-overwrite_original", "-tagsFromFile", "%d%f.%e.xmp", "-all:all")
    assert tags("a.jpg") | {"XMPToolkit": "tracecap"} == tags()


def test_a_box_is_cut_to_the_picture_and_one_in_pixels_is_refused():
    catalogue(regions=[region(box=[-0.1, 0.5, 0.5, 1.1])])
    export()
    assert tags()["ImageRegion"][0]["RegionBoundary"].items() >= {"RbX": 0, "RbH": 0.5}.items()
    catalogue(regions=[region(box=[10, 10, 40, 30])])
    assert "shares of the picture" in export(code=1)["skipped"]["a.jpg"]


def test_a_persons_second_description_is_not_replaced_along_with_ours():
    export()
    theirs = f"<rdf:Description {described(x_default=MINE)}</rdf:Description></rdf:RDF>"
    SIDECAR.write_text(SIDECAR.read_text().replace("</rdf:RDF>", theirs))
    catalogue(caption=DOG)
    assert export()["kept"] and MINE in SIDECAR.read_text()
