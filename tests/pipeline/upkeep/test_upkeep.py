"""`status`, `verify` and `prune`, and the store's format as the manual gives it."""

import json
import re
from pathlib import Path

import made
import numpy as np
import pytest
from made import as_json, contents, rebuilt, stage, tracecap, written

from tracecap.store.reader import Store, read_manifest


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


DAMAGE = {
    "missing": Path.unlink,
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:-9]),
    "altered": flip_a_bit,
}


def test_status(store):
    found = as_json("status")
    assert (found["images"], found["narratives"]) == (70, {"train": 120, "val": 20})
    stages = {each["stage"]: each for each in found["stages"]}
    assert (stages["windows"]["shards"], stages["windows"]["rows"]) == (4, 140)
    assert stages["windows"]["bytes"] == sum(
        p.stat().st_size for p in store.glob("shards/windows/*.parquet")
    )
    assert tracecap("status").stdout.count("up to date") == 8


@pytest.mark.parametrize("fault", DAMAGE)
@pytest.mark.parametrize("folder", ["features", "index", "narratives", "targets", "catalog"])
def test_verify_finds_damage_and_a_rerun_mends_only_that(store, corpus, folder, fault):
    clean = contents(store)
    file = next(file for file in clean if file.startswith(f"shards/{folder}/"))
    DAMAGE[fault](store / file)
    assert as_json("verify", code=1)["damaged"] == {file: fault}
    assert "1 damaged" in tracecap("status").stdout
    before = written(store)
    stage("import-features", corpus / "features.tsv")
    stage("build-supervision")
    assert rebuilt(store, before) == {folder: 1}
    assert contents(store) == clean
    assert as_json("verify")["damaged"] == {}


@pytest.mark.parametrize("folder", ["features", "index"])
def test_an_extracted_shard_is_mended_alone(detector, tmp_path, folder):
    store = tmp_path / "store"
    extract = (
        "extract-features",
        "--images",
        made.write_photographs(tmp_path / "i", range(20)),
        *detector,
    )
    stage(*extract)
    clean = contents(store)
    flip_a_bit(store / [file for file in clean if f"/{folder}/" in file][-1])
    tracecap("verify", code=1)
    before = written(store)
    stage(*extract)
    assert rebuilt(store, before) == {folder: 1}
    assert contents(store) == clean


def test_damage_that_verify_has_not_yet_seen_is_named(store):
    [catalog] = store.glob("shards/catalog/*.parquet")
    catalog.write_bytes(bytes(catalog.stat().st_size))
    assert f"{catalog} is damaged" in tracecap("inspect", "--image-id=1", code=1).stderr


def test_images_that_lose_their_features_fail_the_command(detector, tmp_path):
    for folder, images in (("a", range(2)), ("b", range(2, 9))):
        stage(
            "extract-features",
            "--images",
            made.write_photographs(tmp_path / folder, images),
            *detector,
        )
    (tmp_path / "store" / read_manifest(tmp_path / "store").features[0].shards[0].file).unlink()
    (tmp_path / "a").rename(tmp_path / "away")
    assert "2 images have lost their features" in stage("extract-features", *detector, code=1)
    (tmp_path / "away").rename(tmp_path / "a")
    assert "hold 9 images" in stage("extract-features", *detector)


def test_the_trainer_refuses_a_damaged_shard(store):
    DAMAGE["truncated"](shard := next(store.glob("shards/features/*/*.h5")))
    assert f"{shard} is truncated" in tracecap("train", *made.TINY, code=1).stderr


def test_prune_removes_only_what_nothing_uses(store, tmp_path):
    stage("build-supervision", f"--annotations=val={made.write_narratives(tmp_path / 'v', [61])}")
    stage("build-supervision", "--tau=0.8")
    before, kept = written(store), contents(store)
    assert "Add --yes" in tracecap("prune", "--drop-tau=0.8").stdout
    assert (written(store), contents(store)) == (before, kept)

    tracecap("prune", "--yes")
    assert {str(path) for path in written(store)} == kept.keys() != {str(path) for path in before}
    tracecap("prune", "--drop-tau=0.8", "--yes")
    assert len(written(store)) == len(kept) - 4
    assert "Shards written" not in stage("build-supervision")
    tracecap("verify")


def test_prune_waits_for_readers_to_finish(store):
    reading = Store(store)
    assert "is reading" in tracecap("prune", "--drop-tau=0.4", "--yes", code=1).stderr
    assert all(path.exists() for path in reading.paths("windows"))


@pytest.mark.parametrize("names", [range(3, 6), range(3)], ids=["new images", "changed images"])
def test_prune_keeps_an_unfinished_extraction(detector, tmp_path, names):
    store, images = tmp_path / "store", made.write_photographs(tmp_path / "images", range(3))
    stage("extract-features", "--images", images, *detector)
    manifest = (store / "manifest.json").read_bytes()
    for name, other in zip(
        names, sorted(made.write_photographs(tmp_path / "more", [7, 8, 9]).iterdir()), strict=True
    ):
        other.replace(images / f"{name:012d}.jpg")
    stage("extract-features", "--images", images, *detector)
    (store / "manifest.json").write_bytes(manifest)  # as if it had been killed just before
    tracecap("prune", "--yes")
    assert "Extracting" not in stage("extract-features", "--images", images, *detector)
    tracecap("prune", "--drop-features", read_manifest(store).features[0].name, "--yes")
    assert written(store) == {}


def test_a_split_can_be_dropped(store):
    assert "Did you mean 'val'" in tracecap("prune", "--drop-split=vall", code=1).stderr
    tracecap("prune", "--drop-split=val", "--yes")
    stage("build-supervision")
    assert as_json("status")["narratives"] == {"train": 120}


def test_a_later_format_is_refused(store):
    manifest = store / "manifest.json"
    manifest.write_text(json.dumps({"format": 99}))
    assert "Upgrade tracecap" in tracecap("status", code=1).stderr
    assert "Upgrade tracecap" in stage("build-supervision", code=1)


def test_the_manuals_example_reads_the_store_without_tracecap(store):
    manual = (Path(__file__).parents[3] / "docs/reference/store.md").read_text()
    [code] = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    assert "tracecap" not in code
    found = {}
    exec(code, found)
    image = found["entry"]["image_id"]
    expected = as_json("inspect", "--image-id", image)
    np.testing.assert_array_equal(found["features"], made.features_of(int(image)).astype("f2"))
    np.testing.assert_allclose(found["boxes"], expected["boxes"])
    np.testing.assert_allclose(found["windows"], expected["windows"], rtol=1e-6)
    assert found["scores"].tolist() == [each["scores"] for each in expected["utterances"]]
