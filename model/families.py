"""Which network a config describes."""

from __future__ import annotations

from tracecap.model.config import Config
from tracecap.model.network import Network
from tracecap.model.networks.loopcag import LoopCAG
from tracecap.model.networks.updown import UpDown


def new_network(config: Config, feature_width: int, vocabulary_size: int) -> Network:
    if config.model.family == "lstm":
        return UpDown(config.model, feature_width, vocabulary_size)
    return LoopCAG(config, feature_width, vocabulary_size)
