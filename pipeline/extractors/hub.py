"""Finding a model's config and weights, in a folder or on the Hugging Face Hub, without torch."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from tracecap.errors import TracecapError

CONFIG = "config.json"
WEIGHTS = ("model.safetensors", "pytorch_model.bin")  # in the order that transformers prefers

Check = Callable[[Path], object]
"""Raises if a folder's config is that of another kind of model."""


def locate(model: str, check: Check) -> Path:
    """The weights file of a folder or a hub id. Its config lies beside it."""
    if Path(model).exists():
        if checkpoint := _weights_in(Path(model)):
            return checkpoint
        raise TracecapError(f"{model} is not a folder that holds {CONFIG} and {WEIGHTS[0]}.")
    try:
        return _cached(model) or _download(model, check)
    except Exception as error:  # the HTTP client's errors share no base class with the hub's
        cause = str(error).strip().partition("\n")[0]
        raise TracecapError(
            f"'{model}' is not a folder, and could not be fetched from the Hugging Face Hub "
            f"({cause}). Check the name, or copy its {CONFIG} and {WEIGHTS[0]} into a folder "
            "and give that as --weights."
        ) from error


def read_config(folder: Path) -> dict[str, Any]:
    """Empty if it holds anything but a JSON object."""
    try:
        config = json.loads((folder / CONFIG).read_bytes())
    except (OSError, ValueError) as error:
        raise TracecapError(f"Cannot read {folder / CONFIG}: {error}. Copy it again.") from error
    return config if isinstance(config, dict) else {}


def _weights_in(folder: Path) -> Path | None:
    return next((folder / name for name in WEIGHTS if (folder / name).is_file()), None)


def _cached(model: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(model, CONFIG)
    return _weights_in(Path(config).parent) if isinstance(config, str) else None


def _download(model: str, check: Check) -> Path:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    check(Path(hf_hub_download(model, CONFIG)).parent)  # before fetching gigabytes of another model
    with suppress(EntryNotFoundError):
        return Path(hf_hub_download(model, WEIGHTS[0]))
    return Path(hf_hub_download(model, WEIGHTS[1]))
