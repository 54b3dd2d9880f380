"""A simulated narrator, who names objects while circling each with the pointer.

Times are integer milliseconds until they are written, as seconds.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from random import Random
from typing import Any

from tracecap.demo.collages import HEIGHT, WIDTH, Collage, Tile

Record = dict[str, Any]
"""One line of a Localized Narratives file."""

_WORD_MS = (200, 300)
_NAME_MS = (450, 650)
_POINT_MS = 40


def random_route(collage: Collage, random: Random) -> list[Tile]:
    """Two or more objects, in an order that owes nothing to their names or places."""
    return random.sample(collage.tiles, random.randint(2, len(collage.tiles)))


def narrate(image_id: str, annotator_id: int, route: Sequence[Tile], random: Random) -> Record:
    """One sentence, and one trace segment, for each object of the route."""
    utterances, segments, now = [], [], 0
    for place, tile in enumerate(route):
        start = now
        for word in _sentence(tile.name, first=place == 0).split():
            end = now + random.randint(*(_NAME_MS if word.endswith(".") else _WORD_MS))
            utterances.append({"utterance": word, "start_time": now / 1000, "end_time": end / 1000})
            now = end
        segments.append(_circle(tile, range(start, now, _POINT_MS), random))
    return {
        "dataset_id": "tracecap_demo",
        "image_id": image_id,
        "annotator_id": annotator_id,
        "caption": " ".join(str(each["utterance"]) for each in utterances),
        "timed_caption": utterances,
        "traces": segments,
        "voice_recording": "",
    }


def _sentence(name: str, *, first: bool) -> str:
    return f"{'Here is' if first else 'Then'} {'an' if name[0] in 'aeiou' else 'a'} {name}."


def _circle(tile: Tile, times: range, random: Random) -> list[dict[str, float]]:
    """About one turn of a widening or narrowing loop, inside the tile."""
    phase, turns = random.random(), random.choice((-1, 1)) * random.uniform(0.9, 1.3)
    first, last = random.uniform(0.2, 0.35), random.uniform(0.2, 0.35)  # radii, in tile sides
    points = []
    for step, t in enumerate(times):
        done = step / len(times)
        angle, radius = math.tau * (phase + turns * done), first + (last - first) * done
        x = tile.left + tile.width * (0.5 + radius * math.cos(angle))
        y = tile.top + tile.height * (0.5 + radius * math.sin(angle))
        points.append({"x": round(x / WIDTH, 4), "y": round(y / HEIGHT, 4), "t": t / 1000})
    return points
