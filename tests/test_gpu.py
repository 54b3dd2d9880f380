"""The GPU's paths against the plain ones. They need neither Dask nor a network.

They are skipped without a GPU, unless GPU_TESTS_ON is set: to cuda they then fail, and to cpu they
rehearse themselves. benchmarks/offline.py runs them where tracecap is not installed.
"""

import os
from pathlib import Path

import grids
import made
import pytest
import torch
from vlms import ADAPTING

from tracecap import load
from tracecap.model.config import DecodeConfig
from tracecap.model.data.loader import FileFeatures, stream
from tracecap.model.decoding.search import search
from tracecap.model.devices import Compute
from tracecap.model.run import Run
from tracecap.model.training.journal import read_log
from tracecap.model.training.preparation import prepare
from tracecap.model.training.request import TrainRequest
from tracecap.model.training.trainer import new_learner, training_batches
from tracecap.store.features import Location, features_at
from tracecap.store.reader import Store

DEVICE = os.environ.get("GPU_TESTS_ON") or ("cuda" if torch.cuda.is_available() else "")
pytestmark = pytest.mark.skipif(not DEVICE, reason="needs a GPU")
not_rehearsed = pytest.mark.skipif(DEVICE == "cpu", reason="needs a GPU")
PRESETS = ["loopcag-small", "tracecap-small", "attention-penalty-small"]


def job_of(store, name="tracecap-small", **settings):
    plain = {"model.dropout": 0, "train.self_critical": 0, "train.scheduled_sampling": 0}
    return prepare(TrainRequest(store=store, preset=name, settings=plain | settings))


def batches_of(job, compute, steps):
    return stream(training_batches(job, compute), range(steps), compute.device)


def losses_of(store, precision, **settings):
    job, compute = job_of(store, **{"train.steps": 30} | settings), Compute.local(DEVICE, precision)
    learner, batches = new_learner(job, compute), enumerate(batches_of(job, compute, 10))
    return torch.stack([learner.step(batch, step)["total"] for step, (batch, _) in batches])


@pytest.mark.parametrize("name", PRESETS)
@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_half_precision_follows_float32(built, precision, name):
    half, full = (losses_of(built, each, name=name) for each in (precision, "float32"))
    torch.testing.assert_close(half, full, rtol=0.05, atol=0)


@not_rehearsed
def test_compiled_follows_eager(built):
    compiled = losses_of(built, "float32", **{"train.compile": True})
    torch.testing.assert_close(compiled, losses_of(built, "float32"), rtol=0.01, atol=0)


@not_rehearsed
@pytest.mark.parametrize("resident", [False, True])
def test_pinned_buffers_deliver_what_the_cpu_gets_while_the_gpu_is_busy(built, resident):
    job, gpu = job_of(built, **{"train.features_on_device": resident}), Compute.local("cuda")
    assert FileFeatures(job.training, gpu.device).fetch([0], 4, 0).is_pinned()
    found = []
    for batch, _ in batches_of(job, gpu, 40):
        torch.cuda._sleep(20_000_000)  # so that the loader runs ahead of the copy below
        found.append(batch.map(torch.clone))
    expected = [batch.map(torch.clone) for batch, _ in batches_of(job, Compute.local("cpu"), 40)]
    torch.testing.assert_close(found, expected, rtol=0, atol=0, check_device=False, equal_nan=True)


@not_rehearsed
@pytest.mark.parametrize("name", PRESETS)
def test_a_step_never_waits_for_the_gpu(built, name):
    job, gpu = job_of(built, name), Compute.local("cuda")
    learner, batches = new_learner(job, gpu), [batch for batch, _ in batches_of(job, gpu, 3)]
    learner.step(batches[0], 0)
    torch.cuda.set_sync_debug_mode("error")
    try:
        losses = [learner.step(batch, 1)["total"] for batch in batches[1:]]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert torch.stack(losses).isfinite().all()


def test_the_search_agrees_with_the_cpus(built, trained):
    found = []
    for compute in (Compute.local("cpu"), Compute.local(DEVICE, "float32")):
        model = Run.open(trained).trained_model().to(compute.device)
        [(batch, _)] = batches_of(job_of(built, "loopcag-small"), compute, 1)
        found.append(search(model, batch.scene, DecodeConfig(beam=3, no_repeat_ngram=5), 24))
    assert found[0] == found[1]


@pytest.mark.parametrize("name", PRESETS)
def test_training_and_evaluating_through_the_command_line(store, name):
    flags = ["--preset", name, "--set=train.log_every=10", "--set=train.self_critical=0.1"]
    said = made.tracecap("train", *made.TINY, "--steps=100", *flags).stderr
    assert DEVICE in said
    assert read_log(Path("run"))[-1]["generation"] < read_log(Path("run"))[0]["generation"]
    assert made.as_json("evaluate", "--no-meteor")["items"] == 20


def test_a_pretrained_model_encodes_as_on_the_cpu_and_captions_boxes(tiny_vlm, monkeypatch):
    [photo] = made.write_photographs(Path("photos"), [0]).iterdir()
    on_gpu = load(model=tiny_vlm)
    encoded = on_gpu.regions(photo)
    assert len(on_gpu.caption(encoded).sentences) == 1
    assert len(on_gpu.caption(encoded, boxes=[[0, 0, 0.4, 0.5], [0.5, 0.5, 1, 1]]).sentences) == 2
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    both = (
        torch.tensor(e.features).float() for e in (encoded, load(model=tiny_vlm).regions(photo))
    )
    assert torch.cosine_similarity(*both).min() > 0.99


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_adapters_in_half_precision_follow_float32(adapted, precision):
    def first_losses(precision):
        flags = ["--store", adapted / "store", "--run", precision, *ADAPTING]
        assert DEVICE in made.tracecap("train", *flags, f"--set=train.precision={precision}").stderr
        return [entry["total"] for entry in read_log(Path(precision))[:2]]

    assert first_losses(precision) == pytest.approx(first_losses("float32"), rel=0.05)
    assert made.as_json("evaluate", "--run", precision, "--no-meteor")["items"] == 4


def test_the_classifier_computes_in_half_precision_unless_told_not_to(tmp_path):
    command, found = grids.write_project(tmp_path, val=()), []
    for flag in ("--half", "--no-half"):
        made.stage(*command, f"--store={flag[2:]}", "--epochs=1", flag)
        store = Store(Path(flag[2:]))
        where = Location.of(store.index(features := store.features()).to_pylist()[0])
        found.append(torch.tensor(features_at(store.root, where, features.width)).float())
    assert torch.equal(*found) == (DEVICE == "cpu")
    assert torch.cosine_similarity(*found).min() > 0.99
