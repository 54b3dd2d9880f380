"""Saves, while other programs change the file."""

import errno
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st
from studio_client import refusal

from tracecap.studio.review.merging import Values, merge

DOG, BARN, STREET = "a/1.jpg", "a/2.jpg", "b/1.jpg"
REGION = {"box": [0.1, 0.2, 0.5, 1.0], "text": 'A "dog".'}
KEYWORDS = st.lists(st.sampled_from("abcde"), unique=True).map(tuple)


@given(KEYWORDS, KEYWORDS, KEYWORDS)
def test_a_merge_has_what_either_side_added_and_nothing_that_either_removed(base, mine, theirs):
    merged = merge(*(Values("", each, ()) for each in (base, mine, theirs))).keywords
    base, mine, theirs = map(set, (base, mine, theirs))
    assert sorted(merged) == sorted(mine & theirs | (mine | theirs) - base)


def test_a_save_changes_its_row_alone_and_an_undo_gives_back_its_source(api, sheet):
    before = sheet.read()
    values = {"caption": '=A "collie";\non a porch', "keywords": ["Lee, Russell"]}
    saved = api.save(api.row(DOG), regions=[REGION], **values)
    assert (saved["outcome"], saved["row"]["source"]) == ("saved", "edited")
    assert api.row(DOG)["values"] == values | {"regions": [REGION]}
    assert sheet.cells(DOG, "caption")[0].startswith("'=")
    assert json.loads(*sheet.cells(DOG, "regions")) == [REGION]
    assert sheet.read()[BARN] == before[BARN] | {"regions": ""}

    api.undo(saved)
    assert sheet.read() == {name: row | {"regions": ""} for name, row in before.items()}
    assert api.get("state")["overwritten"] == 0


def test_a_draft_is_accepted_as_it_is_but_not_if_it_has_become_another(api, sheet):
    dog, barn = api.row(DOG), api.row(BARN)
    sheet.set(BARN, caption="A shed.")
    assert [api.save(row)["outcome"] for row in (dog, barn)] == ["saved", "conflict"]
    assert sheet.cells(DOG) == ("A dog on a porch.", "dog, porch", "edited")
    assert sheet.cells(BARN) == ("A shed.", "barn", "model")


def test_both_sides_edits_survive_a_sort_semicolons_and_a_new_column(api, sheet):
    row = api.row(DOG)
    rows = {name: cells | {"Box": "7"} for name, cells in reversed(sheet.read().items())}
    rows[DOG] |= {"caption": "Rex on the porch.", "keywords": "dog, porch, Rex"}
    sheet.write(rows, ";")
    api.save(row, keywords=["dog", "steps"])
    rows[DOG] |= {"keywords": "dog, steps, Rex", "source": "edited"}
    assert [*sheet.read().items()] == [*rows.items()]


def test_two_captions_are_a_conflict_and_nothing_is_written(api, sheet):
    row = api.row(DOG)
    sheet.set(DOG, caption="Theirs.")
    written = sheet.path.read_bytes()
    reply = api.save(row, caption="Mine.", keywords=[])
    assert (reply["outcome"], reply["row"]["values"]["caption"]) == ("conflict", "Theirs.")
    assert sheet.path.read_bytes() == written


def test_a_save_that_is_sent_again_changes_nothing_more(api):
    row = api.row(DOG)
    outcomes = [api.save(row, caption="Rex.", regions=[REGION])["outcome"] for _ in range(2)]
    assert outcomes == ["saved", "unchanged"]


def test_an_undo_keeps_what_was_written_since_and_does_not_call_it_a_draft(api, sheet):
    saved = api.save(api.row(DOG), keywords=["collie"])
    sheet.set(DOG, caption="Rex.")
    api.undo(saved)
    assert sheet.cells(DOG) == ("Rex.", "dog, porch", "edited")


def test_two_studios_that_save_at_once_lose_nothing(asking, sheet):
    tabs = [asking(), asking()]
    row = tabs[0].row(STREET)
    with ThreadPoolExecutor(4) as pool:
        [*pool.map(lambda n: tabs[n % 2].save(row, keywords=[f"k{n}"]), range(8))]
    assert sorted(sheet.cells(STREET)[1].split(", ")) == [f"k{n}" for n in range(8)]


def test_a_deleted_row_is_put_back_only_if_one_asks(api, sheet):
    row = api.row(BARN)
    with sheet.open() as rows:
        del rows[BARN]
    assert "deleted" in refusal(api.send(row, caption="Mine."), 410)
    assert BARN not in sheet.read()
    api.save(row, {"putBack": True}, caption="Mine.")
    assert sheet.cells(BARN, "caption", "keywords", "Place") == ("Mine.", "barn", "Chillicothe")


@pytest.mark.parametrize("meanwhile", [None, b"", b'image,caption\na/1.jpg,"A do'])
def test_a_file_that_cannot_be_read_is_still_listed_and_is_not_written(api, sheet, meanwhile):
    row, whole = api.row(DOG), sheet.path.read_bytes()
    sheet.path.unlink() if meanwhile is None else sheet.path.write_bytes(meanwhile)
    assert "catalogue.csv" in api.get("state")["problem"]
    assert len(api.names()) == 5
    assert "catalogue.csv" in refusal(api.send(row, {"putBack": True}, caption="Mine."), 400)
    assert (sheet.path.read_bytes() if sheet.path.exists() else None) == meanwhile

    sheet.path.write_bytes(whole)
    assert api.save(row, caption="Mine.")["outcome"] == "saved"
    assert api.get("state")["problem"] is None


def test_a_full_disk_leaves_the_file_whole(api, sheet):
    row, whole = api.row(DOG), sheet.path.read_bytes()
    with mock.patch.object(Path, "write_bytes", side_effect=OSError(errno.ENOSPC, "")):
        assert "No space left" in refusal(api.send(row, caption="Mine."), 400)
    assert (sheet.path.read_bytes(), api.row(DOG)) == (whole, row)
    assert api.get("state")["overwritten"] == 0


def test_saves_that_an_older_copy_undid_are_merged_back(api, sheet):
    with sheet.open() as rows:
        api.save(api.row(DOG), caption="Rex.")
        api.save(api.row(BARN))
        api.save(api.row(STREET), caption="Mine.")
        rows[DOG]["keywords"], rows[STREET]["caption"] = "collie", "Theirs."
    assert api.get("state")["overwritten"] == 3
    [conflict] = api.client.post("api/review/overwritten/restore").json()
    assert sheet.cells(DOG) == ("Rex.", "collie", "edited")
    assert sheet.cells(BARN, "source") == ("edited",)
    assert (conflict["values"]["caption"], sheet.cells(STREET)[0]) == ("Mine.", "Theirs.")
    assert api.get("state")["overwritten"] == 0


def test_a_correction_to_a_saved_row_is_not_taken_for_an_older_copy(api, sheet):
    api.save(api.row(DOG), caption="Rex.")
    sheet.set(DOG, caption="Rex, in 1938.")
    assert api.get("state")["overwritten"] == 0


@pytest.mark.parametrize(
    ("changes", "status", "cause"),
    [
        ({"caption": "x" * 40_000}, 413, "32,767"),
        ({"caption": "x" * (2 << 20)}, 413, "32,767"),
        ({"caption": None}, 400, "caption"),
        ({"caption": "\ud800"}, 400, "surrogate"),
        ({"regions": [{"box": [0, 0, 640, 480], "text": ""}]}, 400, "not within the picture"),
    ],
)
def test_a_bad_edit_is_refused(api, sheet, changes, status, cause):
    whole = sheet.path.read_bytes()
    assert cause in refusal(api.send(api.row(DOG), **changes), status)
    assert sheet.path.read_bytes() == whole


def test_json_lines_are_reviewed_too(asking, tmp_path):
    record = {"image": DOG, "caption": "A d\udce9g.", "labels": [], "run": "run-0123456789ab"}
    (path := tmp_path / "captions.jsonl").write_text(f"{json.dumps(record)}\n")
    api = asking(path=path)
    api.save(api.row(DOG), caption="A dog.", regions=[REGION])
    changes = {"caption": "A dog.", "source": "edited", "regions": [REGION]}
    assert json.loads(path.read_text()) == record | changes
