"""Reading a checkpoint without running any code that it may hold, and checking its tensors."""

import pickle
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from tracecap.errors import TracecapError

_ARRAY_PARTS = {
    ("_codecs", "encode"),
    ("collections", "OrderedDict"),
    ("numpy", "dtype"),
    ("numpy", "ndarray"),
    ("numpy._core.multiarray", "_reconstruct"),
    ("numpy._core.multiarray", "scalar"),
    ("numpy._core.numeric", "_frombuffer"),
}


class _ArrayUnpickler(pickle.Unpickler):
    """Builds plain containers and numpy arrays, and nothing else."""

    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy.core.", "numpy._core.")  # renamed in numpy 2
        if (module, name) not in _ARRAY_PARTS:
            raise pickle.UnpicklingError(f"{module}.{name} is not part of an array")
        return super().find_class(module, name)


def read_tensors(path: Path) -> dict[str, Tensor]:
    """The model's tensors in a .safetensors file, a .pkl of the zoo or a torch.save() file."""
    try:
        saved = _read(path)
        return {
            name: torch.as_tensor(value)
            for name, value in saved.get("model", saved).items()
            if isinstance(value, Tensor | np.ndarray)
        }
    except pickle.UnpicklingError as error:
        raise TracecapError(
            f"{path} is damaged, or holds objects other than tensors, which could run code. "
            "Download it again or, if you trust it, save its tensors alone as .safetensors."
        ) from error
    except Exception as error:  # each reader has its own errors for a damaged file
        raise TracecapError(
            f"{path} is not a whole .safetensors, .pth or .pkl checkpoint ({error}). "
            "Download it again."
        ) from error


def _read(path: Path) -> dict[str, Any]:
    if path.suffix.lower() == ".safetensors":
        return load_file(path)
    if path.suffix.lower() == ".pkl":
        with path.open("rb") as file:
            return _ArrayUnpickler(file, encoding="latin1").load()
    return torch.load(path, map_location="cpu", weights_only=True)


def misfits(model: torch.nn.Module, tensors: dict[str, Tensor]) -> dict[str, list[str]]:
    wanted = model.state_dict()
    return {
        "missing": [k for k, v in wanted.items() if k not in tensors and v.is_floating_point()],
        "misshapen": [k for k, v in wanted.items() if tensors.get(k, v).shape != v.shape],
        "surplus": [k for k in tensors if k not in wanted],
    }


def refuse_misfits(path: Path, mend: str, **misfits: Collection[str]) -> None:
    """Raise if any kind of misfit, such as `missing=[...]`, names a tensor."""
    found = [
        f"{len(names)} {kind} (first {min(names)})" for kind, names in misfits.items() if names
    ]
    if found:
        raise TracecapError(f"The tensors of {path} do not fit: {', '.join(found)}. {mend}")


def finite(values: Tensor) -> Tensor:
    """`values`, unless one is NaN or infinite. The caller knows which images to name."""
    if not values.isfinite().all():
        raise FloatingPointError
    return values
