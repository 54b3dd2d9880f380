"""A checkpoint's tensors by name, alone or with adapters added to them."""

from collections.abc import Callable, Mapping
from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor

from tracecap.errors import TracecapError
from tracecap.files.hub import weight_files

Weights = Callable[[str], Tensor]
"""A checkpoint's tensor by its name, on the device and in the precision to compute in."""

LORA_SCALE = 2
"""LoRA's α over its rank. Runs of format 2 depend on it."""


def open_weights(folder: Path, device: torch.device, dtype: torch.dtype) -> Weights:
    homes: dict[str, Path] = {}
    for path in weight_files(folder):
        with safe_open(path, "pt") as file:
            homes |= dict.fromkeys(file.keys(), path)

    def read(name: str) -> Tensor:
        if name not in homes:
            raise TracecapError(f"The weights in {folder} lack {name}. Copy the whole model again.")
        # Opened anew, or every page that has been read would stay mapped, and count as memory.
        with safe_open(homes[name], "pt") as file:
            return file.get_tensor(name).to(device, dtype, copy=True)

    return read


def under(weights: Weights, prefix: str) -> Weights:
    return lambda name: weights(f"{prefix}.{name}")


def affine(weights: Weights, name: str) -> tuple[Tensor, Tensor]:
    return weights(f"{name}.weight"), weights(f"{name}.bias")


def merged(weights: Weights, adapters: Mapping[str, Tensor]) -> Weights:
    """W + scale B A, wherever `adapters` has an A and a B under peft's names.

    So a trained run costs no more to use than its base.
    """

    def read(name: str) -> Tensor:
        weight, layer = weights(name), name.removesuffix(".weight")
        if f"{layer}.lora_A.default.weight" not in adapters:
            return weight
        a, b = (adapters[f"{layer}.lora_{half}.default.weight"].to(weight.device) for half in "AB")
        return torch.addmm(weight.float(), b, a, alpha=LORA_SCALE).to(weight.dtype)

    return read
