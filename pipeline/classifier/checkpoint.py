"""A classifier's file: a timm ResNet's tensors, with all that is needed to use them.

C classes, D feature width.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from tracecap.concepts.lexicon import Lexicon
from tracecap.errors import TracecapError

FORMAT = 1
SIDE = 224
"""Of the square, in pixels, that a classifier sees."""
WEIGHT, BIAS = "fc.weight", "fc.bias"
_KEY = "tracecap"  # one key, as safetensors writes several in an order that changes between runs

Colour = tuple[float, float, float]


class Description(msgspec.Struct, frozen=True):
    architecture: str
    """timm's name for it."""
    mean: Colour = (0.485, 0.456, 0.406)
    std: Colour = (0.229, 0.224, 0.225)
    lexicon: str | None = None
    """The word list whose classes the head scores. None for weights that are not ours."""
    format: int = FORMAT


@dataclass(frozen=True)
class Head:
    """The linear layer over the mean of the grid's features."""

    lexicon: Lexicon
    weight: np.ndarray
    """(C, D) float32."""
    bias: np.ndarray
    """(C,) float32."""


def write_classifier(
    path: Path, description: Description, backbone: Mapping[str, np.ndarray], head: Head
) -> None:
    described = msgspec.structs.replace(description, lexicon=head.lexicon.text)
    tensors = {**backbone, WEIGHT: head.weight, BIAS: head.bias}
    plain = {name: np.asarray(value, order="C") for name, value in tensors.items()}
    path.write_bytes(safetensors.numpy.save(plain, {_KEY: msgspec.json.encode(described).decode()}))


def read_description(path: Path) -> Description | None:
    """None for any file that `train-classifier` did not write."""
    if path.suffix.lower() != ".safetensors":
        return None
    try:
        with safe_open(path, "numpy") as file:
            text = (file.metadata() or {}).get(_KEY)
        description = msgspec.json.decode(text, type=Description) if text else None
    except (SafetensorError, msgspec.DecodeError) as error:
        raise TracecapError(f"{path} is damaged ({error}). Copy it again.") from None
    if description and description.format > FORMAT:
        raise TracecapError(f"{path} is from a later tracecap than this. Upgrade tracecap.")
    return description


def trained_head(path: Path) -> Head | None:
    """None for published weights."""
    description = read_description(path)
    if description is None or description.lexicon is None:
        return None
    with safe_open(path, "numpy") as file:
        weight, bias = file.get_tensor(WEIGHT), file.get_tensor(BIAS)
    return Head(Lexicon.parse(description.lexicon, f"The word list of {path}"), weight, bias)


def read_head(path: Path) -> Head:
    if head := trained_head(path):
        return head
    raise TracecapError(
        f"{path} has not been trained on a word list's classes, so it gives no Grad-CAM maps. "
        "Run `tracecap train-classifier`."
    )
