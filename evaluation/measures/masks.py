"""An annotated object's pixels, and how much of each region they fill."""

import warnings
from typing import Annotated

import msgspec
import numpy as np
from pycocotools import mask as coco_mask

_MARGIN = 4  # image sides. Drawing a polygon takes memory in proportion to its outline.
_THINNEST = 1e-3  # pixels


class RunLengths(msgspec.Struct):
    size: tuple[int, int]
    counts: list[Annotated[int, msgspec.Meta(ge=0)]] | str


Segmentation = list[list[float]] | RunLengths


def draw(segmentation: Segmentation, height: int, width: int) -> np.ndarray:
    """(height, width) bool. Raises ValueError, as pycocotools itself checks next to nothing."""
    if isinstance(segmentation, RunLengths):
        encoded = _encoded_runs(segmentation, height, width)
    elif polygons := [points for points in segmentation if len(points) >= 6]:
        if any(len(points) % 2 for points in polygons):
            raise ValueError("a polygon has an x without a y")
        if not np.abs(np.concatenate(polygons)).max() <= _MARGIN * max(height, width):
            raise ValueError(f"a polygon lies far outside the image of {width} × {height}")
        encoded = coco_mask.merge(coco_mask.frPyObjects(polygons, height, width))
    else:
        return np.zeros((height, width), bool)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of NumPy 2's
        return coco_mask.decode(encoded) > 0


def coverage(mask: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """(N,): the share of each box that lies inside the mask. Boxes are shares of the image."""
    rows, columns = _spread(boxes[:, 1::2], mask.shape[0]), _spread(boxes[:, ::2], mask.shape[1])
    return ((rows @ mask) * columns).sum(1)


def _spread(edges: np.ndarray, pixels: int) -> np.ndarray:
    """(N, pixels): each pixel's share of the stretch between two edges."""
    low, high = (edges.astype(float) * pixels).clip(0, pixels).T[..., None]
    low = np.minimum(low, pixels - _THINNEST)
    reached = (np.arange(pixels + 1) - low) / np.maximum(high - low, _THINNEST)
    return np.diff(reached.clip(0, 1)).astype(np.float32)


def _encoded_runs(runs: RunLengths, height: int, width: int) -> dict[str, object]:
    if runs.size != (height, width):
        raise ValueError(f"its size is {list(runs.size)}, and the image's is {[height, width]}")
    encoded: dict[str, object] = {"size": [height, width], "counts": runs.counts}
    if isinstance(runs.counts, str):
        if not _is_compressed(runs.counts):
            raise ValueError("its counts are not in COCO's compressed form")
        return encoded
    if sum(runs.counts) != height * width:
        raise ValueError(f"its counts do not add up to {height} × {width} pixels")
    return coco_mask.frPyObjects(encoded, height, width)


def _is_compressed(counts: str) -> bool:
    """Each number is some characters from P to o, then one from 0 to O."""
    return bool(counts) and min(counts) >= "0" and max(counts) <= "o" and counts[-1] <= "O"
