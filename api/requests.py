"""Commands, functions and recipes all build the same requests, and have them carried out here."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_origin, get_type_hints

import msgspec

from tracecap.api.scripts import sparing_the_script
from tracecap.errors import TracecapError
from tracecap.evaluation.request import EvaluateRequest
from tracecap.files.patterns import typed_path
from tracecap.model.training.request import TrainRequest
from tracecap.pipeline.requests import (
    ClassifierRequest,
    ExtractRequest,
    ImportRequest,
    StageRequest,
    SupervisionRequest,
)

Request = StageRequest | TrainRequest | EvaluateRequest
R = TypeVar("R")

REQUESTS: dict[str, type[Request]] = {
    "train-classifier": ClassifierRequest,
    "extract-features": ExtractRequest,
    "import-features": ImportRequest,
    "build-supervision": SupervisionRequest,
    "train": TrainRequest,
    "evaluate": EvaluateRequest,
}


def request_of(kind: type[R], keywords: Mapping[str, Any]) -> R:
    """Numbers and paths may be text, and one file may stand for a list of them."""
    types, values = get_type_hints(kind), {}
    for name, value in keywords.items():
        try:
            values[name] = _converted(value, types[name])
        except msgspec.ValidationError as error:
            example = ' It names each split\'s files: {"train": FILE}.' * (name == "annotations")
            raise TracecapError(f"{name} cannot be {value!r}: {error}.{example}") from None
    return kind(**values)


def carry_out(request: Request) -> Any:
    """Returns what the command's `--json` prints, if it has that flag."""
    with sparing_the_script():
        match request:
            case ClassifierRequest():
                from tracecap.pipeline.stages.classifier.training import train_classifier

                return train_classifier(request)
            case ExtractRequest():
                from tracecap.pipeline.stages.features.extraction import extract_features

                extract_features(request)
            case ImportRequest():
                from tracecap.pipeline.stages.features.importing import import_features

                import_features(request)
            case SupervisionRequest():
                from tracecap.pipeline.stages.supervision import build_supervision

                build_supervision(request)
            case TrainRequest():
                from tracecap.evaluation.metrics.validation import cider
                from tracecap.model.training.trainer import train

                train(request, cider)
            case EvaluateRequest():
                from tracecap.api.evaluating import evaluate

                return evaluate(request)
    return None


def _converted(value: Any, kind: Any) -> Any:
    container = get_origin(kind) or kind
    if value is None and container in (bool, dict, tuple):
        return container()
    if not isinstance(value, Mapping):
        value = msgspec.to_builtins(value, enc_hook=_plain)
    elif kind == dict[str, tuple[str, ...]]:
        return {key: (*map(str, _converted(v, tuple[Path, ...])),) for key, v in value.items()}
    if container is tuple and isinstance(value, str):
        value = [value]
    return msgspec.convert(value, kind, strict=False, dec_hook=lambda _, p: typed_path(p))


def _plain(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else str(value)
