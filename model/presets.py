"""The presets: each paper's settings, our own, and a small version of each for a CPU."""

from __future__ import annotations

from tracecap.errors import TracecapError, nearest
from tracecap.model.config import Config

_LOOPCAG = Config()

_SMALL_TRANSFORMER = {
    "model.width": 128,
    "model.heads": 4,
    "model.feed_forward": 256,
    "model.dropout": 0.0,
    "data.min_count": 5,
    "train.steps": 3000,
    "train.batch_size": 16,
    "train.learning_rate": 2e-3,
    "train.warmup": 0.1,
    # Only at the end: on a small held-out set, CIDEr-D is noisy enough to prefer weights from
    # before the learning rate has decayed.
    "train.validate_every": 1_000_000,
    "train.checkpoint_every": 250,
}

_ATTENTION_PENALTY = Config().changed(
    {
        "model.family": "lstm",
        "model.width": 1024,
        "model.embedding": 512,
        "model.dropout": 0.5,
        "model.trace": False,
        "loss.guidance": 0,
        "loss.penalty": 100,
        "data.max_tokens": 21,  # 20, and the end token
        "data.min_count": 6,
        "data.by_image": True,
        "train.steps": 170_000,  # 30 epochs of the Karpathy split
        "train.batch_size": 100,
        "train.learning_rate": 5e-4,
        "train.beta2": 0.999,
        "train.weight_decay": 0,
        "train.warmup": 0,
        "train.decay": "epochs",
        "train.scheduled_sampling": 0.25,
        "decode.beam": 3,
    }
)

_SMALL_LSTM = {
    "model.width": 128,
    "model.embedding": 64,
    "model.dropout": 0.2,
    "loss.penalty": 2,
    "loss.sharpness": 6,
    "data.min_count": 2,
    "train.steps": 600,
    "train.batch_size": 30,
    "train.learning_rate": 8e-3,
    "train.warmup": 0.05,
    "train.decay": "cosine",
    "train.validate_every": 1_000_000,
    "train.checkpoint_every": 100,
}

_TRACECAP = _LOOPCAG.changed(
    {
        "model.clock": True,
        "data.drop_trace": 0.1,
        "train.self_critical": 0.08,
        "train.order_reward": 1.5,
        "decode.word_penalty": 0.5,
        "decode.phrase_penalty": 5,
        "decode.whole_sentences": True,
    }
)

DEFAULT = "tracecap"
PRESETS = {
    "tracecap": _TRACECAP,
    "tracecap-small": _TRACECAP.changed(
        _SMALL_TRANSFORMER | {"train.steps": 3250, "train.self_critical_learning_rate": 2e-4}
    ),
    "loopcag": _LOOPCAG,
    "loopcag-small": _LOOPCAG.changed(_SMALL_TRANSFORMER),
    "attention-penalty": _ATTENTION_PENALTY,
    "attention-penalty-small": _ATTENTION_PENALTY.changed(_SMALL_LSTM),
}


def preset(name: str) -> Config:
    if name not in PRESETS:
        raise TracecapError(f"There is no preset '{name}'. {nearest(name, PRESETS)}")
    return PRESETS[name]
