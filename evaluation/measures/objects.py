"""What is truly in each image, in the classes of a word list. Nothing here reaches training."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import regex

from tracecap.concepts.lexicon import Lexicon, Mention
from tracecap.evaluation.measures.instances import Picture
from tracecap.evaluation.measures.measure import CHAIR, CORRECTNESS, Measure
from tracecap.evaluation.metrics.standard import Item
from tracecap.store.tokens import tokenize

_NAME = regex.compile(r"\p{L}[\w '-]{0,80}")


@dataclass(frozen=True)
class Objects:
    lexicon: Lexicon
    pictures: dict[str, Picture]
    concepts: dict[str, int | None]
    """Each category's class."""

    @classmethod
    def of(cls, pictures: dict[str, Picture], lexicon: Lexicon) -> Objects:
        """A category that the list lacks becomes a class, whose only word is its name."""
        categories = sorted(set().union(*(picture.categories for picture in pictures.values())))
        lexicon = lexicon.without_stand_ins()
        new = [c for c in categories if _class_of(c, lexicon) is None and _NAME.fullmatch(c)]
        lexicon = Lexicon.parse("\n".join([lexicon.text, *new])).without_stand_ins()
        return cls(lexicon, pictures, {name: _class_of(name, lexicon) for name in categories})

    def mentions(self, image: str, tokens: Sequence[str]) -> list[Mention]:
        """Of the classes that the image was annotated for."""
        judged = {self.concepts[category] for category in self.pictures[image].categories}
        return [mention for mention in self.lexicon.mentions(tokens) if mention.concept in judged]

    def present(self, image: str) -> set[int | None]:
        return {self.concepts[each.category] for each in self.pictures[image].instances}

    def mask(self, image: str, concept: int) -> np.ndarray:
        """All of the class's instances, crowds too."""
        picture = self.pictures[image]
        return picture.mask([i for i in picture.instances if self.concepts[i.category] == concept])


def chair(objects: Objects, items: list[Item]) -> dict[str, Measure]:
    """Rohrbach et al. 2018: the share of mentions, and of captions, that name an absent object.

    An object is there if it is annotated, or if any reference of the image names it.
    """

    def named(image: str, text: str) -> list[int]:
        return [mention.concept for mention in objects.mentions(image, tokenize(text))]

    annotated = {n: item for n, item in enumerate(items) if item.image in objects.pictures}
    there = {item.image: objects.present(item.image) for item in annotated.values()}
    for item in annotated.values():
        there[item.image].update(*(named(item.image, text) for text in item.references))
    absent, total = np.full(len(items), np.nan), np.zeros(len(items))
    for index, item in annotated.items():
        said = named(item.image, item.caption or "")
        absent[index], total[index] = sum(c not in there[item.image] for c in said), len(said)
    per_mention = Measure.over_mentions(absent, total, "no caption names an annotated class")
    per_caption = Measure(100 * np.sign(absent))
    return dict(zip(CHAIR, (per_mention, per_caption), strict=True))


def coverage_notes(objects: Objects, items: list[Item], measures: dict[str, Measure]) -> list[str]:
    """What the measures of objects rest on."""
    annotated = (
        f"{len(objects.pictures):,} of {len({i.image for i in items}):,} images are annotated."
    )
    said = f"{measures[CHAIR[0]].mentions:,} mentions in their captions."
    if CORRECTNESS[0] not in measures:
        return [f"{annotated} CHAIRi is over {said}"]
    attended = f"{measures[CORRECTNESS[0]].mentions:,} mentions in their references"
    notes = [f"{annotated} Attention correctness is over {attended}, and CHAIRi over {said}"]
    if boxes := sum(i.is_box for picture in objects.pictures.values() for i in picture.instances):
        notes.append(f"{boxes:,} objects have no mask, so their boxes stand in.")
    return notes


def _class_of(category: str, lexicon: Lexicon) -> int | None:
    tokens = tokenize(category)
    found = lexicon.mentions(tokens, literal=True)
    return found[0].concept if found and found[0][:2] == (0, len(tokens)) else None
