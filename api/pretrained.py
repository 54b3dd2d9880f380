"""Finding and loading a pretrained model. Finding one imports no torch."""

from __future__ import annotations

import os

from tracecap.files.hub import ModelFiles, find_model

DEFAULT = "HuggingFaceTB/SmolVLM-500M-Instruct"
_REVISIONS = {DEFAULT: "753c1752602b5e739af7a7fa6947a635051897a3"}


def model_files(model: str | os.PathLike[str] | None) -> ModelFiles:
    name = DEFAULT if model is None else os.fspath(model)
    return find_model(name, _REVISIONS.get(name))
