"""A trace for a caption that has none."""

from pathlib import Path
from typing import Any

from tracecap.api.inputs import ImageLike, PathLike, photograph_of
from tracecap.errors import BadRecord, TracecapError
from tracecap.pipeline.locating.models import Models, locator
from tracecap.pipeline.locating.names import words_of
from tracecap.pipeline.readers.images import load_image
from tracecap.store.image_ids import image_id


def locate(
    image: ImageLike,
    caption: str,
    *,
    encoder: PathLike | None = None,
    dino: PathLike | None = None,
) -> dict[str, Any]:
    """A Localized Narratives record of `caption`, whose pointer is on each thing that it names.

    Its `things` has each name's `start` and `end`, and its `box`, or None if it was not found.
    `encoder` is a SigLIP and `dino` a DINOv2, by name or folder. They stay loaded afterwards.
    """
    words, source = checked_words(caption), photograph_of(image, "The image")
    try:
        picture = load_image(source)
    except BadRecord as problem:
        raise TracecapError(f"{source}: {problem}") from None
    loaded = locator(Models.named(encoder, dino))
    name = image_id(source.name) if isinstance(source, Path) else "image"
    told = loaded.tell(loaded.look(picture), words).to_json()
    return {
        "dataset_id": "tracecap",
        "image_id": name,
        "annotator_id": 0,
        "caption": caption,
    } | told


def checked_words(caption: str) -> list[str]:
    if not isinstance(caption, str):
        raise TracecapError(f"The caption is of type {type(caption).__name__}. Give one text.")
    try:
        return words_of(caption)
    except BadRecord as problem:
        raise TracecapError(f"The caption cannot be traced: {problem.detail}") from None
