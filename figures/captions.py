"""Captions beside the traces that steered them, like the LoopCAG paper's Figures 1 and 6."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from tracecap.figures.overlays import draw_photograph, draw_strokes, draw_trace, paled
from tracecap.figures.palette import FAINT, MUTED, WHITE, colour_of
from tracecap.figures.sheet import COLUMN, GUTTER, SCALE, Frame, Sheet, new_sheet
from tracecap.model.caption import Caption, Word
from tracecap.model.steering.window_sentences import stretches
from tracecap.pipeline.readers.annotations.traces import Trace
from tracecap.pipeline.readers.images import load_image

_TILE, _GAP, _LABEL = 75, 6, 17
_TILES_IN_ROW = (COLUMN + _GAP) // (_TILE + _GAP)


def draw_caption(
    path: Path, photograph: Path, trace: Trace | None, caption: Caption, tau_ms: int | None
) -> None:
    """`tau_ms` is None for a model that reads no windows, and has no attention to show."""
    if tau_ms is None:
        _draw_stretches(path, load_image(photograph), trace, caption)
    else:
        points = np.column_stack([trace.x, trace.y, trace.t]) if trace else None
        draw_captions(path, load_image(photograph), [(points, caption)], tau_ms)


def draw_captions(
    path: Path,
    image: Image.Image,
    panels: Sequence[tuple[np.ndarray | None, Caption]],
    tau_ms: int,
) -> None:
    """One column for each trace and its caption. A trace is (P, 3): x, y and milliseconds."""
    image = image.convert("RGB")
    image.thumbnail((COLUMN * SCALE, COLUMN * SCALE))  # once, not for every close-up
    with new_sheet(path) as sheet:
        lefts, bottoms = [i * (COLUMN + GUTTER) for i in range(len(panels))], []
        for left, (points, caption) in zip(lefts, panels, strict=True):
            room = Frame(left, 0, COLUMN, COLUMN)
            if points is None or len(points) == 0:
                frame = draw_photograph(sheet, room, image, veil=0)
            else:
                frame = draw_photograph(sheet, room, image, veil=0.2)
                window = ((points[:, 2] - points[0, 2]) // tau_ms).astype(int)
                draw_trace(sheet, frame, points[:, :2], stretches(caption, window[-1] + 1)[window])
            bottoms.append(sheet.paragraph(left, frame.bottom + 10, COLUMN, numbered(caption)))
        for left, (_, caption) in zip(lefts, panels, strict=True):
            _draw_regions(sheet, left, max(bottoms) + 10, image, caption)


def _draw_stretches(path: Path, image: Image.Image, trace: Trace | None, caption: Caption) -> None:
    """The box that each sentence is about, and the trace that chose it, above the caption."""
    with new_sheet(path) as sheet:
        frame = draw_photograph(sheet, Frame(0, 0, COLUMN, COLUMN), image, veil=0)
        if trace and trace.strokes is not None and caption.point_sentences is not None:
            points = np.column_stack([trace.x, trace.y])
            draw_strokes(sheet, frame, points, trace.strokes, caption.point_sentences)
        for number, stretch in enumerate(caption.stretches):
            if stretch:
                boxes, style = frame.boxes(np.array(stretch.box)), "--" if trace else "-"
                sheet.rectangles(boxes, edgecolors=colour_of(number), linewidths=1.5, ls=style)
                sheet.badge(boxes[0].left + 10, boxes[0].top + 10, number)
        sheet.paragraph(0, frame.bottom + 10, COLUMN, numbered(caption))


def numbered(caption: Caption) -> list[tuple[int, str]]:
    numbers = dict.fromkeys(word.sentence for word in caption.words)
    return list(zip(numbers, caption.sentences, strict=True))


def _draw_regions(
    sheet: Sheet, left: float, top: float, image: Image.Image, caption: Caption
) -> None:
    """A close-up for each content word. A sentence shows the same word and region only once."""
    words = {(w.sentence, w.text, w.box): w for w in caption.words if w.is_content}.values()
    sheet.rectangles([Frame(left, top, COLUMN, 1)], facecolors=FAINT)
    heading = "The region that each word attended to most" if words else "No content words"
    sheet.text(left, top + 13, heading, 9, MUTED)
    for i, word in enumerate(words):
        row, column = divmod(i, _TILES_IN_ROW)
        x, y = left + column * (_TILE + _GAP), top + 25 + row * (_TILE + _LABEL + _GAP)
        _draw_tile(sheet, Frame(x, y, _TILE, _TILE), image, word)


def _draw_tile(sheet: Sheet, tile: Frame, image: Image.Image, word: Word) -> None:
    colour = colour_of(word.sentence)
    picture, box = _close_up(image, np.array(word.box), _TILE * SCALE)
    sheet.picture(tile, picture)
    sheet.rectangles(tile.boxes(box), edgecolors=colour, linewidths=2)
    label = Frame(tile.left, tile.bottom + 1, _TILE, _LABEL - 1)
    sheet.rectangles([label], facecolors=colour, alpha=0.2)
    text = sheet.shortened(word.text, 9.5, _TILE - 4)
    sheet.text(*label.middle, text, 9.5, ha="center")


def _close_up(image: Image.Image, box: np.ndarray, pixels: int) -> tuple[Image.Image, np.ndarray]:
    """A square around `box`, paled outside it, and the box as shares of that square."""
    size = np.array(image.size)
    corners = box.reshape(2, 2).clip(0, 1) * size
    side = np.ceil(np.clip(1.3 * np.ptp(corners, axis=0).max(), size.max() / 6, size.max()))
    spare = size - side  # negative where the square overhangs the photograph, which is then centred
    origin = np.where(spare < 0, spare / 2, (corners.mean(axis=0) - side / 2).clip(0, abs(spare)))
    square = Image.new("RGB", (int(side), int(side)), WHITE)
    square.paste(image, tuple((-origin).round().astype(int).tolist()))
    square, shares = square.resize((pixels, pixels)), ((corners - origin) / side).ravel()
    inside = tuple((shares * pixels).round().astype(int).tolist())
    picture = paled(square, 0.6)
    picture.paste(square.crop(inside), inside[:2])
    return picture, shares
