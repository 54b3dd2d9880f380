"""The reward against pycocoevalcap, and self-critical training for both families."""

from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from made import TINY, tracecap
from pycocoevalcap.cider.cider import Cider

from tracecap.errors import Stopped
from tracecap.model.data.loader import stream
from tracecap.model.devices import Compute
from tracecap.model.losses.cider import Frequencies, cider
from tracecap.model.run import Run
from tracecap.model.training.journal import read_log
from tracecap.model.training.preparation import prepare
from tracecap.model.training.request import TrainRequest
from tracecap.model.training.trainer import new_learner, training_batches

CPU = Compute.local("cpu")
TEXT = st.lists(st.integers(0, 5), min_size=1, max_size=12)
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


def test_the_order_reward_favours_the_traces_order(built):
    def rewards(weight):
        settings = {"model.width": 16, "train.self_critical": 1, "train.order_reward": weight}
        job = prepare(TrainRequest(store=built, preset="tracecap-small", settings=settings))
        texts = ("a cat . a dog .", "a dog . a cat .", "a boat .")
        ids = [np.array([*map(job.run.vocabulary.tokens.index, t.split())]) for t in texts]
        return np.array(new_learner(job, CPU).sampler._rewards(ids, ids[:1]))

    assert rewards(2) - rewards(0) == pytest.approx([1, -1, 0])


@pytest.mark.parametrize("flags", [[], LSTM], ids=["transformer", "lstm"])
def test_the_reward_rises(built, flags):
    """The policy gradient all but drowns the other losses, so the rise is its own."""
    settings = ["--set=train.self_critical=0.6", "--set=train.self_critical_learning_rate=3e-3"]
    settings += ["--set=loss.policy=10000", "--set=train.log_every=20", "--set=model.dropout=0"]
    tracecap("train", "--store", built, *TINY, *flags, "--steps=150", *settings)
    rewards = [entry["reward"] for entry in read_log(Path("run")) if "reward" in entry]
    assert rewards[-1] > 1.1 * rewards[0]
    assert Run.open(Path("run")).progress("likelihood").step == 60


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
