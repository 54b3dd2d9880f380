"""The order of batches, and what the loader delivers."""

import multiprocessing
from contextlib import closing

import made
import numpy as np
import pytest
import torch

from tracecap.model.config import Config
from tracecap.model.data import dataset, order
from tracecap.model.data.loader import stream
from tracecap.model.data.order import TrainingOrder, epoch_batches
from tracecap.model.devices import Compute
from tracecap.model.training.preparation import prepare
from tracecap.model.training.request import TrainRequest
from tracecap.model.training.trainer import training_batches

CPU = Compute.local("cpu")


@pytest.fixture(scope="module")
def narratives():
    rng = np.random.default_rng(0)
    records = np.empty(20_000, [("shard", int), ("tokens", int), ("windows", int)])
    records["shard"] = np.arange(20_000) // 500
    records["tokens"] = rng.integers(10, 100, 20_000)
    records["windows"] = records["tokens"] * rng.uniform(0.5, 1.5, 20_000)
    return records


def job_of(store, **settings):
    settings = {
        "train.batch_size": 8,
        "data.shuffle_sentences": 0.5,
        "data.holdout": 0.1,
    } | settings
    return prepare(TrainRequest(store=store, preset="loopcag-small", settings=settings))


def delivered(job, steps=range(30)):
    with closing(stream(training_batches(job, CPU), steps, CPU.device)) as batches:
        return [batch.map(torch.clone) for batch, _ in batches]


def test_an_epoch_is_every_narrative_once_in_an_order_set_by_seed_and_epoch(narratives):
    def epoch(seed, number):
        return np.concatenate(epoch_batches(narratives, 32, seed, number)).tolist()

    assert sorted(epoch(0, 0)) == list(range(len(narratives)))
    assert epoch(0, 0) == epoch(0, 0)
    assert epoch(0, 1) != epoch(0, 0) != epoch(1, 0)


@pytest.mark.parametrize("length", ["tokens", "windows"])
def test_batches_need_little_padding(narratives, length):
    lengths = [narratives[length][batch] for batch in epoch_batches(narratives, 32, 0, 0)]
    assert narratives[length].sum() / sum(each.max() * len(each) for each in lengths) > 0.85


def test_any_step_can_be_asked_for(narratives):
    walked = [batch for epoch in range(3) for batch in epoch_batches(narratives, 64, 7, epoch)]
    steps = TrainingOrder(narratives, Config().changed({"train.batch_size": 64, "train.seed": 7}))
    for step in (len(walked) - 1, 0, 400, 5):
        assert steps[step].tolist() == walked[step].tolist()


def test_memory_holds_one_pool_and_reads_each_shard_once_an_epoch(built, monkeypatch):
    for module in (order, dataset):
        monkeypatch.setattr(module, "POOL_SHARDS", 1)
    job, reads = job_of(built), []
    read = type(job.training).read_shard
    monkeypatch.setattr(
        type(job.training), "read_shard", lambda c, s, timed: reads.append(s) or read(c, s)
    )
    batches = training_batches(job, CPU)
    for step in range(len(epoch_batches(job.training.narratives, 8, 0, 0))):
        batches[step]
        assert len(batches._shards) == 1
    assert sorted(reads) == [0, 1, 2]


def test_features_arrive_in_float16_with_their_padding_masked(built):
    job = job_of(built)
    for batch, members in stream(training_batches(job, CPU), range(20), CPU.device):
        for row, member in enumerate(members):
            expected = torch.tensor(
                made.features_of(int(job.training.identities()[member][0]))
            ).half()
            features, mask = batch.scene.features[row], batch.scene.region_mask[row]
            torch.testing.assert_close(features[mask], expected, rtol=0, atol=0, equal_nan=True)
            assert not features[~mask].any()


def test_held_out_images_are_never_trained_on(built):
    job = job_of(built)
    training, held_out = (
        {image for image, _ in c.identities()} for c in (job.training, job.held_out)
    )
    assert (len(training), len(held_out)) == (54, 6)
    assert training | held_out == {str(image) for image in range(60)}


def test_features_held_on_the_device_are_the_same(built):
    resident = delivered(job_of(built, **{"train.features_on_device": True}))
    torch.testing.assert_close(resident, delivered(job_of(built)), rtol=0, atol=0, equal_nan=True)


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_worker_processes_deliver_the_same(built, method):
    expected, before = delivered(job_of(built)), multiprocessing.get_start_method()
    multiprocessing.set_start_method(method, force=True)
    try:
        found = delivered(job_of(built, **{"train.workers": 2}), range(11, 30))
    finally:
        multiprocessing.set_start_method(before, force=True)
    torch.testing.assert_close(found, expected[11:], rtol=0, atol=0, equal_nan=True)
