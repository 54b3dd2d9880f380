"""Which files an export writes, and which it leaves alone."""

import json
import os
import resource
import stat
import tarfile
from pathlib import Path
from unittest import mock

import pytest
from exports import CAT, DOG, catalogue, everything, export, photograph, region, set_tags, tags
from made import as_json, finish, start, tracecap

from tracecap import TracecapError, export_catalogue
from tracecap.collection.sidecars import sidecar

RELEASED = Path(__file__).parents[2] / "released"
EITHER = pytest.mark.parametrize(("format", "name"), [("xmp", "a.jpg.xmp"), ("txt", "a.txt")])


def written():
    return sorted(str(path) for path in everything() if path.suffix.lower() in (".xmp", ".txt"))


@pytest.mark.parametrize(
    ("flags", "name"),
    [
        ([], "IMG.1.JPG.xmp"),
        (["--naming=short"], "IMG.1.xmp"),
        (["--format=txt"], "IMG.1.txt"),
        (["--format=TXT", "--naming=full"], "IMG.1.JPG.txt"),
    ],
)
def test_namings(flags, name):
    catalogue(*(str(photograph(f"{album}/IMG.1.JPG")) for album in ("1936", "1937")))
    assert [*export(*flags)["changes"]] == written() == [f"1936/{name}", f"1937/{name}"]


@pytest.mark.parametrize("flag", ["--naming=short", "--format=txt"])
def test_two_photographs_share_a_sidecar_only_if_their_rows_agree(flag):
    photograph("a.png")
    for rows in (["a.jpg"], ["a.jpg", {"image": "a.png", "caption": DOG}]):
        catalogue(*rows)
        skipped = export(flag, code=1)["skipped"]
        assert len(skipped) == len(rows) and "a.png too. Use --naming full" in skipped["a.jpg"]
        assert not written()
    catalogue("a.jpg", "a.png")
    assert export(flag)["created"] == len(written()) == 1


def test_a_short_name_may_be_another_photographs_full_one():
    catalogue(str(photograph("a.jpg.webp")))
    assert "a.jpg too" in export("--naming=short", code=1)["skipped"]["a.jpg.webp"]


def test_a_raw_files_sidecar_is_said_to_be_shared():
    Path("a.CR2").write_bytes(b"raw")
    assert not export()["shared"]
    assert "a.xmp (a.CR2)" in tracecap("export", "catalogue.jsonl", "--naming=short").stderr


def test_a_sidecar_in_another_letter_case_is_the_one():
    set_tags("A.JPG.XMP", "Rating=4")
    assert export()["updated"] == 1 and written() == ["A.JPG.XMP"]


def test_but_not_if_it_is_another_photographs():
    if Path("A.JPG").exists():
        pytest.skip("this disk ignores letter case")
    set_tags(f"{photograph('A.JPG')}.xmp", "Rating=4")
    assert export()["created"] == 1 and written() == ["A.JPG.xmp", "a.jpg.xmp"]


@EITHER
def test_a_dry_run_shows_the_changes_and_makes_none(format, name):
    for flags, caption in (([], CAT), (["--overwrite"], DOG)):
        catalogue(caption=caption)
        before = everything()
        shown = tracecap("export", "catalogue.jsonl", "--format", format, "--dry-run").stdout
        foreseen = export("--format", format, "--dry-run", *flags)
        assert everything() == before
        assert shown.startswith(name) and f"+ caption: '{caption}'" in shown
        assert export("--format", format, *flags) == foreseen
    assert f"- caption: '{CAT}'" in shown


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
OPEN = '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description>'
DC = 'xmlns:dc="http://purl.org/dc/elements/1.1/"'
CLOSE = "</rdf:Description></rdf:RDF>"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (OPEN, "line 1"),
        ("<html/>", "not XMP"),
        (f"{OPEN}<dc:subject {DC}><b/></dc:subject>{CLOSE}", "dc:subject, on line 1"),
        (f'<!DOCTYPE a [<!ENTITY e SYSTEM "catalogue.jsonl">]>{OPEN}&e;{CLOSE}', "DOCTYPE"),
        (f'<!DOCTYPE a [<!ENTITY e0 "ha">{LAUGHS}]>{OPEN}&e10;{CLOSE}', "damaged"),
    ],
)
def test_a_damaged_sidecar_is_named_and_left(content, cause):
    Path("a.jpg.xmp").write_text(content)
    catalogue("a.jpg", str(photograph("b.jpg")))
    done = export("--overwrite", code=1)
    assert "a.jpg.xmp" in done["skipped"]["a.jpg"] and cause in done["skipped"]["a.jpg"]
    assert Path("a.jpg.xmp").read_text() == content and done["created"] == 1


def too_large(path):
    with path.open("wb") as file:
        file.truncate(sidecar.MAX_BYTES + 1)


@EITHER
@pytest.mark.parametrize(
    "make",
    [
        lambda path: path.symlink_to("a.jpg"),
        lambda path: path.hardlink_to("a.jpg"),
        lambda path: path.symlink_to("elsewhere"),
        lambda path: path.write_bytes(Path("a.jpg").read_bytes()),
        lambda path: path.touch(0o444),
        Path.mkdir,
        os.mkfifo,
        too_large,
    ],
)
def test_what_is_not_ours_to_write_is_left(format, name, make):
    make(Path(name))
    before = everything()
    assert name in export("--format", format, "--overwrite", code=1)["skipped"]["a.jpg"]
    assert everything() == before


@pytest.mark.parametrize("format", ["xmp", "txt"])
def test_files_are_written_only_beside_photographs(format):
    Path("notes.md").write_text("Mine.")
    Path("fake.jpg").write_text("Mine.")
    Path("folder.jpg").mkdir()
    bad = {
        "gone.jpg": "missing photograph",
        "no/such/folder.jpg": "missing photograph",
        "folder.jpg": "missing photograph",
        "nul\0.jpg": "missing photograph",
        f"../{Path.cwd().name}/a.jpg": "path leaves the folder",
        "notes.md": "not a photograph",
        "/": "not a photograph",
        "fake.jpg": "unreadable image",
    }
    catalogue(*bad, str(photograph("b.jpg").absolute()))
    done = export("--format", format, code=1)
    assert {image: why.partition(":")[0] for image, why in done["skipped"].items()} == bad
    assert [name[0] for name in written()] == ["b"] and not Path("no").exists()


def test_two_rows_of_one_file_must_agree():
    Path("again").symlink_to(".")
    catalogue("a.jpg", {"image": "again/a.jpg", "caption": DOG})
    assert "again/a.jpg" in export(code=1)["skipped"]["a.jpg"]


def test_a_name_as_long_as_a_sidecars_can_be():
    fits, too_long = (str(photograph("x" * length + ".jpg")) for length in (247, 248))
    catalogue(fits, too_long)
    assert [*export(code=1)["skipped"]] == [too_long] and written() == [f"{fits}.xmp"]


@EITHER
def test_permissions_are_kept_and_the_time_moves_on(format, name):
    Path(name).touch(0o640)
    os.utime(name, (1, 1))
    export("--format", format)
    status = Path(name).stat()
    assert stat.S_IMODE(status.st_mode) == 0o640 and status.st_mtime > 1


def test_a_save_by_another_program_meanwhile_is_not_lost():
    Path("a.jpg.xmp").touch()
    save = mock.Mock(side_effect=lambda path, _: path.write_text("Theirs"))
    with mock.patch.object(sidecar.shutil, "copystat", save):
        assert "busy" in export(code=1)["skipped"]["a.jpg"]
    assert Path("a.jpg.xmp").read_text() == "Theirs"


@EITHER
def test_a_full_disk_loses_nothing(format, name):
    export("--format", format)
    catalogue(caption=DOG * 200)
    before = Path(name).read_bytes()

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    said = finish(start("export", "catalogue.jsonl", "--format", format, preexec_fn=limit), 1)
    assert "free some space" in said
    assert Path(name).read_bytes() == before and not [*Path().glob(".*.tmp")]
    assert export("--format", format)["updated"] == 1


def test_a_text_file_is_one_line_and_follows_corrections_until_a_person_edits_it():
    for caption, line in (
        ('<A> & "Zoë"\r\nnext', '<A> & "Zoë" next\n'),
        ("", "\n"),
        (CAT, f"{CAT}\n"),
    ):
        catalogue(caption=caption, keywords=["cat"])
        export("--format=txt")
        assert Path("a.txt").read_bytes() == line.encode()
    Path("a.txt").write_text('<A> & "Zoë" next', "utf-16")
    catalogue(caption=DOG)
    assert export("--format=txt")["kept"]["a.txt"][0]["old"] == '<A> & "Zoë" next'
    assert export("--format=txt", "--overwrite")["updated"] == 1


def test_a_text_file_that_was_there_stays_a_persons():
    Path("a.txt").write_text(f"{CAT}\r\n", "utf-8-sig")
    assert export("--format=txt")["unchanged"] == 1
    catalogue(caption=DOG)
    assert export("--format=txt")["kept"]


@pytest.mark.parametrize("after_writing", [False, True])
def test_a_text_file_is_still_ours_after_an_interruption(after_writing):
    export("--format=txt")
    catalogue(caption=DOG)

    def interrupted(self, data, write=sidecar.Sidecar.write):
        if after_writing:
            write(self, data)
        raise KeyboardInterrupt

    with mock.patch.object(sidecar.Sidecar, "write", interrupted):
        tracecap("export", "catalogue.jsonl", "--format=txt", code=130)
    catalogue(caption="A hen.")
    assert export("--format=txt")["updated"] == 1


@pytest.mark.parametrize(("format", "workers"), [("xmp", 1), ("txt", 2)])
def test_workers_write_the_same(format, workers):
    images = [str(photograph(f"album/{n}.jpg")) for n in range(120)]
    catalogue(*images, "gone.jpg", keywords=["cat"], regions=[region()])
    alone = export_catalogue("catalogue.jsonl", format=format, dry_run=True)
    assert export_catalogue("catalogue.jsonl", format=format, workers=workers) == alone
    catalogue(*images, caption=DOG)
    assert export_catalogue("catalogue.jsonl", format=format)["updated"] == 120


def test_settings_may_choose_the_naming_but_not_to_overwrite():
    Path("tracecap.yaml").write_text("export:\n  naming: short\n")
    assert [*export()["changes"]] == ["a.xmp"]
    Path("tracecap.yaml").write_text("overwrite: true\n")
    assert "each time" in tracecap("export", "catalogue.jsonl", code=1).stderr


@pytest.mark.parametrize("keywords", [{"format": "iptc"}, {"naming": "long"}, {"workers": -1}])
def test_a_wrong_keyword_is_named(keywords):
    with pytest.raises(TracecapError, match=next(iter(keywords))):
        export_catalogue("catalogue.jsonl", **keywords)


@pytest.mark.parametrize("name", ["captions.csv", "captions.jsonl"])
def test_caption_files_of_the_first_release(name):
    with tarfile.open(RELEASED / "format-1.tar.xz") as tar:
        tar.extractall(filter="data")
    row = json.loads(Path("captions.jsonl").read_text().splitlines()[0])
    assert as_json("export", name)["created"] == 1
    assert tags(f"{row['image']}.xmp")["Description"] == row["caption"]


@pytest.mark.parametrize("archive", sorted(RELEASED.glob("sidecars-*")), ids=lambda path: path.name)
def test_released_sidecars_are_still_known_as_ours(archive):
    with tarfile.open(archive) as tar:
        tar.extractall(filter="data")
    assert export()["unchanged"] == 1
    catalogue(caption=DOG)
    for format in ("xmp", "txt"):
        assert export("--format", format).items() >= {"updated": 1, "kept": {}}.items()
    assert tags() == {"XMPToolkit": "tracecap", "Description": DOG, "AltTextAccessibility": DOG}
