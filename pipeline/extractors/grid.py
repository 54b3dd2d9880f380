"""The cells of a ResNet's last feature map, as regions."""

from __future__ import annotations

from itertools import pairwise

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from tracecap.pipeline.classifier.resnet import ResNet, squared
from tracecap.pipeline.extractors.detector import Detector, Found
from tracecap.pipeline.extractors.extractor import Extractor


class Grid(Detector):
    def __init__(self, extractor: Extractor, device: torch.device, half: bool) -> None:
        super().__init__(extractor.size, extractor.size, device, half)
        self.resnet = ResNet.read(extractor.checkpoint)
        _fold_batch_norms(self.resnet.backbone)
        self.resnet.backbone.to(device, memory_format=torch.channels_last)

    def __call__(self, pixels: Tensor) -> list[Found]:
        with self.autocast():
            maps = self.resnet.backbone.forward_features(self.resnet.normalised(pixels))
        boxes = cell_boxes(maps.shape[-1])
        return [(boxes, cells.contiguous()) for cells in maps.flatten(2).transpose(1, 2)]

    def resize(self, image: Image.Image) -> np.ndarray:
        return squared(image)


def cell_boxes(side: int) -> Tensor:
    """(side², 4), row by row from the top left."""
    edges = [*pairwise(n / side for n in range(side + 1))]
    return torch.tensor([(x1, y1, x2, y2) for y1, y2 in edges for x1, x2 in edges])


def _fold_batch_norms(backbone: nn.Module) -> None:
    """In timm's ResNets, a norm that is listed straight after a convolution is applied to it."""
    for parent in list(backbone.modules()):
        for (first, conv), (second, norm) in pairwise(list(parent.named_children())):
            if type(conv) is nn.Conv2d and type(norm) is nn.BatchNorm2d:
                setattr(parent, first, fuse_conv_bn_eval(conv, norm))
                setattr(parent, second, nn.Identity())
