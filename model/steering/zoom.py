"""A box of an encoded photograph, enlarged to fill the model's view. No pixel is read again.

The encoder's last patches know about the whole picture, so a patch of sky tells of the house below
it. The box's patches, taken halfway through the encoder and finished on their own, know little but
themselves, so a hat may become a vase. The mean of the two views is truer than either.

S patches to a side, D width.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from tracecap.model.caption import Box
from tracecap.vlm.encoder import Encoder

_REGISTERS = 12
_AWAY = 0.25


def zoom(encoder: Encoder, halfway: Tensor, patches: Tensor, box: Box, side: int) -> Tensor:
    """(side, side, D), from the encoder's `halfway` and final `patches`, each (S, S, D)."""
    return (in_context(patches, box, side) + _alone(encoder, halfway, box, side)) / 2


def zoomed_side(side: int, factor: int) -> int:
    """Half as many patches to a side. More only repeat a box's few, and the model sees double."""
    return max(1, side // 2 // factor) * factor


def resample(grid: Tensor, box: Box, side: int) -> Tensor:
    """(any, any, D) to (side, side, D), bilinearly."""
    centres = (torch.arange(side, device=grid.device) + 0.5) / side
    x, y = (2 * (low + (high - low) * centres) - 1 for low, high in (box[::2], box[1::2]))
    points = torch.stack(torch.meshgrid(x, y, indexing="xy"), -1)[None]
    planes = grid.permute(2, 0, 1)[None].float()
    sampled = F.grid_sample(planes, points, padding_mode="border", align_corners=False)
    return sampled[0].permute(1, 2, 0).to(grid.dtype)


def in_context(patches: Tensor, box: Box, side: int) -> Tensor:
    """Moved a little away from the mean of the patches outside the box."""
    view, outside = resample(patches, box, side), patches.new_ones(patches.shape[:2]).bool()
    outside[_under(box, len(patches))] = False
    if not outside.any():
        return view
    return view + _AWAY * (view.mean((0, 1)) - patches[outside].mean(0))


def _alone(encoder: Encoder, halfway: Tensor, box: Box, side: int) -> Tensor:
    """A few patches of very high norm take up spare attention. Without them it sees nothing."""
    inside, rows = halfway[_under(box, len(halfway))], halfway.flatten(0, 1)
    registers = rows[rows.float().norm(dim=1).topk(min(_REGISTERS, len(rows))).indices]
    finished = encoder.second_half(torch.cat([registers, inside.flatten(0, 1)]))
    return resample(finished[len(registers) :].view(inside.shape), (0, 0, 1, 1), side)


def _under(box: Box, size: int) -> tuple[slice, slice]:
    """The rows and columns of the patches whose centres are in the box: at least one."""
    x1, y1, x2, y2 = (round(size * share) for share in box)
    x1, y1 = min(x1, size - 1), min(y1, size - 1)
    return slice(y1, max(y2, y1 + 1)), slice(x1, max(x2, x1 + 1))
