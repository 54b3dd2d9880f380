"""A C4 detector's box head, which is most of its work: ROIAlign, then the ResNet's last stage.

That stage begins with two 1 × 1 convolutions, and they commute with ROIAlign's averages. So they
run once on the whole map, and not on each box. They also have a stride, so three bins in four are
never read, and are not pooled. P: boxes. S: bins on a side. H, W: the map's sides. C: channels.
"""

from collections.abc import Iterator

import torch
from detectron2.layers import ROIAlign
from detectron2.modeling.backbone.resnet import BottleneckBlock
from detectron2.modeling.roi_heads import Res5ROIHeads, ROIHeads
from torch import Tensor, nn
from torch.nn.functional import embedding_bag
from torchvision.ops import roi_align

from tracecap.pipeline.extractors.cpu.blocks import is_plain_block, rebuild_blocks, with_relu
from tracecap.pipeline.extractors.cpu.convolution import Convolution

_CHUNK = 64  # boxes: enough to repay reading Winograd's weights
_LARGEST_TILE = 7  # rounding errors grow quickly beyond it


class Res5:
    @staticmethod
    def suits(heads: ROIHeads) -> bool:
        return (
            isinstance(heads, Res5ROIHeads)
            and isinstance(heads.pooler.level_poolers[0], ROIAlign)
            and is_plain_block(heads.res5[0])
            and heads.res5[0].conv1.stride == (2, 2)
        )

    def __init__(self, heads: Res5ROIHeads) -> None:
        self.align: ROIAlign = heads.pooler.level_poolers[0]
        first: BottleneckBlock = heads.res5[0]
        tile = min(-(-self.align.output_size[0] // 2), _LARGEST_TILE)
        first.conv1.stride = first.shortcut.stride = (1, 1)
        self.entries = Convolution(first.conv1), Convolution(first.shortcut)
        self.middle, self.last = with_relu(first.conv2, tile), Convolution(first.conv3, relu=True)
        self.rest: nn.Module = heads.res5[1:]
        rebuild_blocks(self.rest, tile)

    def __call__(self, levels: list[Tensor], boxes: Tensor) -> Tensor:
        """(P, C), from one image's map (1, C, H, W) and boxes (P, 4) in pixels."""
        maps = [entry(levels[0]) for entry in self.entries]
        features = [boxes.new_empty(0, maps[1].shape[1])]
        for start in range(0, len(boxes), _CHUNK):
            branch, shortcut = self._pooled(maps, boxes[start : start + _CHUNK])
            cells = self.rest(self.last(self.middle(branch.relu_()), shortcut))
            features.append(cells.permute(0, 2, 3, 1).flatten(1, 2).mean(1))
        return torch.cat(features)

    def _pooled(self, maps: list[Tensor], boxes: Tensor) -> Iterator[Tensor]:
        """(P, C, S, S) of each map. A bin is a weighted sum of a few cells: a bag of them."""
        height, width = maps[0].shape[2:]
        rows, down = self._shares(boxes[:, 1::2], height)
        columns, across = self._shares(boxes[:, 0::2], width)
        cells = rows[:, :, None, :, None] * width + columns[:, None, :, None]
        shares = down[:, :, None, :, None] * across[:, None, :, None]
        used = shares > 0
        sizes = used.sum((3, 4)).flatten()
        cells, starts, shares = cells[used], sizes.cumsum(0) - sizes, shares[used]
        for each in maps:
            table = each[0].flatten(1).T
            bins = embedding_bag(cells, table, starts, mode="sum", per_sample_weights=shares)
            yield bins.view(*used.shape[:3], -1).permute(0, 3, 1, 2)

    def _shares(self, spans: Tensor, length: int) -> tuple[Tensor, Tensor]:
        """Along one axis, the cells under every other bin and their shares of it, both (P, S, any).

        ROIAlign is separable, so it gives these itself, from a column whose channel i marks cell i.
        """
        align, marks = self.align, torch.eye(length)[None, :, :, None]
        boxes = torch.tensor([0, 0, 1 / align.spatial_scale, 0]).repeat(len(spans), 1)
        boxes[:, 1::2] = spans
        settings = align.spatial_scale, align.sampling_ratio, align.aligned
        shares = roi_align(marks, [boxes], (align.output_size[0], 1), *settings)[:, :, ::2, 0].mT
        shares, cells = shares.topk(int(shares.count_nonzero(-1).max()))
        return cells, shares
