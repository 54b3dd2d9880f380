"""A detector's say in a sentence about a box. It only leans on the decoder, which can overrule it.

Shown a handbag, the model speaks of the woman who holds it, and shown a wall, of a man before it.
A detector knows few things, but knows where each of them ends.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from torch import Tensor

from tracecap.concepts.lexicon import Lexicon
from tracecap.model.caption import Box, area, shared_area
from tracecap.model.decoding.tokens import Tokens
from tracecap.model.text.claims import plain_words
from tracecap.model.text.clauses import first_clause
from tracecap.store.tokens import tokenize

Detection = tuple[str, float, Box]
"""One of COCO's classes, the detector's confidence, and where."""

_SAME_THING = 0.45  # IoU
_SURE = 0.5
# These are added to log probabilities. Past the subject, the thing is only tacked on to another.
_FOR_THE_SUBJECT, _FOR_A_MENTION, _AGAINST_PEOPLE = 30.0, 6.0, 6.0
_AGAINST_SUFFIXES = 6.0


class Hint(NamedTuple):
    concept: str | None = None
    """The class of the detection that fills the box."""
    weight: float = 0
    """Its IoU with the box, times the square of its confidence."""
    nobody: bool = False
    """The sentence should not be about a person."""
    inside: frozenset[str] | None = None
    """The classes of the things that lie mostly in the box. None without a detector."""

    @classmethod
    def of(cls, box: Box, detections: Sequence[Detection]) -> Hint:
        best, weight, somebody, inside = None, 0.0, False, set()
        boxes, own = np.reshape([found for *_, found in detections], (-1, 4)), float(area(box))
        areas = zip(detections, area(boxes).tolist(), shared_area(box, boxes).tolist(), strict=True)
        for (concept, confidence, _), found, shared in areas:
            iou = shared / (own + found - shared)
            if iou > _SAME_THING and iou * confidence**2 > weight:
                best, weight = concept, iou * confidence**2
            if shared > found / 2:
                inside.add(concept)
            if concept == "person" and confidence > _SURE:
                somebody |= shared > 0.3 * min(own, found)
        nobody = best != "person" and (weight > _SURE or not somebody)
        return cls(best, weight, nobody, frozenset(inside))

    def apply(self, scores: Tensor, history: list[int], tokens: Tokens) -> None:
        """Change one beam's `scores`, (V,), in place."""
        if self.nobody:
            people = _begun(tokens.names("person"), history)
            scores[[name[-1] for name, said in people if said == len(name) - 1]] -= _AGAINST_PEOPLE
        names = tokens.names(self.concept) if self.concept else []
        if self.concept != "person" and any(history[-len(name) :] == name for name in names):
            scores[tokens.suffixes] -= _AGAINST_SUFFIXES  # or a spoon becomes a spoonful
        elif self.concept and not _mentions(tokens.text(history), self.concept):
            following = [
                name[said]
                for name, said in _begun(names, history)
                # " to" begins "toaster", but pressing for it would not bring one.
                if said or len(name) == 1 or tokens.content[name[0]]
            ]
            bonus = _FOR_A_MENTION if tokens.linking[history].any() else _FOR_THE_SUBJECT
            scores[following] += bonus * self.weight**2


def trimmed(text: str, hint: Hint | None, *, cut_off: bool) -> list[str]:
    """The words of a model's answer that can be trusted. There is a hint if it is about a box."""
    words = plain_words(text, cut_off=cut_off)
    return words if hint is None else first_clause(words, hint.concept, hint.inside)


def _begun(names: list[list[int]], history: list[int]) -> Iterator[tuple[list[int], int]]:
    """Each name with every number of its tokens, from none, that `history` ends on."""
    for name in names:
        for said in range(len(name)):
            if history[len(history) - said :] == name[:said]:
                yield name, said


def _mentions(text: str, concept: str) -> bool:
    lexicon = Lexicon.coco().without_stand_ins()
    found = lexicon.mentions(tokenize(text), literal=True)
    return any(lexicon.classes[each.concept] == concept for each in found)
