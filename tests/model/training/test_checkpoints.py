"""Checkpoints that are damaged or gone: they are noticed, and what is left is never overwritten."""

import shutil
from pathlib import Path

import pytest
from made import TINY, tracecap

from tracecap import TracecapError, load
from tracecap.errors import Stopped
from tracecap.model.run import CHECKPOINTS, Run

RUN = Path("run")
SETTINGS = [*TINY, "--steps=4", "--set=train.self_critical=0.5", "--set=train.validate_every=2"]


@pytest.fixture(scope="module")
def finished(built, tmp_path_factory):
    run = tmp_path_factory.mktemp("finished")
    tracecap("train", "--store", built, "--run", run, *SETTINGS)
    return run


@pytest.fixture
def train(built):
    return ["train", "--store", built, *SETTINGS]


@pytest.fixture
def run(finished):
    return shutil.copytree(finished, RUN)


def files(folder=RUN, pattern="*.*"):
    return {path.name: path.read_bytes() for path in folder.glob(pattern)}


def zero(name):
    path = RUN / f"{name}.safetensors"
    data = bytearray(path.read_bytes())
    middle = len(data) // 2
    data[middle - 2**15 : middle + 2**15] = bytes(2**16)
    path.write_bytes(data)


def stop_after(monkeypatch, train, checkpoint):
    save = Run.save

    def stopping(run, name, *rest):
        save(run, name, *rest)
        if name == checkpoint:
            raise Stopped("stopped", 2)

    with monkeypatch.context() as patch:
        patch.setattr(Run, "save", stopping)
        tracecap(*train, code=130)


@pytest.mark.parametrize("gone", [["last"], ["last", "best"]])
@pytest.mark.parametrize("log", ["log.jsonl", "absent"])
def test_without_its_last_checkpoint_a_run_is_not_started_again(run, train, gone, log):
    for name in [log, *(f"{each}.safetensors" for each in gone)]:
        (run / name).unlink(missing_ok=True)
    before = files()
    assert "last.safetensors is missing" in tracecap(*train, code=1).stderr
    assert files() == before


def test_its_best_weights_can_still_be_used(run, train, built):
    (run / "last.safetensors").unlink()
    tracecap("evaluate", "--no-meteor")
    tracecap("train", "--store", built, "--init-from=run", "--run=more", "--steps=1")


def test_without_its_record_a_run_is_not_started_again(run, train):
    (run / "run.json").unlink()
    before = files()
    assert "is not a run" in tracecap(*train, code=1).stderr
    assert files() == before


def test_a_run_killed_before_its_first_last_checkpoint_starts_again(finished, train, monkeypatch):
    stop_after(monkeypatch, train, "likelihood")
    tracecap(*train)
    assert files(RUN, "*.safetensors") == files(finished, "*.safetensors")


def test_a_damaged_log_does_not_stop_a_resume(finished, train, monkeypatch):
    stop_after(monkeypatch, train, "last")
    (RUN / "log.jsonl").write_bytes(b'{"step\xff\0\0')
    assert "Resuming at step 2" in tracecap(*train).stderr
    assert files(RUN, "*.safetensors") == files(finished, "*.safetensors")


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_zeros_in_any_checkpoint_stop_a_resume_and_its_evaluation(train, monkeypatch, name):
    stop_after(monkeypatch, train, "best")  # the third to be saved
    zero(name)
    before = files()
    for command in (train, ["evaluate", "--no-meteor", "--checkpoint", name]):
        said = tracecap(*command, code=1).stderr
        assert f"{name}.safetensors is damaged: its contents do not match" in said
    assert files() == before


def test_zeros_in_the_best_weights_stop_all_that_uses_them(run, built):
    tracecap("evaluate", "--no-meteor")  # nor are the scores that it keeps given again
    zero("best")
    tuning = ["train", "--store", built, "--init-from=run", "--run=tuned"]
    for command in (["evaluate", "--no-meteor"], tuning):
        assert "best.safetensors is damaged" in tracecap(*command, code=1).stderr
    assert not Path("tuned").exists()
    with pytest.raises(TracecapError, match=r"best\.safetensors is damaged"):
        load("run")


@pytest.mark.parametrize("size", [0, 100, 50_000])
def test_a_checkpoint_that_was_cut_short_is_named(run, train, size):
    (path := run / "last.safetensors").write_bytes(path.read_bytes()[:size])
    assert "last.safetensors is damaged" in tracecap(*train, code=1).stderr
