"""The attention-penalty paper's captioner: its loss on paper, its schedule, and its batches."""

import math
from pathlib import Path

import numpy as np
import pytest
import torch
from made import (
    CORNERS,
    THINGS,
    features_of,
    stage,
    things_in,
    tracecap,
    write_features,
    write_lines,
)
from models import FAMILIES, batch_of, criterion_of, random_model, random_samples

from tracecap import Regions, load
from tracecap.model.data import loader
from tracecap.model.data.order import batches_by_image
from tracecap.model.devices import Compute
from tracecap.model.families.registry import preset
from tracecap.model.losses.penalty import attention_penalty
from tracecap.model.run import Run
from tracecap.model.training.preparation import prepare
from tracecap.model.training.request import TrainRequest
from tracecap.model.training.schedule import Schedule
from tracecap.model.training.trainer import new_learner, training_batches

CPU = Compute.local("cpu")
TINY = {"model.width": 32, "model.embedding": 16, "model.dropout": 0, "train.batch_size": 12}
FLAGS = ["--preset=attention-penalty-small", *(f"--set={k}={v}" for k, v in TINY.items())]


def test_the_preset_has_the_papers_settings():
    paper = {
        **{"model.family": "lstm", "model.width": 1024, "model.embedding": 512},
        **{"train.learning_rate": 5e-4, "train.weight_decay": 0, "loss.penalty": 100},
        **{
            "loss.sharpness": 1,
            "decode.beam": 3,
            "data.max_tokens": 20 + 1,
            "data.min_count": 5 + 1,
        },
    }
    assert paper.items() <= preset("attention-penalty").flat().items()


def test_the_rate_falls_every_three_epochs_and_sampling_rises_every_five():
    schedule = Schedule(preset("attention-penalty").train, captions=1000)
    rates = [schedule.learning_rate(step) for step in (0, 29, 30, 60)]
    assert rates == pytest.approx([5e-4, 5e-4, 4e-4, 3.2e-4])
    shares = [schedule.sampling_rate(step) for step in (49, 50, 100, 250, 5000)]
    assert shares == pytest.approx([0, 0.05, 0.1, 0.25, 0.25])


def test_eq_6_on_paper():
    """The second word has no target, the third an empty one. The last column is a window."""
    attention = torch.tensor([[[0.4, 0.1, 0.5], [0.9, 0.1, 0.0], [0.5, 0.5, 0.0]]])
    scores = torch.tensor([[[3.0, 1.0], [1.0, 0.0], [0.0, 0.0]]])
    loss = attention_penalty(attention, scores, torch.tensor([[True, False, True]]))
    assert loss.item() == pytest.approx(-0.75 * math.log(0.8) - 0.25 * math.log(0.2))


@pytest.mark.parametrize(("sharpness", "first"), [(2, 0.9), (60, 1.0)])
def test_a_sharper_target_favours_its_peak_at_any_scale(sharpness, first):
    attention = torch.tensor([[[0.8, 0.2], [0.5, 0.5]]])
    scores = torch.tensor([[[0.03, 0.01], [0.0, 0.0]]])
    loss = attention_penalty(attention, scores, torch.tensor([[True, True]]), sharpness)
    assert loss.item() == pytest.approx(-first * math.log(0.8) - (1 - first) * math.log(0.2))


def test_lambda_weighs_eq_7s_sums():
    config, batch = FAMILIES["lstm"].changed({"loss.guidance": 0}), batch_of(random_samples(1))
    outputs = random_model(config)(batch)
    words = -outputs.logits.log_softmax(-1).gather(-1, batch.tokens[..., None]).sum()
    penalty = attention_penalty(outputs.attention, batch.scores, batch.guided).sum()
    torch.testing.assert_close(
        7 * criterion_of(config)(outputs, batch)["total"], words + 3 * penalty
    )


def test_scheduled_sampling_feeds_the_model_its_own_words():
    model, batch = random_model(FAMILIES["lstm"]), batch_of(random_samples(4))
    other = batch._replace(tokens=batch.tokens.flip(0))

    def logits(batch, share):
        torch.manual_seed(0)
        return model(batch, sampling=share).logits

    assert not torch.equal(logits(batch, 0), logits(other, 0))
    assert torch.equal(logits(batch, 1), logits(other, 1))


def test_an_epoch_has_every_caption_once_with_an_images_side_by_side():
    narratives = np.array([(image % 40,) for image in range(200)], [("image", int)])
    first, second = (np.concatenate(batches_by_image(narratives, 25, 0, epoch)) for epoch in (0, 1))
    assert sorted(first) == list(range(200))
    assert np.count_nonzero(np.diff(narratives["image"][first])) == 39
    assert first.tolist() != second.tolist()


@pytest.mark.parametrize("accumulate", [1, 3])
def test_an_image_is_read_once_for_all_its_captions(built, monkeypatch, accumulate):
    reads, read = [], loader.read_features
    monkeypatch.setattr(loader, "read_features", lambda *a: reads.append(a) or read(*a))
    settings = TINY | {"train.accumulate": accumulate}
    job = prepare(TrainRequest(store=built, preset="attention-penalty-small", settings=settings))
    [(batch, members)] = loader.stream(training_batches(job, CPU), [0], CPU.device)
    assert (len(members), len(reads)) == (12, 6)
    assert sum(len(batch.part(n, accumulate).scene.boxes) for n in range(accumulate)) == 6

    learner = new_learner(job, CPU)
    apart = batch._replace(scene=batch.scene.rows(batch.scene_of), scene_of=torch.arange(12))
    torch.testing.assert_close(learner.backward(batch), learner.backward(apart))


@pytest.mark.parametrize("pointed", ["cat", "dog"])
def test_the_lstm_learns_to_look_where_the_trace_was(pointed):
    """Only the traces differ, so without the penalty both would train one and the same model."""
    images = [image for image in range(90) if {0, 1} <= {*things_in(image)}]
    corners = {image: things_in(image).tolist().index(THINGS.index(pointed)) for image in images}
    seen, unseen = images[:-6], images[-6:]

    def narrative(image):
        x, y = (CORNERS[corners[image], :2] + 0.25).tolist()
        timed = [{"utterance": "pet", "start_time": 0, "end_time": 1}]
        said = {"caption": "pet", "timed_caption": timed, "traces": [[{"x": x, "y": y, "t": 0}]]}
        return {"image_id": str(image), "annotator_id": 0} | said

    stage("import-features", write_features(Path("f.tsv"), seen))
    write_lines(Path("n.jsonl"), map(narrative, seen))
    stage("build-supervision", "--annotations=train=n.jsonl")
    tracecap("train", *FLAGS, "--steps=40", "--set=train.learning_rate=2e-2")
    assert Run.open(Path("run")).record.config.data.source == "trace"
    captioner = load("run")
    for image in unseen:
        features = features_of(image)
        caption = captioner.caption(Regions(np.float32(CORNERS[: len(features)]), features))
        assert caption.text == "Pet"
        assert caption.attention[0, corners[image]] > 0.9
