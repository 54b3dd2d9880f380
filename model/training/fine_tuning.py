"""`train --init-from`: a new run that starts from another's weights, with its words and more."""

import logging

import torch

from tracecap.errors import TracecapError
from tracecap.model.config import MACHINE, Config
from tracecap.model.families.registry import family_named
from tracecap.model.networks.network import Network
from tracecap.model.run import Run

_STEPS = 500
# For a small collection, whatever the parent was trained on.
SETTINGS = {
    "data.source": "auto",
    "data.min_count": 2,
    "train.steps": _STEPS,
    "train.warmup": 0.1,
    "train.decay": "cosine",
    "train.self_critical": 0,
}
_SLOWER = 4
_SWITCHES = ("dropout", "trace", "clock", "pace", "pointing")  # the others shape the weights

log = logging.getLogger(__name__)


def fine_tuning_config(parent: Config) -> Config:
    """How the parent was carried out, such as on which device, is not inherited."""
    usual = {key: value for key, value in Config().flat().items() if key in MACHINE}
    slower = {"train.learning_rate": parent.train.learning_rate / _SLOWER}
    # Adapters need few steps, and each is slow.
    adapts = family_named(parent.model.family).adapt
    shorter = {"train.steps": min(parent.train.steps, _STEPS)} if adapts else {}
    return parent.changed(SETTINGS | usual | slower | shorter)


def check_inheritable(parent: Run, child: Run) -> None:
    if parent.folder.resolve() == child.folder.resolve():
        raise TracecapError(f"--init-from and --run are both {child.folder}. Name a new --run.")
    old, new = parent.record, child.record
    for name, before in vars(old.config.model).items():
        if name not in _SWITCHES and before != (now := getattr(new.config.model, name)):
            raise TracecapError(
                f"{parent.folder} has model.{name}={before}, and its weights do not fit {now}. "
                "Leave out --preset and that setting, or --init-from."
            )
    if old.base and new.base and old.base.digest != new.base.digest:
        raise TracecapError(
            f"{parent.folder} adapts {old.base.name}, and the features {new.features.name} in "
            f"{new.store} were made by another encoder, that of {new.base.name}. Extract them "
            f"with --weights {old.base.name}."
        )
    if old.features.width != new.features.width:
        raise TracecapError(
            f"{parent.folder} reads features of width {old.features.width}, and "
            f"{new.features.name} in {new.store} has {new.features.width}. Extract them as "
            f"{old.features.name} was."
        )
    if new.config.model.trace and not new.base and old.tau_ms != new.tau_ms:
        log.warning(
            f"{parent.folder} had τ = {old.tau_ms / 1000:g}, so it has to learn a new pace."
        )
    if old.features.name != new.features.name:
        log.warning(
            f"{parent.folder} was trained on the features {old.features.name}, and these are "
            f"{new.features.name}. The more they differ, the more it has to learn again."
        )


@torch.no_grad()
def inherit(model: Network, parent: Run) -> None:
    """Copy the parent's weights. New words come last, so they keep their fresh rows, as does any
    part that the parent lacks."""
    trained = {
        name.removeprefix("model."): value for name, value in parent.weights_in(None).items()
    }
    own = model.state_dict()
    for name in trained.keys() & own.keys():
        own[name][tuple(map(slice, trained[name].shape))] = trained[name]
    if parent.base:
        return
    # A new word starts as unlikely as the parent's rarest, and not at a trained model's zero.
    own["head.bias"][len(parent.vocabulary) :] = trained["head.bias"].min()
    own["head.weight"][len(parent.vocabulary) :] += trained["head.weight"].mean(0)
