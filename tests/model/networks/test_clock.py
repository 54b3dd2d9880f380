"""The clock: where on the trace the decoder is."""

import math
from pathlib import Path

import numpy as np
import pytest
import torch
from made import TINY, as_json, narrative, stage, tracecap, write_lines
from models import FAMILIES, batch_of, random_model, random_samples

from tracecap.model.data.sample_shard import token_times
from tracecap.model.data.samples import Sample
from tracecap.model.losses.duration import duration_loss
from tracecap.model.networks.clock import EncodedTrace, starts
from tracecap.model.run import Run
from tracecap.model.training.preparation import prepare
from tracecap.model.training.request import TrainRequest


def test_a_token_begins_when_those_before_it_end():
    assert starts(torch.tensor([[1.0, 0.5, 2.0]]).log()).tolist() == [[0, 1, 1.5]]


def test_durations_are_learnt_as_their_mean():
    guess = torch.tensor(math.log(3.0), requires_grad=True)
    duration_loss(guess.expand(1, 4), torch.tensor([[0, 1, 8, math.nan]])).backward()
    assert guess.grad == pytest.approx(0, abs=1e-5)


def test_tokens_share_their_utterance_and_a_pause_goes_to_the_word_before():
    times = token_times(np.array([0, 0, 2]), np.array([0.0, 2, 5]), np.array([2.0, 3, 6]))
    assert times.tolist() == [[0, 1], [1, 4], [5, 1]]


def test_times_are_read_from_the_store_in_windows(built):
    corpus = prepare(TrainRequest(store=built, preset="tracecap-small", settings={})).training
    sample = corpus.read_shard(0, timed=True)[0]  # an utterance takes 0.3 s, and τ is 0.4
    assert sample.token_time[:5, 0] == pytest.approx([0, 0.75, 1.5, 2.25, 2.625])


def test_a_trace_without_timed_words_gives_no_times(corpus, tmp_path):
    record = narrative(0)
    del record["timed_caption"]
    stage("import-features", corpus / "features.tsv")
    stage("build-supervision", f"--annotations=train={write_lines(tmp_path / 'n.jsonl', [record])}")
    job = prepare(
        TrainRequest(store=Path("store"), preset="tracecap-small", settings={"data.min_count": 1})
    )
    assert job.training.read_shard(0, timed=True)[0].token_time is None


def test_the_decoder_is_drawn_to_the_region_under_its_place():
    inside = torch.eye(2).repeat_interleave(10, 0)[None]
    states, mask = torch.zeros(1, 20, 16), torch.ones(1, 1, 1, 22) > 0
    trace = EncodedTrace(states, inside, torch.tensor([[20]]), mask, states)
    _, bias = random_model(FAMILIES["tracecap"]).clock(torch.tensor([[2.5, 15.5, 99]]), trace)
    assert bias[0, 0, :, :2].argmax(-1).tolist() == [0, 1, 1]
    assert bias[0, 0, :, 2:].argmax(-1).tolist() == [2, 15, 19]


def test_times_move_with_their_sentences():
    owners, time = np.array([0, 1, 1, 2, 2, 2]), np.array([[0.5, 1], [1.25, 2], [4, 1]])
    windows = np.arange(6)[:, None].repeat(5, 1)
    sample = Sample(np.arange(3), np.arange(3), np.arange(3), windows, owners, None, None, time)
    moved = sample.reordered(np.array([1, 2, 0]))
    assert moved.tokens.tolist() == [2, 0, 1]
    assert moved.token_time.tolist() == [[1, 1], [3.5, 1], [4.25, 2]]


@pytest.mark.parametrize("family", ["tracecap", "plain clock"])
def test_a_references_timing_is_not_seen_at_test_time(family):
    model, batch = random_model(FAMILIES[family]), batch_of(random_samples(3))
    late = batch._replace(starts=batch.starts + 2, durations=batch.durations * 2)
    assert torch.equal(model(batch).logits, model(late).logits)


def test_a_scene_without_a_trace_reads_the_same_in_any_company():
    model, samples = random_model(FAMILIES["tracecap"]), random_samples(3)
    samples[0] = (samples[0][0].without_trace(), *samples[0][1:])
    alone = model(batch_of(samples[:1])).logits[0]
    torch.testing.assert_close(model(batch_of(samples)).logits[0, : len(alone)], alone)


def test_it_learns_the_task_and_how_long_words_take(built):
    """In so few steps, the same model without a clock is still guessing the things' names."""
    settings = {
        **{"model.encoder_layers": 1, "model.decoder_layers": 1, "model.dropout": 0},
        **{"train.learning_rate": 1e-2, "train.self_critical": 0, "data.holdout": 0},
        "model.pace": False,  # with which a word's usual duration is only one factor of its own
    }
    flags = [*TINY, "--preset=tracecap-small", *(f"--set={k}={v}" for k, v in settings.items())]
    tracecap("train", "--store", built, "--steps=150", *flags)
    assert as_json("evaluate", "--no-meteor", "--reverse")["BLEU-4"] > 90
    run = Run.open(Path("run"))
    tokens = torch.tensor([run.vocabulary.tokens.index(word) for word in ("is", ".")])
    learnt = run.trained_model().clock.log_durations(tokens).exp()
    assert learnt.tolist() == pytest.approx([0.75, 0.375], abs=0.05)
