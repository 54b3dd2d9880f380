"""One narrative as the trainer gets it: boxes, trace, windows, sentences and supervision."""

from collections import Counter
from itertools import groupby
from pathlib import Path

import numpy as np
from PIL import Image

from tracecap.figures.gradcam import draw_class_maps
from tracecap.figures.overlays import draw_photograph, draw_trace
from tracecap.figures.palette import FAINT, INK, WHITE, colour_of
from tracecap.figures.sheet import COLUMN, GUTTER, Frame, Sheet, new_sheet
from tracecap.figures.supervision_matrix import best_boxes, draw_matrix
from tracecap.pipeline.upkeep.inspection import Inspection
from tracecap.store.tables import Row

_WIDTH = 2 * COLUMN + GUTTER
_MOST_NUMBERED = 12  # more would hide the photograph


def draw_inspection(path: Path, image: Image.Image | None, found: Inspection) -> None:
    row = found.row
    with new_sheet(path) as sheet:
        title = f"Image {row['image_id']}, annotator {row['annotator_id']} ({row['split']})"
        sheet.text(0, 8, sheet.shortened(title, 16, _WIDTH), 16)
        sheet.rectangles([Frame(0, 24, _WIDTH, 1)], facecolors=FAINT)
        if found.is_gradcam and len(row["t"]) == 0:
            top = sheet.paragraph(0, 34, _WIDTH, _sentences(row)) + 12
        else:
            _draw_boxes(sheet, Frame(0, 54, COLUMN, COLUMN), image, found)
            frame = _draw_windows(sheet, Frame(COLUMN + GUTTER, 54, COLUMN, COLUMN), image, found)
            top = sheet.paragraph(0, frame.bottom + 14, _WIDTH, _sentences(row)) + 16
        if found.is_gradcam:
            draw_class_maps(sheet, top, image, found)
        else:
            draw_matrix(sheet, top, found)


def _draw_boxes(sheet: Sheet, room: Frame, image: Image.Image | None, found: Inspection) -> None:
    wins = Counter(box for box in best_boxes(found.scores) if box >= 0)
    best = [box for box, _ in wins.most_common(_MOST_NUMBERED)]
    detail = f"{len(found.boxes):,}" if len(found.boxes) else "none: the store has no features"
    detail += "; numbered: those most often an utterance's best" if best else ""
    frame = _panel(sheet, room, "Boxes", detail, image, veil=0.2)
    boxes = frame.boxes(found.boxes)
    sheet.rectangles(boxes, edgecolors=WHITE, linewidths=1.75, alpha=0.5)
    sheet.rectangles(boxes, edgecolors=INK, linewidths=0.6, alpha=0.7)
    for colour, width in ((WHITE, 3.5), (INK, 1.5)):
        sheet.rectangles([boxes[n] for n in best], edgecolors=colour, linewidths=width)
    tags: list[Frame] = []
    for number in best:
        tags.append(tag := _free_tag(boxes[number], tags))
        sheet.rectangles([tag], facecolors=INK, edgecolors=WHITE, linewidths=0.5)
        sheet.text(*tag.middle, str(number), 8, WHITE, ha="center")


def _free_tag(box: Frame, taken: list[Frame]) -> Frame:
    """The first place along the box's top edge that hides no other tag, or else its corner."""
    width, height = 18, 12
    near = [tag.left for tag in taken if abs(tag.top - box.top) < height]
    places = np.arange(box.left, box.left + box.width - width, 2)
    free = (x for x in places if all(abs(x - other) >= width for other in near))
    return Frame(next(free, box.left), box.top, width, height)


def _draw_windows(sheet: Sheet, room: Frame, image: Image.Image | None, found: Inspection) -> Frame:
    row = found.row
    detail = f"{len(found.windows):,} windows of τ = {found.tau_ms / 1000:g} s; grey is no sentence"
    frame = _panel(sheet, room, "Trace", detail if len(row["t"]) else "none", image, veil=0.45)
    windows, colours = frame.boxes(found.windows[:, :4]), [*map(colour_of, row["window_sentence"])]
    sheet.rectangles(windows, edgecolors=colours, linewidths=0.8)
    sentence = np.append(row["utterance_sentence"], -1).take(row["point_utterance"])
    draw_trace(sheet, frame, np.column_stack([row["x"], row["y"]]), sentence)
    return frame


def _panel(
    sheet: Sheet, room: Frame, title: str, detail: str, image: Image.Image | None, veil: float
) -> Frame:
    """The photograph under a heading, or a plain canvas that says there is none."""
    if image:
        frame = draw_photograph(sheet, room, image, veil)
    else:
        frame = room._replace(height=room.width * 3 / 4)
        sheet.rectangles([frame], facecolors=FAINT, alpha=0.6)
        sheet.text(room.left + room.width, room.top - 11, "No photograph found", 9, ha="right")
    sheet.heading(frame.left, frame.top - 20, title, detail)
    return frame


def _sentences(row: Row) -> list[tuple[int, str]]:
    pairs = zip(row["utterance_sentence"].tolist(), row["utterances"], strict=True)
    grouped = groupby(pairs, lambda pair: pair[0])
    return [(number, " ".join(text for _, text in group)) for number, group in grouped]
