"""A pretrained model's files, in a folder or on the Hugging Face Hub, found without torch."""

from __future__ import annotations

import errno
import json
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import huggingface_hub as hub
from huggingface_hub import constants, errors
from huggingface_hub.utils import logging, validate_repo_id
from tqdm import tqdm

from tracecap.errors import TracecapError
from tracecap.files.sizes import size_text

CONFIG = "config.json"
WEIGHTS = "model.safetensors"
INDEX = "model.safetensors.index.json"
SMALL = re.compile(r"(?!.*\.index\.json$)[^/]+\.(json|txt|jinja|model)")
"""The files that set up a model, its tokenizer, its processor and its chat template."""
Needs = tuple[tuple[str, ...], ...]
"""A cached model is whole when it has its weights and one file of each of these rows."""
NEEDED: Needs = (
    ("preprocessor_config.json", "processor_config.json"),
    ("tokenizer.json", "tokenizer.model", "spiece.model", "vocab.json", "vocab.txt"),
    ("tokenizer_config.json",),
)
"""Those of a model that reads pictures and writes text."""
PATIENCE = 10
"""Seconds to wait for the hub's first answer."""
Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class ModelFiles:
    """What is known of a model before its weights are fetched."""

    name: str
    revision: str | None
    """The commit. None for a folder."""
    folder: Path
    config: dict[str, Any]
    """Its config.json, by which to refuse the wrong kind of model before it is downloaded."""
    weight_bytes: int
    missing: dict[str, int] = field(default_factory=dict)
    """The size of each file that is still to be fetched."""

    @property
    def missing_bytes(self) -> int:
        return sum(self._absent().values())

    def fetch(self, progress: Progress | None = None) -> Path:
        """The folder that holds it all. `progress` is told the bytes done, and their total."""
        if absent := self._absent():
            with _explained(self.name):
                self._download(absent, progress)
        return self.folder

    def _absent(self) -> dict[str, int]:
        return {file: n for file, n in self.missing.items() if not (self.folder / file).is_file()}

    def _download(self, sizes: dict[str, int], progress: Progress | None) -> None:
        total, done = sum(sizes.values()), 0
        if (free := shutil.disk_usage(self.folder).free) < total:
            raise _no_room(self.name, f"it needs {size_text(total)}, and {size_text(free)} is free")
        where = constants.HF_HUB_CACHE
        print(f"Downloading {self.name} ({size_text(total)}) to {where}, once.", file=sys.stderr)
        with tqdm(desc="Downloading", total=total, unit="B", unit_scale=True, mininterval=1) as bar:

            def reach(start: int, size: int, count: int) -> None:
                bar.update(max(0, start + min(count, size) - bar.n))
                if progress:
                    progress(bar.n, total)

            for file, size in sizes.items():
                report = partial(reach, done, size)
                report(0)
                relay: Any = _relay(report)
                hub.hf_hub_download(self.name, file, revision=self.revision, tqdm_class=relay)
                report(size)
                done += size


def find_model(
    name: str | os.PathLike[str], revision: str | None = None, needs: Needs = NEEDED
) -> ModelFiles:
    """A folder, or a name on the hub. The hub is asked only if the cache lacks something."""
    name = os.fspath(name)
    if name and (folder := Path(os.path.expanduser(name))).exists():  # noqa: PTH111 (~x may be nobody)
        return _in_folder(name, folder)
    try:
        validate_repo_id(name)
    except errors.HFValidationError:
        raise TracecapError(
            f"There is no folder '{name}'. Give a model's folder, or its name on the "
            "Hugging Face Hub, as in OWNER/MODEL."
        ) from None
    config = hub.try_to_load_from_cache(name, CONFIG, revision=revision)
    if isinstance(config, str) and _is_whole(folder := Path(config).parent, needs):
        return _local(name, folder.name, folder)
    with _explained(name if revision is None else f"{name} at {revision[:12]}"):
        return _on_hub(name, revision)


def weight_files(folder: Path) -> list[Path]:
    return [folder / name for name in _weights(folder)]


def _in_folder(name: str, folder: Path) -> ModelFiles:
    if not folder.is_dir():
        raise TracecapError(f"{name} is a file. Give the folder that holds the model's {CONFIG}.")
    if not (folder / CONFIG).is_file():
        raise TracecapError(f"{name} has no {CONFIG}, so it is not a pretrained model's folder.")
    absent = [file for file in _weights(folder) if not (folder / file).is_file()]
    if absent == [WEIGHTS]:
        raise _no_safetensors(name)
    if absent:
        raise TracecapError(f"{name} lacks {absent[0]}, which its {INDEX} lists. Copy it again.")
    return _local(name, None, folder)


def _local(name: str, revision: str | None, folder: Path) -> ModelFiles:
    size = sum((folder / file).stat().st_size for file in _weights(folder))
    return ModelFiles(name, revision, folder, _read(folder / CONFIG), size)


def _is_whole(folder: Path, needs: Needs) -> bool:
    rows = [*needs, *([file] for file in _weights(folder))]
    return all(any((folder / file).is_file() for file in row) for row in rows)


def _on_hub(name: str, revision: str | None) -> ModelFiles:
    hub.model_info(name, revision=revision, timeout=PATIENCE)  # the one call that never retries
    listing = hub.list_repo_tree(name, revision=revision)
    sizes = {file.path: file.size for file in listing if isinstance(file, hub.RepoFile)}
    if CONFIG not in sizes:
        raise TracecapError(f"{name} has no {CONFIG}, so it is not a model for transformers.")
    silent: Any = _relay(lambda count: None)
    folder = Path(hub.hf_hub_download(name, CONFIG, revision=revision, tqdm_class=silent)).parent
    if INDEX in sizes and WEIGHTS not in sizes:
        hub.hf_hub_download(name, INDEX, revision=folder.name, tqdm_class=silent)
    weights = _weights(folder)
    if not sizes.keys() >= set(weights):
        raise _no_safetensors(name)
    # What shows a model to be whole comes last, so a download that is cut short never looks whole.
    small = sorted(filter(SMALL.fullmatch, sizes), key=lambda file: any(file in r for r in NEEDED))
    missing = {file: sizes[file] for file in [*small, *weights]}
    size = sum(sizes[file] for file in weights)
    return ModelFiles(name, folder.name, folder, _read(folder / CONFIG), size, missing)


def _weights(folder: Path) -> list[str]:
    """The names of the files that transformers would load, whether or not they are there."""
    if (folder / WEIGHTS).is_file() or not (folder / INDEX).is_file():
        return [WEIGHTS]
    shards = _read(folder / INDEX).get("weight_map")
    names = sorted(set(map(str, shards.values()))) if isinstance(shards, dict) else []
    return names if names and all(n.endswith(".safetensors") for n in names) else [WEIGHTS]


def _read(path: Path) -> dict[str, Any]:
    try:
        document = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise TracecapError(f"Cannot read {path}: {error}. Copy or download it again.") from error
    if not isinstance(document, dict):
        raise TracecapError(f"{path} does not hold a JSON object. Copy or download it again.")
    return document


def _relay(report: Callable[[int], None]) -> type:
    """Stands in for the library's own bars, of which there are one or two for each file."""

    class Relay(tqdm):
        def __init__(self, **settings: Any) -> None:
            super().__init__(**settings | {"disable": True})

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            report(int(self.n))

    return Relay


@contextmanager
def _explained(name: str) -> Iterator[None]:
    """One message for a failure, in place of the library's retries and traceback."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity(logging.CRITICAL)
    try:
        yield
    except TracecapError:
        raise
    except Exception as error:  # the hub's, its HTTP client's and Xet's errors share no base class
        raise _failure(name, error) from error
    finally:
        logging.set_verbosity(verbosity)


def _failure(name: str, error: BaseException) -> TracecapError:
    if isinstance(error, errors.LocalEntryNotFoundError):
        error = error.__cause__ or error
    cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
    if isinstance(error, errors.GatedRepoError):
        return TracecapError(
            f"{name} is gated. Accept its terms on its page at the Hugging Face Hub, "
            "then log in with `hf auth login`."
        )
    if isinstance(error, errors.HfHubHTTPError) and error.response.status_code in (401, 403, 404):
        return TracecapError(
            f"{name} is neither a folder nor a model that the Hugging Face Hub will give you "
            f"(HTTP {error.response.status_code}). Check the name. A private model needs "
            "`hf auth login`."
        )
    if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
        return _no_room(name, "the disk is full")
    if isinstance(error, OSError) and error.filename:
        return TracecapError(
            f"Cannot keep {name} in {constants.HF_HUB_CACHE}: {error.strerror}. "
            "Set HF_HOME to a folder that you can write to."
        )
    if isinstance(error, errors.OfflineModeIsEnabled):
        cause = "HF_HUB_OFFLINE is set"
    return TracecapError(
        f"Could not download {name} from {constants.ENDPOINT} ({cause}). Check the network and "
        "try again: the files that arrived whole are kept. Or copy the model from another machine, "
        "and give its folder."
    )


def _no_room(name: str, cause: str) -> TracecapError:
    return TracecapError(
        f"No room for {name} in {constants.HF_HUB_CACHE}: {cause}. "
        "Free some space, or set HF_HOME to a folder on another disk."
    )


def _no_safetensors(name: str) -> TracecapError:
    return TracecapError(
        f"{name} has no {WEIGHTS}. Only safetensors are loaded, since other formats can run code."
    )
