"""The reward against pycocoevalcap, and self-critical training for both families."""

from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from made import TINY, stage, tracecap, write_features, write_lines
from pycocoevalcap.cider.cider import Cider

from tracecap.errors import Stopped
from tracecap.model.data.loader import stream
from tracecap.model.data.order import TrainingOrder
from tracecap.model.devices import Compute
from tracecap.model.losses.cider import Frequencies, cider
from tracecap.model.run import Run
from tracecap.model.training.journal import read_log
from tracecap.model.training.learner import Objective
from tracecap.model.training.preparation import prepare
from tracecap.model.training.request import TrainRequest
from tracecap.model.training.trainer import new_learner, training_batches

CPU = Compute.local("cpu")
TEXT = st.lists(st.integers(0, 5), min_size=1, max_size=12)
TRANSFORMER = [
    "--set=model.trace=false",
    "--set=model.encoder_layers=1",
    "--set=model.decoder_layers=1",
]
LSTM = ["--preset=attention-penalty-small", "--set=model.embedding=16"]


@given(st.lists(st.tuples(TEXT | st.just([]), st.lists(TEXT, min_size=1, max_size=3)), min_size=1))
def test_the_reward_equals_pycocoevalcaps(items):
    def text(tokens):
        return " ".join(map(str, tokens))

    said = {key: [text(caption)] for key, (caption, _) in enumerate(items)}
    wanted = {key: [*map(text, references)] for key, (_, references) in enumerate(items)}
    counted = Frequencies.count(references for _, references in items)
    ours = [cider(counted.vector(c), [*map(counted.vector, refs)]) for c, refs in items]
    assert ours == pytest.approx(Cider().compute_score(wanted, said)[1].tolist(), abs=1e-9)


@pytest.mark.parametrize("name", ["tracecap-small", "attention-penalty-small"])
def test_samples_join_a_batch_without_changing_its_other_losses(built, name):
    settings = {"model.width": 16, "model.dropout": 0, "train.batch_size": 6}
    job = prepare(
        TrainRequest(store=built, preset=name, settings=settings | {"train.self_critical": 1})
    )
    learner = new_learner(job, CPU)
    [(batch, members)] = stream(training_batches(job, CPU), [0], CPU.device)
    joined, reward = learner.sampler.with_samples(learner.model, batch, members)

    advantages = joined.advantage[6:].view(len(batch.scene.boxes), -1)
    assert reward > 0
    assert advantages.abs().max() > 0
    assert advantages.sum(1).abs().max() < 1e-7
    before, after = learner.backward(batch), learner.backward(joined)
    for loss in before.keys() - {"policy", "total"}:
        torch.testing.assert_close(before[loss], after[loss])


@pytest.mark.parametrize("name", ["tracecap-small", "attention-penalty-small"])
def test_smaller_parts_give_the_same_gradients_and_encode_few_scenes_twice(built, name):
    def step(parts):
        settings = {"model.width": 16, "model.dropout": 0, "model.pace": False}
        settings |= {"train.batch_size": 10, "train.self_critical": 1, "train.accumulate": 2}
        settings["train.self_critical_parts"] = parts
        job = prepare(TrainRequest(store=built, preset=name, settings=settings))
        learner, seen, found = new_learner(job, CPU), [], {}
        learner.model.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
        learner.optimizer.register_step_pre_hook(
            lambda *_: found.update({key: p.grad for key, p in learner.parameters.items()})
        )
        [(batch, members)] = stream(training_batches(job, CPU), [0], CPU.device)
        learner.step(batch, 0, members)
        assert sum(len(part.scene.boxes) for part in seen) < len(batch.scene.boxes) + len(seen)
        return found, max(len(part.tokens) for part in seen)

    (expected, most), (found, fewer) = step(1), step(5)
    assert fewer <= 10 / 2 < most
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-6)


def test_steps_that_will_not_fit_are_found_at_the_start(store, monkeypatch):
    forward = Objective.forward

    def on_a_small_gpu(self, batch, sampling):
        if len(batch.tokens) > 8:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return forward(self, batch, sampling)

    monkeypatch.setattr(Objective, "forward", on_a_small_gpu)
    command = ["train", *TINY, "--steps=4", "--set=train.self_critical=0.25"]
    said = tracecap(*command, "--set=train.log_every=1", code=1).stderr
    assert "self-critical steps, from step 3, ran out of memory" in said
    assert "--set train.accumulate=2" in said
    assert read_log(Path("run")) == []
    tracecap(*command, "--set=train.accumulate=8")
    tracecap(*command, "--set=train.self_critical_parts=5", "--run=other")


def test_the_trial_is_of_the_longest_narratives(built):
    job = prepare(TrainRequest(store=built, preset="tracecap-small"))
    narratives = job.training.narratives.copy()
    narratives["tokens"][3], narratives["windows"][70] = 200, 900
    order = TrainingOrder(narratives, job.run.record.config)
    assert len(order.largest()) <= 2
    assert {3, 70} < {member for step in order.largest() for member in order[step]}


def test_the_order_reward_favours_the_traces_order(built):
    def rewards(weight):
        settings = {"model.width": 16, "train.self_critical": 1, "train.order_reward": weight}
        job = prepare(TrainRequest(store=built, preset="tracecap-small", settings=settings))
        texts = ("a cat . a dog .", "a dog . a cat .", "a boat .")
        ids = [np.array([*map(job.run.vocabulary.tokens.index, t.split())]) for t in texts]
        return np.array(new_learner(job, CPU).sampler._rewards(ids, ids[:1]))

    assert rewards(2) - rewards(0) == pytest.approx([1, -1, 0])


@pytest.mark.parametrize("flags", [TRANSFORMER, LSTM], ids=["transformer", "lstm"])
def test_the_reward_rises_beyond_what_likelihood_can_reach(flags):
    """Of a picture's twelve captions, four agree and the rest share no word. A match earns 7.5.

    Likelihood teaches a model to say each as often as it was written, which earns
    7.5 · (4² + 8) / 12² = 1.25. Always saying the commonest earns 7.5 · 4 / 12 = 2.5.
    """
    rows = [f"{i},first{i}x{n} second{i}x{n}" for i in range(2) for n in [0, 0, 0, *range(9)]]
    stage("import-features", write_features(Path("f.tsv"), range(2)))
    write_lines(Path("captions.csv"), ["image,caption", *rows])
    stage("build-supervision", "--annotations=train=captions.csv")
    settings = {
        **{"loss.policy": 1000, "loss.guidance": 0, "loss.penalty": 0, "model.dropout": 0},
        **{"train.learning_rate": 1e-2, "train.self_critical_learning_rate": 1e-2},
        **{"train.self_critical": 0.5, "train.batch_size": 12, "train.log_every": 10},
        **{"data.by_image": False, "data.holdout": 0, "data.max_tokens": 4},
    }
    tracecap("train", *TINY, *flags, "--steps=80", *(f"--set={k}={v}" for k, v in settings.items()))
    assert read_log(Path("run"))[-1]["reward"] > (1.25 + 2.5) / 2
    assert Run.open(Path("run")).progress("likelihood").step == 40


def test_a_run_resumed_among_self_critical_steps_equals_an_unbroken_one(built, monkeypatch):
    flags = ["--store", built, *TINY, "--preset=tracecap-small", "--steps=10"]
    flags += ["--set=train.self_critical=0.6", "--set=train.checkpoint_every=1"]
    tracecap("train", "--run=whole", *flags)
    save = Run.save

    def stopping(run, name, model, progress, rest):
        save(run, name, model, progress, rest)
        if progress.step == 7:
            raise Stopped("stopped", 2)

    monkeypatch.setattr(Run, "save", stopping)
    tracecap("train", "--run=broken", *flags, code=130)
    tracecap("train", "--run=broken", *flags)
    assert np.array_equal(
        *(np.fromfile(f"{run}/last.safetensors", "u1") for run in ("whole", "broken"))
    )
