"""Random models and batches, with no store behind them."""

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from tracecap.model.config import Config, ModelConfig
from tracecap.model.data.batch import collate
from tracecap.model.data.samples import Sample
from tracecap.model.families.registry import family_named
from tracecap.model.losses.criterion import Criterion

WORDS, FEATURES = 12, 6
SMALL = Config(model=ModelConfig(width=16, heads=2, feed_forward=16, dropout=0))
FAMILIES = {
    "loopcag": SMALL,
    "tracecap": SMALL.changed({"model.clock": True, "model.pace": True, "model.pointing": True}),
    "plain clock": SMALL.changed({"model.clock": True}),
    "lstm": SMALL.changed(
        {"model.family": "lstm", "model.trace": False, "model.embedding": 8, "loss.penalty": 3}
    ),
}


def random_model(config=SMALL, seed=0):
    torch.manual_seed(seed)
    model = family_named(config.model.family).network(config, FEATURES, WORDS).eval()
    if config.model.clock:
        torch.nn.init.normal_(model.clock.log_duration, std=0.5)
    if config.model.pace:
        torch.nn.init.normal_(model.pace.token)
    return model


def criterion_of(config):
    return Criterion(config.loss, 7, family_named(config.model.family).losses)


def _proper(boxes):
    return np.hstack([np.sort(boxes[:, :4].reshape(-1, 2, 2), 1).reshape(-1, 4), boxes[:, 4:]])


def random_samples(count, seed=0, proper=False):
    """(sample, boxes, features), each with its own numbers of tokens, windows and regions.

    Only `proper` boxes have their corners in order, and so can overlap.
    """
    rng, samples = np.random.default_rng(seed), []
    for tokens, windows, regions in rng.integers(3, 10, (count, 3)):
        sample = Sample(
            tokens=rng.integers(4, WORDS, tokens),
            token_utterance=np.arange(tokens),
            utterance_sentence=np.arange(tokens) // 3,
            windows=rng.random((windows, 5), np.float32),
            window_sentence=np.arange(windows) // 2,
            scores=rng.random((tokens, regions)).astype(np.float16),
            token_time=np.column_stack([np.arange(tokens) * 0.7, np.full(tokens, 0.7)]),
        )
        boxes = rng.random((regions, 4))
        if proper:
            boxes, sample = _proper(boxes), sample._replace(windows=_proper(sample.windows))
        samples.append((sample, boxes, rng.normal(size=(regions, FEATURES))))
    return samples


def batch_of(triples, content=None):
    samples, boxes, features = zip(*triples, strict=True)
    content = np.arange(WORDS) > 5 if content is None else content
    batch = collate(samples, boxes, np.ones(len(samples)), content, SMALL.data)
    return batch.with_features(pad_sequence([torch.tensor(f).half() for f in features], True))
