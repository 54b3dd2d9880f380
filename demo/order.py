"""The demo's measure: does a caption name just the objects that the trace visited, in its order?"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tracecap.demo.collages import PHOTOGRAPHS


@dataclass(frozen=True)
class OrderRate:
    collages: int
    traces: int
    followed: int
    chance: float
    """The rate of a guesser who is told how many objects each trace visits."""

    @property
    def rate(self) -> float:
        return self.followed / self.traces


def objects_named(caption: str) -> list[str]:
    return [word for word in re.findall(r"\w+", caption.lower()) if word in PHOTOGRAPHS]


def measure_order(items: Sequence[Mapping[str, Any]]) -> OrderRate:
    """Over evaluated items. A missing, extra, repeated or misplaced object fails a caption."""
    routes = [objects_named(item["reference"]) for item in items]
    said = [objects_named(item["caption"]) for item in items]
    return OrderRate(
        collages=len({item["image_id"] for item in items}),
        traces=len(items),
        followed=sum(names == route for names, route in zip(said, routes, strict=True)),
        chance=sum(1 / math.perm(len(PHOTOGRAPHS), len(route)) for route in routes) / len(items),
    )
