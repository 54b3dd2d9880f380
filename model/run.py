"""A run's folder: what was trained on what, its vocabulary, and its checkpoints."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import safetensors.torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from tracecap.errors import TracecapError
from tracecap.files.atomic import write_bytes, write_json
from tracecap.files.documents import read_document
from tracecap.files.relocation import relocated
from tracecap.model.config import Config
from tracecap.model.families import new_network
from tracecap.model.network import Network
from tracecap.model.text.vocabulary import Vocabulary

FORMAT = 1
RECORD = "run.json"
VOCABULARY = "vocabulary.json"
LOG = "log.jsonl"


class FeatureIdentity(msgspec.Struct, frozen=True):
    name: str
    width: int
    extractor: dict[str, Any]
    settings: dict[str, Any]
    probes: dict[str, str]
    """Fingerprints of a few images' features. Imported ones have no other identity."""


class Record(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    preset: str
    config: Config
    tau_ms: int
    features: FeatureIdentity
    store: str
    home: str
    """Where the run's folder was when `store` was recorded."""
    data: str
    """A fingerprint of the training narratives and their features."""
    parent: str | None = None
    """A fingerprint of the checkpoint that it started from, if it was fine-tuned."""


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


@dataclass(frozen=True)
class Run:
    folder: Path
    record: Record
    vocabulary: Vocabulary

    @classmethod
    def open(cls, folder: Path) -> Run:
        if not (folder / RECORD).is_file():
            raise TracecapError(f"{folder} is not a run: it has no {RECORD}. `train` makes one.")
        record = read_document(folder / RECORD, Record, FORMAT)
        try:
            tokens = msgspec.json.decode((folder / VOCABULARY).read_bytes(), type=list[str])
        except msgspec.DecodeError as error:
            raise TracecapError(f"{folder / VOCABULARY} is damaged: {error}.") from None
        return cls(folder, record, Vocabulary(tokens))

    @property
    def store(self) -> Path:
        """The store that it was trained on, or its copy if the whole project has moved."""
        return Path(relocated(self.record.store, self.record.home, self.folder))

    def write(self) -> None:
        write_json(self.folder / VOCABULARY, self.vocabulary.tokens)
        write_json(self.folder / RECORD, self.record)

    def new_model(self) -> Network:
        return new_network(self.record.config, self.record.features.width, len(self.vocabulary))

    def trained_model(self, checkpoint: str | None = None) -> Network:
        model = self.new_model()
        self.load(model, checkpoint)
        return model.eval()

    def saved_checkpoint(self, name: str | None = None) -> Path:
        """The file of "best", "last" or "likelihood". By default the best, if there is one."""
        paths = [self._path(each) for each in ([name] if name else ["best", "last"])]
        for path in paths:
            if path.exists():
                return path
        raise TracecapError(f"{paths[-1]} is missing: the run has not saved that checkpoint.")

    def save(self, name: str, model: Network, progress: Progress, rest: dict[str, Tensor]) -> None:
        """One atomic file, so that weights, optimiser and step can never disagree."""
        tensors = {f"model.{key}": value for key, value in model.state_dict().items()} | rest
        metadata = {"progress": msgspec.json.encode(progress).decode()}
        write_bytes(self._path(name), safetensors.torch.save(tensors, metadata))

    def progress(self, checkpoint: str | None) -> Progress:
        with _reading(self.saved_checkpoint(checkpoint)) as file:
            return msgspec.json.decode(file.metadata()["progress"], type=Progress)

    def last_progress(self) -> Progress:
        return self.progress("last") if self._path("last").exists() else Progress()

    def load(self, model: Network, checkpoint: str | None) -> dict[str, Tensor]:
        """Put a checkpoint's weights into `model`, and return its other tensors."""
        with _reading(path := self.saved_checkpoint(checkpoint)) as file:
            tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        weights = [key for key in tensors if key.startswith("model.")]
        try:
            model.load_state_dict({key.removeprefix("model."): tensors.pop(key) for key in weights})
        except RuntimeError:
            raise TracecapError(f"{path} does not fit the run's config and vocabulary.") from None
        return tensors

    def _path(self, checkpoint: str) -> Path:
        return self.folder / f"{checkpoint}.safetensors"


def _reading(path: Path) -> Any:
    try:
        return safe_open(path, "pt")
    except SafetensorError as error:
        raise TracecapError(f"{path} is damaged: {error}.") from None
