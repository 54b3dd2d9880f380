"""A caption's Grad-CAM targets, each over the photograph, cell by cell as the trainer gets them."""

import numpy as np
from PIL import Image

from tracecap.figures.overlays import draw_photograph, heated, over_grid
from tracecap.figures.palette import NEUTRAL
from tracecap.figures.sheet import COLUMN, GUTTER, SCALE, Frame, Sheet
from tracecap.pipeline.upkeep.inspection import Inspection

_ACROSS, _GAP = 3, 14
_PANEL = (2 * COLUMN + GUTTER - (_ACROSS - 1) * _GAP) // _ACROSS


def draw_class_maps(sheet: Sheet, top: float, image: Image.Image | None, found: Inspection) -> None:
    """The photograph, then a panel for each class."""
    classes, targets = found.row["classes"], found.targets
    detail = "brighter is more, and each map has its own scale"
    detail = detail if classes else "none: the caption mentions no class that has a map"
    top = sheet.heading(0, top, "Grad-CAM targets", detail) + 6
    canvas = image.copy() if image else Image.new("RGB", (640, 480), NEUTRAL)
    canvas.thumbnail((_PANEL * SCALE, _PANEL * SCALE))
    panels = [("Photograph", "" if image else "not found", canvas)]
    for row, name in enumerate(classes):
        heat = over_grid(targets[row], canvas.size, smooth=False)
        panels.append((name, _words(found, row), heated(canvas, heat)))
    for first in range(0, len(panels), _ACROSS):
        for column, (title, words, picture) in enumerate(panels[first : first + _ACROSS]):
            left, title = column * (_PANEL + _GAP), sheet.shortened(title, 12, _PANEL / 2)
            below = sheet.heading(left, top, title, sheet.shortened(words, 9, _PANEL / 2 - 8))
            frame = draw_photograph(sheet, Frame(left, below, _PANEL, _PANEL), picture, veil=0)
        top = frame.bottom + _GAP


def _words(found: Inspection, row: int) -> str:
    tokens = np.flatnonzero(found.row["token_target"] == row)
    return "for: " + " ".join(dict.fromkeys(found.row["tokens"][token] for token in tokens))
