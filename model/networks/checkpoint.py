"""Reading a published model's safetensors, a tensor at a time."""

from __future__ import annotations

from pathlib import Path

import torch
from safetensors import safe_open

from tracecap.errors import TracecapError
from tracecap.files.hub import weight_files
from tracecap.model.devices import Compute
from tracecap.model.networks.smolvlm import Weights


def open_weights(folder: Path, compute: Compute) -> Weights:
    homes: dict[str, Path] = {}
    for path in weight_files(folder):
        with safe_open(path, "pt") as file:
            homes |= dict.fromkeys(file.keys(), path)

    def read(name: str) -> torch.Tensor:
        if name not in homes:
            raise TracecapError(f"The weights in {folder} lack {name}. Copy the whole model again.")
        # Opened anew, or every page that has been read would stay mapped, and count as memory.
        with safe_open(homes[name], "pt") as file:
            return file.get_tensor(name).to(compute.device, compute.dtype, copy=True)

    return read
