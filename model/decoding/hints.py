"""A detector's say in a sentence about a box. It only leans on the decoder, which can overrule it.

Shown a handbag, the model speaks of the woman who holds it, and shown a wall, of a man before it.
A detector knows few things, but knows where each of them ends.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor

from tracecap.concepts.lexicon import Lexicon
from tracecap.model.caption import Box, area, shared_area
from tracecap.model.decoding.tokens import Tokens
from tracecap.store.tokens import tokenize

Detection = tuple[str, float, Box]
"""One of COCO's classes, the detector's confidence, and where."""

_SAME_THING = 0.45  # IoU
_FOR_THE_THING, _AGAINST_PEOPLE = 10.0, 5.0  # added to log probabilities


class Hint(NamedTuple):
    concept: str | None = None
    """The class of the detection that fills the box."""
    weight: float = 0
    """Its confidence times its IoU with the box."""
    nobody: bool = False
    """No person was found in the box."""

    @classmethod
    def of(cls, box: Box, detections: Sequence[Detection]) -> Hint:
        best, nobody = cls(), True
        for concept, confidence, found in detections:
            shared = shared_area(box, found)
            iou = shared / (area(box) + area(found) - shared)
            if iou > _SAME_THING and iou * confidence > best.weight:
                best = cls(concept, iou * confidence)
            if concept == "person" and confidence > 0.5:
                nobody &= shared < 0.3 * min(area(box), area(found))
        return best._replace(nobody=nobody and best.concept != "person")

    def apply(self, scores: Tensor, history: list[int], tokens: Tokens) -> None:
        """Change one beam's `scores`, (V,), in place."""
        if self.nobody:
            scores[[name[0] for name in tokens.names("person") if len(name) == 1]] -= (
                _AGAINST_PEOPLE
            )
        if self.concept and not _mentions(tokens.text(history), self.concept):
            following = {
                name[said]
                for name in tokens.names(self.concept)
                for said in range(len(name))
                if history[len(history) - said :] == name[:said]
                # " to" begins "toaster", but pressing for it would not bring one.
                and (said or len(name) == 1 or tokens.content[name[0]])
            }
            scores[list(following)] += _FOR_THE_THING * self.weight


def _mentions(text: str, concept: str) -> bool:
    lexicon = Lexicon.coco().without_stand_ins()
    found = lexicon.mentions(tokenize(text), literal=True)
    return any(lexicon.classes[each.concept] == concept for each in found)
