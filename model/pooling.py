"""What lies under each window of a trace.

LoopCAG gives a window five coordinates, and leaves its encoder to discover which boxes hold them.
Here each window is handed a mean of the regions, weighted by how they lie against it.
"""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool1d

from tracecap.model.batch import Scene

_SPANS = (1, 5)  # windows: one alone says where the pointer is, and several what it is circling
_MARGIN = 0.01  # gives a still pointer an area


def overlaps(scene: Scene) -> Tensor:
    """(B, M, N, 3 · spans): for the box around each span of windows and each region, the share of
    the first that is in the second, the share of the second that is in the first, and their IoU."""
    if scene.windows.shape[1] == 0:  # which max_pool1d refuses
        return scene.boxes.new_zeros(len(scene.boxes), 0, scene.boxes.shape[1], 3 * len(_SPANS))
    reach = _outward(scene.windows).masked_fill(~scene.window_mask[..., None], -1)
    regions, measures = _outward(scene.boxes)[:, None], []
    for span in _SPANS:
        swept = max_pool1d(reach.transpose(1, 2), span, 1, span // 2).transpose(1, 2)[:, :, None]
        shared, drawn, boxed = _area(torch.minimum(swept, regions)), _area(swept), _area(regions)
        measures += [
            shared / whole.clamp(min=1e-6) for whole in (drawn, boxed, drawn + boxed - shared)
        ]
    return torch.stack(measures, -1)


def _outward(boxes: Tensor) -> Tensor:
    """As -x1, -y1, x2, y2, so that a union is a maximum and an overlap a minimum."""
    return torch.cat([-boxes[..., :2], boxes[..., 2:4]], -1) + _MARGIN


def _area(outward: Tensor) -> Tensor:
    width, height = (outward[..., :2] + outward[..., 2:]).clamp(min=0).unbind(-1)
    return width * height


class WindowPooling(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.affinity = nn.Linear(3 * len(_SPANS), 1, bias=False)
        nn.init.constant_(self.affinity.weight, 0.5)
        self.out = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width))

    def forward(self, regions: Tensor, overlaps: Tensor, mask: Tensor) -> Tensor:
        """(B, M, D), from the embedded regions (B, N, D) and their mask (B, N)."""
        logits = self.affinity((overlaps + 0.01).log())[..., 0].float()
        weights = logits.masked_fill(~mask[:, None], -math.inf).softmax(-1)
        return self.out(weights @ regions)
