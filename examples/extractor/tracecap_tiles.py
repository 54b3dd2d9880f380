"""`--detector tiles`: nine tiles of a photograph, each described by its colours."""

from collections.abc import Callable

import torch
from torch import Tensor

from tracecap.pipeline.extractors import Extractor

SIDE = 3


class Tiles(Extractor):
    version = 1  # raise it whenever the same photograph would get other features
    size = 96  # the shorter side, in pixels, unless --size gives one

    def load(self, device: torch.device, half: bool) -> Callable:
        """Called once in each worker. A network would read `self.checkpoint`, from --weights."""
        corners = [(x, y, x + 1, y + 1) for y in range(SIDE) for x in range(SIDE)]
        boxes = torch.tensor(corners) / SIDE

        def network(pixels: Tensor) -> list[tuple[Tensor, Tensor]]:
            """From (B, 3, H, W), RGB from 0 to 255, to each image's boxes and their features."""
            # Each tile is 2 × 2 mean colours, which become its 12 features.
            colours = torch.nn.functional.adaptive_avg_pool2d(pixels / 255, 2 * SIDE)
            tiles = torch.nn.functional.unfold(colours, 2, stride=2).transpose(1, 2)
            return [(boxes, features) for features in tiles]

        return network
