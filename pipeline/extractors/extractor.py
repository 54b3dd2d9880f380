"""What an extractor is: one exact detector, fingerprinted before any work is sent out."""

from __future__ import annotations

import shutil
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image

from tracecap.errors import TracecapError
from tracecap.files.digests import digest_of, file_digest
from tracecap.files.hub import CONFIG, describing_files
from tracecap.files.patterns import typed_path
from tracecap.pipeline.extractors.settings import EXTRACTORS, MIN_SIDE, DetectorSettings

if TYPE_CHECKING:
    import torch

    from tracecap.store.writer import Draft

Found = tuple["torch.Tensor", "torch.Tensor"]
"""Boxes (N, 4) as shares of the image's sides, best first, and their features (N, width)."""
Network = Callable[["torch.Tensor"], Sequence[Found]]
"""From pixels (B, 3, H, W) on the device: RGB from 0 to 255, channels-last, unpadded."""


class Extractor:
    """It is pickled and sent to the workers, so it holds no network: each of them calls `load`.

    `version`, `size`, `locate`, `checkpoint` and `load` are public. The rest may change.
    """

    version = 1
    """Raise it whenever the same weights and settings would give other boxes or features."""
    size = 800
    """The shorter side, in pixels, at which it sees an image, unless the settings give one."""
    longest = 1333
    """The most that the longer side may be. It follows `size` in proportion."""
    resampling = Image.Resampling.BILINEAR
    width = 2048
    """Of its features, to forecast their size."""
    architecture: str | None = None
    proposals: int | None = None
    unused: tuple[str, ...] = ("architecture", "proposals")
    """The settings that cannot be changed."""

    def __init__(self, settings: DetectorSettings) -> None:
        """Check that it can run, and fetch its weights if they are not here yet."""
        for name in self.unused:
            usual = None, getattr(DetectorSettings, name), getattr(self, name)
            if getattr(settings, name) not in usual:
                raise TracecapError(f"Leave out {name}, which {settings.detector} does not take.")
        weights, architecture = _anchored(settings.weights), _anchored(settings.architecture)
        self.settings = replace(settings, weights=weights, architecture=architecture)
        size = settings.size or self.size
        self.size, self.longest = size, round(size * self.longest / self.size)
        checkpoint = self.locate(weights)
        self.checkpoint: Any = checkpoint and Path(checkpoint).absolute()
        self.checkpoint_digest = file_digest(Path(checkpoint)) if checkpoint else ""
        self.weights_digest = self.checkpoint_digest
        """A fingerprint of that part of the checkpoint which the features depend on."""

    @classmethod
    def default_weights(cls, store: Path) -> str | None:
        return None

    def locate(self, weights: str | None) -> Path | None:
        """The file that `--weights` stands for. None if it needs none."""
        if weights is not None and not Path(weights).is_file():
            raise TracecapError(f"{weights} is not a file. Give a checkpoint as --weights.")
        return None if weights is None else Path(weights)

    def load(self, device: torch.device, half: bool) -> Network:
        """Called once in each process. `half` allows arithmetic in float16."""
        raise NotImplementedError("it has no `load` method")

    def resized(self, width: int, height: int) -> tuple[int, int]:
        """As detectron2's ResizeShortestEdge. Stretching a sliver moves no box given in shares."""
        scale = min(self.size / min(width, height), self.longest / max(width, height))
        return max(MIN_SIDE, int(width * scale + 0.5)), max(MIN_SIDE, int(height * scale + 0.5))

    def move_into(self, draft: Draft) -> None:
        """Give a store whatever it is to keep of the extractor, before its features are made."""

    def export(self, folder: Path) -> dict[str, str]:
        """Copy what only this machine has of it. Each setting that named a file gets its place in
        `folder`. Published weights are fetched again, wherever they are next needed."""
        if not (self.settings.weights and Path(self.settings.weights).is_absolute()):
            return {}
        home, files = self.checkpoint.parent, [self.checkpoint]
        if as_published := (home / CONFIG).is_file():
            files += describing_files(home)
        for file in files:
            shutil.copyfile(file, folder / file.name)
        whole = as_published and Path(self.settings.weights) == home
        return {"weights": "" if whole else self.checkpoint.name}

    @property
    def features(self) -> str:
        """The name of the feature set that it makes."""
        return f"{self.settings.detector}-{digest_of(self.version, self.identity)[:12]}"

    @property
    def identity(self) -> dict[str, Any]:
        """What determines the boxes and features, as plain JSON and without paths."""
        return {
            "detector": self.settings.detector,
            "version": self.version,
            "weights": self.weights_digest,
            "architecture": self.architecture,
            "regions": self.settings.regions,
            "size": self.size,
            "proposals": self.proposals,
        }


def extractor_class(name: str) -> type[Extractor]:
    found = EXTRACTORS[name]
    if not (isinstance(found, type) and issubclass(found, Extractor)):
        raise TracecapError(f"The detector '{name}' is {found!r}, and no subclass of Extractor.")
    return found


def resolve(settings: DetectorSettings) -> Extractor:
    with naming_plug_in(settings.detector):
        return extractor_class(settings.detector)(settings)


@contextmanager
def naming_plug_in(name: str) -> Iterator[None]:
    """One message, with the line that failed, for a fault in another package's code."""
    try:
        yield
    except Exception as error:
        if isinstance(error, TracecapError) or name in EXTRACTORS.built_in:
            raise
        file, line, *_ = traceback.extract_tb(error.__traceback__)[-1]
        raise TracecapError(f"The detector '{name}' failed at {file}:{line}: {error!r}") from error


def _anchored(name: str | None) -> str | None:
    """A local path is made absolute, so that it holds in any working folder."""
    if name and (path := typed_path(name)).exists():
        return str(path.absolute())
    return name
