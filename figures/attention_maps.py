"""Where each noun of a caption looked, beside where the classifier finds its class."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from tracecap.figures.captions import numbered
from tracecap.figures.overlays import draw_photograph, heated, over_grid
from tracecap.figures.palette import FAINT, MUTED
from tracecap.figures.sheet import COLUMN, SCALE, Frame, Sheet, new_sheet
from tracecap.model.caption import Caption

_GAP = 8
_PANEL = (COLUMN - _GAP) // 2
_MOST_NOUNS = 24


class Noun(NamedTuple):
    text: str
    label: str
    attention: np.ndarray
    """(N,), over the caption's boxes."""
    gradcam: np.ndarray | None
    """(N,), over the cells of a square grid. None for a detector's boxes."""


def draw_maps(path: Path, image: Image.Image, caption: Caption, nouns: Sequence[Noun]) -> None:
    """The photograph and its caption, then a row for each noun."""
    image = image.copy()
    image.thumbnail((_PANEL * SCALE, _PANEL * SCALE))
    with new_sheet(path) as sheet:
        bottom = draw_photograph(sheet, _room(0, 0), image, veil=0).bottom
        top = max(bottom, sheet.paragraph(_PANEL + _GAP, 0, _PANEL, numbered(caption))) + _GAP
        for noun in nouns[:_MOST_NOUNS]:
            top = _draw_noun(sheet, top, image, caption.boxes, noun) + _GAP
        sheet.text(0, top + 6, _footnote(nouns), 9, MUTED)


def _room(column: int, top: float) -> Frame:
    return Frame(column * (_PANEL + _GAP), top, _PANEL, _PANEL)


def _draw_noun(
    sheet: Sheet, top: float, image: Image.Image, boxes: np.ndarray, noun: Noun
) -> float:
    sheet.rectangles([Frame(0, top, COLUMN, 1)], facecolors=FAINT)
    if noun.gradcam is None:
        panels = [(noun.text, "attention", _over_boxes(noun.attention, boxes, image.size))]
    else:
        detail = "Grad-CAM" if noun.gradcam.any() else "Grad-CAM finds none"
        panels = [
            (noun.text, "attention", over_grid(noun.attention, image.size, smooth=True)),
            (noun.label, detail, over_grid(noun.gradcam, image.size, smooth=True)),
        ]
    for column, (title, detail, heat) in enumerate(panels):
        title = sheet.shortened(title, 12, _PANEL - 8 - sheet.measure(detail, 9))
        below = sheet.heading(_room(column, top).left, top + 5, title, detail)
        frame = draw_photograph(sheet, _room(column, below), heated(image, heat), veil=0)
    return frame.bottom


def _over_boxes(values: np.ndarray, boxes: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Each pixel gets the sum over the boxes that hold it."""
    heat = np.zeros(size[::-1], np.float32)
    corners = np.rint(boxes.clip(0, 1) * (*size, *size)).astype(int)
    for value, (x1, y1, x2, y2) in zip(values, corners, strict=True):
        heat[y1:y2, x1:x2] += value
    return heat


def _footnote(nouns: Sequence[Noun]) -> str:
    if not nouns:
        return "The caption mentions no class of the word list."
    rest = f" {len(nouns) - _MOST_NOUNS} more are left out." if len(nouns) > _MOST_NOUNS else ""
    return f"Brighter is more, and each map has its own scale.{rest}"
