"""An exported run captions as its run did, with all else gone."""

import shutil
from pathlib import Path
from unittest import mock

import made
import pytest
from grid_project import grid_project
from made import as_json, stage, tracecap
from vlms import ADAPTING, encoded_store

from tracecap import load
from tracecap.model.run import Run

TRACE = made.narrative(3)


def exported_elsewhere():
    """Export project/run, and remove the project. Gives the model card."""
    photo = shutil.copy("project/images/000000000003.jpg", "photo.jpg")
    expected = load("project/run").caption(photo, TRACE).text
    tracecap("export-run", "--run=project/run", "--output=out/export")
    shutil.rmtree("project")
    moved = Path("out/export").rename("run")
    assert not any(Path("out").iterdir())
    assert load(moved).caption(photo, TRACE).text == expected
    assert all(name.startswith("model.") for name in Run.open(moved).read(None))
    for file in filter(Path.is_file, moved.rglob("*")):
        assert str(Path.cwd().parent).encode() not in file.read_bytes(), file
    return (moved / "README.md").read_text("utf-8")


def test_adapters_go_with_a_base_that_only_this_machine_has(tiny_vlm, adapted):
    store = encoded_store(Path("project"), shutil.copytree(tiny_vlm, "project/base"))
    tracecap("train", "--store", store, "--run=project/run", *ADAPTING)
    scores = as_json("evaluate", "--run=project/run", "--no-meteor")
    card = exported_elsewhere()
    assert [line[3:] for line in card.splitlines() if line.startswith("## ")] == [
        *("Base", "Data", "Settings", "Scores", "Limits")
    ]
    assert "24 narratives or captions of 12 images, from train.jsonl" in card
    assert "| train.steps | 12 |" in card
    assert f"| CIDEr-D | {scores['CIDEr-D']:.1f} |" in card

    assert "was exported, and has no store" in tracecap("evaluate", code=1).stderr
    again = as_json("evaluate", "--store", adapted / "store", "--no-meteor")
    assert again["CIDEr-D"] == scores["CIDEr-D"]
    tracecap("train", "--init-from=run", "--run=more", "--store", adapted / "store", "--steps=1")
    with mock.patch("tracecap.studio.server.serve") as serve:
        tracecap("studio", "--port=0")
    assert serve.called
    assert "an export already" in tracecap("export-run", "--output=again", code=1).stderr


def test_a_run_from_scratch_goes_with_its_classifier(tmp_path_factory):
    shutil.copytree(grid_project(tmp_path_factory.getbasetemp()), "project")
    assert "trained from scratch, on features of the kind grid" in exported_elsewhere()
    assert as_json("caption", "photo.jpg", "--maps=maps")[0]["caption"]


def test_a_run_from_scratch_goes_with_its_detector_and_its_config(detector):
    pytest.importorskip("detectron2")
    flags = dict(flag.split("=", 1) for flag in detector)
    made.write_photographs(Path("project/images"), range(4))
    for name in ("--weights", "--architecture"):
        flags[name] = shutil.copy(flags[name], "project")
    own = [f"{name}={value}" for name, value in flags.items()]
    stage("extract-features", "--images=project/images", "--regions=4", *own)
    narratives = made.write_narratives(Path("project/train.jsonl"), range(4))
    stage("build-supervision", f"--annotations=train={narratives}")
    tracecap("train", *made.TINY, "--steps=2", "--run=project/run")
    shutil.rmtree("store")
    card = exported_elsewhere()
    assert "Its store could not be read" in card
    assert "It needs a trace" in card


def test_a_run_on_imported_features_says_that_it_reads_no_photograph(trained):
    assert "reads no photograph" in tracecap("export-run", "--run", trained, "--output=a").stderr
    assert "and no photograph" in Path("a/README.md").read_text("utf-8")


@pytest.mark.parametrize("output", ["notes", "notes/mine.txt"])
def test_nothing_is_overwritten(trained, output):
    mine = made.write_lines(Path("notes/mine.txt"), ["mine"])
    said = tracecap("export-run", "--run", trained, "--output", output, code=1).stderr
    assert "is there already" in said
    assert [*Path("notes").iterdir()] == [mine]
    assert mine.read_text() == "mine\n"
