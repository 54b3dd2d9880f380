"""A pretrained model with adapters: a preset for a GPU, and a small one for a CPU."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tracecap.errors import TracecapError
from tracecap.model.config import Config
from tracecap.model.families import transformer
from tracecap.model.families.family import Family

if TYPE_CHECKING:
    from tracecap.files.hub import ModelFiles
    from tracecap.model.networks.network import Network

DECODE = {"decode.beam": 3, "decode.length_penalty": 1.5}
"""For a whole picture. They are all that its search takes."""
_PRETRAINED = DECODE | {
    "model.rank": 16,
    "model.dropout": 0.0,
    "loss.sharpness": 6,
    "data.by_image": True,
    # A step then learns from a few sentences of a long narrative, and from others the next time.
    "data.shuffle_sentences": 1,
    "data.max_tokens": 64,
    "train.steps": 10_000,
    "train.batch_size": 60,
    "train.learning_rate": 2e-4,
    "train.weight_decay": 0,
    "train.validate_every": 1000,
    "train.checkpoint_every": 250,
}
_SMALL = {
    "model.rank": 8,
    "data.max_tokens": 40,
    "data.holdout": 0.1,
    "data.max_holdout": 16,
    "train.steps": 50,
    "train.batch_size": 15,
    "train.accumulate": 3,
    "train.learning_rate": 5e-4,
    "train.warmup": 0.1,
    "train.log_every": 5,
    "train.validate_every": 25,
    "train.checkpoint_every": 10,
}
_FOR_TARGETS = {
    "trace": {"loss.guidance": 1, "loss.contrastive": 0.1, "loss.penalty": 0},
    "gradcam": {"loss.guidance": 0, "loss.contrastive": 0, "loss.penalty": 0.5},
}
_UNSUPPORTED = (
    *("model.clock", "model.pace", "model.pointing"),
    *("train.compile", "train.scheduled_sampling", "train.self_critical"),
)


def _adapt(config: Config, base: ModelFiles) -> Network:
    from tracecap.model.adapters.network import Adapted

    return Adapted(config, base)


def _check(config: Config) -> None:
    changed = dict(config.flat().items() - Config().flat().items())
    unused = [name for name in changed if name.startswith("decode.") and name not in DECODE]
    for name in (*filter(changed.get, _UNSUPPORTED), *unused):
        raise TracecapError(f"{name} is for models that are trained from scratch. Leave it out.")


FAMILY = Family(
    adapt=_adapt,
    presets={"pretrained": _PRETRAINED, "pretrained-small": _PRETRAINED | _SMALL},
    losses=transformer.FAMILY.losses,
    reads_trace=True,
    targets="trace",
    for_targets=_FOR_TARGETS,
    check=_check,
    summary=lambda config: f"SmolVLM with adapters of rank {config.model.rank}",
)
