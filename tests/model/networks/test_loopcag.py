"""LoopCAG's equations on paper, and what its outputs may not depend on."""

import math

import numpy as np
import pytest
import torch
from models import FAMILIES, SMALL, batch_of, criterion_of, random_model, random_samples

from tracecap.errors import TracecapError
from tracecap.model.data.samples import Sample
from tracecap.model.decoding.captioning import _caption, place_words
from tracecap.model.families.registry import preset
from tracecap.model.losses.contrast import contrastive_loss
from tracecap.model.losses.guidance import guidance_loss
from tracecap.model.networks.layers import CrossAttention, join_heads
from tracecap.model.text.vocabulary import END, SPECIAL, UNKNOWN, Vocabulary, detokenize


def test_the_preset_has_the_papers_settings():
    paper = {
        **{"model.width": 768, "model.encoder_layers": 2, "model.decoder_layers": 2},
        **{"model.heads": 8, "model.feed_forward": 768, "model.dropout": 0.1},
        **{"train.learning_rate": 7e-4, "train.beta1": 0.9, "train.beta2": 0.99},
        **{"train.batch_size": 256, "train.steps": 150_000, "data.max_tokens": 225},
    }
    assert paper.items() <= preset("loopcag").flat().items()
    for name in ("loopcag", "loopcag-small"):
        config = preset(name)
        assert not (config.model.clock or config.train.self_critical)


@pytest.mark.parametrize(
    ("setting", "complaint"),
    [
        ({"train.batchsize": "8"}, "Did you mean 'train.batch_size'"),
        ({"train.batch_size": "0"}, "train.batch_size cannot be '0'"),
        ({"model.trace": "maybe"}, "model.trace cannot be 'maybe'"),
        ({"loss.guidance": "inf"}, "must be finite"),
        ({"model.width": "100"}, "multiple of model.heads"),
        ({"model.family": "lstm"}, "reads no trace"),
        ({"data.by_image": "true"}, "each has its own trace"),
        ({"train.scheduled_sampling": "0.2"}, "needs model.family=lstm"),
    ],
)
def test_bad_settings(setting, complaint):
    with pytest.raises(TracecapError, match=complaint):
        preset("loopcag", setting)


def test_eq_6_on_paper():
    """Two regions standardise to ±1. The window, the padding and the stop word are ignored."""
    attention = torch.tensor([[[0.6, 0.1, 0.0, 0.3], [0.1, 0.2, 0.0, 0.7]]])
    scores = torch.tensor([[[1.0, 0.5, 0.0], [1.0, 1.0, 0.0]]])
    loss = guidance_loss(
        attention, scores, torch.tensor([[True, False]]), torch.tensor([[True, True, False]])
    )
    a = 1 / (1 + math.exp(-1))
    expected = (-math.log(a) - 0.5 * (0.5 * math.log(1 - a) + 0.5 * math.log(a))) / 2
    assert loss.item() == pytest.approx(expected, abs=1e-4)


def test_eq_7_on_paper():
    similarity = torch.tensor([[0.9, 0.1, 5.0], [0.4, 0.2, 5.0], [5.0, 5.0, 5.0]]).expand(2, 3, 3)
    paired = torch.tensor([[True, True, False], [True, False, False]])
    expected = (math.log(1 + math.exp(0.1 - 0.9)) + math.log(1 + math.exp(0.4 - 0.2))) / 2
    assert contrastive_loss(similarity, paired).tolist() == pytest.approx([expected, 0])


def test_recomputed_attention_is_what_the_fused_kernel_used():
    torch.manual_seed(0)
    cross, mask = CrossAttention(SMALL.model), torch.tensor([True, True, False])[None, None, None]
    memory = cross.remember(torch.randn(1, 3, 16), mask)
    output, queries = cross(torch.randn(1, 5, 16), memory)
    torch.testing.assert_close(
        cross.out(join_heads(cross.weights(queries, memory) @ memory.values)), output
    )


@pytest.mark.parametrize(
    ("family", "losses"),
    [
        ("loopcag", {"guidance", "contrastive"}),
        ("tracecap", {"guidance", "contrastive", "duration"}),
        ("lstm", {"guidance", "penalty"}),
    ],
)
def test_losses_do_not_depend_on_padding(family, losses):
    model, samples = random_model(FAMILIES[family]), random_samples(6)
    criterion = criterion_of(FAMILIES[family])
    together = criterion(model(batch := batch_of(samples)), batch)
    alone = [criterion(model(batch := batch_of([sample])), batch) for sample in samples]
    assert together.keys() == {"generation", "total"} | losses
    for name, loss in together.items():
        assert loss > 0
        torch.testing.assert_close(loss, sum(each[name] for each in alone))


@pytest.mark.parametrize("family", FAMILIES)
def test_every_weight_learns_under_autocast(family):
    model, batch = random_model(FAMILIES[family]).train(), batch_of(random_samples(3, proper=True))
    with torch.autocast("cpu", torch.bfloat16):
        losses = criterion_of(FAMILIES[family])(model(batch, sampling=0.5), batch)
    losses["total"].backward()
    assert not [name for name, weight in model.named_parameters() if not weight.grad.any()]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_position_sees_only_earlier_tokens(family):
    model, batch = random_model(FAMILIES[family]), batch_of(random_samples(3))
    changed = batch._replace(tokens=batch.tokens.clone().index_fill_(1, torch.tensor(2), 9))
    before, after = model(batch).logits, model(changed).logits
    torch.testing.assert_close(before[:, :3], after[:, :3])
    assert not torch.allclose(before[:, 3], after[:, 3])


@pytest.mark.parametrize(
    ("switch", "losses"),
    [
        ({}, {"guidance", "contrastive"}),
        ({"loss.guidance": 0}, {"contrastive"}),
        ({"loss.contrastive": 0}, {"guidance"}),
        ({"model.trace": False}, {"guidance"}),
    ],
)
def test_each_switch(switch, losses):
    config, batch = SMALL.changed(switch), batch_of(random_samples(4))
    model = random_model(config)
    found = criterion_of(config)(outputs := model(batch), batch)
    assert found.keys() - {"generation", "total"} == losses
    found["total"].backward()
    assert all(p.grad.abs().sum() > 0 for p in model.parameters() if p.requires_grad)
    elsewhere = batch._replace(scene=batch.scene._replace(windows=1 - batch.scene.windows))
    assert torch.equal(model(elsewhere).logits, outputs.logits) != config.model.trace


def test_only_content_words_with_points_are_guided():
    vocabulary = Vocabulary([*SPECIAL, "a", "cat", "sofa", "."])
    scores = np.array([[1, 0], [np.nan, np.nan]], np.float16)
    tokens = np.array([4, 5, UNKNOWN, 6, 7])
    sample = Sample(
        tokens, np.array([0, 0, 0, 1, 0]), np.zeros(2, int), np.empty((0, 5)), np.empty(0), scores
    )
    batch = batch_of([(sample, np.zeros((2, 4)), np.zeros((2, 6)))], vocabulary.content)
    assert batch.tokens[0, -1] == END
    assert batch.guided.tolist() == [[False, True, False, False, False, False]]
    assert batch.scores[0, 1].tolist() == [1, 0]


def test_reversal_moves_sentences_with_their_windows():
    windows = np.arange(6)[:, None].repeat(5, 1)
    utterances, owners = np.array([0, 0, 1, 2, 2]), np.array([-1, 0, -1, 1, 1, -1])
    sample = Sample(np.arange(10, 15), utterances, np.array([0, 0, 1]), windows, owners, None)
    turned = sample.reversed()
    assert turned.tokens.tolist() == [13, 14, 10, 11, 12]
    assert turned.utterance_sentence[turned.token_utterance].tolist() == [0, 0, 1, 1, 1]
    assert turned.windows[:, 0].tolist() == [3, 4, 5, 0, 1, 2]
    assert turned.window_sentence.tolist() == [0, 0, -1, -1, 1, -1]


def test_text_from_tokens():
    assert (
        detokenize(["i", "see", "a", "cat", ",", "i", "think", ".", "it", "sits"])
        == "I see a cat, I think. It sits"
    )


def test_a_title_or_an_abbreviation_ends_no_sentence():
    tokens = "mrs . hale has pots , pans etc . in a box . ( it is old . ) is it ? yes".split()  # noqa: SIM905
    caption = _caption(tokens, [None] * len(tokens), np.zeros((1, 4)), np.ones((len(tokens), 1)))
    said = ["Mrs. hale has pots, pans etc. in a box.", "(it is old.)", "Is it?", "Yes"]
    assert (caption.sentences, caption.text) == (said, " ".join(said))


def test_words_are_placed_where_the_trace_is_in_their_region():
    left, right = [0, 0, 0.5, 1], [0.5, 0, 1, 1]
    windows = np.array([[x, 0.5, x, 0.5, 0] for x in (0.2, *[0.8] * 11)])
    boxes, content = np.array([right, left, left, right]), np.array([False, True, False, True])
    assert place_words(boxes, content, windows) == [0, 0, 7, 10]
