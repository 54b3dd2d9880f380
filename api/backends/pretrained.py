"""A pretrained model behind a `Captioner`. Importing this imports no torch."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from tracecap.api.backends.backend import Backend, Source, Steering
from tracecap.api.inputs import ImageLike, PathLike, photograph_of
from tracecap.errors import BadRecord, TracecapError
from tracecap.files.digests import bytes_digest, digest_of, file_digest
from tracecap.files.hub import ModelFiles, find_model
from tracecap.files.memory import explaining_memory
from tracecap.model.caption import Caption, Stretch
from tracecap.model.steering.describer import Encoded, Question
from tracecap.model.steering.narration import Route, narrate
from tracecap.model.steering.stretches import find_stretches
from tracecap.pipeline.extractors import detr
from tracecap.pipeline.readers.images import Held, load_image
from tracecap.store.regions import Regions

if TYPE_CHECKING:
    from torch import Tensor

SETTINGS = ("decode.beam", "decode.length_penalty")
"""Those of a run's that a pretrained model takes too."""
_DETECTOR_REVISIONS = {detr.DEFAULT_MODEL: "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b"}
_TAU_MS = 400  # only to number the windows that words are placed at
_BLANK = ["a", "blank", "picture"]  # of which the model would invent a scene
_REMEMBERED = 512  # sentences, for each photograph
_WORTH_A_DETECTOR = 200e6  # bytes of weights. The detector should not outweigh the model it helps

log = logging.getLogger(__name__)


def _fetch_detector(helped: ModelFiles, weights: PathLike | None) -> list[Path]:
    """A model in a folder may be on a machine without a network, and can do without."""
    if weights is None and helped.weight_bytes < _WORTH_A_DETECTOR:
        return []
    name = detr.DEFAULT_MODEL if weights is None else os.fspath(weights)
    try:
        return detr.fetch_detr(find_model(name, _DETECTOR_REVISIONS.get(name), needs=()))
    except TracecapError as error:
        if weights is not None or helped.revision is not None:
            raise
        log.warning(
            "Going on without a detector, so circled things are named less often. Name a copy "
            f"with --weights. {error}"
        )
        return []


def checked_settings(decode: Mapping[str, object]) -> Mapping[str, object]:
    if others := [name for name in decode if name not in SETTINGS]:
        raise TracecapError(
            f"{others[0]} is for trained runs. A pretrained model takes {', '.join(SETTINGS)}."
        )
    return decode


def _digests(adapters: Mapping[str, Tensor]) -> list[str]:
    """One of them all, or none without adapters."""
    each = {name: bytes_digest(value.numpy().tobytes()) for name, value in adapters.items()}
    return [digest_of(each)] if each else []


class PretrainedModel(Backend):
    def __init__(
        self,
        files: ModelFiles,
        weights: PathLike | None,
        decode: Mapping[str, object],
        adapters: Mapping[str, Tensor] = {},
    ) -> None:
        from tracecap.api.backends.loading import load_describer

        self._files, self._adapters = files, _digests(adapters)
        detector = partial(_fetch_detector, files, weights)
        self._loaded = load_describer(files, detector, decode, adapters)
        self.name, self.tau_ms, self.batch = files.name, _TAU_MS, self._loaded.batch

    def __str__(self) -> str:
        return self.name

    def source(self, image: ImageLike | Regions, name: str) -> Source:
        if not isinstance(image, Regions):
            return photograph_of(image, name)
        if not (isinstance(image, Encoded) and image.model == self._files.folder):
            raise TracecapError(
                f"{name} holds regions that {self.name} did not make. Give the photograph, or "
                "what this captioner's `regions` returns."
            )
        return image

    def check(self, steering: Steering) -> None:
        if steering.trace is None and len(steering.windows):
            raise TracecapError(
                "A pretrained model reads a trace's points, and not windows. Give the points, or "
                "`boxes`."
            )

    def fingerprint(self, steering: Steering) -> str:
        files, trace = [*self._files.weights, *self._loaded.detector], steering.trace
        drawn = trace and [None if each is None else each.tolist() for each in vars(trace).values()]
        decode = [(each.beam, each.length_penalty) for each in self._loaded.decode]
        return digest_of([*map(file_digest, files), *self._adapters], decode, drawn, steering.boxes)

    def find(self, sources: Sequence[Source]) -> Iterator[tuple[int, Regions | BadRecord]]:
        for place, source in enumerate(sources):
            try:
                yield place, source if isinstance(source, Regions) else self._encode(source)
            except BadRecord as problem:
                yield place, problem

    def prepare(self, regions: Regions) -> None:
        assert isinstance(regions, Encoded)
        with explaining_memory(self.name):
            self._loaded.describer.prepare(regions)

    def captions(self, regions: list[Regions], steerings: list[Steering]) -> list[Caption]:
        routes, questions = zip(*map(_plan, regions, steerings), strict=True)
        said = iter(self._answers([question for each in questions for question in each]))
        return [narrate(route, [next(said) for _ in route.stretches]) for route in routes]

    def stream(self, regions: Regions, steering: Steering) -> Iterator[Caption]:
        (route, questions), said = _plan(regions, steering), []
        for question in questions:
            said += self._answers([question])
            yield narrate(route, said)

    def _encode(self, source: Path | Held) -> Encoded:
        with explaining_memory(self.name):
            return self._loaded.describer.encode(load_image(source))

    def _answers(self, questions: list[Question]) -> list[list[str]]:
        """A photograph remembers what was said of it, so one more stroke costs one sentence."""
        speaker = self._loaded.decode, self._loaded.detector, *self._adapters
        keys = [(speaker, box) for _, box in questions]
        said = [
            _BLANK if photograph.blank else photograph.known.get(key)
            for (photograph, _), key in zip(questions, keys, strict=True)
        ]
        new = [place for place, words in enumerate(said) if words is None]
        for start in range(0, len(new), self.batch):
            places = new[start : start + self.batch]
            with explaining_memory(self.name):
                answers = self._loaded.describer.describe([questions[at] for at in places])
            for place, words in zip(places, answers, strict=True):
                said[place], known = words, questions[place].photograph.known
                if len(known) < _REMEMBERED:
                    known[keys[place]] = words
        return [words or [] for words in said]


def _plan(photograph: Regions, steering: Steering) -> tuple[Route, list[Question]]:
    assert isinstance(photograph, Encoded)
    route = _route(steering, photograph.picture.width / photograph.picture.height)
    return route, [Question(photograph, each.box if each else None) for each in route.stretches]


def _route(steering: Steering, aspect: float) -> Route:
    if (trace := steering.trace) is None or len(trace.t) == 0:
        return Route([Stretch(None, None, box) for box in steering.boxes] or [None])
    stretches, owners = find_stretches(trace.x, trace.y, trace.t, trace.strokes, aspect)
    windows = (trace.t - trace.t[0]) // steering.tau_ms
    return Route(stretches or [None], owners, windows, trace.t / 1000)
