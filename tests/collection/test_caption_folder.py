"""`caption FOLDER`: into one file, past bad photographs, stops and strangers' files."""

import csv
import errno
import json
import os
import shutil
import signal
from pathlib import Path
from unittest import mock

import made
import pytest
from grid_project import grid_project
from PIL import Image

import tracecap
from tracecap import TracecapError
from tracecap.collection import ledger
from tracecap.collection.caption_file import Draft, Found, Plan, open_captions

RUN = "run-0123456789ab"
NAMES = ["a.jpg", "b.jpg", "c.jpg"]
FORMATS = pytest.mark.parametrize("output", [Path("out.csv"), Path("out.jsonl")], ids=str)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return grid_project(tmp_path_factory.getbasetemp()) / "run"


@pytest.fixture(scope="module")
def captioner(run):
    return tracecap.load(run)


@pytest.fixture
def archive():
    """Three photographs, two of them of one name."""
    made.write_photographs(Path("archive/1920s/Zoë"), [1])
    made.write_photographs(Path("archive/1930s"), [1, 2])
    return sorted(map(str, Path("archive").rglob("*.jpg")))


def rows_of(path):
    if path.suffix == ".jsonl":
        return [json.loads(line) for line in path.read_bytes().splitlines()]
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def add(file, photograph, caption, labels):
    file.add({Path(photograph): Found(Draft(caption, labels))})


def write_rows(path, names, run=RUN):
    """A photograph is a file of text here, and its caption ends with that text."""
    photographs = [*map(Path, names)]
    for each in photographs:
        each.open("a").close()
    with open_captions(path, Plan(run)) as file:
        file.review(photographs)
        for each in dict.fromkeys([*file.first(), *file.due]):
            add(file, each, f'A "café", and a dog.{each.read_text()}', ["dog", "hot dog"])
    return path.read_bytes()


def review(path, names):
    with open_captions(path, Plan(RUN)) as file:
        file.review(map(Path, names))
    return file


def ledger_of(path):
    return path.with_name(f".{path.name}.ledger")


def seen(path):
    return [row["caption"].partition(".")[2] for row in rows_of(path)]


@FORMATS
def test_a_folder_is_captioned_once_with_labels(run, captioner, archive, output):
    made.tracecap("caption", "archive", "--run", run, "--output", output)
    rows, printed = rows_of(output), made.as_json("caption", "archive", "--run", run)
    assert [row["image"] for row in rows] == [each["image"] for each in printed] == archive
    for row, each in zip(rows, printed, strict=True):
        assert row["caption"] == each["caption"] == captioner.caption(row["image"]).text
        assert row["labels"] in (each["labels"], ", ".join(each["labels"]))
        assert all(label in row["caption"] for label in each["labels"])
    assert any(row["labels"] for row in rows)

    before = output.read_bytes()
    made.write_photographs(Path("archive/1910s"), [3])
    Path("link").symlink_to("archive")
    done = tracecap.caption_folder(captioner, Path("link").absolute(), output)
    assert done == {"captioned": 1, "kept": 3, "skipped": {}}
    assert output.read_bytes().startswith(before)


def test_bad_photographs_are_named_and_tried_again(run, archive):
    Path("archive/0-cut.jpg").write_bytes(Path(archive[0]).read_bytes()[:900])
    Path("archive/gone.jpg").symlink_to("nowhere")
    Path("archive/phone.HEIC").touch()
    command = ("caption", "archive", "--run", run, "--output=out.csv")
    said = made.tracecap(*command, code=1).stderr
    assert all(part in said for part in ("0-cut.jpg: truncated", "gone.jpg", "phone.HEIC"))
    assert [row["image"] for row in rows_of(Path("out.csv"))] == archive
    assert len(made.as_json(*command[:-1], code=1)) == 3
    shutil.copy(archive[0], "archive/0-cut.jpg")
    Path("archive/gone.jpg").unlink()
    Path("archive/phone.HEIC").unlink()
    assert made.as_json(*command) == {"captioned": 1, "kept": 3, "skipped": {}}


def test_a_killed_command_goes_on_to_the_same_file(run, captioner):
    made.write_photographs(Path("archive"), range(20))
    os.mkfifo(pipe := Path("archive/last.jpg"))  # holds the command after its first batch
    process = made.start("caption", "archive", "--run", run, "--output=out.csv")
    try:
        made.wait_until(lambda: Path("out.csv").exists() and len(rows_of(Path("out.csv"))) >= 16)
        with pytest.raises(TracecapError, match="Another command is writing"):
            tracecap.caption_folder(captioner, "archive", "out.csv")
    finally:
        process.kill()
    made.finish(process, -signal.SIGKILL)
    pipe.unlink()
    assert tracecap.caption_folder(captioner, "archive", "out.csv")["kept"] == 16
    tracecap.caption_folder(captioner, "archive", "whole.csv")
    assert Path("out.csv").read_bytes() == Path("whole.csv").read_bytes()


@FORMATS
@pytest.mark.parametrize("has_ledger", [True, False])
def test_a_file_cut_at_any_byte_is_finished(output, has_ledger):
    whole = write_rows(output, names := ['é "1".jpg', "b.jpg"])
    for length in range(len(whole)):
        output.write_bytes(whole[:length])
        if not has_ledger:
            ledger_of(output).unlink()
        assert write_rows(output, names) == whole


def test_a_cut_first_row_need_not_be_of_the_first_photograph(captioner, archive):
    tracecap.caption_folder(captioner, archive[2], "whole.jsonl")
    Path("out.jsonl").write_bytes((row := Path("whole.jsonl").read_bytes())[:-30] + bytes(9))
    assert tracecap.caption_folder(captioner, "archive", "out.jsonl")["captioned"] == 3
    assert Path("out.jsonl").read_bytes().startswith(row)
    assert sorted(row["image"] for row in rows_of(Path("out.jsonl"))) == archive


@FORMATS
@pytest.mark.parametrize(
    "content",
    [
        b"image,caption\r\na.jpg,Grandmother at the gate.\r\n",
        b'{"image": "a.jpg", "caption": "Grandmother at the gate."}',
        b'{"image": "a.jpg", "caption": "Grand',
        b'{"image": "a.jpg", "caption": "", "labels": [], "run": "mine"}\n',
        b'{"image": "b.jpg", "caption": "Grand',
        bytes(9),
        b"PK\x03\x04\xff",
        b"[" * 100_000,
    ],
    ids=range(8),
)
def test_a_strangers_file_is_left_alone(output, content):
    output.write_bytes(content)
    why = "Is it a workbook" if content.startswith(b"PK") else "row 1 is not as `caption` writes"
    with pytest.raises(TracecapError, match=why):
        write_rows(output, ["b.jpg"])
    assert output.read_bytes() == content


@FORMATS
def test_corrections_are_kept_and_a_note_is_not_cut_off(output):
    output.write_bytes(
        edited := write_rows(output, ["a.jpg"]).replace(b"a dog", b"Rex").replace(b"\r", b"")
    )
    assert write_rows(output, ["a.jpg", "b.jpg"]).startswith(edited)
    output.write_bytes(noted := edited + b"Ask about these")
    if output.suffix == ".csv":
        assert write_rows(output, ["b.jpg"]).startswith(noted + b'\r\n"b.jpg"')
        return
    with pytest.raises(TracecapError, match="row 2 is not as `caption` writes it"):
        write_rows(output, ["b.jpg"])
    assert output.read_bytes() == noted


@FORMATS
def test_a_last_row_that_a_correction_broke_is_not_taken_for_torn(output):
    edited = write_rows(output, ["a.jpg", "b.jpg"]).rstrip().rpartition(b"a dog")
    output.write_bytes(broken := b'our dog "Rex" at home'.join(edited[::2]))
    with pytest.raises(TracecapError, match="is not as `caption` writes it"):
        write_rows(output, ["c.jpg"])
    assert output.read_bytes() == broken


@pytest.mark.parametrize(
    ("output", "typed"),
    [("out.csv", b'"c.jpg","Mine","",""'), ("out.jsonl", b'{"image": "c.jpg", "caption": "Mine"}')],
)
def test_a_last_row_that_a_person_typed_is_not_taken_for_torn(output, typed):
    Path(output).write_bytes(edited := write_rows(Path(output), ["a.jpg"]) + typed)
    assert write_rows(Path(output), NAMES).startswith(edited)
    rows = [(row["image"], row["caption"] == "Mine") for row in rows_of(Path(output))]
    assert rows == [("a.jpg", False), ("c.jpg", True), ("b.jpg", False)]


def test_a_cleared_row_is_made_again_and_an_empty_column_is_no_matter():
    header, _, second = write_rows(output := Path("out.csv"), ["a.jpg", "b.jpg"]).splitlines()
    output.write_bytes(edited := b",\r\n".join([header, b",,,", second, b""]))
    added = write_rows(output, ["a.jpg", "b.jpg"]).removeprefix(edited)
    assert [line.split(b",")[0] for line in added.splitlines()] == [b'"a.jpg"']


def test_a_correction_may_have_several_lines():
    rows = write_rows(output := Path("out.csv"), ["a.jpg", "b.jpg"])
    output.write_bytes(edited := rows.replace(b"a dog", b'Rex,\n""the"" dog\r\nof 1932'))
    assert write_rows(output, ["a.jpg", "b.jpg", "c.jpg"]).startswith(edited)
    assert [row["image"] for row in rows_of(output)] == ["a.jpg", "b.jpg", "c.jpg"]


def test_another_word_list_never_adds_to_a_file(run, archive):
    project = shutil.copytree(run.parent, Path("project"))
    command = ("caption", "archive", "--run", project / "run", "--output=out.csv")
    made.tracecap(*command)
    Path("words.txt").write_text(f"thing, {', '.join(made.THINGS)}")
    store = ("--store", project / "store", "--weights", project / "resnet")
    made.stage("train-classifier", *store, "--head-only", "--concepts=words.txt")
    assert "word list differ" in made.tracecap(*command, code=1).stderr


def test_json_is_printed_even_if_every_photograph_is_bad(run):
    Path("bad.jpg").write_bytes(b"not a photograph")
    assert made.as_json("caption", "bad.jpg", "--run", run, code=1) == []


def test_other_settings_or_moved_photographs_never_add_to_a_file(run, captioner, archive):
    tracecap.caption_folder(captioner, "archive", "out.csv")
    before = Path("out.csv").read_bytes()
    with pytest.raises(TracecapError, match="holds the captions of run-"):
        tracecap.caption_folder(tracecap.load(run, decode={"beam": 2}), "archive", "out.csv")
    with pytest.raises(TracecapError, match="holds the captions of run-"):
        tracecap.caption_folder(captioner, "archive", "out.csv", trace=made.narrative(1))
    with pytest.raises(TracecapError, match="would get a second row"):
        tracecap.caption_folder(captioner, Path("archive").rename("moved"), "out.csv")
    assert Path("out.csv").read_bytes() == before


def test_no_cell_is_a_formula():
    names = ["=1+1.jpg", "-1.jpg", " @a.jpg", "\t+1.jpg", "a;=1.jpg", "a\n=1.jpg", "＝1.jpg"]
    content = write_rows(path := Path("out.csv"), names)
    assert write_rows(path, names) == content
    with open_captions(path, Plan(RUN)) as file:
        file.review([Path("a.jpg")])
        add(file, "a.jpg", "=1; +2", ["@home"])
    assert path.read_bytes().startswith(b"\xef\xbb\xbfimage,caption,labels,run\r\n")
    lines = path.read_text("utf-8-sig").splitlines()
    assert len(lines) == 2 + len(names)
    for separator in ",;":
        for cells in csv.reader(lines, delimiter=separator):
            assert not any(cell.lstrip(' "').startswith(tuple("=+-@＝\t")) for cell in cells)
    assert [Path(row["image"]) for row in rows_of(path)[:3]] == list(map(Path, names[:3]))


@FORMATS
def test_a_name_that_is_not_utf8_is_written_once(output):
    names = [os.fsdecode(b"caf\xe9.jpg")]
    assert write_rows(output, names) == write_rows(output, names)
    assert [row["image"] for row in rows_of(output)] in (names, [r"caf\xe9.jpg"])


def test_maps_are_added_later_and_never_taken_for_photographs(run, captioner, archive):
    tracecap.caption_folder(captioner, "archive", "out.jsonl")
    done = tracecap.caption_folder(captioner, "archive", "out.jsonl", maps="archive/maps")
    assert (done["captioned"], len(rows_of(Path("out.jsonl")))) == (0, 3)
    for name in archive:
        with Image.open(f"archive/maps/{name.removeprefix('archive/')}.png") as figure:
            assert figure.format == "PNG"
    assert tracecap.caption_folder(captioner, "archive", "new.csv")["captioned"] == 3
    for folder, complaint in (("archive", "not an empty"), ("archive/maps", "maps of other")):
        flags = ("--run", run, "--maps", folder, "--set=decode.beam=2")
        assert complaint in made.tracecap("caption", "archive", *flags, code=1).stderr


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["archive", "--output=out.xlsx"], "must end in .csv or .jsonl"),
        (["absent", "--output=out.csv"], "absent does not exist"),
        (["archive", "--output=out.csv", "--weights=absent.safetensors"], "does not exist"),
    ],
)
def test_a_mistake_leaves_no_file(run, archive, arguments, complaint):
    assert complaint in made.tracecap("caption", *arguments, "--run", run, code=1).stderr
    assert [*Path().iterdir()] == [Path("archive")]


def captioned(output):
    for name in NAMES:
        Path(name).write_text(name[0])
        os.utime(name, (1e9, 1e9))
    return write_rows(output, NAMES)


def replace(name, text):
    """With the same size, mtime and inode."""
    before = Path(name).stat()
    while Path(name).stat().st_ctime_ns == before.st_ctime_ns:  # the clock ticks coarsely
        Path(name).write_text(text)
        os.utime(name, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_replaced_photograph_gets_a_new_row_and_figure_but_a_correction_stays(run, archive):
    command = ("caption", "archive", "--run", run, "--output=out.csv")
    made.tracecap(*command, "--maps=maps")
    rows = Path("out.csv").read_bytes().splitlines(True)
    rows[2] = rows[2].replace(b'.jpg","', b'.jpg","Aunt May. ')
    Path("out.csv").write_bytes(b"".join(rows))
    for name in archive[:2]:
        shutil.copy(archive[2], name)
    said = made.tracecap(*command, "--json")
    done = {"captioned": 1, "kept": 2, "skipped": {}, "outdated": [archive[1]]}
    assert json.loads(said.stdout) == done
    assert f"corrected their rows: {archive[1]}." in said.stderr
    assert made.as_json(*command, "--maps=maps") == done | {"captioned": 0, "kept": 3}
    made.tracecap(*command[:-1], "--output=fresh.csv", "--maps=fresh")
    fresh = Path("fresh.csv").read_bytes().splitlines(True)
    assert Path("out.csv").read_bytes() == b"".join([*fresh[:2], *rows[2:]])
    for name in archive:
        assert Path(f"maps/{name}.png").read_bytes() == Path(f"fresh/{name}.png").read_bytes()


@FORMATS
def test_a_replacement_of_the_same_size_and_time_and_a_swap_are_noticed(output):
    captioned(output)
    output.chmod(0o640)
    replace("a.jpg", "x")
    for old, new in (("b.jpg", "kept"), ("c.jpg", "b.jpg"), ("kept", "c.jpg")):
        Path(old).rename(new)
    write_rows(output, NAMES)
    assert (seen(output), output.stat().st_mode & 0o777) == (["x", "c", "b"], 0o640)
    assert not review(output, NAMES).due


@FORMATS
def test_a_copied_collection_is_read_once_and_nothing_is_redone(output, monkeypatch, tmp_path):
    captioned(output)
    monkeypatch.chdir(shutil.copytree(tmp_path, tmp_path / "copy", copy_function=shutil.copy))
    with mock.patch.object(ledger, "file_digest", wraps=ledger.file_digest) as reads:
        for _ in range(3):
            file = review(output, NAMES)
            assert (file.due, file.corrected, file.doubtful) == ({}, [], [])
    assert reads.call_count == 3
    replace("b.jpg", "x")
    write_rows(output, NAMES)
    assert seen(output) == ["a", "x", "c"]


@FORMATS
@pytest.mark.parametrize("edit", [(b"dog.a", b"Rex.a"), (b"hot dog", b"Rex")], ids=str)
def test_a_corrected_row_is_named_until_it_is_edited_again(output, edit):
    output.write_bytes(edited := captioned(output).replace(*edit, 1))
    replace("a.jpg", "x")
    for _ in range(2):
        assert review(output, NAMES).corrected == [Path("a.jpg")]
        assert write_rows(output, NAMES) == edited
    output.write_bytes(edited := edited.replace(b"Rex", b"Tom"))
    assert review(output, NAMES).corrected == []
    assert write_rows(output, NAMES) == edited


def test_saving_in_a_spreadsheet_corrects_nothing():
    captioned(output := Path("out.csv"))
    rows = [["image", "caption", "labels", "run"], *(r.values() for r in rows_of(output)[::-1])]
    with output.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)
    replace("a.jpg", "x")
    write_rows(output, NAMES)
    assert seen(output) == ["c", "b", "x"]


@FORMATS
@pytest.mark.parametrize("left", [None, b"\xff\0[", b'["YS5qcGc=",[1,'])
def test_without_its_ledger_no_row_is_rewritten_and_newer_photographs_are_named(output, left):
    before = captioned(output)
    ledger_of(output).write_bytes(left) if left else ledger_of(output).unlink()
    os.utime(output, (2e9, 2e9))
    os.utime("b.jpg", (2e9 + 1, 2e9 + 1))
    assert review(output, NAMES).doubtful == [Path("b.jpg")]
    replace("c.jpg", "x")
    assert review(output, NAMES).corrected == [Path("c.jpg")]
    assert write_rows(output, NAMES) == before


@FORMATS
def test_a_rewrite_that_fails_or_is_undone_loses_nothing(output):
    before = captioned(output)
    replace("a.jpg", "x")
    full = mock.patch.object(shutil, "copymode", side_effect=OSError(errno.ENOSPC, ""))
    with full, pytest.raises(TracecapError, match="No space left"):
        write_rows(output, NAMES)
    assert (output.read_bytes(), [*Path().glob(".*.tmp")]) == (before, [])
    for _ in range(2):
        write_rows(output, NAMES)
        assert seen(output) == ["x", "b", "c"]
        output.write_bytes(before)  # as a spreadsheet does that had it open all along


@FORMATS
def test_what_changes_during_a_run_is_not_lost_and_the_file_stays_locked(output):
    before = captioned(output)
    for name in NAMES:
        replace(name, "x")
    with open_captions(output, Plan(RUN)) as file:
        file.review(map(Path, NAMES))
        Path("saved").write_bytes(before.replace(b"dog.a", b"dog.Rex"))
        Path("saved").replace(output)
        replace("c.jpg", "y")
        for name in NAMES:
            add(file, name, ".x", [])
        assert seen(output) == ["Rex", "x", "x"]
        with pytest.raises(TracecapError, match="Another command is writing"):
            review(output, NAMES)
    write_rows(output, NAMES)
    assert seen(output) == ["Rex", "x", "y"]
