"""The decoder's place along the trace.

A narrator's words take time, and the pointer moves on meanwhile. The clock learns how many windows
each token takes, and adds them up as the caption is written. So the decoder knows which window it
has come to, and how much trace is left, from its own words alone.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from tracecap.model.networks.layers import sinusoids

_FADE = 0.4  # for each window: the clock and the hand may be a few apart
_PULL = 6.0  # logits


class EncodedTrace(NamedTuple):
    states: Tensor  # (B, M, D), the encoded windows
    inside: Tensor  # (B, M, N), from 0 to 1, how far each window points at each region
    length: Tensor  # (B, 1), in windows
    mask: Tensor  # (B, 1, 1, N + M)
    rhythm: Tensor  # (B, M, any), what `Pace` reads from the states


class Clock(nn.Module):
    def __init__(self, width: int, heads: int, vocabulary_size: int) -> None:
        super().__init__()
        self.width, self.heads = width, heads
        self.log_duration = nn.Parameter(torch.zeros(vocabulary_size))
        self.log_pace = nn.Parameter(torch.zeros(1))  # shared, so rare words get the usual length
        self.here, self.left = nn.Linear(width, width), nn.Linear(width, width)

    def log_durations(self, tokens: Tensor) -> Tensor:
        return self.log_duration[tokens] + self.log_pace

    def time_left(self, length: Tensor, now: Tensor) -> Tensor:
        """(B, T, D), for the places `now` (B or 1, T) on traces of `length` (B, 1) windows."""
        return self.left(sinusoids(length - now, self.width))

    def forward(self, now: Tensor, trace: EncodedTrace) -> tuple[Tensor, Tensor]:
        """What to add to the decoder's input at `now` (B, T), and to its cross-attention's logits.

        The first is (B, T, D), and zero without a trace. The second is (B, H, T, N + M): each head
        prefers the windows near `now` and the regions that hold them, from strongly in the first
        head to hardly in the last.
        """
        windows = trace.states.shape[1]
        centres = torch.arange(windows, device=now.device) + 0.5
        distance = (now.clamp(min=0.5).minimum(trace.length - 0.5)[..., None] - centres).abs()
        here = (1 - distance).clamp(min=0).to(trace.states.dtype) @ trace.states
        added = (self.here(here) + self.time_left(trace.length, now)) * (trace.length > 0)[
            ..., None
        ]
        slopes = torch.logspace(0, -5, self.heads, base=2, device=now.device)[:, None, None]
        nearness = (-_FADE * distance).exp() * (centres < trace.length)[:, None]
        pointed = (nearness / nearness.sum(-1, keepdim=True).clamp(min=1e-6)) @ trace.inside
        pulls = torch.linspace(_PULL, 0, self.heads, device=now.device)[:, None, None]
        bias = torch.cat([pulls * pointed[:, None], -slopes * distance[:, None]], -1)
        return added, bias.masked_fill(~trace.mask, -math.inf).to(added.dtype)


def starts(log_durations: Tensor) -> Tensor:
    """(B, T): when each token begins, which is when those before it have been spoken."""
    return pad(log_durations.detach().float().exp().cumsum(1)[:, :-1], (1, 0))
