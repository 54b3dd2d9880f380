"""What every detector has in common."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from tracecap.pipeline.extractors.settings import MIN_SIDE

Found = tuple[Tensor, Tensor]
"""Boxes (N, 4) as shares of the image's sides, best first, and their features (N, width)."""


class Detector(ABC):
    def __init__(self, shorter: int, longer: int, device: torch.device, half: bool) -> None:
        self.shorter, self.longer, self.device, self.half = shorter, longer, device, half
        # One image already fills a CPU, and alone it gives the same bits every time.
        self.batch_size = 16 if device.type == "cuda" else 1

    @abstractmethod
    def __call__(self, pixels: Tensor) -> list[Found]:
        """`pixels` is (B, 3, H, W) on the device: RGB from 0 to 255, channels-last, unpadded."""

    def resize(self, image: Image.Image) -> np.ndarray:
        """(H, W, 3) bytes, sized as detectron2's ResizeShortestEdge sizes them.

        A sliver is stretched to `MIN_SIDE`, which does not move boxes given as shares.
        """
        scale = min(self.shorter / min(image.size), self.longer / max(image.size))
        width, height = (max(MIN_SIDE, int(side * scale + 0.5)) for side in image.size)
        return np.asarray(image.resize((width, height), Image.Resampling.BILINEAR))

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.float16, enabled=self.half)


def finite(values: Tensor) -> Tensor:
    """`values`, unless one is NaN or infinite. The caller knows which images to name."""
    if not values.isfinite().all():
        raise FloatingPointError
    return values
