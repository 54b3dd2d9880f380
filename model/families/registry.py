"""Families and presets by name: our own, and those that other packages add."""

from collections.abc import Iterable, Mapping

from tracecap.errors import TracecapError, nearest
from tracecap.files.plugins import Registry
from tracecap.model.config import Config
from tracecap.model.families.family import Family

DEFAULT_PRESET = "tracecap"
_BUILT_IN = {
    "transformer": "tracecap.model.families.transformer:FAMILY",
    "lstm": "tracecap.model.families.lstm:FAMILY",
    "pretrained": "tracecap.model.families.pretrained:FAMILY",
}
FAMILIES = Registry("tracecap.families", "model family", _BUILT_IN)


def family_named(name: str) -> Family:
    if not isinstance(family := FAMILIES[name], Family):
        raise TracecapError(f"The model family '{name}' is {family!r}, not a tracecap.Family.")
    return family


def preset(name: str, changes: Mapping[str, object] = {}) -> Config:
    # Other packages are imported only if need be: one may be slow, or broken.
    likely = [each for each in FAMILIES.names() if each in _BUILT_IN or name.startswith(each)]
    if name not in (owners := _owners(likely)):
        owners = _owners(FAMILIES.names())
    if name not in owners:
        raise TracecapError(
            f"There is no preset '{name}'. {nearest(name, owners)} "
            "If another package adds it, install that package."
        )
    family = family_named(owners[name])
    own = {"model.family": owners[name], "model.trace": family.reads_trace}
    return checked(Config().changed({**own, **family.presets[name]}).changed(changes))


def checked(config: Config) -> Config:
    """The same settings, if their family can be trained with them."""
    family = family_named(name := config.model.family)
    if config.model.trace and not family.reads_trace:
        raise TracecapError(f"The model family '{name}' reads no trace. Set model.trace=false.")
    if config.model.trace and config.data.by_image and not family.adapt:
        raise TracecapError(
            "With data.by_image captions share a picture, but each has its own trace. "
            "Set that or model.trace to false."
        )
    family.check(config)
    return config


def _owners(families: Iterable[str]) -> dict[str, str]:
    """The family of each of their presets."""
    owners: dict[str, str] = {}
    for family in families:
        for name in family_named(family).presets:
            if owners.setdefault(name, family) != family:
                raise TracecapError(
                    f"The model families '{owners[name]}' and '{family}' both have a preset "
                    f"'{name}'. Uninstall the package of '{family}'."
                )
    return owners
