"""Which models are meant, and where they are. Importing this imports no torch."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tracecap.errors import TracecapError
from tracecap.files import hub
from tracecap.files.digests import digest_of, file_digest
from tracecap.files.patterns import typed_path
from tracecap.pipeline.extractors.detr import DEFAULT_MODEL

ENCODER, DETECTOR = "google/siglip2-base-patch16-224", DEFAULT_MODEL
DINO = "facebook/dinov2-small"
_PINS = {
    DINO: "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    ENCODER: "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    DETECTOR: "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
}
_NEEDS = {"siglip": [["tokenizer.json"], ["tokenizer_config.json"]], "detr": [], "dinov2": []}


@dataclass(frozen=True)
class Model:
    """A name on the hub, or an absolute folder, so it means the same to every worker."""

    name: str
    kind: str

    @cached_property
    def fingerprint(self) -> str:
        if revision := _PINS.get(self.name) or self._files().revision:
            return digest_of(self.name, revision)
        return digest_of(*map(file_digest, self._files().weights))

    def fetch(self) -> Path:
        return self._files().fetch()

    def _files(self) -> hub.ModelFiles:
        files = hub.find_model(self.name, _PINS.get(self.name), _NEEDS[self.kind])
        if (kind := files.config.get("model_type")) != self.kind:
            raise TracecapError(f"{self.name} is of the type {kind!r}. Give a {self.kind!r}.")
        return files


def encoder_named(name: str | os.PathLike[str] | None) -> Model:
    return Model(_absolute(name or ENCODER), "siglip")


def dino_named(name: str | os.PathLike[str] | None) -> Model:
    return Model(_absolute(name or DINO), "dinov2")


def detector_named(name: str | os.PathLike[str] | None) -> Model:
    return Model(_absolute(name or DETECTOR), "detr")


def cache_folder() -> Path:
    """For what the models work out, and could work out again."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tracecap"


def _absolute(name: str | os.PathLike[str]) -> str:
    return os.fspath(path.absolute() if (path := typed_path(name)).exists() else name)
