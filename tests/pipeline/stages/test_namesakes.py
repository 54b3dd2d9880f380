"""Pictures that share a name, in different folders, are never taken for one."""

import shutil
from pathlib import Path

import grids
import made
import numpy as np
import pillow_heif
import pytest
from made import as_json, stage
from PIL import Image

from tracecap.store.reader import Store

FIRST, SECOND = Path("2019/IMG_0001.png"), Path("2020/IMG_0001.png")


@pytest.fixture(autouse=True)
def albums(in_an_empty_folder):
    for path, colour, size in ((FIRST, "red", (64, 48)), (SECOND, "blue", (128, 96))):
        path.parent.mkdir()
        Image.new("RGB", size, colour).save(path)
        Image.new("RGB", size, colour).save(path.with_name(f"{colour}.png"))


@pytest.fixture
def extract(tmp_path):
    weights = f"--weights={grids.write_resnet(tmp_path / 'resnet')}"
    return lambda *flags, code=0: stage(
        "extract-features", "--detector=grid", weights, *flags, code=code
    )


def sources(store="store"):
    opened = Store(Path(store))
    return {row["image_id"]: row["source"] for row in opened.index(opened.features()).to_pylist()}


def names_both(said):
    return f"{FIRST.absolute()} and {SECOND.absolute()}" in said


def test_one_command_refuses_them(extract):
    assert names_both(extract("--images=2019", "--images=2020", code=1))


def test_a_second_command_refuses_them_and_changes_nothing(extract):
    extract("--images=2019")
    before = made.contents(Path("store"))
    assert names_both(extract("--images=2020", code=1))
    assert made.contents(Path("store")) == before


@pytest.mark.parametrize("first", ["the same", "gone", "damaged"])
def test_the_second_enters_if_the_first_is_no_rival(extract, first):
    extract("--images=2019")
    content = {"the same": SECOND.read_bytes(), "damaged": b"torn"}.get(first)
    FIRST.write_bytes(content) if content else FIRST.unlink()
    extract("--images=2020")
    assert sources()["IMG_0001"] == str(SECOND.absolute())
    assert as_json("status")["stages"][0]["stale"] is None


def test_one_that_is_added_to_a_later_folder_is_refused(extract):
    SECOND.rename("aside.png")
    extract("--images=2019"), extract("--images=2020")
    Path("aside.png").rename(SECOND)
    assert names_both(extract(code=1))
    assert names_both(as_json("status")["stages"][0]["stale"])


def test_one_that_is_added_to_an_earlier_folder_is_named_and_passed_over(extract):
    FIRST.rename("aside.png")
    extract("--images=2019"), extract("--images=2020")
    Path("aside.png").rename(FIRST)
    assert f"{FIRST.absolute()}, which has the id of {SECOND.absolute()}" in extract()
    assert sources()["IMG_0001"] == str(SECOND.absolute())


def test_a_copied_store_follows_its_photographs_and_no_others(extract):
    extract("--images=2019")
    for project, album in (("copy", "2019"), ("other", "2020")):
        shutil.copytree("store", f"{project}/store")
        shutil.copytree(album, f"{project}/2019")
    extract("--store=copy/store")
    assert sources("copy/store")["IMG_0001"] == str(Path("copy", FIRST).absolute())
    assert "none of the store's photographs" in extract("--store=other/store")
    assert sources("other/store") == sources()
    assert as_json("status", "--store=other/store")["stages"][0]["stale"] is None


def test_pixel_boxes_are_not_scaled_by_a_namesakes_size():
    np.savez("IMG_0001.npz", x=np.ones((1, 8)), bbox=[[0, 0, 32, 24]])
    command = ["import-features", "IMG_0001.npz", "--images=2019"]
    assert f"{FIRST} and {SECOND}" in stage(*command, "--images=2020", code=1)
    stage(*command)
    assert names_both(stage(*command[:2], "--images=2020", code=1))


def feature_rows(*names):
    rows = made.write_features(Path("f.tsv"), range(len(names))).read_text().splitlines()
    named = (f"{name}\t{row.split(maxsplit=1)[1]}" for name, row in zip(names, rows, strict=True))
    return made.write_lines(Path("f.tsv"), named)


def test_only_the_namesakes_of_imported_images_are_refused():
    both = ["--images=2019", "--images=2020"]
    assert names_both(stage("import-features", feature_rows("IMG_0001"), *both, code=1))
    assert "hold 2 images" in stage("import-features", feature_rows("red", "blue"), *both)


def test_rows_of_one_file_that_name_two_folders_are_refused():
    said = stage("import-features", feature_rows(FIRST, "2019/red.png", SECOND), code=1)
    assert f"{FIRST} and {SECOND}" in said and "lines 1 and 3" in said


def test_a_heic_is_read_unless_its_converted_copy_is_beside_it(extract):
    for name in ("IMG_0001.HEIC", "phone.heic"):
        pillow_heif.from_pillow(Image.new("RGB", (64, 64), "teal")).save(f"2019/{name}")
    extract("--images=2019")
    assert [Path(path).name for path in sorted(sources().values())] == [
        "IMG_0001.png",
        "phone.heic",
        "red.png",
    ]
