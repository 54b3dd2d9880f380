"""Where a name fits a photograph. S cells to a side, D width, R rivals.

The constants were chosen on COCO's train2017 and on a third of the archive's photographs.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

_PRESENT = 0.03  # a cosine. Of things that are there, hardly one fits its best cell less well
_SHARPNESS = 30
_FINER = 2
_EDGE = 0.5  # of the way from the map's lowest value to that at the point


class Spot(NamedTuple):
    """In shares of the picture's sides."""

    point: tuple[float, float]
    """Where it most surely is. A box's centre may miss a ladder, or the sky round a tower."""
    box: tuple[float, float, float, float]


def find_spot(cells: np.ndarray, wanted: np.ndarray, rivals: np.ndarray) -> Spot | None:
    """From the embeddings of cells (S, S, D), a name (D,) and other names (R, D), of length 1.

    Each cell is shared out among the names. Without rivals, "hat" would light up the whole man.
    """
    fit = cells @ wanted
    if ndimage.gaussian_filter(fit, 1, mode="nearest").max() < _PRESENT:
        return None
    share = 1 / (1 + np.exp(_SHARPNESS * (cells @ rivals.T - fit[..., None])).sum(-1))
    share = ndimage.zoom(share, _FINER, order=1, mode="nearest", grid_mode=True)
    # Nothing lies beyond the frame, which keeps the point off a scan's border.
    peak = ndimage.gaussian_filter(share, _FINER, mode="constant").argmax()
    height = ndimage.gaussian_filter(share, 1, mode="nearest")
    height -= height.min()
    parts, _ = ndimage.label(height >= _EDGE * height.flat[peak])
    rows, columns = ndimage.find_objects(parts)[parts.flat[peak] - 1]
    side = len(share)
    y, x = divmod(int(peak), side)
    box = columns.start / side, rows.start / side, columns.stop / side, rows.stop / side
    return Spot(((x + 0.5) / side, (y + 0.5) / side), box)
