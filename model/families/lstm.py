"""The attention-penalty paper's family: its preset, and a small version for a CPU."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tracecap.errors import TracecapError
from tracecap.model.config import Config
from tracecap.model.families.family import Family

if TYPE_CHECKING:
    from tracecap.model.networks.network import Network

_PAPER = {
    "model.width": 1024,
    "model.embedding": 512,
    "model.dropout": 0.5,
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
_SMALL = {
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


def _network(config: Config, feature_width: int, vocabulary_size: int) -> Network:
    from tracecap.model.networks.updown import UpDown

    return UpDown(config.model, feature_width, vocabulary_size)


def _check(config: Config) -> None:
    if config.train.compile:
        raise TracecapError("train.compile would compile the LSTM anew for each length of text.")


FAMILY = Family(
    network=_network,
    presets={"attention-penalty": _PAPER, "attention-penalty-small": _PAPER | _SMALL},
    check=_check,
    summary=lambda config: "Up-Down LSTM",
)
