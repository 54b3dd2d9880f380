"""A pretrained model's files, in a folder or on the Hugging Face Hub, found without torch."""

import errno
import json
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import huggingface_hub as hub
from huggingface_hub import constants, errors
from huggingface_hub.utils import logging, validate_repo_id
from tqdm import tqdm

from tracecap.errors import TracecapError
from tracecap.files.patterns import typed_path
from tracecap.files.sizes import size_text

CONFIG, WEIGHTS, INDEX = "config.json", "model.safetensors", "model.safetensors.index.json"
SAFETENSORS, ONE_FILE = (WEIGHTS, INDEX), (WEIGHTS, "pytorch_model.bin")
"""The forms that weights may take, in the order that transformers prefers."""
PROCESSOR = (
    ("preprocessor_config.json", "processor_config.json"),
    ("tokenizer.json", "tokenizer.model", "spiece.model", "vocab.json", "vocab.txt"),
    ("tokenizer_config.json",),
)
"""A model that reads pictures and writes text needs one file of each row."""
PATIENCE = 10
"""Seconds to wait for the hub's first answer."""
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
_SMALL = re.compile(r"(?!.*\.index\.json$)[^/]+\.(json|txt|jinja|model)")

on_progress: ContextVar[Callable[[int, int], None]] = ContextVar("on_progress")
"""A thread that sets it is told the bytes done of each of its downloads, and their total."""


@dataclass(frozen=True)
class ModelFiles:
    """What is known of a model before its weights are fetched: enough to refuse a wrong one."""

    name: str
    revision: str | None
    """The commit. None for a folder."""
    folder: Path
    weights: list[Path]
    listed: dict[str, int] = field(default_factory=dict)
    """The size of each file that is wanted from the hub."""

    @property
    def config(self) -> dict[str, Any]:
        return read_json(self.folder / CONFIG)

    @property
    def weight_bytes(self) -> int:
        return sum(self.listed.get(file.name) or file.stat().st_size for file in self.weights)

    @property
    def missing(self) -> dict[str, int]:
        return {file: n for file, n in self.listed.items() if not (self.folder / file).is_file()}

    @property
    def missing_bytes(self) -> int:
        return sum(self.missing.values())

    def fetch(self) -> Path:
        """The folder that holds it all. Ctrl-C could not stop `snapshot_download` within a file."""
        if not (total := self.missing_bytes):
            return self.folder
        if (free := shutil.disk_usage(self.folder).free) < total:
            raise _no_room(self.name, f"it needs {size_text(total)}, and {size_text(free)} is free")
        where, tell = constants.HF_HUB_CACHE, on_progress.get(lambda done, total: None)
        print(f"Downloading {self.name} ({size_text(total)}) to {where}, once.", file=sys.stderr)

        def reach(count: int) -> None:
            bar.update(max(0, min(total, total - self.missing_bytes + count) - bar.n))
            tell(bar.n, total)

        bar = tqdm(desc="Downloading", total=total, unit="B", unit_scale=True, mininterval=1)
        with bar, _explained(self.name):
            reach(0)
            for file in self.missing:
                _download(self.name, file, self.revision, reach)
                reach(0)
        return self.folder


def find_model(
    name: str | os.PathLike[str],
    revision: str | None = None,
    needs: Sequence[Sequence[str]] = PROCESSOR,
    forms: Sequence[str] = SAFETENSORS,
) -> ModelFiles:
    """A folder, or a name on the hub. The hub is asked only if the cache lacks something."""
    name = os.fspath(name)
    if name and (folder := typed_path(name)).exists():
        if not folder.is_dir():
            raise TracecapError(f"{name} is a file. Give the folder that holds its {CONFIG}.")
        weights = weight_files(folder, forms)
        wanted = [*weights, folder / CONFIG] if needs else weights  # timm's need no config
        if absent := [file.name for file in wanted if not file.is_file()]:
            raise _lacking(name, absent[0] if (folder / CONFIG).is_file() else CONFIG)
        return ModelFiles(name, None, folder, weights)
    with _explained(name if revision is None else f"{name} at {revision[:12]}"):
        validate_repo_id(name)
        if isinstance(config := hub.try_to_load_from_cache(name, CONFIG, revision=revision), str):
            weights = weight_files(folder := Path(config).parent, forms)
            found = (any((folder / file).is_file() for file in row) for row in needs)
            if all(found) and all(map(Path.is_file, weights)):
                return ModelFiles(name, folder.name, folder, weights)
        return _on_hub(name, revision, needs, forms)


def weight_files(folder: Path, forms: Sequence[str] = SAFETENSORS) -> list[Path]:
    """The files that transformers would load, whether or not they are there."""
    form = next((each for each in forms if (folder / each).is_file()), forms[0])
    shards = read_json(folder / INDEX).get("weight_map") if form == INDEX else None
    names = sorted(set(map(str, shards.values()))) if isinstance(shards, dict) else []
    if names and all(name.endswith(".safetensors") for name in names):
        return [folder / name for name in names]
    return [folder / (WEIGHTS if form == INDEX else form)]


def describing_files(folder: Path) -> list[Path]:
    """What a model's folder needs beside its weights: configs, a tokenizer, an index of shards."""
    return [f for f in folder.iterdir() if f.name == INDEX or _SMALL.fullmatch(f.name)]


def read_json(path: Path) -> dict[str, Any]:
    try:
        return {**json.loads(path.read_bytes())}
    except (OSError, ValueError, TypeError) as error:
        raise TracecapError(f"Cannot read {path}: {error}. Copy or download it again.") from error


def _on_hub(
    name: str, revision: str | None, needs: Sequence[Sequence[str]], forms: Sequence[str]
) -> ModelFiles:
    hub.model_info(name, revision=revision, timeout=PATIENCE)  # the one call that never retries
    listing = hub.list_repo_tree(name, revision=revision)
    sizes = {file.path: file.size for file in listing if isinstance(file, hub.RepoFile)}
    if CONFIG not in sizes:
        raise _lacking(name, CONFIG)
    folder = _download(name, CONFIG, revision).parent
    if (form := next((each for each in forms if each in sizes), WEIGHTS)) == INDEX:
        _download(name, INDEX, folder.name)
    weights = weight_files(folder, [form])
    if absent := [file.name for file in weights if file.name not in sizes]:
        raise _lacking(name, absent[0])
    # What shows a model to be whole comes last, so a download that is cut short never looks whole.
    small = sorted(filter(_SMALL.fullmatch, sizes), key=lambda file: any(file in r for r in needs))
    listed = {file: sizes[file] for file in [*small, *(each.name for each in weights)]}
    return ModelFiles(name, folder.name, folder, weights, listed)


def _download(
    name: str, file: str, revision: str | None, report: Callable[[int], None] | None = None
) -> Path:
    class Relay(tqdm):  # in place of the library's own bars, which are one or two for each file
        def __init__(self, **settings: Any) -> None:
            super().__init__(**settings | {"disable": True})

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            if report:
                report(int(self.n))

    relay: Any = Relay
    return Path(hub.hf_hub_download(name, file, revision=revision, tqdm_class=relay))


@contextmanager
def _explained(name: str) -> Iterator[None]:
    """One message for a failure, in place of the library's retries and traceback."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity(logging.CRITICAL)
    try:
        yield
    except TracecapError:
        raise
    except errors.HFValidationError:
        raise TracecapError(f"There is no folder '{name}'. On the hub, it is OWNER/NAME.") from None
    except Exception as error:  # the hub's, its HTTP client's and Xet's errors share no base class
        if getattr(getattr(error, "response", None), "status_code", None) in (401, 403, 404):
            raise TracecapError(
                f"{name} is neither a folder nor a model that the Hugging Face Hub will give you. "
                "Check the name. A private or gated model needs access, and `hf auth login`."
            ) from error
        if isinstance(error, OSError) and (error.filename or error.errno in _DISK_FULL):
            raise _no_room(name, str(error.strerror)) from error
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise TracecapError(
            f"Could not download {name} from {constants.ENDPOINT} ({cause}). Check the network and "
            "try again: the files that arrived whole are kept. Or copy the model from another "
            "machine, and give its folder."
        ) from error
    finally:
        logging.set_verbosity(verbosity)


def _no_room(name: str, cause: str) -> TracecapError:
    return TracecapError(
        f"Cannot keep {name} in {constants.HF_HUB_CACHE}: {cause}. "
        "Set HF_HOME to a folder that you can write to, on a disk with room."
    )


def _lacking(name: str, file: str) -> TracecapError:
    why = " Other formats can run code." if file == WEIGHTS else ""
    return TracecapError(f"{name} has no {file}.{why} Give a whole model, as the hub has it.")
