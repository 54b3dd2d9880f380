"""LoopCAG's family: the paper's presets, our own, and a small version of each for a CPU."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from tracecap.errors import TracecapError
from tracecap.model.config import Config
from tracecap.model.families.family import Family

if TYPE_CHECKING:
    from torch import Tensor

    from tracecap.model.data.batch import Batch, Outputs
    from tracecap.model.networks.network import Network

_SMALL = {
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
_TRACECAP = {
    "model.clock": True,
    "model.pace": True,
    "model.pointing": True,
    "data.drop_trace": 0.1,
    "train.self_critical": 0.08,
    "train.order_reward": 1.5,
    "decode.beam": 3,
    "decode.length_penalty": 1,
    "decode.word_penalty": 1,
    "decode.phrase_penalty": 5,
    "decode.whole_sentences": True,
}
_PRESETS: dict[str, dict] = {
    "loopcag": {},
    "loopcag-small": _SMALL,
    # With four samples beside each caption, a fifth of the batch is as many as an ordinary step's.
    "tracecap": _TRACECAP | {"train.self_critical_parts": 5},
    "tracecap-small": (
        _TRACECAP | _SMALL | {"train.steps": 3250, "train.self_critical_learning_rate": 2e-4}
    ),
}


def _network(config: Config, feature_width: int, vocabulary_size: int) -> Network:
    from tracecap.model.networks.loopcag import LoopCAG

    return LoopCAG(config, feature_width, vocabulary_size)


def _losses(outputs: Outputs, batch: Batch, mean_tokens: float) -> dict[str, Tensor]:
    from tracecap.model.losses.contrast import contrastive_loss
    from tracecap.model.losses.duration import duration_loss

    each = {}
    if outputs.similarity is not None:
        each["contrastive"] = contrastive_loss(outputs.similarity, batch.paired)
    if outputs.log_durations is not None:
        wanted = batch.durations if outputs.behind is None else batch.durations + outputs.behind
        each["duration"] = duration_loss(outputs.log_durations, wanted) / mean_tokens
    return each


def _check(config: Config) -> None:
    if config.model.width % math.lcm(2, config.model.heads):
        raise TracecapError(
            f"model.width ({config.model.width}) must be even and a multiple of model.heads "
            f"({config.model.heads})."
        )
    if config.train.scheduled_sampling:
        raise TracecapError("train.scheduled_sampling needs model.family=lstm.")


FAMILY = Family(
    network=_network,
    presets=_PRESETS,
    losses=_losses,
    reads_trace=True,
    targets="trace",
    check=_check,
    summary=lambda config: f"{config.model.encoder_layers} + {config.model.decoder_layers} layers",
)
