"""All that the rest of tracecap knows of a kind of captioner."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from tracecap.model.config import Config

if TYPE_CHECKING:  # settings are checked without torch, which takes seconds to import
    from tracecap.files.hub import ModelFiles
    from tracecap.model.losses.criterion import Losses
    from tracecap.model.networks.network import Network


@dataclass(frozen=True, kw_only=True)
class Family:
    """A kind of captioner. Another package adds one as an entry point in `tracecap.families`."""

    network: Callable[[Config, int, int], Network] | None = None
    """Makes an untrained one, given the features' width and the vocabulary's size."""
    adapt: Callable[[Config, ModelFiles], Network] | None = None
    """In place of `network`: wraps the pretrained model that made the features. Not public."""
    presets: Mapping[str, Mapping[str, object]]
    """For each, the settings that differ from the defaults, by dotted name."""
    losses: Losses | None = None
    """Its own, besides those on words and on attention, which every family has."""
    reads_trace: bool = False
    targets: Literal["trace", "gradcam"] = "gradcam"
    """The attention targets that it takes from a store that has both kinds."""
    for_targets: Mapping[str, Mapping[str, object]] = field(default_factory=dict)
    """For each kind of target, settings that replace the preset's unless the user gives them."""
    check: Callable[[Config], None] = lambda config: None
    """Raises a TracecapError for settings that it cannot work with."""
    summary: Callable[[Config], str] = lambda config: config.model.family
    """A few words on the network, for a report."""
