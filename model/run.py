"""A run's folder: what was trained on what, its vocabulary, and its checkpoints."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from tracecap.errors import TracecapError
from tracecap.files.atomic import write_bytes, write_json
from tracecap.files.digests import bytes_digest, digest_of
from tracecap.files.documents import read_document
from tracecap.files.hub import ModelFiles
from tracecap.files.relocation import relocated
from tracecap.model.base import Base
from tracecap.model.config import MACHINE, Config
from tracecap.model.families.family import Family
from tracecap.model.families.registry import family_named
from tracecap.model.networks.network import Network
from tracecap.model.text.subwords import Subwords
from tracecap.model.text.vocabulary import Vocabulary
from tracecap.store.reader import Store

FORMAT = 2
"""The newest. A run that has no base, and is not exported, is still written in format 1."""
RECORD = "run.json"
VOCABULARY = "vocabulary.json"
LOG = "log.jsonl"
EXPORTED_WEIGHTS = "./weights"
CHECKPOINTS = ("last", "best", "likelihood")


class FeatureIdentity(msgspec.Struct, frozen=True):
    name: str
    width: int
    extractor: dict[str, Any]
    settings: dict[str, Any]
    probes: dict[str, str]
    """Fingerprints of a few images' features. Imported ones have no other identity."""


class Record(msgspec.Struct, frozen=True, kw_only=True):
    format: int = 1
    preset: str
    config: Config
    tau_ms: int
    features: FeatureIdentity
    store: str
    home: str
    """Where the run's folder was when `store` was recorded. Both are empty in an exported run."""
    data: str
    """A fingerprint of the training narratives and their features."""
    parent: str | None = None
    """A fingerprint of the checkpoint that it started from, if it was fine-tuned."""
    base: Base | None = None
    libraries: dict[str, str] = {}
    """The versions that it was last trained with."""


class Validation(msgspec.Struct, frozen=True):
    step: int
    loss: float
    metric: float | None

    def beats(self, other: Validation | None) -> bool:
        """By the metric; by the loss where that ties, or failed for either."""
        if other is None:
            return True
        if self.metric is None or other.metric is None or self.metric == other.metric:
            return self.loss < other.loss
        return self.metric > other.metric


class Progress(msgspec.Struct, frozen=True):
    step: int = 0
    best: Validation | None = None
    digest: str | None = None
    """Of the tensors that it was saved with. The first release wrote none."""
    validated: bool = True
    """False while this step's validation is still owed. Saving comes first."""

    def reaches(self, steps: int) -> bool:
        return self.step >= steps and self.validated


@dataclass(frozen=True)
class Run:
    folder: Path
    record: Record
    words: Vocabulary | None
    """None for a run with a base, which has that model's subwords."""
    weights: str | None = None
    """Where its base or its detector is now, if the user has said."""

    @classmethod
    def open(cls, folder: Path, weights: str | None = None) -> Run:
        if not (folder / RECORD).is_file():
            raise TracecapError(f"{folder} is not a run: it has no {RECORD}. `train` makes one.")
        record = read_document(folder / RECORD, Record, FORMAT)
        if record.base:
            return cls(folder, record, None, weights)
        try:
            tokens = msgspec.json.decode((folder / VOCABULARY).read_bytes(), type=list[str])
        except msgspec.DecodeError as error:
            raise TracecapError(f"{folder / VOCABULARY} is damaged: {error}.") from None
        return cls(folder, record, Vocabulary(tokens), weights)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return self.words or Subwords(self.base_files)

    @property
    def base(self) -> Base | None:
        return self.record.base

    @cached_property
    def base_files(self) -> ModelFiles:
        assert self.base
        name = self.weights or self.followed(self.base.name)
        if not (self.weights or self.exported or Path(name).exists()) and Path(name).is_absolute():
            with suppress(TracecapError):  # its store may have been told where it is now
                name = Store(self.store).features(self.record.features.name).settings["weights"]
        base = Base(name, self.base.revision if name == self.base.name else None, self.base.digest)
        mend = "Put it back, or give a copy as --weights to `caption` or to `extract-features`."
        return base.files(str(self.folder), mend)

    @property
    def exported(self) -> bool:
        return not self.record.store

    @property
    def store(self) -> Path:
        """The store that it was trained on, or its copy if the whole project has moved."""
        if self.exported:
            raise TracecapError(
                f"{self.folder} was exported, and has no store. Give --store, or --images."
            )
        return Path(relocated(self.record.store, self.record.home, self.folder))

    def followed(self, name: str) -> str:
        """A recorded file, which may have moved with the project or been exported with the run."""
        if self.exported and name.startswith(EXPORTED_WEIGHTS):
            return str(self.folder.absolute() / name)
        return relocated(name, self.record.home, self.folder) if Path(name).is_absolute() else name

    @property
    def family(self) -> Family:
        try:
            return family_named(self.record.config.model.family)
        except TracecapError as error:
            raise TracecapError(f"{self.folder} cannot be used. {error}") from None

    def write(self) -> None:
        if self.words:
            write_json(self.folder / VOCABULARY, self.words.tokens)
        write_json(self.folder / RECORD, self.record)

    def new_model(self) -> Network:
        record, family = self.record, self.family
        if family.adapt:
            return family.adapt(record.config, self.base_files)
        assert family.network
        return family.network(record.config, record.features.width, len(self.vocabulary))

    def trained_model(self, checkpoint: str | None = None) -> Network:
        usual = {key: value for key, value in Config().flat().items() if key in MACHINE}
        here = msgspec.structs.replace(self.record, config=self.record.config.changed(usual))
        model = replace(self, record=here).new_model()
        self.load(model, checkpoint)
        return model.eval()

    def saved_checkpoint(self, name: str | None = None) -> Path:
        """The file of "best", "last" or "likelihood". By default the best, if there is one."""
        paths = [self.path(each) for each in ([name] if name else ["best", "last"])]
        for path in paths:
            if path.exists():
                return path
        raise TracecapError(f"{paths[-1]} is missing: the run has not saved that checkpoint.")

    def save(self, name: str, model: Network, progress: Progress, rest: dict[str, Tensor]) -> None:
        """One atomic file, so that weights, optimiser, step and digest can never disagree."""
        # Copies, since safetensors refuses weights that share memory, as tied ones do.
        weights = {f"model.{k}": v.to("cpu", copy=True) for k, v in model.state_dict().items()}
        self.save_tensors(name, weights | rest, progress)

    def save_tensors(self, name: str, tensors: dict[str, Tensor], progress: Progress) -> None:
        tensors = {key: value.cpu().contiguous() for key, value in tensors.items()}
        # Under one key: safetensors writes several in no fixed order.
        note = msgspec.json.encode(msgspec.structs.replace(progress, digest=_digest(tensors)))
        write_bytes(self.path(name), safetensors.torch.save(tensors, {"progress": note.decode()}))

    def progress(self, checkpoint: str | None) -> Progress:
        with _reading(self.saved_checkpoint(checkpoint)) as (_, progress):
            return progress

    def last_progress(self) -> Progress:
        return self.progress("last") if self.path("last").exists() else Progress()

    def read(self, checkpoint: str | None) -> dict[str, Tensor]:
        """A checkpoint's tensors, unless they are no longer those that were saved."""
        with _reading(self.saved_checkpoint(checkpoint)) as (file, progress):
            tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
            if progress.digest and progress.digest != _digest(tensors):
                raise SafetensorError("its contents do not match the digest saved with them")
        return tensors

    def weights_in(self, checkpoint: str | None) -> dict[str, Tensor]:
        """Without the optimiser's state."""
        return {k: value for k, value in self.read(checkpoint).items() if k.startswith("model.")}

    def load(self, model: Network, checkpoint: str | None) -> dict[str, Tensor]:
        """Put a checkpoint's weights into `model`, and return its other tensors."""
        path, tensors = self.saved_checkpoint(checkpoint), self.read(checkpoint)
        weights = [key for key in tensors if key.startswith("model.")]
        try:
            model.load_state_dict({key.removeprefix("model."): tensors.pop(key) for key in weights})
        except RuntimeError:
            raise TracecapError(f"{path} does not fit the run's config and vocabulary.") from None
        return tensors

    def path(self, checkpoint: str) -> Path:
        return self.folder / f"{checkpoint}.safetensors"


def _digest(tensors: dict[str, Tensor]) -> str:
    raw = {key: value.flatten().view(torch.uint8).numpy().data for key, value in tensors.items()}
    return digest_of({key: bytes_digest(data) for key, data in raw.items()})  # type: ignore[arg-type]


@contextmanager
def _reading(path: Path) -> Iterator[tuple[Any, Progress]]:
    try:
        with safe_open(path, "pt") as file:
            note = (file.metadata() or {}).get("progress", "")
            yield file, msgspec.json.decode(note, type=Progress)
    except (SafetensorError, msgspec.DecodeError) as error:
        raise TracecapError(
            f"{path} is damaged: {error}. Restore it from a copy, or remove it to use the run's "
            "other checkpoints."
        ) from None
