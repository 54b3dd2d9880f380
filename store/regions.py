"""What a detector, or an imported file, says of one image."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Regions:
    """Row i of `features` belongs to row i of `boxes`."""

    boxes: np.ndarray
    """(N, 4) float32: x1, y1, x2, y2 as shares of the upright image's width and height."""
    features: np.ndarray
    """(N, width) float16."""

    @property
    def nbytes(self) -> int:
        return self.boxes.nbytes + self.features.nbytes
