"""Whether a trace steers a caption: of two things, one is circled. Which does the caption name?"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from tracecap.evaluation.measures.measure import CIRCLING, Measure
from tracecap.evaluation.measures.objects import Objects
from tracecap.model.caption import Box, area, shared_area
from tracecap.pipeline.readers.annotations.traces import Trace
from tracecap.store.tokens import tokenize

SMALLEST, LARGEST = 0.02, 0.5
"""The share of the picture that a circled object's box may cover."""
MOST_OVERLAP = 0.3
"""The intersection over union of a pair's boxes is under this."""
NO_PAIR = (
    f"no image has objects of two classes whose boxes cover {SMALLEST:.0%} to {LARGEST:.0%} of "
    f"it, with an IoU under {MOST_OVERLAP}"
)
NO_TRACE = "the model reads no trace"

_LOOP_MS, _STEP_MS = 2000, 20


@dataclass(frozen=True)
class Trial:
    image: str
    circled: int
    """A class of the word list, as is `other`."""
    other: int
    box: Box

    @property
    def loop(self) -> Trace:
        """The ellipse inscribed in the box, drawn once, clockwise from the top."""
        x1, y1, x2, y2 = self.box
        t = np.arange(0, _LOOP_MS, _STEP_MS, dtype=np.int32)
        angle = np.linspace(0, 2 * np.pi, len(t))
        x = (x1 + x2) / 2 + (x2 - x1) / 2 * np.sin(angle)
        y = (y1 + y2) / 2 - (y2 - y1) / 2 * np.cos(angle)
        return Trace(x.astype(np.float32), y.astype(np.float32), t, strokes=np.zeros_like(t))


@dataclass(frozen=True)
class Circling:
    """The trials that were made."""

    records: dict[str, list[dict[str, Any]]]
    """For each image, its two trials as they are saved."""
    needs: str | None = NO_PAIR
    """Why there may be none. None if nobody asked for any."""

    @classmethod
    def judge(cls, objects: Objects, captions: Mapping[Trial, str]) -> Circling:
        records: dict[str, list[dict[str, Any]]] = {}
        for trial, caption in captions.items():
            named = {each.concept for each in objects.mentions(trial.image, tokenize(caption))}
            circled, other = (objects.lexicon.classes[c] for c in (trial.circled, trial.other))
            record = {"circled": circled, "other": other, "box": trial.box, "caption": caption}
            verdicts = zip(CIRCLING, (trial.circled in named, trial.other in named), strict=True)
            records.setdefault(trial.image, []).append(record | dict(verdicts))
        return cls(records)

    def measures(self, images: Sequence[str]) -> dict[str, Measure]:
        """`images` has each caption's. An image counts once, at the first of its captions."""
        values = np.full((len(CIRCLING), len(images)), np.nan)
        for place, trials in self.by_place(images).items():
            values[:, place] = [100 * np.mean([t[name] for t in trials]) for name in CIRCLING]
        rows = zip(CIRCLING, values, strict=True)
        return {name: Measure(row, self.needs) for name, row in rows} if self.needs else {}

    def notes(self) -> list[str]:
        note = (
            f"{' and '.join(CIRCLING)} are over {2 * len(self.records):,} simulated loops, around "
            f"two objects in each of {len(self.records):,} images."
        )
        return [note] if self.records else []

    def by_place(self, images: Sequence[str]) -> dict[int, list[dict[str, Any]]]:
        firsts = {image: place for place, image in reversed(list(enumerate(images)))}
        return {firsts[image]: trials for image, trials in self.records.items()}


def trials_of(objects: Objects, image: str) -> list[Trial]:
    """Two, or none. Of the pairs that lie apart, the one whose smaller box is largest is taken."""
    largest = _largest_of_each_class(objects, image) if image in objects.pictures else {}
    pairs = [
        (a, b) for a, b in combinations(largest, 2) if _iou(largest[a], largest[b]) < MOST_OVERLAP
    ]
    if not pairs:
        return []
    a, b = max(pairs, key=lambda pair: _area(largest[pair[1]]))
    return [Trial(image, a, b, _rounded(largest[a])), Trial(image, b, a, _rounded(largest[b]))]


def _largest_of_each_class(objects: Objects, image: str) -> dict[int, Box]:
    """Largest first. Ties are settled by class and place, and not by the order of the file."""
    picture = objects.pictures[image]
    things = [
        (concept, picture.box(each))
        for each in picture.instances
        if not each.is_crowd and (concept := objects.concepts[each.category]) is not None
    ]
    largest: dict[int, Box] = {}
    for concept, box in sorted(things, key=lambda thing: (-_area(thing[1]), thing)):
        if SMALLEST <= _area(box) <= LARGEST:
            largest.setdefault(concept, box)
    return largest


def _area(box: Box) -> float:
    """Rounded, so that a box of just half the picture is not taken for more."""
    return round(float(area(box)), 9)


def _iou(a: Box, b: Box) -> float:
    shared = round(float(shared_area(a, b)), 9)
    return shared / (_area(a) + _area(b) - shared)


def _rounded(box: Box) -> Box:
    return round(box[0], 4), round(box[1], 4), round(box[2], 4), round(box[3], 4)
