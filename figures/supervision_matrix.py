"""The supervision matrix (LoopCAG eq. 4), with utterances as rows and boxes as columns."""

import math

import numpy as np
from matplotlib import colormaps
from matplotlib.ticker import MaxNLocator
from PIL import Image

from tracecap.figures.overlays import runs
from tracecap.figures.palette import MUTED, NEUTRAL, WHITE, colour_of
from tracecap.figures.sheet import COLUMN, GUTTER, Frame, Sheet
from tracecap.pipeline.upkeep.inspection import Inspection

_ROW, _TEXT = 12, 8.5
_LABELS, _CELLS = 80, 340


def draw_matrix(sheet: Sheet, top: float, found: Inspection) -> None:
    """In two halves, side by side, to keep a long narrative on a screen."""
    if np.isnan(found.scores).all():
        cause = "no utterance has trace points" if found.has_targets else "it is not built yet"
        cause = cause if len(found.boxes) else "there are no boxes"
        sheet.heading(0, top, "Supervision", f"none: {cause}")
        return
    _draw_key(sheet, 2 * COLUMN + GUTTER - 250, top + 3)
    top = sheet.heading(0, top, "Supervision", "the share of each utterance's points in each box")
    count = len(found.scores)
    half = math.ceil(count / 2)
    for left, rows in ((0, range(half)), (COLUMN + GUTTER, range(half, count))):
        if rows:
            cells = Frame(left + _LABELS, top + 18, _CELLS, len(rows) * _ROW)
            _draw_cells(sheet, cells, found.scores[rows])
            _draw_margins(sheet, cells, found, rows)


def best_boxes(scores: np.ndarray) -> np.ndarray:
    """(utterances,): the first box with the highest score; -1 if the row is masked or all zero."""
    return np.pad(np.nan_to_num(scores), ((0, 0), (1, 0))).argmax(axis=1) - 1


def _draw_cells(sheet: Sheet, cells: Frame, scores: np.ndarray) -> None:
    sheet.picture(cells, _heat(scores))
    masked = np.flatnonzero(np.isnan(scores[:, 0]))
    _hatch(sheet, [cells._replace(top=cells.top + row * _ROW, height=_ROW) for row in masked])
    count = scores.shape[1]
    for box in MaxNLocator(10, integer=True, steps=[1, 2, 5, 10]).tick_values(0, count):
        if 0 <= box < count:
            x = cells.left + (box + 0.5) * cells.width / count
            sheet.text(x, cells.top - 9, f"{box:.0f}", _TEXT, MUTED, ha="center")
            sheet.rectangles([Frame(x - 0.25, cells.top - 3, 0.5, 3)], facecolors=MUTED)


def _draw_margins(sheet: Sheet, cells: Frame, found: Inspection, rows: range) -> None:
    """On the left, each utterance and its sentence's colour; on the right, its best box."""
    sentence, scores = found.row["utterance_sentence"][rows], found.scores[rows]
    for start, stop in runs(sentence):
        band = Frame(cells.left - 6, cells.top + start * _ROW, 4, (stop - start) * _ROW)
        sheet.rectangles([band], facecolors=colour_of(sentence[start]))
    left, right = cells.left - 10, cells.left + cells.width + 5
    sheet.text(left, cells.top - 9, "box", _TEXT, MUTED, ha="right")
    sheet.text(right, cells.top - 9, "best box", _TEXT, MUTED)
    for i, box in enumerate(best_boxes(scores)):
        y = cells.top + (i + 0.5) * _ROW
        text = sheet.shortened(found.row["utterances"][rows[i]], _TEXT, _LABELS - 10)
        sheet.text(left, y, text, _TEXT, ha="right")
        without = "masked" if np.isnan(scores[i, 0]) else "none"
        best = f"{box} ({scores[i, box]:.2f})" if box >= 0 else without
        sheet.text(right, y, best, _TEXT, MUTED)


def _draw_key(sheet: Sheet, left: float, top: float) -> None:
    sheet.picture(Frame(left + 10, top, 80, 10), _heat(np.linspace(0, 1, 160)[None]))
    _hatch(sheet, [Frame(left + 124, top, 30, 10)])
    for offset, text in ((0, "0"), (94, "1"), (159, "masked: no points")):
        sheet.text(left + offset, top + 5, text, 9, MUTED)


def _heat(scores: np.ndarray) -> Image.Image:
    return Image.fromarray(colormaps["viridis"](scores.astype(float), bytes=True))


def _hatch(sheet: Sheet, frames: list[Frame]) -> None:
    """White is not on the colour scale, so a masked row cannot be read as a score."""
    sheet.rectangles(frames, facecolors=WHITE, edgecolors=NEUTRAL, hatch="////", linewidths=0)
