"""From stretches and the words said of each, to one caption."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tracecap.model.caption import Caption, Stretch, Word, shared_area
from tracecap.model.steering.describer import WHOLE
from tracecap.model.steering.description import sentence


class Route(NamedTuple):
    """What is to be described, in order."""

    stretches: Sequence[Stretch | None]
    """None is the whole picture."""
    owners: np.ndarray | None = None
    """(P,), for a trace: each point's stretch, or -1."""
    windows: np.ndarray | None = None
    """(P,): each point's window."""
    times: np.ndarray | None = None
    """(P,), in seconds."""


def narrate(route: Route, said: Sequence[list[str]]) -> Caption:
    """`said` has the words for the first few stretches, or for all."""
    kept: list[int] = []
    numbers = np.full(len(route.stretches) + 1, -1)  # each stretch's sentence, then travel's
    for index in range(len(said)):
        same = (n for n, earlier in enumerate(kept) if _repeats(route, said, index, earlier))
        numbers[index] = next(same, len(kept))
        if numbers[index] == len(kept):
            kept.append(index)
    stretches = [route.stretches[index] for index in kept]
    boxes, words = [each.box if each else WHOLE for each in stretches], []
    for number, (index, box) in enumerate(zip(kept, boxes, strict=True)):
        texts = sentence(said[index], box, boxes[:number])
        windows = _windows(route, stretches[number], len(texts))
        words += [Word(t, number, number, box, at) for t, at in zip(texts, windows, strict=True)]
    attention = np.eye(len(boxes), dtype=np.float32)[[word.region for word in words]]
    points = None if route.owners is None else numbers[route.owners]
    return Caption(words, np.array(boxes, np.float32), attention, stretches, points)


def _repeats(route: Route, said: Sequence[list[str]], index: int, earlier: int) -> bool:
    """Two stretches that overlap and get the same words were on one thing. Boxes are as given."""
    a, b = route.stretches[index], route.stretches[earlier]
    if a is None or b is None or route.owners is None:
        return False
    return said[index] == said[earlier] and bool(shared_area(a.box, b.box))


def _windows(route: Route, stretch: Stretch | None, count: int) -> Sequence[int | None]:
    """The words are spread evenly over their stretch."""
    if route.windows is None or route.times is None or stretch is None:
        return [None] * count
    during = route.windows[(stretch.start <= route.times) & (route.times <= stretch.end)]
    return np.linspace(during[0], during[-1], count).round().astype(int).tolist()
