"""The forms in which a caller may give files, photographs, traces and settings."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from PIL import Image

from tracecap.errors import BadRecord, TracecapError
from tracecap.files.patterns import typed_path
from tracecap.model.caption import Box
from tracecap.pipeline.readers.annotations.narratives import read_trace
from tracecap.pipeline.readers.annotations.traces import Trace, trace_of
from tracecap.pipeline.readers.images import Held

PathLike: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = PathLike | Sequence[PathLike]
ImageLike: TypeAlias = PathLike | bytes | Image.Image
TraceLike: TypeAlias = PathLike | Mapping[str, Any] | Sequence[Any] | np.ndarray
"""A file, a Localized Narratives record, its `traces`, or windows that are already cut."""
BoxesLike: TypeAlias = Sequence[Sequence[float]] | np.ndarray

MAX_BOXES = 100


def paths_of(paths: Paths) -> list[Path]:
    return (
        [typed_path(paths)]
        if isinstance(paths, str | os.PathLike)
        else list(map(typed_path, paths))
    )


def decode_settings(decode: Mapping[str, object] | None) -> dict[str, object]:
    """`beam` is short for `decode.beam`."""
    return {key if "." in key else f"decode.{key}": value for key, value in (decode or {}).items()}


def photograph_of(image: ImageLike, name: str) -> Path | Held:
    """`name` is what a message calls an image that is not a file."""
    if isinstance(image, bytes | Image.Image):
        return Held(image, name)
    if not isinstance(image, str | os.PathLike):
        raise TracecapError(
            f"{name} is of type {type(image).__name__}. Give a path, a file's bytes or a PIL image."
        )
    if (path := typed_path(image)).is_dir() or not path.exists():
        cause = "is a folder, not a photograph" if path.is_dir() else "does not exist"
        raise TracecapError(f"{path} {cause}.")
    return path


def points_of(trace: TraceLike | Trace) -> Trace:
    if isinstance(trace, Trace):
        return trace
    if isinstance(trace, str | os.PathLike):
        return read_trace(typed_path(trace))
    advice = 'Give a narrative record, or its `traces`: lists of {"x", "y", "t"}.'
    if isinstance(trace, Mapping) and "traces" not in trace:
        raise TracecapError(f"The record has no `traces`. {advice}")
    try:
        return trace_of(trace["traces"] if isinstance(trace, Mapping) else trace)
    except BadRecord as problem:
        raise TracecapError(f"The trace cannot be used: {problem} {advice}") from None


def given_windows(trace: object) -> np.ndarray | None:
    """None unless it is an array of numbers. pandas gives strokes as an array of objects."""
    if not hasattr(trace, "__array__") or (windows := np.asarray(trace)).dtype == object:
        return None
    fits = windows.ndim == 2 and windows.shape[1] == 5 and windows.dtype.kind in "fiu"
    if not (fits and ((windows >= 0) & (windows <= 1)).all()):
        raise TracecapError(
            f"An array given as a trace must be windows: (M, 5), from 0 to 1. This one is "
            f'{windows.shape}. Give points as a list of {{"x", "y", "t"}}.'
        )
    return windows.astype(np.float32)


def boxes_of(boxes: BoxesLike) -> list[Box]:
    """Detectors' boxes run a little past the picture's edge, and are clipped to it."""
    advice = "Give each as x1, y1, x2, y2, in shares of the picture's sides from 0 to 1."
    try:
        rows = np.asarray(boxes, float)
    except (TypeError, ValueError):
        raise TracecapError(f"The boxes are not rows of four numbers. {advice}") from None
    if rows.size and rows.shape[1:] != (4,):
        raise TracecapError(f"The boxes have the shape {rows.shape}, and not (N, 4). {advice}")
    if rows.size > 4 * MAX_BOXES:
        raise TracecapError(f"There are {len(rows):,} boxes, and the limit is {MAX_BOXES}.")
    rows = rows.reshape(-1, 4)
    inside = rows.clip(0, 1).round(4)
    for number, (row, kept) in enumerate(zip(rows, inside, strict=True), 1):
        name = f"Box {number} ({','.join(f'{value:g}' for value in row)})"
        if not (np.abs(row - 0.5) <= 0.6).all():
            raise TracecapError(f"{name} is not within the picture. Is it in pixels? {advice}")
        if not (kept[:2] < kept[2:]).all():
            raise TracecapError(f"{name} is empty: x2 must be above x1, and y2 above y1. {advice}")
    return [tuple(row) for row in inside.tolist()]
