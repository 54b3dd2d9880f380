"""`build-supervision --source locate`."""

import json
import shutil
from pathlib import Path
from unittest import mock

import made
import pytest
from made import as_json, rebuilt, stage, tracecap, written
from vlms import ADAPTING

from tracecap import locate
from tracecap.model.training.journal import read_log
from tracecap.pipeline.locating import spots
from tracecap.pipeline.locating.locator import Locator
from tracecap.pipeline.stages.locating import planning
from tracecap.store.reader import Store
from tracecap.store.tables import read_rows

CAPTIONS = ["A dog by a fence.", "A cat on a roof. A tree."]
PLAIN = [{"image_id": str(image), "caption": text} for image in range(1, 5) for text in CAPTIONS]


@pytest.fixture
def locating(locating_models, monkeypatch):
    """The command, in a project of five photographs. Image 0 has a trace that someone drew."""
    monkeypatch.setattr(planning, "PHOTOGRAPHS_A_SHARD", 2)
    monkeypatch.setattr(spots, "_PRESENT", -1)  # random weights find little
    made.write_photographs(Path("photos"), range(5))
    stage("import-features", made.write_features(Path("f.tsv"), range(5)), "--images=photos")
    made.write_lines(Path("train.jsonl"), [made.narrative(0), *PLAIN])
    flags = [f"--{name}={folder}" for name, folder in locating_models.items()]
    return "build-supervision", "--source=locate", "--annotations=train=train.jsonl", *flags


@pytest.fixture
def looks():
    with mock.patch.object(Locator, "look", autospec=True, side_effect=Locator.look) as spy:
        yield spy


def stored():
    store = Store(Path("store"))
    return [row for shard in store.traced().shards for row in read_rows(store.checked(shard))]


def test_plain_captions_get_the_commands_traces_and_are_marked(locating, locating_models, looks):
    assert "Predicted traces: 8." in stage(*locating)
    assert looks.call_count == 4
    drawn, first, *_ = stored()
    assert drawn["t"].tolist() == [round(1000 * p["t"]) for p in made.narrative(0)["traces"][0]]
    [stroke] = locate("photos/000000000001.jpg", CAPTIONS[0], **locating_models)["traces"]
    assert first["x"] == pytest.approx([point["x"] for point in stroke], abs=1e-4)

    assert "predicted" not in as_json("inspect", "--image-id=0")
    shown = as_json("inspect", "--image-id=1")
    assert shown["predicted"]
    assert all(each["points"] and each["scores"] for each in shown["utterances"])
    assert "predicted" in tracecap("inspect", "--image-id=1").stdout
    assert "Predicted traces: 8." in tracecap("status").stdout
    assert not [each for each in as_json("status")["stages"] if each["stale"]]
    assert "Unused: 0 files" in tracecap("prune").stdout


def test_traces_outlive_photographs_and_stay_until_another_source_is_named(locating, looks):
    stage("build-supervision", "--annotations=train=train.jsonl", "--tau=0.8")
    stage(*locating)
    assert "stale windows" in tracecap("inspect", "--image-id=1", "--tau=0.8", code=1).stderr
    made.write_lines(Path("train.jsonl"), [*PLAIN, {"image_id": "4", "caption": "A barn."}])
    stage("build-supervision", "--annotations=train=train.jsonl")
    assert (looks.call_count, as_json("status")["predicted"]) == (5, 9)

    shutil.rmtree("photos")
    before = written("store")
    stage("build-supervision", "--tau=0.8")
    assert rebuilt("store", before) == {"windows": 1}
    stage("build-supervision", "--source=trace")
    assert "predicted" not in as_json("status")
    assert as_json("inspect", "--image-id=1")["windows"] == []


def test_an_interrupted_command_goes_on_where_it_was(locating, looks):
    look = looks.side_effect
    looks.side_effect = lambda *given: look(*given) if looks.call_count <= 2 else 1 / 0
    with pytest.raises(ZeroDivisionError):
        stage(*locating)
    looks.side_effect = look
    stage(*locating)
    assert (looks.call_count, as_json("status")["predicted"]) == (3 + 2, 8)


def test_what_cannot_be_located_is_named_and_tried_again_once_mended(locating):
    timed = [{"utterance": u, "start_time": 0, "end_time": 1} for u in ("A big", "", "dog.")]
    odd = [{"caption": "dog " * 201}, {"caption": "It is pretty."}, {"timed_caption": timed}]
    made.write_lines(Path("train.jsonl"), [*PLAIN, *({"image_id": "4"} | each for each in odd)])
    Path("photos/000000000001.jpg").write_bytes(b"damaged")
    Path("photos/000000000002.jpg").unlink()
    assert "raise --max-bad" in stage(*locating, code=1)
    said = stage(*locating, "--max-bad=1")
    for cause in ("unreadable image (1)", "no photograph (1)", "caption too long (1)"):
        assert cause in said
    assert [row["predicted"] for row in stored()] == [False] * 4 + [True] * 4 + [False, False, True]
    last = stored()[-1]
    assert last["ends"][0] == last["starts"][1] == last["ends"][1] == last["starts"][2]

    made.write_photographs(Path("photos"), [1, 2])
    assert "Predicted traces: 9." in stage("build-supervision")


def test_a_dry_run_foresees_it_and_then_finds_nothing_to_do(locating, locating_models):
    step = {"source": "locate", "annotations": {"train": "train.jsonl"}} | locating_models
    Path("steps.yaml").write_text(json.dumps({"steps": [{"build-supervision": step}]}, default=str))
    assert "located" in tracecap("run", "steps.yaml", "--dry-run").output
    stage(*locating)
    assert "×" not in tracecap("run", "steps.yaml", "--dry-run").output


def test_a_store_without_features_has_nothing_to_look_at():
    assert "extract-features" in stage("build-supervision", "--source=locate", code=1)


def test_both_families_train_on_them(locating, tiny_vlm):
    made.write_lines(Path("train.jsonl"), PLAIN)
    stage(*locating)
    small = ["--steps=2", "--set=data.min_count=1", "--set=data.holdout=0"]
    for preset in ("loopcag-small", "tracecap-small"):
        tracecap("train", "--run", preset, "--preset", preset, *small)
    extracting = "extract-features", "--detector=vlm", "--weights", tiny_vlm, "--images=photos"
    stage(*extracting)
    assert "located 2" in stage("build-supervision")
    tracecap("prune", "--drop-features", Store(Path("store")).features().name, "--yes")
    stage(*extracting)
    assert "located" not in stage("build-supervision")  # the traces outlive a set of features
    tracecap("train", "--run=adapted", *ADAPTING)
    for run in ("loopcag-small", "tracecap-small", "adapted"):
        assert max(entry["guidance"] for entry in read_log(Path(run)) if "total" in entry) > 0
