"""Finding a DETR's config and weights, without the seconds that importing torch takes."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from tracecap.errors import TracecapError
from tracecap.pipeline.extractors import hub

DEFAULT_MODEL = "facebook/detr-resnet-50"
SHORTER_SIDE, LONGER_SIDE = 800, 1333


def locate(model: str) -> Path:
    return hub.locate(model, read_config)


def read_config(folder: Path) -> dict[str, Any]:
    config = hub.read_config(folder)
    if config.get("model_type") != "detr":
        raise TracecapError(
            f"{folder / hub.CONFIG} does not describe a DETR, such as {DEFAULT_MODEL}."
        )
    return config
