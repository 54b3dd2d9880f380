"""Which photograph, and which description, each row of an archive's sheet gives."""

from pathlib import Path

import pytest

from tracecap import TracecapError
from tracecap.collection.sheet import read_sheet
from tracecap.collection.sheet_paths import match_rows
from tracecap.pipeline.readers.annotations.options import ReadingOptions

ALBUMS = ["Zoë/IMG_0001.JPG", "1930s/IMG_0001.JPG", "1930s/mill.jpg", "IMG_0001.JPG"]


def matched(text, photographs=ALBUMS, **options):
    Path("photos").mkdir(exist_ok=True)
    Path("sheet.csv").write_text(text)
    sheet = read_sheet(Path("sheet.csv"), ReadingOptions(**options))
    found = match_rows(sheet, [Path("photos", name) for name in photographs], [Path("photos")])
    known = {str(path.relative_to("photos")): cells for path, cells in found.known.items()}
    return known, found.unmatched


def captions(*arguments, **options):
    known, unmatched = matched(*arguments, **options)
    return {name: cells.get("caption") for name, cells in known.items()}, unmatched


@pytest.mark.parametrize(
    "text",
    [
        "File,Title\nZoë/IMG_0001.JPG,In a hut\n1930s/IMG_0001.JPG,On a bus\n",
        "File,Title\nphotos/zoe\u0308/img_0001.jpg,In a hut\n./1930s/IMG_0001,On a bus\n",
        "File,Title\nD:\\Old\\Zoë\\IMG_0001.JPG,In a hut\nD:\\Old\\1930s\\IMG_0001.JPG,On a bus\n",
        "File,Title\nfile:///x/Zo%C3%AB/IMG_0001.JPG,In a hut\n/x/1930s/IMG_0001.JPG,On a bus\n",
        "Folder,File,Title\nZoë,IMG_0001.JPG,In a hut\n1930s/,IMG_0001.JPG,On a bus\n",
        "Path,Filename,Title\nZoë,IMG_0001.JPG,In a hut\n1930s,IMG_0001.JPG,On a bus\n",
        "Ordner;Datei;Beschreibung\nZoë;IMG_0001.JPG;In a hut\n1930s;IMG_0001.JPG;On a bus\n",
        "Our albums\n\nROLL\tFILE\tTITLE\nZoë\tIMG_0001.JPG\tIn a hut\n\t\t\n"
        "1930s\tIMG_0001.JPG\tOn a bus",
        "Zoë/IMG_0001.JPG,In a hut\n1930s/IMG_0001.JPG,On a bus\n",
    ],
    ids=range(9),
)
def test_a_photograph_is_known_by_its_path(text):
    assert captions(text) == ({ALBUMS[0]: "In a hut", ALBUMS[1]: "On a bus"}, [])


def test_rows_that_match_no_photograph_or_several_are_named():
    text = "File,Title\nIMG_0001.JPG,Which\nmill.tif,No\nmill.jpg,Mill\nmill,Again\n,None\nx,a,b\n"
    known, unmatched = captions(text)
    assert known == {"1930s/mill.jpg": "Mill"}
    expected = [
        "row 7: too many cells",
        "row 2: IMG_0001.JPG matches several photographs: photos/Zoë/IMG_0001.JPG, photos/1930s/",
        "row 3: mill.tif matches no photograph. The nearest is photos/1930s/mill.jpg.",
        "row 5: photos/1930s/mill.jpg is in an earlier row too",
        "row 6: it names no file.",
    ]
    assert all(part in line for part, line in zip(expected, unmatched, strict=True))


def test_where_folders_are_given_a_row_without_one_is_of_the_top():
    text = "Folder,File,Title\n,IMG_0001.JPG,Top\n1930s,mill.jpg,Mill\n"
    assert captions(text) == ({"IMG_0001.JPG": "Top", "1930s/mill.jpg": "Mill"}, [])


@pytest.mark.parametrize("row", ["Album,File,Title\n1940s,", "File,Title\n1940s/"])
def test_another_albums_row_is_not_given_to_a_namesake(row):
    for photographs in (ALBUMS[1:2], ALBUMS[3:]):
        known, [why] = captions(f"{row}IMG_0001.JPG,At war\n", photographs)
        assert (known, "1940s/IMG_0001.JPG matches no photograph" in why) == ({}, True)


def test_a_folder_may_be_of_cardboard():
    known, _ = matched("Folder,File,Title\nBox 3,mill.jpg,The mill\n")
    assert known == {"1930s/mill.jpg": {"caption": "The mill", "Folder": "Box 3"}}


@pytest.mark.parametrize(
    ("columns", "options", "description"),
    [
        ("Title,Description", {}, "Built by John Smith"),
        ("Title,Notes", {}, "The old mill"),
        ("Title,Description", {"caption_column": ("title",)}, "The old mill"),
        ("Place,Photographer", {}, None),
    ],
)
def test_one_column_describes_and_the_others_are_kept(columns, options, description):
    known, _ = matched(f"File,{columns}\nmill.jpg,The old mill,Built by John Smith\n", **options)
    cells = known["1930s/mill.jpg"]
    assert cells.get("caption") == description
    assert sorted(cells.values()) == ["Built by John Smith", "The old mill"]


def test_a_placeholder_or_an_earlier_draft_is_no_description():
    assert captions("File,Title\nmill.jpg,[Untitled]\n")[0] == {"1930s/mill.jpg": None}
    text = "image,caption,run,source\nmill.jpg,A mill.,run-1,model\nZoë/IMG_0001.JPG,Zoë,,edited\n"
    assert matched(text)[0] == {"1930s/mill.jpg": {}, ALBUMS[0]: {"caption": "Zoë"}}


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ('[{"image": "mill.jpg"}]', "is JSON"),
        ("", "nor a table"),
        ("Datei,Eins,Zwei\nmill.jpg,Die alte Mühle,Von dem Weg\n", "Choose with --caption-column"),
    ],
)
def test_a_sheet_that_cannot_be_read_says_why(text, why):
    with pytest.raises(TracecapError, match=f"sheet.csv.*{why}"):
        matched(text)
