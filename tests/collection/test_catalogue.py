"""A catalogue keeps what people wrote, through a spreadsheet, a newer sheet and a command."""

import csv
import json
import shutil
from pathlib import Path
from unittest import mock

import made
import pytest
from grid_project import grid_project
from hypothesis import given
from hypothesis import strategies as st

import tracecap
from tracecap import TracecapError
from tracecap.collection import cells, tables
from tracecap.collection.caption_file import Draft, Found, Plan, open_captions
from tracecap.collection.catalogue import Catalogue, Region, SavedMeanwhile
from tracecap.collection.sheet import read_sheet
from tracecap.collection.sheet_paths import match_rows
from tracecap.pipeline.readers.annotations.options import ReadingOptions

OUT, RUN = Path("catalogue.csv"), "run-0123456789ab"
PHOTOGRAPHS = [Path(f"{name}.jpg") for name in "abcd"]
SHEET = 'File,Title,Year\na.jpg,"Zoë, at the ""gate""",1938\nb.jpg,,1941\nc.jpg,The mill,\n'


def opened(output=OUT, sheet=SHEET, tagger="first", run=RUN):
    for path in PHOTOGRAPHS:
        path.open("a").close()
    Path("sheet.csv").write_text(sheet or "")
    read = sheet and read_sheet(Path("sheet.csv"), ReadingOptions())
    known = match_rows(read, PHOTOGRAPHS, [Path()]).known if read else {}
    return open_captions(output, Plan(run, tagger, read, known))


def found_for(file, tagger="first"):
    return {
        path: Found(
            Draft(f"A draft of {path.stem}.", ["dog"]) if need.draft else None,
            [tagger, "barns, red"] if need.keywords else None,
        )
        for path, need in file.due.items()
    }


def fill(output=OUT, sheet=SHEET, tagger="first", run=RUN):
    with opened(output, sheet, tagger, run) as file:
        file.review(PHOTOGRAPHS)
        file.add(found_for(file, tagger))
    return file


def rows(delimiter=",", encoding="utf-8-sig"):
    with OUT.open(encoding=encoding, newline="") as file:
        return {row["image"]: row for row in csv.DictReader(file, delimiter=delimiter)}


def save(table, delimiter=",", encoding="utf-8"):
    table = [*table]
    with OUT.open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, table[0], delimiter=delimiter)
        writer.writeheader()
        writer.writerows(table)


def correct(image, **changes):
    table = rows()
    table[image] |= changes
    save(table.values())


def column(name, **dialect):
    return [row[name] for _, row in sorted(rows(**dialect).items())]


@pytest.mark.parametrize("output", [OUT, Path("catalogue.jsonl")], ids=str)
def test_the_sheet_is_kept_and_only_the_rest_get_drafts(output):
    assert fill(output).counts == {"captioned": 2, "known": 2, "tagged": 4, "kept": 0}
    entries = Catalogue(output).entries()
    assert [(each.image, each.caption, each.source, each.other) for each in entries] == [
        ("a.jpg", 'Zoë, at the "gate"', "known", {"Year": "1938"}),
        ("b.jpg", "A draft of b.", "model", {"Year": "1941"}),
        ("c.jpg", "The mill", "known", {"Year": ""}),
        ("d.jpg", "A draft of d.", "model", {"Year": ""}),
    ]
    assert {each.keywords for each in entries} == {("first", "barns, red")}
    before = output.stat().st_ino, output.read_bytes()
    assert fill(output).counts == {"captioned": 0, "known": 0, "tagged": 0, "kept": 4}
    assert (output.stat().st_ino, output.read_bytes()) == before


@pytest.mark.parametrize(
    ("delimiter", "encoding"),
    [(";", "cp1252"), (";", "utf-8-sig"), ("\t", "utf-16"), (",", "utf-8")],
)
def test_it_survives_a_spreadsheet(delimiter, encoding):
    fill()
    table = {name: {"Notes": ""} | row for name, row in rows().items() if name != "c.jpg"}
    table["b.jpg"] |= {"caption": "Aunt Renée; her dog,\nRex", "Notes": "=1+1"}
    table["a.jpg"] |= {"Year": "1939"}
    save(reversed(table.values()), delimiter, encoding)
    assert fill().counts == {"captioned": 0, "known": 1, "tagged": 1, "kept": 3}
    after = rows(delimiter)
    assert [*after] == ["d.jpg", "b.jpg", "a.jpg", "c.jpg"]
    assert after.pop("c.jpg")["caption"] == "The mill"
    table["b.jpg"]["source"] = "edited"
    assert after == table


def test_a_title_capitals_blank_rows_and_a_column_without_a_header_are_no_matter():
    fill()
    header, *lines = OUT.read_text("utf-8-sig").splitlines()
    lines = [
        "Our archive,,",
        "",
        header.upper().replace("YEAR", "Year"),
        f"{lines[1]},ask Tom",
        ",,,",
    ]
    OUT.write_text(before := "\n".join(lines))
    fill()
    assert OUT.read_text("utf-8-sig").startswith(before)
    entries = Catalogue(OUT).entries()
    assert [each.source for each in entries] == ["model", "known", "known", "model"]
    assert entries[0].other == {"Year": "1941", "column 8": "ask Tom"}


def test_a_newer_sheet_replaces_drafts_and_its_own_text_but_no_correction():
    fill()
    correct("c.jpg", caption="The old mill")
    correct("b.jpg", Year="1942")
    newer = "File,Title,Year,Place\na.jpg,Zoë,1937,\nb.jpg,Bo,1941,Ely\nc.jpg,A mill,,\n"
    for _ in range(2):
        assert fill(sheet=newer).disputed == ["c.jpg (caption)"]
        assert column("caption") == ["Zoë", "Bo", "The old mill", "A draft of d."]
        assert column("source") == ["known", "known", "edited", "model"]
        assert (column("Year")[:2], column("Place")[1]) == (["1937", "1942"], "Ely")
        assert (column("labels"), column("run")) == (["", "", "", "dog"], ["", "", "", RUN])
    correct("c.jpg", caption="")
    assert not fill(sheet=newer).disputed
    assert (column("caption")[2], column("source")[2]) == ("A mill", "known")


def test_other_terms_replace_only_the_keywords_that_nobody_touched():
    fill(tagger="")
    assert "keywords" not in rows()["a.jpg"]
    fill()
    correct("a.jpg", keywords="gate")
    correct("b.jpg", keywords="")
    fill(tagger="second")
    assert column("keywords") == ["gate", "", *['second, "barns, red"'] * 2]
    assert column("source") == ["edited", "edited", "known", "model"]
    save({k: v for k, v in row.items() if k not in ("keywords", "Year")} for row in rows().values())
    fill()
    assert (all(column("keywords")), column("Year")) == (True, ["1938", "1941", "", ""])


def test_keywords_that_were_never_saved_are_not_taken_for_cleared():
    fill(tagger="")
    with pytest.raises(OSError, match="power"), opened() as file:
        file.review(PHOTOGRAPHS)
        mock.patch.object(shutil, "copymode", side_effect=OSError("power")).start()
        file.add(found_for(file))
    mock.patch.stopall()
    assert fill().counts["tagged"] == 4
    assert "edited" not in column("source")


def test_the_sheets_own_source_and_keywords_are_kept():
    sheet = "File,Title,source,Source,keywords,Tags\na.jpg,The gate,Library,Gift,oak; ash,elm\n"
    fill(sheet=sheet)
    own, other = Catalogue(OUT).entries()[:2]
    assert own.other == {"source (sheet)": "Library", "Source": "Gift", "Tags": "elm"}
    assert (own.source, own.all_keywords) == ("known", ("elm", "oak", "ash"))
    assert (column("keywords")[0], other.keywords) == ("oak; ash", ("first", "barns, red"))


def test_a_plain_caption_file_of_another_model_becomes_a_catalogue():
    fill(sheet=None, tagger="", run="run-ba9876543210")
    Path(".catalogue.csv.ledger").unlink()  # so any of its rows may be a correction
    correct("d.jpg", caption="")
    assert fill().disputed == ["a.jpg (caption)", "c.jpg (caption)"]
    assert column("caption") == [f"A draft of {name}." for name in "abcd"]
    assert (column("Year")[0], column("run")[2:]) == ("1938", ["run-ba9876543210", RUN])


def test_what_is_saved_while_the_models_work_is_kept():
    fill(tagger="")
    correct("b.jpg", caption="")
    with opened() as file:
        file.review(PHOTOGRAPHS)
        with Catalogue(OUT).editing() as edit:
            edit.put("b.jpg", caption="Bo", keywords=["mine"], source="edited")
        file.add(found_for(file))
    assert (column("caption")[1], column("keywords")[1], column("source")[1]) == (
        "Bo",
        "mine",
        "edited",
    )
    assert all(column("keywords"))


def test_an_edit_never_lands_on_a_file_that_is_being_saved():
    fill()
    catalogue = Catalogue(OUT)
    with pytest.raises(SavedMeanwhile), catalogue.editing() as edit:
        edit.put("b.jpg", caption="Bo")
        correct("d.jpg", caption="Di")
    assert [each.caption for each in catalogue.entries()][1::2] == ["A draft of b.", "Di"]
    assert catalogue.entry("d.jpg").source == "edited"


@pytest.mark.parametrize("output", [OUT, Path("catalogue.jsonl")], ids=str)
def test_an_edit_changes_its_row_alone_and_can_be_undone(output):
    fill(output)
    catalogue, region = Catalogue(output), Region((0.1, 0.2, 0.5, 1.0), '= a "hat"; -ish')
    before = catalogue.entries()
    assert catalogue.entries() is before
    with catalogue.editing() as edit:
        edit.put("b.jpg", caption="@Bo", keywords=[], regions=[region], source="edited")
    first, edited, *rest = Catalogue(output).entries()
    assert [first, *rest] == [before[0], *before[2:]]
    assert (edited.caption, edited.keywords, edited.regions) == ("@Bo", (), (region,))
    with catalogue.editing() as edit:
        old = before[1]
        edit.put("b.jpg", caption=old.caption, keywords=old.keywords, regions=(), source=old.source)
    assert Catalogue(output).entries() == before


@pytest.mark.parametrize(
    ("row", "why"),
    [
        (f"a.jpg,Rex, the dog,dog,{RUN}", "cells have shifted"),
        (f'"a.jpg,""Rex"",""dog"",""{RUN}"""', "expected another separator"),
        (f'a.jpg,"Rex,dog,{RUN}\n', "not valid CSV"),
    ],
)
def test_a_row_that_cannot_be_read_is_named(row, why):
    OUT.write_text(f"image,caption,labels,run\n{row}")
    with pytest.raises(TracecapError, match=f"catalogue.csv: row 2 .*{why}"):
        Catalogue(OUT)


@given(
    st.text("='+-@;\n\" a1,"), st.lists(st.text('a,;" ').map(str.strip).filter(bool), unique=True)
)
def test_any_text_comes_back_from_its_cell_and_is_no_formula(text, words):
    table = tables.Csv(OUT, "")
    table.set(row := table.append("a.jpg"), "caption", text)
    table.set(row, "keywords", words)
    again = tables.Csv(OUT, table.encode().decode("utf-8-sig"))
    assert again.text(again.rows[0], "caption") == text
    assert cells.words_in(again.text(again.rows[0], "keywords")) == tuple(words)
    is_number = text.startswith(("+", "-")) and not text[1:].strip("1,")
    assert is_number or not row.cells["caption"].lstrip(' "\n').startswith(tuple("=+-@"))


def test_the_command_gives_the_same_catalogue_on_workers(tmp_path_factory):
    run = grid_project(tmp_path_factory.getbasetemp()) / "run"
    made.write_photographs(Path("photos/1920s"), range(18))
    made.write_photographs(Path("photos/1930s"), [1])
    Path("photos/torn.jpg").write_bytes(b"torn")
    name = "000000000001.jpg"
    Path("sheet.csv").write_text(f"Album;File;Title\n1930s;{name};A ferry\n1940s;{name};Lost\n")
    command = ("caption", "photos", "--run", run, "--known=sheet.csv")
    said = made.tracecap(*command, "--output", OUT, "--json", "--workers=2", code=1)
    done = json.loads(said.stdout)
    assert (done["captioned"], done["known"], [*done["skipped"]]) == (18, 1, ["photos/torn.jpg"])
    assert done["unmatched"][0].startswith(f"sheet.csv, row 3: 1940s/{name} matches no photograph")
    assert done["unmatched"][0] in said.stderr
    assert rows()[f"photos/1930s/{name}"]["caption"] == "A ferry"
    assert (
        tracecap.caption_folder(tracecap.load(run), "photos", "here.csv", known="sheet.csv") == done
    )
    assert Path("here.csv").read_bytes() == OUT.read_bytes()
    assert "needs --output" in made.tracecap(*command, code=2).stderr
    assert "is the sheet" in made.tracecap(*command, "--output=./sheet.csv", code=1).stderr


def test_the_command_adds_keywords_to_described_photographs_too(tiny_search, tmp_path_factory):
    run = grid_project(tmp_path_factory.getbasetemp()) / "run"
    made.write_photographs(Path("photos"), [1, 2])
    Path("photos/torn.jpg").write_bytes(b"torn")
    Path("sheet.csv").write_text("File,Title\n000000000001.jpg,A ferry\ntorn.jpg,The old mill\n")
    Path("terms.txt").write_text("Dogs\nCars\n")
    flags = ("--run", run, "--vocabulary=terms.txt")
    done = made.as_json("caption", "photos", *flags, "--known=sheet.csv", "--output", OUT, code=1)
    assert (done["tagged"], [*done["skipped"]]) == (2, ["photos/torn.jpg"])
    assert (column("keywords"), column("caption")[2]) == (["Dogs", "Dogs", ""], "The old mill")
    one = ("caption", "photos/000000000001.jpg", *flags)
    assert made.as_json(*one)[0]["keywords"] == ["Dogs"]
    assert made.tracecap(*one).stdout.endswith(".\tDogs\n")
