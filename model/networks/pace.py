"""A clock that keeps in step with the hand.

How long a word takes depends on who is speaking, and on what they are pointing at. So a token's
duration is its usual one times a factor that is read from the encoded trace, at the place where the
token begins. A factor for each token lets a full stop wait until the hand has moved on.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from tracecap.model.networks.clock import EncodedTrace

_RANK = 16
_SHORTEST = 0.02  # windows
_SLIP = 2  # tokens


class Pace(nn.Module):
    def __init__(self, width: int, vocabulary_size: int) -> None:
        super().__init__()
        self.rhythm = nn.Linear(width, _RANK)
        # From zero, so that it starts as the plain clock. Rare words get little but what is shared.
        self.token = nn.Parameter(torch.zeros(vocabulary_size, _RANK))
        self.shared = nn.Parameter(torch.zeros(_RANK))

    def forward(self, tokens: Tensor, usual: Tensor, trace: EncodedTrace) -> Timetable:
        """tokens and their `usual` log durations: (B, T)."""
        factors = (self.token[tokens] + self.shared) @ trace.rhythm.mT / _RANK**0.5
        return Timetable(usual, factors.float(), trace.length)


class Timetable:
    """How long each of some tokens would take, wherever on the trace it began."""

    def __init__(self, usual: Tensor, factors: Tensor, length: Tensor) -> None:
        self.usual, self.factors, self.length = usual, factors, length
        self.centres = torch.arange(factors.shape[-1], device=factors.device) + 0.5

    def durations(self, now: Tensor, tokens: slice = slice(None)) -> Tensor:
        """(B, T), of the tokens if they began at `now` (B, T)."""
        distance = now.clamp(min=0.5).minimum(self.length - 0.5)[..., None] - self.centres
        factor = ((1 - distance.abs()).clamp(min=0) * self.factors[:, tokens]).sum(-1)
        return (self.usual[:, tokens] + factor).exp() + _SHORTEST

    @torch.compiler.disable  # it would unroll the loop anew for each length
    @torch.no_grad()
    def walk(self) -> Tensor:
        """(B, T): when each token begins, if each begins as the one before it ends."""
        places = [torch.zeros_like(self.usual[:, :1])]
        for token in range(self.usual.shape[1] - 1):
            places.append(places[-1] + self.durations(places[-1], slice(token, token + 1)))
        return torch.cat(places, 1)

    @torch.no_grad()
    def slipped(self, spoken: Tensor) -> Tensor:
        """(B, T): when each token begins, if the clock was set to `spoken` a few tokens before.

        Trained from there, it learns to make up for its own kind of error.
        """
        for _ in range(_SLIP):
            spoken = pad((spoken + self.durations(spoken))[:, :-1], (1, 0))
        return spoken
