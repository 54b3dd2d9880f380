"""What `--png` writes: the pipeline's photographs, handed to the figures."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tracecap.api.report import Album
from tracecap.pipeline.readers.images import load_image
from tracecap.store.inspection import Inspection
from tracecap.store.reader import Store
from tracecap.store.tau import milliseconds

if TYPE_CHECKING:
    from tracecap.model.caption import Caption
    from tracecap.pipeline.readers.traces import Trace


def write_inspection(path: Path, store: Store, found: Inspection) -> None:
    from tracecap.evaluation.inspection_figure import draw_inspection

    draw_inspection(path, Album(store).photograph(found), found)


def write_caption(
    path: Path, photograph: Path, trace: Trace | None, tau: float, caption: Caption
) -> None:
    from tracecap.evaluation.figures import draw_captions

    points = None if trace is None else np.column_stack([trace.x, trace.y, trace.t])
    draw_captions(path, load_image(photograph), [(points, caption)], milliseconds(tau))
