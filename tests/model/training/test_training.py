"""The trainer through the command line: learning, faults, refusals and several processes."""

import math
import os
import resource
import signal
from pathlib import Path

import made
import pytest
import torch
from gradients import gradients
from made import TINY, as_json, finish, stage, start, torchrun, tracecap, wait_until
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tracecap.model.run import Run
from tracecap.model.training.journal import read_log
from tracecap.model.training.learner import Learner

RUN = Path("run")
LONG = [
    *TINY,
    "--steps=150",
    "--set=train.log_every=1",
    "--set=train.checkpoint_every=17",  # an epoch is 14 steps
    "--set=train.validate_every=60",
    "--set=data.shuffle_sentences=0.5",
]


@pytest.fixture(scope="module")
def unbroken(built, tmp_path_factory):
    run = tmp_path_factory.mktemp("unbroken")
    finish(start("train", "--store", built, "--run", run, *LONG))
    return run


def checkpoints(run):
    return [(run / f"{name}.safetensors").read_bytes() for name in ("last", "best")]


def losses(run):
    return [(entry["step"], entry["kind"], entry["total"]) for entry in read_log(run)]


def reached(process, step):
    wait_until(lambda: process.poll() is not None or len(read_log(RUN)) >= step)
    assert process.poll() is None, process.communicate()[0]


def test_it_learns_to_name_what_the_trace_visits(trained):
    scores = as_json("evaluate", "--run", trained, "--no-meteor")
    assert scores["BLEU-4"] > 80
    assert scores["grounding"] > 2 * scores["grounding-by-chance"]


def test_the_run_folder(unbroken):
    run, log = Run.open(unbroken), read_log(unbroken)
    assert (run.record.tau_ms, run.record.features.name) == (400, "imported-8")
    assert set(made.THINGS) < set(run.vocabulary.tokens)
    reported = {"generation", "guidance", "contrastive", "samples_per_second", "data_wait"}
    assert reported < log[0].keys()
    board = EventAccumulator(str(unbroken / "tensorboard")).Reload()
    assert {f"training/{name}" for name in reported} < set(board.Tags()["scalars"])
    validations = [entry for entry in log if entry["kind"] == "validation"]
    assert [entry["step"] for entry in validations] == [60, 120, 150]
    best = max(validations, key=lambda entry: (entry["CIDEr-D"], -entry["generation"]))
    assert (run.progress("best").step, run.progress("last").step) == (best["step"], 150)


def test_after_sigkill_it_ends_bit_for_bit_the_same(store, unbroken):
    for step in (25, 70):
        process = start("train", *LONG)
        reached(process, step)
        process.kill()
        process.communicate()
    assert "Resuming at step" in finish(start("train", *LONG))
    assert checkpoints(RUN) == checkpoints(unbroken)
    assert losses(RUN) == losses(unbroken)


def test_sigterm_and_the_warning_signal_save_first(store, unbroken):
    for step, number, workers in ((3, signal.SIGTERM, 1), (40, signal.SIGUSR1, 0)):
        process = start(
            "train", *LONG, "--set=train.checkpoint_every=999", f"--set=train.workers={workers}"
        )
        reached(process, step)
        os.killpg(process.pid, number)
        assert "The same command resumes it" in finish(process, code=128 + number)
        assert Run.open(RUN).last_progress().step == read_log(RUN)[-1]["step"] >= step
    finish(start("train", *LONG))
    assert checkpoints(RUN) == checkpoints(unbroken)


@pytest.mark.parametrize("steps", [4, 6], ids=["at the end", "midway"])
def test_a_stop_saves_and_leaves_its_validation_to_the_resumed_run(store, monkeypatch, steps):
    command = ["train", *TINY, f"--steps={steps}", "--set=train.validate_every=2"]
    tracecap(*command, "--run=whole")
    step = Learner.step

    def signalled(self, batch, number, members):
        if number == 3:
            signal.raise_signal(signal.SIGTERM)
        return step(self, batch, number, members)

    monkeypatch.setattr(Learner, "step", signalled)
    assert "Saved run at step 4" in tracecap(*command, code=128 + signal.SIGTERM).stderr
    assert losses(RUN)[-1][:2] == (4, "training")
    tracecap(*command)
    assert checkpoints(RUN) == checkpoints(Path("whole"))
    assert losses(RUN) == losses(Path("whole"))


def test_a_kill_during_validation_loses_no_step(store, monkeypatch):
    command = ["train", *TINY, "--steps=4"]
    tracecap(*command, "--run=whole")
    save = Run.save

    def killed_before_the_best(run, name, *rest):
        if name == "best":
            raise KeyboardInterrupt
        save(run, name, *rest)

    monkeypatch.setattr(Run, "save", killed_before_the_best)
    tracecap(*command, code=128 + signal.SIGINT)
    monkeypatch.setattr(Run, "save", save)
    assert "Resuming at step 4" in tracecap(*command).stderr
    assert checkpoints(RUN) == checkpoints(Path("whole"))
    assert losses(RUN) == losses(Path("whole"))


def test_a_second_trainer_is_refused(store):
    first = start("train", *LONG)
    reached(first, 1)
    first.send_signal(signal.SIGSTOP)
    said = tracecap("train", *LONG, code=1).stderr
    first.kill()
    first.communicate()
    assert "Another command is training" in said


def test_a_loss_that_is_not_finite_leaves_the_last_good_checkpoint(store, monkeypatch):
    step = Learner.step

    def poisoned(self, batch, number, members):
        return step(
            self,
            batch.with_features(batch.scene.features * (math.nan if number == 20 else 1)),
            number,
        )

    monkeypatch.setattr(Learner, "step", poisoned)
    said = tracecap("train", *LONG, "--set=train.log_every=1000", code=1).stderr
    assert "not finite at step 34. The last good checkpoint, of step 17, is kept" in said
    assert all(tensor.isfinite().all() for tensor in load_file(RUN / "last.safetensors").values())


def test_a_failing_metric_does_not_end_training(store, monkeypatch):
    monkeypatch.setattr(
        "tracecap.evaluation.metrics.validation.cider", lambda captions, references: 1 / 0
    )
    said = tracecap("train", *TINY, "--steps=4", "--set=train.validate_every=2").stderr
    assert "CIDEr-D failed at step 2" in said
    assert Run.open(RUN).progress("best").step == 4  # by the loss


@pytest.fixture
def finished(store):
    tracecap("train", *TINY, "--steps=2")
    before = checkpoints(RUN)
    yield ["train", *TINY, "--steps=2"]
    assert checkpoints(RUN) == before


def test_a_finished_run_is_never_overwritten(finished):
    assert "is finished" in tracecap(*finished).stderr
    assert "train.seed was 0 and is now 1" in tracecap(*finished, "--seed=1", code=1).stderr


def test_another_tau_is_refused(finished):
    stage("build-supervision", "--tau=0.8")
    assert "is finished" in tracecap(*finished).stderr  # it keeps to its own
    assert "was 0.4 and is now 0.8" in tracecap(*finished, "--tau=0.8", code=1).stderr
    assert "τ = 0.8 s and trace targets" in tracecap(*finished, "--run=new").stderr


def test_another_vocabulary_is_refused(finished, corpus, tmp_path):
    (tmp_path / "cows").write_text((corpus / "train-0.jsonl").read_text().replace("cat", "cow"))
    stage("build-supervision", "--annotations=train=cows")
    assert "the vocabulary has changed" in tracecap(*finished, code=1).stderr


def test_other_features_are_refused(finished, annotations, tmp_path):
    stage("import-features", made.write_features(tmp_path / "f.tsv", range(70), 16), "--store=wide")
    stage("build-supervision", *annotations, "--store=wide")
    for command in (finished, ["evaluate"]):
        said = tracecap(*command, "--store=wide", code=1).stderr
        assert "imported-8" in said
        assert "imported-16" in said
    stage("import-features", made.write_features(tmp_path / "f.tsv", range(70), shrink=0.9))
    stage("build-supervision")
    assert "are not those that run was trained on" in tracecap("evaluate", code=1).stderr
    assert "their features have changed" in tracecap(*finished, code=1).stderr


def test_two_processes_and_accumulation_give_the_gradients_of_one(built):
    torchrun(Path(__file__).parents[2] / "support/gradients.py", built)
    expected, _ = gradients(built, accumulate=1)
    for found in (
        load_file("rank-0.safetensors"),
        load_file("rank-1.safetensors"),
        gradients(built, 3)[0],
    ):
        torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-6)


def test_training_under_torchrun_logs_the_losses_of_one_process(store):
    settings = [
        *TINY,
        "--steps=6",
        "--set=model.dropout=0",
        "--set=train.log_every=2",
        "--set=train.device=cpu",
    ]
    torchrun("-m", "--", "tracecap.cli", "train", "--run", "run", *settings)
    tracecap("train", *settings, "--run=alone")
    assert [loss for *_, loss in losses(RUN)] == pytest.approx(
        [loss for *_, loss in losses(Path("alone"))], rel=1e-3
    )


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_mixed_precision_stays_close(store, precision):
    settings = [*TINY, "--steps=4", "--set=train.log_every=2", "--set=train.device=cpu"]
    tracecap("train", *settings, "--run=exact")
    tracecap("train", *settings, f"--set=train.precision={precision}")
    assert losses(RUN)[0][2] == pytest.approx(losses(Path("exact"))[0][2], rel=0.02)
    assert ("scaler.scale" in load_file(RUN / "last.safetensors")) == (precision == "float16")


def test_running_out_of_memory_names_the_mend(store, monkeypatch):
    def too_much(*arguments):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")

    monkeypatch.setattr(Learner, "step", too_much)
    assert "--set train.accumulate=2" in tracecap("train", *TINY, code=1).stderr


def test_a_log_that_cannot_be_written_is_one_message(store):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))

    said = finish(
        start("train", *LONG, "--set=train.checkpoint_every=99", preexec_fn=limit), code=1
    )
    assert "File too large. Finished work is kept" in said
