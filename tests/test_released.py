"""Stores, runs and caption files of every released format still open, whole."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest
import torch
from made import as_json, rebuilt, stage, tracecap, written
from released import adapted, unfinished
from released.make import CAPTION_FILES, RUNS, readings

from tracecap.model import run
from tracecap.model.training.journal import read_log
from tracecap.store import manifest

ARCHIVES = sorted(Path(__file__).parent.glob("released/format-*.tar.xz"))
UNFINISHED = sorted(Path(__file__).parent.glob("released/unfinished-*.tar.xz"))
ADAPTED = sorted(Path(__file__).parent.glob("released/run-*.tar.xz"))
LOCATED = sorted(Path(__file__).parent.glob("released/located-*.tar.xz"))
# A project that has moved gets new lists of where its files are, as it did in the release itself.
RELISTED = {"catalog": 1, "vocabulary": 1}


def unpack(archive):
    with tarfile.open(archive) as tar:
        tar.extractall(filter="data")


def test_todays_format_has_an_archive():
    assert f"format-{manifest.FORMAT}.tar.xz" in [path.name for path in ARCHIVES]
    assert f"run-{run.FORMAT}.tar.xz" in [path.name for path in ADAPTED]


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_it_reads_as_it_did_and_can_be_built_on(archive):
    unpack(archive)
    tracecap("verify")
    then, now = json.loads(Path("readings.json").read_text()), readings()
    for name, old in then.items():
        if isinstance(old, list):  # items may gain keys
            assert [{key: item[key] for key in old[0]} for item in now[name]] == old
        else:
            assert now[name] == old
    for output in CAPTION_FILES:
        done = as_json("caption", "images", "--run=attention-penalty", "--output", output)
        assert done == {"captioned": 3, "kept": 1, "skipped": {}}
    for name in RUNS:
        assert as_json("evaluate", "--run", name, "--split=train", "--no-meteor")["items"] == 8
        tracecap("train", "--init-from", name, "--run", f"{name}-tuned", "--steps=1")


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_its_store_is_found_up_to_date(archive):
    unpack(archive)
    before = written("store")
    assert not [each for each in as_json("status")["stages"] if each["stale"]]
    for source in ("gradcam", "trace"):
        stage("build-supervision", "--annotations=train=train.jsonl", f"--source={source}")
    stage("import-features", "features.tsv")
    stage("extract-features", "--images=images", "--detector=grid")
    assert rebuilt("store", before) == RELISTED | {"index": 2}  # of the two feature sets
    assert before.items() <= written("store").items()


@pytest.mark.skipif(not torch.backends.mkl.is_available(), reason="needs MKL's random numbers")
@pytest.mark.parametrize("archive", UNFINISHED, ids=lambda path: path.name)
@pytest.mark.parametrize("name", unfinished.RUNS)
def test_an_unfinished_run_ends_as_its_release_ended_it(archive, name):
    """Up to rounding, which differs between processors."""
    unpack(archive)
    before = written("store")
    stage("build-supervision")
    assert rebuilt("store", before) == RELISTED
    assert run.Run.open(Path(name)).last_progress().step == unfinished.STOP
    stopped = read_log(Path(name))

    unfinished.train(name, name)
    ours, theirs = (run.Run.open(Path(each)) for each in (name, f"{name}-ended"))
    log, expected = read_log(ours.folder), read_log(theirs.folder)
    assert log[: len(stopped)] == stopped  # with their speeds, so those steps were not taken again
    assert [e["total"] for e in log] == pytest.approx([e["total"] for e in expected], rel=1e-3)
    for checkpoint in run.CHECKPOINTS:
        assert ours.progress(checkpoint).step == theirs.progress(checkpoint).step
        found, wanted = ours.read(checkpoint), theirs.read(checkpoint)
        assert found.keys() == wanted.keys()
        head = "model.head.weight"
        torch.testing.assert_close(found[head], wanted[head], rtol=0, atol=1e-4)


@pytest.mark.parametrize("archive", ADAPTED, ids=lambda path: path.name)
def test_adapters_resume_as_they_did_and_their_export_captions(archive):
    unpack(archive)
    tracecap("verify")
    adapted.train("stopped")
    ours, theirs = ([e["total"] for e in read_log(Path(name))] for name in ("stopped", "ended"))
    assert ours == pytest.approx(theirs, rel=1e-3)
    said = as_json("caption", "images", "--run=ended")
    shutil.rmtree("base")
    assert as_json("caption", "images", "--run=exported") == said


@pytest.mark.parametrize("archive", LOCATED, ids=lambda path: path.name)
def test_predicted_traces_read_as_they_did_and_can_be_trained_on(archive):
    unpack(archive)
    tracecap("verify")
    assert as_json("inspect", "--image-id=1") == json.loads(Path("inspected.json").read_text())
    assert not [each for each in as_json("status")["stages"] if each["stale"]]
    tracecap("train", "--preset=loopcag-small", "--steps=1", "--set=data.min_count=1")
