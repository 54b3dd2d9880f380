"""What a pretrained model should rather say, as changes to the search's scores.

B pictures, K beams, V words.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from tracecap.model.decoding.continuation import Continuation
from tracecap.model.decoding.hints import Hint
from tracecap.model.decoding.tokens import Tokens
from tracecap.model.text.vocabulary import END

_INSISTS = math.log(0.8)
_SURE = math.log(0.13)
_CLEAR = math.log(4)
_A_NAME = math.log(7)  # so much likelier with a capital than without
_AGAINST_REPEATS = 2.0


@dataclass(frozen=True)
class Preferences:
    tokens: Tokens
    decoding: Continuation
    monochrome: Tensor
    """(pictures,): true where no colour can be seen."""
    hints: Sequence[Hint] | None
    """One for each picture, if they are boxes."""

    def __call__(self, scores: Tensor, history: Tensor, live: Tensor) -> None:
        self._assert_nothing(scores, history)
        colourless = self.monochrome[live, None, None]
        scores.masked_fill_(colourless & self.tokens.colours, -math.inf)
        if self.hints is None:
            return
        self._guess_no_sex(scores)
        scores.masked_fill_(self.tokens.medium, -math.inf)
        if history.shape[-1] == 1:  # or each part is "a black and white photograph"
            scores.masked_fill_(colourless & self.tokens.black, -math.inf)
        scores.scatter_add_(-1, history, -_AGAINST_REPEATS * self.tokens.content[history])
        for picture, beams, pasts in zip(live.tolist(), scores, history.tolist(), strict=True):
            for beam, past in zip(beams, pasts, strict=True):
                self.hints[picture].apply(beam, past, self.tokens)
        # The subject is chosen with care. What follows it is said only while the model is sure.
        in_subject = ~self.tokens.linking[history].any(-1, keepdim=True)
        unsure = (
            ~in_subject[..., 0] & self.tokens.dangling[history[..., -1]] & (scores.amax(-1) < _SURE)
        )
        self.decoding.contrast(scores, in_subject)
        scores[..., END].masked_fill_(unsure, 0)

    def _guess_no_sex(self, scores: Tensor) -> None:
        """Where a man and a woman are both likely, it is a person."""
        men, women = (
            scores[..., each].logsumexp(-1, True) for each in (self.tokens.men, self.tokens.women)
        )
        torn = (men - women).abs() < _CLEAR
        either = torch.logaddexp(scores, torch.logaddexp(men, women))
        scores.copy_(either.where(torn & self.tokens.person, scores))
        scores.masked_fill_(torn & (self.tokens.men | self.tokens.women), -math.inf)

    def _assert_nothing(self, scores: Tensor, history: Tensor) -> None:
        """Denied a name, the model mostly finds a common noun.

        It may not write the name in lower case, and if it insists on one, the sentence ends there.
        """
        wanted = scores[..., self.tokens.asserting].logsumexp(-1)
        ends = (wanted > _INSISTS) & self.tokens.dangling[history[..., -1]]
        scores[..., END] = wanted.where(ends, scores[..., END])
        small, capital = self.tokens.twins
        is_name = scores[..., capital] > scores[..., small] + _A_NAME
        scores[..., small] = scores[..., small].masked_fill(is_name, -math.inf)
        scores[..., self.tokens.asserting] = -math.inf
