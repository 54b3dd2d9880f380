"""The batched, cached search against one that takes an image at a time and caches nothing."""

import itertools
import math
from collections import Counter

import pytest
import torch
from models import FAMILIES, WORDS, batch_of, random_model, random_samples

from tracecap.errors import TracecapError
from tracecap.model.config import DecodeConfig
from tracecap.model.decoding.search import search
from tracecap.model.families.registry import preset
from tracecap.model.text.vocabulary import END, UNKNOWN

ALLOWED = [END, *range(UNKNOWN + 1, WORDS)]


@pytest.fixture(scope="module")
def model():
    """Sharp enough that captions differ from image to image, and end at different lengths."""
    model = random_model()
    with torch.no_grad():
        for block in model.decoder:
            block.cross.out.weight *= 8
        model.head.weight *= 3
    return model


@torch.no_grad()
def next_log_probs(model, sample, prefix):
    batch = batch_of([sample])
    tokens = torch.tensor([[*prefix, END]])
    batch = batch._replace(tokens=tokens, token_sentence=torch.zeros_like(tokens))
    return model(batch).logits[0, -1].log_softmax(-1).tolist()


def repeats(tokens, n):
    grams = list(zip(*(tokens[i:] for i in range(n)), strict=False))
    return len(set(grams)) < len(grams)


def uncached(model, sample, config, max_tokens):
    beams, best = [(0.0, [])], (-math.inf, None)
    for length in range(1, max_tokens + 1):
        options = [END] if length == max_tokens else ALLOWED[length <= config.min_tokens :]
        candidates = []
        for score, prefix in beams:
            log_probs = next_log_probs(model, sample, prefix)
            candidates += [(score + log_probs[token], [*prefix, token]) for token in options]
        candidates = sorted(
            (c for c in candidates if not repeats(c[1], config.no_repeat_ngram)), reverse=True
        )
        scale = length**-config.length_penalty
        best = max(
            [best, *((s * scale, c[:-1]) for s, c in candidates[: config.beam] if c[-1] == END)]
        )
        beams = [candidate for candidate in candidates if candidate[1][-1] != END][: config.beam]
        if not beams or beams[0][0] * scale <= best[0]:
            break
    return best[1]


@pytest.mark.parametrize(
    "config",
    [
        DecodeConfig(),
        DecodeConfig(no_repeat_ngram=1),
        DecodeConfig(beam=3),
        DecodeConfig(beam=3, no_repeat_ngram=2, min_tokens=5),
        DecodeConfig(beam=4, no_repeat_ngram=3, length_penalty=1.0),
        DecodeConfig(beam=20, min_tokens=3),
    ],
    ids=str,
)
def test_it_equals_uncached_decoding(model, config):
    samples = random_samples(8)
    found = search(model, batch_of(samples).scene, config, 12)
    assert found == [uncached(model, sample, config, 12) for sample in samples]
    assert len({tuple(caption) for caption in found}) > 1
    assert not any(repeats(caption, config.no_repeat_ngram) for caption in found)


@pytest.mark.parametrize("family", ["tracecap", "plain clock", "lstm"])
@pytest.mark.parametrize("beam", [1, 3])
def test_every_family_equals_its_uncached_decoding(family, beam):
    model, samples = random_model(FAMILIES[family]), random_samples(6, proper=family == "tracecap")
    samples[2] = (samples[2][0].without_trace(), *samples[2][1:])
    with torch.no_grad():
        # The pace is an exponent: sharpened, it would run the clock past float32's precision.
        for name, weight in model.named_parameters():
            if weight.ndim > 1 and not name.startswith("pace."):
                weight *= 4
    config = DecodeConfig(beam=beam, min_tokens=5, no_repeat_ngram=2, length_penalty=1.0)
    found = search(model, batch_of(samples).scene, config, 10)
    assert found == [uncached(model, sample, config, 10) for sample in samples]
    assert len({tuple(caption) for caption in found}) > 2


def test_a_beam_wide_enough_finds_the_most_probable_caption(model):
    [sample] = random_samples(1)

    def log_probability(caption):
        return sum(
            next_log_probs(model, sample, caption[:i])[t] for i, t in enumerate([*caption, END])
        )

    captions = [list(caption) for caption in itertools.product(ALLOWED[1:], repeat=2)]
    config = DecodeConfig(beam=len(captions), min_tokens=2)
    assert search(model, batch_of([sample]).scene, config, 3) == [
        max(captions, key=log_probability)
    ]


def test_finished_images_leave_the_batch_and_beams_share_their_keys(model):
    shapes = []
    hook = model.decoder[0].cross.register_forward_pre_hook(
        lambda _, inputs: shapes.append((*inputs[0].shape[:2], len(inputs[1].keys)))
    )
    found = search(
        model,
        batch_of(random_samples(8)).scene,
        DecodeConfig(beam=3, length_penalty=1.0, no_repeat_ngram=2),
        12,
    )
    hook.remove()
    assert shapes[:2] == [(8, 1, 8), (8, 3, 8)]
    assert len({len(caption) for caption in found}) > 1
    assert shapes[-1][0] == shapes[-1][2] < 8


def test_sampling_follows_the_models_distribution(model):
    [sample], config = random_samples(1), DecodeConfig(temperature=2.0)
    scene = batch_of([sample] * 4000).scene
    found = search(model, scene, config, 4, torch.Generator().manual_seed(0))
    assert found == search(model, scene, config, 4, torch.Generator().manual_seed(0))
    first = Counter(caption[0] for caption in found)
    expected = (torch.tensor(next_log_probs(model, sample, []))[ALLOWED[1:]] / 2).softmax(0)
    assert [first[token] / 4000 for token in ALLOWED[1:]] == pytest.approx(
        expected.tolist(), abs=0.03
    )


def test_sampling_takes_the_place_of_a_presets_beams():
    config = preset("tracecap")
    assert config.decode.beam == config.for_decoding({"decode.temperature": "0"}).decode.beam == 3
    assert config.for_decoding({"decode.temperature": ".7"}).decode.beam == 1
    with pytest.raises(TracecapError, match="needs decode"):
        config.for_decoding({"decode.temperature": 1, "decode.beam": 3})
