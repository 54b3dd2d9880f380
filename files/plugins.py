"""Things of one kind, by name: our own, and those that other packages add as entry points."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from tracecap.errors import TracecapError, nearest


@dataclass(frozen=True)
class Registry:
    group: str
    noun: str
    built_in: Mapping[str, str]
    """Each as "module:attribute", so that nothing is imported until it is asked for."""

    def names(self) -> list[str]:
        return [*dict.fromkeys([*self.built_in, *(each.name for each in self._added)])]

    def __getitem__(self, name: str) -> Any:
        added = {each.value: each for each in self._added if each.name == name}
        claims = [*([self.built_in[name]] if name in self.built_in else []), *added]
        if not claims:
            raise TracecapError(
                f"There is no {self.noun} '{name}'. {nearest(str(name), self.names())} "
                "If another package adds it, install that package."
            )
        if len(claims) > 1:
            raise TracecapError(
                f"Both {claims[0]} and {claims[1]} are the {self.noun} '{name}'. "
                f"Uninstall the package of {claims[1]}."
            )
        if not added:
            return EntryPoint(name, claims[0], self.group).load()
        try:
            return added[claims[0]].load()
        except Exception as error:  # another package's code may raise anything
            raise TracecapError(
                f"The {self.noun} '{name}' ({claims[0]}) cannot be loaded: {error!r}."
            ) from error

    @cached_property
    def _added(self) -> list[EntryPoint]:
        return list(entry_points(group=self.group))
