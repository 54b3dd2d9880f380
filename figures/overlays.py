"""A photograph on a sheet, and a trace or a heat map over it."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from matplotlib import colormaps
from PIL import Image

from tracecap.figures.palette import INK, WHITE, colour_of
from tracecap.figures.sheet import SCALE, Frame, Sheet


def draw_photograph(sheet: Sheet, room: Frame, image: Image.Image, veil: float) -> Frame:
    """As large as fits `room`, and paled by `veil`, so that lines stand out. Returns its frame."""
    scale = min(room.width / image.width, room.height / image.height)
    width, height = (max(1, round(side * scale)) for side in image.size)
    frame = Frame(room.left + (room.width - width) // 2, room.top, width, height)
    sheet.picture(frame, paled(image.resize((width * SCALE, height * SCALE)), veil))
    return frame


def paled(image: Image.Image, veil: float) -> Image.Image:
    return Image.blend(image, Image.new("RGB", image.size, WHITE), veil)


def heated(image: Image.Image, heat: np.ndarray) -> Image.Image:
    """The photograph in grey, coloured by (height, width) `heat` from zero to its highest."""
    shares = (heat / (heat.max() or 1)).clip(0, 1)
    colours = Image.fromarray(colormaps["inferno"](shares, bytes=True)[..., :3])
    return Image.blend(image.convert("L").convert("RGB"), colours, 0.6)


def over_grid(values: np.ndarray, size: tuple[int, int], *, smooth: bool) -> np.ndarray:
    """The (N,) cells of a square grid, as heat for a picture of `size`."""
    cells = Image.fromarray(values.astype(np.float32).reshape(math.isqrt(len(values)), -1))
    return np.asarray(cells.resize(size, Image.Resampling["BICUBIC" if smooth else "NEAREST"]))


def draw_trace(sheet: Sheet, frame: Frame, points: np.ndarray, sentence: np.ndarray) -> None:
    """(P, 2) points in the colours of their (P,) sentences, each numbered where it begins."""
    if len(points) == 0:
        return
    placed = frame.place(points)
    sheet.line(placed, color=WHITE, linewidth=4.5)
    for start, stop in runs(sentence):
        sheet.line(placed[start : stop + 1], color=colour_of(sentence[start]), linewidth=2.5)
    sheet.line(placed[-1:], marker="s", ms=7, mfc=INK, mec=WHITE)
    sheet.line(placed[:1], marker="o", ms=20, mfc=WHITE, mec=INK, mew=1.5)
    _label_start(sheet, frame, *placed[0])
    # The first sentence goes last, so that no other number hides the start.
    for number, first in reversed(list(zip(*np.unique(sentence, return_index=True), strict=True))):
        if number >= 0:
            x, y = placed[first]
            sheet.badge(x, y, number)


def draw_strokes(
    sheet: Sheet, frame: Frame, points: np.ndarray, strokes: np.ndarray, sentence: np.ndarray
) -> None:
    """(P, 2) points in the colours of their (P,) sentences. No line joins two (P,) strokes."""
    for first, last in runs(strokes):
        placed = frame.place(points[first:last])
        dot = {"marker": "o", "ms": 7, "mec": WHITE} if np.ptp(placed, axis=0).max() < 3 else {}
        sheet.line(placed, color=WHITE, linewidth=4)
        for start, stop in runs(own := sentence[first:last]):
            sheet.line(placed[start : stop + 1], color=colour_of(own[start]), linewidth=2.5, **dot)


def runs(values: np.ndarray) -> Iterator[tuple[int, int]]:
    """The start and stop of each run of equal values."""
    edges = [0, *(np.flatnonzero(np.diff(values)) + 1).tolist(), len(values)]
    return ((a, b) for a, b in pairwise(edges) if a < b)


def _label_start(sheet: Sheet, frame: Frame, x: float, y: float) -> None:
    x += 28 if x < frame.left + frame.width - 48 else -28
    pill = {"boxstyle": "round,pad=0.3", "facecolor": INK, "edgecolor": "none"}
    sheet.text(x, y, "start", 8, WHITE, ha="center", weight="bold", bbox=pill)
