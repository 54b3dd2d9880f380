"""Controllable, grounded image captioning. The names in `__all__` are the public interface.

Each is imported on first use: torch takes seconds, and neither `--help` nor most workers need it.
Editors and type checkers read the names in `__init__.pyi`.
"""

from importlib import import_module as _import_module

__version__ = "0.1.0"

_HOMES = {
    "Caption": "model.caption",
    "Captioner": "api.captioner",
    "Regions": "store.regions",
    "StoreDataset": "api.dataset",
    "TracecapError": "errors",
    "Word": "model.caption",
    "build_supervision": "api.stages",
    "caption_folder": "api.collection",
    "evaluate": "api.runs",
    "extract_features": "api.stages",
    "import_features": "api.stages",
    "load": "api.captioner",
    "train": "api.runs",
    "train_classifier": "api.stages",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'tracecap' has no attribute '{name}'")
    return getattr(_import_module(f"tracecap.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, *(name for name in globals() if name.startswith("__"))]
