"""A rerun rebuilds exactly what a change has made stale."""

import gzip
import os
import shutil

import made
import numpy as np
import pytest
from made import as_json, contents, rebuilt, stage, tracecap, written

from tracecap.pipeline.execution import clusters
from tracecap.pipeline.stages import sources
from tracecap.store.reader import Store, read_manifest

PER_PIECE = ("narratives", "alignment", "sentences", "windows", "targets")


def stale(store):
    return [
        each["stage"] for each in as_json("status", "--store", store)["stages"] if each["stale"]
    ]


def test_a_second_run_does_nothing(store, corpus, annotations):
    before, manifest = written(store), (store / "manifest.json").stat().st_mtime_ns
    assert "Nothing to do" in stage("import-features", corpus / "features.tsv")
    assert "Nothing to do" in stage("build-supervision", *annotations)
    assert written(store) == before
    assert (store / "manifest.json").stat().st_mtime_ns == manifest


def test_a_new_tau_on_a_small_store_starts_no_workers(store, monkeypatch):
    monkeypatch.setattr(clusters, "connect", lambda *_, **__: pytest.fail("workers were started"))
    assert "windows 4" in tracecap("build-supervision", "--tau=1.2", "--workers=2").stderr


def test_a_new_tau_rebuilds_only_the_windows_and_both_stay(store):
    before = written(store)
    stage("build-supervision", "--tau", 1.2)
    assert rebuilt(store, before) == {"windows": 4}
    windows = [
        len(as_json("inspect", "--image-id=1", *tau)["windows"]) for tau in ([], ["--tau=0.4"])
    ]
    assert windows[1] == 3 * windows[0]
    assert (
        "build-supervision --tau 0.8"
        in tracecap("inspect", "--image-id=1", "--tau=0.8", code=1).stderr
    )


def test_a_changed_file_rebuilds_only_its_own_shards(corpus, tmp_path):
    data = shutil.copytree(corpus, tmp_path / "data")
    stage("import-features", data / "features.tsv")
    stage("build-supervision", f"--annotations=train={data}/train-*.jsonl", "--tau=0.8")
    stage("build-supervision")
    store, file = tmp_path / "store", data / "train-1.jsonl"
    before, times = written(store), file.stat()

    file.touch()
    assert stale(store) == []
    file.write_text(file.read_text().replace("cat", "cow"))  # the same size and, next, time
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert "narratives" in stale(store)
    stage("build-supervision")
    assert rebuilt(store, before) == dict.fromkeys((*PER_PIECE, "catalog", "vocabulary"), 1)
    assert stale(store) == ["windows"]
    assert (
        "stale windows for τ = 0.8"
        in tracecap("inspect", "--image-id=1", "--tau=0.8", code=1).stderr
    )


def test_new_boxes_rebuild_only_the_targets_that_use_them(store, tmp_path):
    before = written(store)
    said = stage("import-features", made.write_features(tmp_path / "new.tsv", [25], shrink=0.5))
    assert "1 images, such as 25, now have other features" in said
    assert "stale targets" in tracecap("train", *made.TINY, code=1).stderr
    stage("build-supervision")
    assert rebuilt(store, before) == {"features": 1, "index": 1, "targets": 1}
    assert as_json("inspect", "--image-id=25")["boxes"][0] == [0, 0, 0.25, 0.25]
    assert as_json("status")["images"] == 70


def test_splits_add_up_and_their_files_may_then_go(corpus, tmp_path):
    val = shutil.copy(corpus / "val.jsonl", tmp_path / "val.jsonl")
    assert "no features yet" in stage("build-supervision", f"--annotations=val={val}")
    assert "no split 'train'" in tracecap("train", code=1).stderr
    val.unlink()
    stage("build-supervision", f"--annotations=train={corpus}/train-0.jsonl")
    assert as_json("status")["narratives"] == {"train": 40, "val": 20}


@pytest.mark.parametrize("zipped", [False, True])
def test_one_file_in_many_pieces_gives_the_same_narratives(
    built, corpus, tmp_path, monkeypatch, zipped
):
    monkeypatch.setattr(sources, "PIECE_BYTES", 10_000)
    data = b"".join(path.read_bytes() for path in sorted(corpus.glob("train-*")))
    (tmp_path / "all").write_bytes(gzip.compress(data) if zipped else data)
    stage("import-features", corpus / "features.tsv")
    stage("build-supervision", "--annotations=train=all")
    assert len(Store(tmp_path / "store").paths("narratives")) > 10
    for image in (0, 31, 59):
        which = ("inspect", f"--image-id={image}", "--annotator-id=1")
        assert as_json(*which) == as_json(*which, "--store", built)
    before = written(tmp_path / "store")
    next((tmp_path / "store/shards/narratives").glob("*.parquet")).unlink()
    stage("build-supervision")
    assert rebuilt(tmp_path / "store", before) == {"narratives": 1}


def test_results_do_not_depend_on_the_workers(built, corpus, annotations, tmp_path):
    tracecap("import-features", corpus / "features.tsv", "--workers=1")
    tracecap("build-supervision", *annotations, "--workers=3")
    assert contents(tmp_path / "store") == contents(built)


def test_extraction_does_not_depend_on_the_workers(detector, tmp_path):
    images = made.write_photographs(tmp_path / "images", range(17))
    for workers in (1, 2):
        tracecap(
            "extract-features",
            "--images",
            images,
            *detector,
            f"--workers={workers}",
            f"--store={workers}",
        )
    assert contents(tmp_path / "1") == contents(tmp_path / "2")


def test_adding_images_extracts_only_those(detector, tmp_path):
    store, images = tmp_path / "store", made.write_photographs(tmp_path / "images", range(10))
    extract = ("extract-features", "--images", images, *detector)
    stage(*extract)
    before = written(store)
    (images / "000000000003.jpg").touch()
    assert "Nothing to do" in stage(*extract)

    made.write_photographs(images / "nested", [10, 11])
    shutil.copy(images / "000000000001.jpg", images / "000000000002.jpg")
    assert stale(store) == ["features"]
    assert "Extracting 3 images" in stage(*extract)
    assert rebuilt(store, before) == {"features": 1, "index": 1}
    opened = Store(store)
    index = {row["image_id"]: row for row in opened.index(opened.features()).to_pylist()}
    assert len(index) == 12
    assert index["1"]["boxes_digest"] == index["2"]["boxes_digest"] != index["3"]["boxes_digest"]
    assert stale(store) == []


def test_another_detector_makes_another_set_and_its_targets(detector, tmp_path):
    store, images = tmp_path / "store", made.write_photographs(tmp_path / "images", range(4))
    stage("extract-features", "--images", images, *detector)
    stage(
        "build-supervision",
        f"--annotations=train={made.write_narratives(tmp_path / 'n', range(4))}",
    )
    before = written(store)
    stage("extract-features", "--images", images, *detector, "--regions=7")
    stage("build-supervision")
    assert rebuilt(store, before) == {"features": 1, "index": 1, "targets": 1}
    first = read_manifest(store).features[0].name
    assert np.shape(as_json("inspect", "--image-id=0")["boxes"]) == (7, 4)
    assert np.shape(as_json("inspect", "--image-id=0", "--features", first)["boxes"]) == (100, 4)


def test_a_folder_named_later_replaces_a_photograph_that_has_gone(detector, tmp_path):
    stage(
        "extract-features",
        "--images",
        made.write_photographs(tmp_path / "old", range(3)),
        *detector,
    )
    mended = made.write_photographs(tmp_path / "new", [9])
    (mended / "000000000009.jpg").rename(mended / "000000000001.jpg")
    (tmp_path / "old/000000000001.jpg").unlink()
    said = stage("extract-features", "--images", mended, *detector)
    assert "Extracting 1 images" in said
    assert "hold 3 images" in said
    assert stale(tmp_path / "store") == []


def test_a_copied_project_goes_on_with_its_own_files(corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(corpus, tmp_path / "first"))
    stage("import-features", "features.tsv")
    stage("build-supervision", "--annotations=train=train-*.jsonl", "--annotations=val=val.jsonl")
    tracecap("train", *made.TINY, "--steps=1")
    monkeypatch.chdir(copy := shutil.copytree(tmp_path / "first", tmp_path / "copy"))
    before = written(copy / "store")
    stage("import-features", "features.tsv")
    stage("build-supervision")
    assert rebuilt(copy / "store", before) == {"index": 1, "catalog": 1, "vocabulary": 1}
    made.write_narratives(copy / "val.jsonl", [61])
    stage("build-supervision")
    assert as_json("evaluate", "--no-meteor")["items"] == 2


def test_a_file_that_comes_to_match_a_glob_is_noticed(tmp_path):
    made.write_narratives(tmp_path / "a.jsonl", [1])
    stage("build-supervision", "--annotations=train=*.jsonl")
    made.write_narratives(tmp_path / "b.jsonl", [2])
    assert "narratives" in stale(tmp_path / "store")
    assert "train 4" in stage("build-supervision")


def test_features_stay_stale_after_a_failed_import(tmp_path):
    file = made.write_features(tmp_path / "f.tsv", range(3))
    stage("import-features", file)
    assert stale(tmp_path / "store") == []
    file.write_text(file.read_text() + "junk\n")
    stage("import-features", file, code=1)
    assert stale(tmp_path / "store") == ["features"]
