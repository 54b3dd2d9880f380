"""A predicted trace on its photograph, in a colour for each thing."""

from pathlib import Path
from typing import Any

import numpy as np

from tracecap.figures.overlays import draw_photograph, draw_strokes
from tracecap.figures.sheet import COLUMN, Frame, new_sheet
from tracecap.pipeline.readers.annotations.traces import trace_of
from tracecap.pipeline.readers.images import load_image


def draw_located(path: Path, photograph: Path, record: dict[str, Any]) -> None:
    """Each thing's number stands where the pointer is as its name begins."""
    trace, found = trace_of(record["traces"]), [each for each in record["things"] if each["box"]]
    points, seconds = np.column_stack([trace.x, trace.y]), trace.t / 1000
    owners = np.searchsorted([thing["end"] for thing in found[:-1]], seconds)
    assert trace.strokes is not None
    with new_sheet(path) as sheet:
        frame = draw_photograph(sheet, Frame(0, 0, COLUMN, COLUMN), load_image(photograph), veil=0)
        draw_strokes(sheet, frame, points, trace.strokes, owners)
        for number, thing in enumerate(found):
            x, y = frame.place(points[seconds.searchsorted(thing["start"])])
            sheet.badge(x, y, number)
        sheet.paragraph(0, frame.bottom + 10, COLUMN, enumerate(each["name"] for each in found))
