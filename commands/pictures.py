"""What `--png` writes: the pipeline's photographs, handed to the figures."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tracecap.api.report import Album
from tracecap.pipeline.readers.images import load_image
from tracecap.pipeline.upkeep.inspection import Inspection
from tracecap.store.reader import Store

if TYPE_CHECKING:
    from tracecap.api.backends.backend import Steering
    from tracecap.model.caption import Caption


def write_inspection(path: Path, store: Store, found: Inspection) -> None:
    from tracecap.figures.narrative import draw_inspection

    draw_inspection(path, Album(store).photograph(found), found)


def write_caption(
    path: Path, photograph: Path, steering: Steering, caption: Caption, *, attention: bool
) -> None:
    """`attention` is whether the model measures where each word looked."""
    from tracecap.figures.captions import draw_captions, draw_stretches

    picture, trace = load_image(photograph), steering.trace
    points = None if trace is None else np.column_stack([trace.x, trace.y, trace.t])
    if attention:
        draw_captions(path, picture, [(points, caption)], steering.tau_ms)
    else:
        draw_stretches(path, picture, points, trace.strokes if trace else None, caption)
