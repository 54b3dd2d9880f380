"""Which region the hand means at each window.

A window often lies inside several regions: a cup, its table, the room. People outline what they
speak of, so the one that is meant is the one that the strokes around that window fill best.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool1d, normalize, pad

from tracecap.model.data.batch import Scene

_MARGIN = 0.01  # gives a still pointer an area
# Windows before and after. At either end of a visit, only one side belongs to it.
_SPANS = ((0, 0), (1, 1), (3, 0), (0, 3))
_INSIDE, _FIT = 12, 6  # exponents
_NEIGHBOURS = (-4, -2, -1, 1, 2, 4)


class Pointing(nn.Module):
    """Tells the windows and the regions about each other, before they are encoded."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.region = nn.Linear(width, width, bias=False)
        self.visit = nn.Linear(len(_NEIGHBOURS), width, bias=False)
        self.dwell = nn.Linear(2, width, bias=False)

    def forward(self, regions: Tensor, windows: Tensor, meant: Tensor) -> tuple[Tensor, Tensor]:
        """Each region (B, N, D) learns how long it is meant. Each window (B, M, D) learns what it
        means, and whether its neighbours mean the same. meant: (B, M, N), from `shares_meant`."""
        dwell = meant.sum(1)
        share = dwell / dwell.sum(1, keepdim=True).clamp(min=1)
        unit, reach = normalize(meant, dim=-1), max(_NEIGHBOURS)
        padded = pad(unit, (0, 0, reach, reach))
        same = [(unit * padded.narrow(1, reach + n, unit.shape[1])).sum(-1) for n in _NEIGHBOURS]
        return (
            regions + self.dwell(torch.stack([dwell.log1p(), share.sqrt()], -1)),
            windows + self.region(meant @ regions) + self.visit(torch.stack(same, -1)),
        )


def shares_inside(scene: Scene) -> Tensor:
    """(B, M, N): the share of each window's area that is in each region."""
    windows, regions = _outward(scene.windows)[:, :, None], _outward(scene.boxes)[:, None]
    return _area(torch.minimum(windows, regions)) / _area(windows).clamp(min=1e-6)


def shares_meant(scene: Scene) -> Tensor:
    """(B, M, N): each window's share for each region. They sum to 1, or to 0 if it is in none.

    A region's fit is its best intersection over union with the box around a span of windows. So
    just before and after the hand outlines a region, a thing inside that region ties with it.
    """
    inside = shares_inside(scene) * (scene.window_mask[..., None] & scene.region_mask[:, None])
    if not inside.shape[1]:
        return inside
    windows = _outward(scene.windows).masked_fill(~scene.window_mask[..., None], -1).mT
    regions, fit = _outward(scene.boxes)[:, None], torch.zeros_like(inside)
    for span in _SPANS:
        around = max_pool1d(pad(windows, span, value=-1), sum(span) + 1, 1).mT[:, :, None]
        shared = _area(torch.minimum(around, regions))
        fit = fit.maximum(shared / (_area(around) + _area(regions) - shared).clamp(min=1e-6))
    logits = _INSIDE * inside.clamp(min=1e-9).log() + _FIT * fit.clamp(min=1e-9).log()
    return logits.softmax(-1) * (inside > 0)


def _outward(boxes: Tensor) -> Tensor:
    """As -x1, -y1, x2, y2, so that an overlap is a minimum, and the box around some a maximum."""
    return torch.cat([-boxes[..., :2], boxes[..., 2:4]], -1) + _MARGIN


def _area(outward: Tensor) -> Tensor:
    width, height = (outward[..., :2] + outward[..., 2:]).clamp(min=0).unbind(-1)
    return width * height
