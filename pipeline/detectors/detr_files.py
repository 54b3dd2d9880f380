"""Finding a DETR's config and weights, without the seconds that importing torch takes."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from tracecap.errors import TracecapError

DEFAULT_MODEL = "facebook/detr-resnet-50"
SHORTER_SIDE, LONGER_SIDE = 800, 1333

_CONFIG = "config.json"
_WEIGHTS = ("model.safetensors", "pytorch_model.bin")  # in the order that transformers prefers


def locate(model: str) -> Path:
    """The weights file of a folder or a hub id. Its config lies beside it."""
    if Path(model).exists():
        if checkpoint := _weights_in(Path(model)):
            return checkpoint
        raise TracecapError(f"{model} is not a folder that holds {_CONFIG} and {_WEIGHTS[0]}.")
    try:
        return _cached(model) or _download(model)
    except Exception as error:  # the HTTP client's errors share no base class with the hub's
        cause = str(error).strip().partition("\n")[0]
        raise TracecapError(
            f"'{model}' is not a folder, and could not be fetched from the Hugging Face Hub "
            f"({cause}). Check the name, or copy its {_CONFIG} and {_WEIGHTS[0]} into a folder "
            "and give that as --weights."
        ) from error


def read_config(folder: Path) -> dict[str, Any]:
    path = folder / _CONFIG
    try:
        config = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise TracecapError(f"Cannot read {path}: {error}. Copy it again.") from error
    if not isinstance(config, dict) or config.get("model_type") != "detr":
        raise TracecapError(f"{path} does not describe a DETR, such as {DEFAULT_MODEL}.")
    return config


def _weights_in(folder: Path) -> Path | None:
    return next((folder / name for name in _WEIGHTS if (folder / name).is_file()), None)


def _cached(model: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(model, _CONFIG)
    return _weights_in(Path(config).parent) if isinstance(config, str) else None


def _download(model: str) -> Path:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    snapshot = Path(hf_hub_download(model, _CONFIG)).parent
    read_config(snapshot)  # before fetching gigabytes of some other model
    with suppress(EntryNotFoundError):
        return Path(hf_hub_download(model, _WEIGHTS[0]))
    return Path(hf_hub_download(model, _WEIGHTS[1]))
