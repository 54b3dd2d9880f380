"""A simulated narrator, who names objects while moving the pointer over each.

Narrators differ as the hands that draw in the studio do: they tap or linger, circle, scribble or
rest, and lift the pointer between objects or drag it across. The longer they stay, the more they
say. Times are integer milliseconds until they are written, as seconds.
"""

import math
from collections.abc import Sequence
from random import Random
from typing import Any

from tracecap.demo.collages import HEIGHT, WIDTH, Collage, Tile

Record = dict[str, Any]
"""One line of a Localized Narratives file."""
Point = dict[str, float]

_DETAILS = {
    "astronaut": "in an orange suit",
    "cat": "with green eyes",
    "cup": "on a saucer",
    "motorcycle": "in a garage",
}
_PACE_MS = (400, 4500)  # a narrator's usual stay on an object
_TAP_MS = 130
_QUICKEST_MS = 390  # from one object to the next
_BRIEF_MS, _FULL_MS = 800, 2000
_PAUSE_MS = (40, 400)
_POINT_MS = 40


def random_route(collage: Collage, random: Random) -> list[Tile]:
    """Some of the objects, in an order that owes nothing to their names or places."""
    return random.sample(collage.tiles, random.randint(1, len(collage.tiles)))


def narrate(
    image_id: str, annotator_id: int, route: Sequence[Tile], random: Random, pace_ms: float = 0
) -> Record:
    """One sentence, and one trace segment, for each object. Without a pace, a random one."""
    pace_ms = pace_ms or _random_pace(random)
    drags, start, now = random.random() < 0.4 and pace_ms > _TAP_MS, 0, 0
    utterances: list[Record] = []
    segments: list[list[Point]] = []
    for tile in route:
        if segments:
            start = max(now + random.randint(*_PAUSE_MS), start + _QUICKEST_MS)
        end = start + round(pace_ms * random.uniform(0.75, 1.3))
        utterances += _timed(_sentence(tile.name, end - start, first=not segments), start, end)
        visit = _visit(tile, range(start, end, _POINT_MS), random)
        if drags and segments:
            visit[:0] = _line(segments[-1][-1], visit[0], range(now, start, _POINT_MS))
        segments.append(visit)
        now = end
    return {
        "dataset_id": "tracecap_demo",
        "image_id": image_id,
        "annotator_id": annotator_id,
        "caption": " ".join(each["utterance"] for each in utterances),
        "timed_caption": utterances,
        "traces": segments,
        "voice_recording": "",
    }


def _random_pace(random: Random) -> float:
    return _TAP_MS if random.random() < 0.12 else math.exp(random.uniform(*map(math.log, _PACE_MS)))


def _sentence(name: str, stay_ms: int, *, first: bool) -> str:
    thing = f"{'an' if name[0] in 'aeiou' else 'a'} {name}"
    if stay_ms < _BRIEF_MS:
        return f"{thing.capitalize()}."
    detail = f" {_DETAILS[name]}" if stay_ms >= _FULL_MS else ""
    return f"{'Here is' if first else 'Then'} {thing}{detail}."


def _timed(sentence: str, start: int, end: int) -> list[Record]:
    words = sentence.split()
    edges = [(start + (end - start) * n // len(words)) / 1000 for n in range(len(words) + 1)]
    return [
        {"utterance": word, "start_time": edges[n], "end_time": edges[n + 1]}
        for n, word in enumerate(words)
    ]


def _visit(tile: Tile, times: range, random: Random) -> list[Point]:
    """Inside the tile: a loop if the two axes swing in step, and otherwise a scribble."""
    phase, turns = random.random(), random.choice((-1, 1)) * random.uniform(0.7, 2)
    across = random.choice((1, 1, random.uniform(0.3, 3)))
    radius = random.choice((0, 1, 1, 1, 1)) * random.uniform(0.1, 0.49)  # in tile sides; 0 rests
    middle = [0.5 + (0.49 - radius) * random.uniform(-0.6, 0.6) for _ in "xy"]
    points = []
    for step, t in enumerate(times):
        turned = turns * step / len(times)
        x = middle[0] + radius * math.cos(math.tau * (phase + across * turned))
        y = middle[1] + radius * math.sin(math.tau * (phase + turned))
        points.append(
            _point((tile.left + tile.width * x) / WIDTH, (tile.top + tile.height * y) / HEIGHT, t)
        )
    return points


def _line(a: Point, b: Point, times: range) -> list[Point]:
    shares = ((step + 1) / (len(times) + 1) for step in range(len(times)))
    return [
        _point(a["x"] + share * (b["x"] - a["x"]), a["y"] + share * (b["y"] - a["y"]), t)
        for share, t in zip(shares, times, strict=True)
    ]


def _point(x: float, y: float, t: int) -> Point:
    return {"x": round(x, 4), "y": round(y, 4), "t": t / 1000}
