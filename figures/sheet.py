"""A page to draw on from the top down, whose size follows from what is drawn.

Lengths are points. The origin is the top left corner, inside the margin.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.transforms import Bbox
from PIL import Image

from tracecap.figures.palette import INK, MUTED, WHITE, colour_of
from tracecap.files.atomic import atomic

MARGIN, COLUMN, GUTTER = 16, 480, 28
SCALE = 2
"""Pixels to the point."""

_FONTS = ("DejaVu Sans", "Noto Sans CJK JP", "Hiragino Sans", "Microsoft YaHei", "Arial Unicode MS")
_TEXT, _LEADING, _BADGE = 12, 22, 15


class Frame(NamedTuple):
    left: float
    top: float
    width: float
    height: float

    @property
    def bottom(self) -> float:
        return self.top + self.height

    @property
    def middle(self) -> tuple[float, float]:
        return self.left + self.width / 2, self.top + self.height / 2

    def place(self, shares: np.ndarray) -> np.ndarray:
        """(..., 2) shares of the frame, as points on the sheet. Strays go to its edge."""
        return shares.clip(0, 1) * (self.width, self.height) + (self.left, self.top)

    def boxes(self, boxes: np.ndarray) -> list[Frame]:
        """The frames of (N, 4) boxes that are given as shares of this one."""
        return [Frame(*low, *(high - low)) for low, high in self.place(boxes.reshape(-1, 2, 2))]


@contextmanager
def new_sheet(path: Path) -> Iterator[Sheet]:
    """A sheet that is saved as a PNG file if the block succeeds."""
    installed = set(fontManager.get_font_names())
    fonts = [name for name in _FONTS if name in installed]
    # The user's matplotlibrc must not move the layout, nor a caption's $ start mathematics.
    style = {"font.family": fonts, "text.parse_math": False}
    with matplotlib.style.context(style, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        sheet = Sheet()
        yield sheet
        with atomic(path) as temporary:
            sheet.fitted().savefig(temporary, format="png")


class Sheet:
    """What is drawn later lies on top."""

    def __init__(self) -> None:
        self._figure = Figure(dpi=72 * SCALE)
        self._axes = self._figure.add_axes((0, 0, 1, 1), autoscale_on=False)
        self._axes.set_axis_off()
        self._ruler = RendererAgg(1, 1, self._figure.dpi)
        self._extent = Bbox.unit()

    def fitted(self) -> Figure:
        width, height = np.ceil(self._extent.max)
        self._axes.set(xlim=(-MARGIN, width + MARGIN), ylim=(height + MARGIN, -MARGIN))
        self._figure.set_size_inches((width + 2 * MARGIN) / 72, (height + 2 * MARGIN) / 72)
        return self._figure

    def picture(self, frame: Frame, image: Image.Image) -> None:
        extent = (frame.left, frame.left + frame.width, frame.bottom, frame.top)
        self._axes.imshow(image, extent=extent, aspect="auto", interpolation="nearest", zorder=1)
        self._reach(frame.left + frame.width, frame.bottom)

    def rectangles(self, frames: Iterable[Frame], **style: Any) -> None:
        corners = [[(x, y), (x + w, y), (x + w, y + h), (x, y + h)] for x, y, w, h in frames]
        style = {"facecolors": "none", "edgecolors": "none", "zorder": 1, **style}
        self._axes.add_collection(PolyCollection(corners, **style), autolim=False)
        for each in corners:
            self._reach(*each[2])

    def line(self, points: np.ndarray, **style: Any) -> None:
        self._axes.plot(*points.T, solid_capstyle="round", zorder=1, **style)

    def text(
        self, x: float, y: float, text: str, size: float, colour: str = INK, **style: Any
    ) -> None:
        """One line, with the middle of its capitals at `y`."""
        self._axes.text(x, y + 0.36 * size, text, size=size, color=colour, zorder=1, **style)
        self._reach(x, y + size / 2)

    def heading(self, left: float, top: float, title: str, detail: str) -> float:
        """Returns the bottom."""
        self.text(left, top + 8, title, _TEXT)
        self.text(left + self.measure(title, _TEXT) + 8, top + 9, detail, 9, MUTED)
        return top + 20

    def measure(self, text: str, size: float) -> float:
        font = FontProperties(size=size)
        return self._ruler.get_text_width_height_descent(text, font, ismath=False)[0] / SCALE

    def shortened(self, text: str, size: float, width: float) -> str:
        """`text` on one line, cut to `width` with an ellipsis."""
        text = " ".join(text.split())
        while len(text) > 1 and (needed := self.measure(text, size)) > width:
            text = text[: min(len(text) - 2, int(len(text) * width / needed))] + "…"
        return text

    def badge(self, x: float, y: float, sentence: int) -> None:
        """A sentence's number, from 1, on a disc of its colour."""
        colour = colour_of(sentence)
        self.line(np.array([[x, y]]), marker="o", ms=_BADGE, mfc=colour, mec=WHITE)
        ink = INK if np.dot(to_rgb(colour), (0.3, 0.59, 0.11)) > 0.5 else WHITE
        self.text(x, y, str(sentence + 1), 8, ink, ha="center", weight="bold")

    def paragraph(
        self, left: float, top: float, width: float, sentences: Iterable[tuple[int, str]]
    ) -> float:
        """Numbered sentences, each highlighted in its colour. Returns the bottom."""
        x, y = left, top + _LEADING / 2
        for number, text in sentences:
            words = text.split()
            if words and x + _BADGE + 2 + self._padded(words[0]) > left + width and x > left:
                x, y = left, y + _LEADING
            self.badge(x + _BADGE / 2, y, number)
            x += _BADGE + 2
            for i, line in enumerate(self._wrap(words, left + width - x, width)):
                x, y = (left, y + _LEADING) if i else (x, y)
                x += self._highlight(x, y, line, colour_of(number))
            x += 6
        return y + _LEADING / 2

    def _wrap(self, words: list[str], first: float, width: float) -> Iterator[str]:
        line, room = "", first
        for word in words:
            if line and self._padded(f"{line} {word}") > room:
                yield line
                line, room = "", width
            line = f"{line} {word}".lstrip()
            while (needed := self._padded(line)) > room and len(line) > 1:  # Chinese has no spaces
                cut = max(1, int(len(line) * room / needed) - 1)
                yield line[:cut]
                line, room = line[cut:], width
        if line:
            yield line

    def _padded(self, text: str) -> float:
        return self.measure(text, _TEXT) + 6

    def _highlight(self, x: float, y: float, text: str, colour: str) -> float:
        """Ink on a tint, since half the palette is too pale to write in. Returns the width."""
        width = self._padded(text)
        self.rectangles([Frame(x, y - 8.5, width, 17)], facecolors=colour, alpha=0.2)
        self.rectangles([Frame(x, y + 7.5, width, 2)], facecolors=colour)
        self.text(x + 3, y, text, _TEXT)
        return width

    def _reach(self, x: float, y: float) -> None:
        self._extent.update_from_data_xy(np.array([[x, y]]), ignore=False)
