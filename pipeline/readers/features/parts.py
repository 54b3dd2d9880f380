"""What every format of imported features comes down to, and the checks that they share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tracecap.errors import BadRecord, TracecapError
from tracecap.store.regions import Regions

OVERSHOOT = 0.02
"""The share of a side by which a box may pass the image's edge. It is then clipped."""
_SURELY_PIXELS = 2

Size = tuple[float, float]
"""An image's width and height."""


class Entry(NamedTuple):
    """One image's record, found but not yet decoded."""

    file: str
    line: int | None
    """The line of `file`, from 1; None where each image has a file of its own."""
    image_id: str
    load: Callable[[], Regions]
    may_be_cut: bool = False
    """The file ends within this record, or just after it."""


@dataclass(frozen=True)
class Part:
    """About one shard's worth of input."""

    digest: str
    """The fingerprint of the contents, wherever they lie."""
    folder: Path
    """The deepest folder that holds all of its files."""
    start: str
    """Where in `folder` it begins: a file, and a line of it."""
    stored_bytes: float
    """Roughly how large its shard will be."""
    entries: Callable[[], Iterator[Entry]]

    def read(self) -> Iterator[tuple[Entry, Regions | BadRecord]]:
        """A damaged record comes with a BadRecord. Wrong values raise TracecapError."""
        width = None
        for entry in self.entries():
            regions: Regions | BadRecord
            try:
                regions = entry.load()
                width = _same_width(regions, width, entry.may_be_cut)
            except BadRecord as problem:
                regions = problem
            except TracecapError as error:
                place = f", line {entry.line}" if entry.line else ""
                raise TracecapError(f"{entry.file}{place}: {error}") from None
            yield entry, regions


def checked_regions(boxes: np.ndarray, features: np.ndarray, size: Size | None) -> Regions:
    """From (N, 4) boxes, in pixels or relative, and (N, width) features."""
    if not features.size:
        raise BadRecord("no regions", "the image has no boxes or no features.")
    if size and not all(1 <= side < np.inf for side in size):
        raise BadRecord("bad image size", f"it is given as {size[0]:g} × {size[1]:g}.")
    return Regions(_normalised(boxes.astype(np.float64), size), _as_float16(features))


def _same_width(regions: Regions, expected: int | None, may_be_cut: bool) -> int:
    width = regions.features.shape[1]
    if may_be_cut and width < (expected or 0):
        raise BadRecord("damaged line", "the file ends within its features. Copy it again.")
    if expected not in (None, width):
        raise TracecapError(
            f"mixed widths: these features are {width} wide, and those before them {expected}. "
            "Import each detector's features by themselves."
        )
    return width


def _as_float16(features: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore", invalid="ignore"):
        halves = features.astype(np.float16, order="C")
    if np.isfinite(halves).all():
        return halves
    if not np.isfinite(features).all():
        raise TracecapError("a feature is not finite (NaN or infinity). Extract the image again.")
    raise TracecapError(
        f"a feature of {np.abs(features).max():g} overflows float16, whose largest value is "
        "65504. Scale the features down; in a TSV, they must be float32."
    )


def _normalised(boxes: np.ndarray, size: Size | None) -> np.ndarray:
    if not np.isfinite(boxes).all():
        raise TracecapError("a box is not finite (NaN or infinity). Extract the image again.")
    if (backwards := (boxes[:, 2:] < boxes[:, :2]).any(axis=1)).any():
        raise TracecapError(
            f"the box {_shown(boxes[backwards][0])} ends before it starts. "
            "Give x1, y1, x2, y2, not x, y, width, height."
        )
    if boxes.max() <= _SURELY_PIXELS:
        size = (1, 1)
    elif size is None:
        raise TracecapError(
            "its boxes are in pixels, and the size of its image is not known. "
            "Give the folder that holds the image with --images DIR."
        )
    if (outside := _outside(boxes, size)).any():
        swapped = not _outside(boxes, (size[1], size[0])).any()
        raise TracecapError(
            f"the box {_shown(boxes[outside][0])} does not fit the image, of width {size[0]:g} "
            f"and height {size[1]:g}. "
            + ("Width and height seem to be swapped." if swapped else "Was the image resized?")
        )
    return (boxes / (*size, *size)).clip(0, 1).astype(np.float32)


def _outside(boxes: np.ndarray, size: Size) -> np.ndarray:
    shares = boxes / (*size, *size)
    return np.asarray(((shares < -OVERSHOOT) | (shares > 1 + OVERSHOOT)).any(axis=1))


def _shown(box: np.ndarray) -> str:
    return f"({', '.join(f'{edge:.5g}' for edge in box)})"
