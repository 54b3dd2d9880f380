"""Bad records are reported with file, line and cause, counted, and fatal past a share."""

import json
import shutil
from pathlib import Path

import made
import numpy as np
import pytest
from made import as_json, contents, narrative, stage, tracecap, write_lines

from tracecap.pipeline.stages import sources


def report(command="build-supervision"):
    with open(f"store/reports/{command}.jsonl") as file:  # noqa: PTH123
        return [json.loads(line) for line in file]


def test_each_fault_is_named_at_its_line(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "PIECE_BYTES", 5_000)
    records = [narrative(image) for image in range(50)]
    records[10] = ""
    records[20] = '{"image_id": "20", "caption": '
    records[25]["traces"][0][-1]["t"] = 1e9
    records[30] = narrative(3)
    records[35]["traces"] = [
        [p | {"x": p["x"] * 640, "y": p["y"] * 480} for p in records[35]["traces"][0]]
    ]
    records[40] = narrative(999)
    records[45] = narrative(60, annotator=7)
    file = write_lines(tmp_path / "train.jsonl", records)
    stage("import-features", corpus / "features.tsv")
    build = (
        "build-supervision",
        f"--annotations=train={file}",
        f"--annotations=val={corpus}/val.jsonl",
    )

    assert "more than 5%" in stage(*build, code=1)
    assert as_json("status")["narratives"] == {}
    assert "Skipped 6 of 69 narratives" in stage(*build, "--max-bad=0.1")
    assert as_json("status")["narratives"] == {"train": 43, "val": 20}
    found = {entry["line"]: entry for entry in report()}
    assert {entry["file"] for entry in found.values()} == {str(file)}
    assert sorted(found) == [21, 26, 31, 36, 41, 46]
    assert [found[line]["reason"] for line in sorted(found)[1:]] == [
        "time out of range",
        "duplicate key",
        "coordinates in pixels",
        "image without features",
        "image in two splits",
    ]
    assert f"{file}, line 4" in found[31]["detail"]


def test_a_failed_build_leaves_the_store_as_it_was(store, tmp_path):
    before = contents(store)
    file = write_lines(tmp_path / "bad.jsonl", [narrative(1), "nonsense", "{"])
    assert f"{file}, line 2" in stage("build-supervision", f"--annotations=train={file}", code=1)
    assert contents(store) == before


def test_the_report_goes_once_all_is_mended(tmp_path):
    file = write_lines(tmp_path / "n.jsonl", [narrative(1), "nonsense"])
    stage("build-supervision", f"--annotations=train={file}", "--max-bad=1")
    assert len(report()) == 1
    write_lines(file, [narrative(1)])
    stage("build-supervision")
    assert not list((tmp_path / "store/reports").iterdir())


def test_captions_without_traces_train_a_model_without_them(corpus, tmp_path):
    rows = [
        f"{image:012d}.jpg;{narrative(image, n)['caption']}" for image in range(20) for n in (0, 1)
    ]
    file = write_lines(tmp_path / "captions.csv", ["file;caption", *rows])
    stage("import-features", corpus / "features.tsv")
    assert "train 40; 40 without a trace" in stage(
        "build-supervision", f"--annotations=train={file}"
    )
    found = as_json("inspect", "--image-id=3", "--annotator-id=1")
    assert found["windows"] == []
    assert {each["scores"] for each in found["utterances"]} == {None}
    assert "--set model.trace=false" in tracecap("train", *made.TINY, code=1).stderr
    tracecap("train", *made.TINY, "--steps=3", "--set=model.trace=false")
    scores = as_json("evaluate", "--split=train", "--no-meteor")
    assert (scores["items"], scores["grounding"]) == (20, None)  # a caption for each image


def test_narratives_without_a_trace_train_among_the_rest(corpus, tmp_path):
    records = [narrative(image) for image in range(30)]
    for record in records[:20]:
        record["traces"] = []
    records[20]["traces"] = [records[20]["traces"][0][:1]]
    stage("import-features", corpus / "features.tsv")
    stage("build-supervision", f"--annotations=train={write_lines(tmp_path / 'n.jsonl', records)}")
    assert len(as_json("inspect", "--image-id=20")["windows"]) == 1
    tracecap("train", *made.TINY, "--steps=8", "--set=data.shuffle_sentences=1")
    assert (
        "20 narratives have no trace" in tracecap("evaluate", "--split=train", "--no-meteor").stdout
    )


def test_a_broken_image_is_skipped_and_picked_up_once_mended(detector, tmp_path):
    images = made.write_photographs(tmp_path / "images", range(6))
    broken = images / "000000000002.jpg"
    whole = broken.read_bytes()
    broken.write_bytes(whole[: len(whole) // 2])
    (images / "._000000000001.jpg").write_bytes(b"\0\5\26\7")
    extract = ("extract-features", "--images", images, *detector)
    assert "Skipped 1 of 6 images" in stage(*extract)
    assert "Nothing to do" in stage(*extract)
    assert [(e["file"], e["reason"]) for e in report("extract-features")] == [
        (str(broken), "truncated image")
    ]
    assert as_json("status")["stages"][0]["skipped"] == {"truncated image": 1}
    broken.write_bytes(whole)
    assert as_json("status")["stages"][0]["stale"]
    assert "Extracting 1 images" in stage(*extract)
    assert as_json("status")["images"] == 6


def test_two_photographs_cannot_claim_one_id(detector, tmp_path):
    images = made.write_photographs(tmp_path / "images", [1, 2])
    other = shutil.copy(images / "000000000002.jpg", images / "COCO_val2014_000000000001.jpg")
    said = stage("extract-features", "--images", images, *detector, code=1)
    assert str(other) in said
    assert "000000000001.jpg" in said.replace(str(other), "")


def test_repeats_in_one_feature_file_are_harmless_and_rivals_are_named(tmp_path):
    first = made.write_features(tmp_path / "a.tsv", [1, 2, 1])
    assert "1 rows repeat an image id" in stage("import-features", first)
    rival = made.write_features(tmp_path / "b.tsv", [3, 2], shrink=0.5)
    said = stage("import-features", first, rival, code=1)
    assert f"{rival}, line 2: image 2 has other features in {first}, line 2" in said


def test_mixed_widths_are_an_error(tmp_path):
    files = [made.write_features(tmp_path / f"{w}.tsv", [w], width=w) for w in (8, 16)]
    assert "16.tsv, line 1: mixed widths" in stage("import-features", *files, code=1)


@pytest.mark.parametrize(
    ("path", "images", "regions"),
    [
        ("bottom-up-tsv", 10, {36}),
        ("lxmert-tsv", 10, {36}),
        ("self-critical-npy", 5, {18, 21, 31, 37, 47}),
    ],
)
def test_real_feature_files_import(shared_data, tmp_path, path, images, regions):
    from tracecap.store.reader import Store

    stage("import-features", shared_data / "features" / path)
    store = Store(tmp_path / "store")
    assert store.features().width == 2048
    assert set(store.index(store.features())["regions"].to_pylist()) == regions
    assert as_json("status")["images"] == images


def test_a_name_that_is_not_utf8_is_named(detector, tmp_path):
    images = made.write_photographs(tmp_path / "images", range(4))
    (images / "000000000000.jpg").rename(images / "caf\udce9.jpg")
    assert "caf\\xe9.jpg" in stage("extract-features", "--images", images, *detector)
    assert as_json("status")["images"] == 3
    file = made.write_narratives(tmp_path / "caf\udce9.jsonl", [1])
    assert "is not valid UTF-8" in stage("build-supervision", f"--annotations=train={file}", code=1)


def test_a_record_without_an_annotator_takes_a_free_number(tmp_path):
    anonymous = {"image_id": 1, "caption": "Nobody's."}
    write_lines(tmp_path / "n.jsonl", [anonymous, narrative(1, 0), anonymous])
    assert "train 3" in stage("build-supervision", "--annotations=train=n.jsonl")
    assert (
        as_json("inspect", "--image-id=1.0", "--annotator-id=2")["utterances"][0]["text"]
        == "Nobody's."
    )


def test_bad_records_are_accepted_once_for_every_tau(store, tmp_path):
    write_lines(tmp_path / "n.jsonl", [narrative(1), *["nonsense"] * 5])
    stage("build-supervision", "--annotations=train=n.jsonl", "--max-bad=0.5")
    assert "Skipped 5" in stage("build-supervision", "--tau=0.6")


def test_two_box_files_cannot_claim_one_id(tmp_path):
    for folder, columns in (("att", 8), ("box/a", 4), ("box/b", 4)):
        (tmp_path / folder).mkdir(parents=True)
        np.save(tmp_path / folder / "1.npy", np.zeros((2, columns)))
    assert "Two files claim" in stage("import-features", "att", "--boxes=box", code=1)


def test_photographs_that_a_spreadsheet_leaves_undescribed_are_no_fault():
    rows = "".join(f"{n}.jpg,{'A cat sits.' if n < 3 else ''}\n" for n in range(30))
    Path("known.csv").write_text(f"file_name,caption\n{rows}")
    said = made.stage("build-supervision", "--annotations=train=known.csv")
    assert "not described (27)" in said
    assert made.as_json("status")["narratives"] == {"train": 3}
