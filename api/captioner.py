"""Captioning raw photographs, with a pretrained model or a trained run."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from tracecap.api.backends.backend import Backend, Captioned, Source, Steering
from tracecap.api.inputs import (
    BoxesLike,
    ImageLike,
    PathLike,
    TraceLike,
    boxes_of,
    decode_settings,
    given_windows,
    photograph_of,
    points_of,
)
from tracecap.concepts.lexicon import Lexicon
from tracecap.errors import BadRecord, TracecapError
from tracecap.files.patterns import typed_path
from tracecap.model.caption import Caption
from tracecap.pipeline.readers.annotations.traces import Trace
from tracecap.pipeline.stages.windows import cut_windows
from tracecap.store.regions import Regions
from tracecap.store.tau import milliseconds

if TYPE_CHECKING:
    from tracecap.model.config import Config
    from tracecap.model.run import Run


def load(
    run: PathLike | None = None,
    *,
    model: PathLike | None = None,
    weights: PathLike | None = None,
    decode: Mapping[str, object] | None = None,
) -> Captioner:
    """The default pretrained model, or else `model` or a trained `run`, on a GPU if there is one.

    `model` is a folder, or a name on the Hugging Face Hub. `weights` names the detector's
    weights, or a run's base model, if they are not where it looks. `decode` changes the search,
    such as `{"beam": 5}`.
    """
    return Captioner(run, model=model, weights=weights, decode=decode)


class Captioner:
    """A pretrained model or a trained run, from `load`. Several threads may use one at once."""

    def __init__(
        self,
        run: PathLike | None = None,
        *,
        model: PathLike | None = None,
        weights: PathLike | None = None,
        decode: Mapping[str, object] | None = None,
    ) -> None:
        self.backend: Backend
        self.run: Run | None = None
        self.config: Config | None = None
        """Only for a run that was trained from scratch, and so reads windows."""
        if run is not None and model is not None:
            raise TracecapError("Give a run or a model, and not both.")
        model_at, weights_at, run_at = map(_from_anywhere, (model, weights, run))
        self.load_again: Callable[[], Captioner] = partial(
            Captioner, run_at, model=model_at, weights=weights_at, decode=decode
        )
        """For a worker, in whatever folder. It is not part of the public interface."""
        decode = decode_settings(decode)
        if run is None:
            from tracecap.api.backends.pretrained import PretrainedModel, checked_settings
            from tracecap.vlm.published import model_files

            decode = checked_settings(decode)
            self.backend = PretrainedModel(model_files(model), weights, decode)
            return
        from tracecap.api.backends.adapted import AdaptedModel
        from tracecap.api.backends.trained import TrainedRun
        from tracecap.model.run import Run

        self.run = Run.open(typed_path(run), None if weights is None else os.fspath(weights))
        if self.run.base:
            self.backend = AdaptedModel(self.run, decode)
        else:
            self.backend = trained = TrainedRun(self.run, decode)
            self.config = trained.config

    def __repr__(self) -> str:
        return f"<Captioner of {self.backend}>"

    @property
    def tau(self) -> float:
        """The length of a trace window in training, in seconds."""
        return self.backend.tau_ms / 1000

    @property
    def reads_trace(self) -> bool:
        """Whether a trace steers it. If not, it ignores one."""
        return self.backend.reads_trace

    @property
    def needs_trace(self) -> bool:
        """Whether it cannot caption without a trace."""
        return self.backend.needs_trace

    @property
    def reads_photographs(self) -> bool:
        """False if it was trained on imported features: it then captions only `Regions`."""
        return self.backend.reads_photographs

    @property
    def grid(self) -> bool:
        """Whether its captions attend to the cells of a grid, row by row, and not to boxes."""
        return self.backend.grid

    def caption(
        self,
        image: ImageLike | Regions,
        trace: TraceLike | None = None,
        *,
        tau: float | None = None,
        boxes: BoxesLike | None = None,
    ) -> Caption:
        """One photograph's caption, along `trace` or `boxes`. A larger `tau` makes a run terser."""
        steering = self.steering(trace, tau, boxes)
        return self._captions([self.backend.source(image, "The image")], [steering])[0]

    def caption_many(
        self,
        images: Iterable[ImageLike | Regions],
        traces: Iterable[TraceLike | None] | None = None,
        *,
        tau: float | None = None,
    ) -> list[Caption]:
        """A caption for each photograph, in order and in batches. `traces` has one for each."""
        if isinstance(images, str | bytes | os.PathLike) or not isinstance(images, Iterable):
            raise TracecapError("caption_many takes a list of photographs. For one, use caption.")
        if isinstance(traces, str | os.PathLike | Mapping):
            raise TracecapError("caption_many takes a list of traces, with one for each image.")
        given = list(images)
        names = ["The image"] if len(given) == 1 else [f"images[{i}]" for i in range(len(given))]
        sources = list(map(self.backend.source, given, names))
        drawn = [None] * len(sources) if traces is None else list(traces)
        if len(drawn) != len(sources):
            raise TracecapError(
                f"There are {len(sources):,} images and {len(drawn):,} traces. Give a trace, or "
                "None, for each image."
            )
        return self._captions(sources, [self.steering(each, tau) for each in drawn])

    def regions(self, image: ImageLike) -> Regions:
        """The slow half of `caption`. Keep the result to caption a photograph along many traces."""
        source = photograph_of(image, "The image")
        [(_, found)] = self.backend.find([source])
        if isinstance(found, BadRecord):
            raise TracecapError(f"{source}: {found}")
        self.backend.prepare(found)
        return found

    def windows(self, trace: TraceLike | Trace | None, tau: float | None = None) -> np.ndarray:
        """The trace as a run reads it, (M, 5): x1, y1, x2, y2 and area for every `tau`."""
        return self.steering(trace, tau).windows

    def labels(self, caption: Caption) -> list[str]:
        """The object classes that a caption mentions, by the run's word list or else COCO's."""
        lexicon = self._label_lexicon
        mentions = lexicon.mentions([word.text for word in caption.words])
        return list(dict.fromkeys(lexicon.classes[each.concept] for each in mentions))

    # What follows serves the rest of the package, and is not part of the public interface.

    @classmethod
    def of(cls, backend: Backend) -> Captioner:
        captioner = cls.__new__(cls)
        captioner.backend, captioner.run, captioner.config = backend, None, None
        return captioner

    @property
    def name(self) -> str:
        return self.backend.name

    @cached_property
    def _label_lexicon(self) -> Lexicon:
        """A search for bowls should not find every plate."""
        return self.backend.lexicon.without_stand_ins()

    def stream(self, regions: Regions, trace: TraceLike | None = None) -> Iterator[Caption]:
        """The caption so far, each time that it gains a sentence. The last is `caption`'s."""
        source = self.backend.source(regions, "The image")
        assert isinstance(source, Regions)
        return self.backend.stream(source, self.steering(trace))

    def steering(
        self,
        trace: TraceLike | Trace | None,
        tau: float | None = None,
        boxes: BoxesLike | None = None,
    ) -> Steering:
        """What the caller gave, read and checked to suit the model."""
        if trace is not None and boxes is not None:
            raise TracecapError("Give a trace or boxes, and not both.")
        tau_ms = self.backend.tau_ms if tau is None else milliseconds(tau)
        points, windows = None, np.empty((0, 5), np.float32)
        if trace is not None and self.reads_trace:
            if (given := given_windows(trace)) is None:
                points = points_of(trace)
                windows = cut_windows(points.x, points.y, points.t, tau_ms)
            elif tau is not None:
                raise TracecapError("These windows are cut already. Give the points, or no `tau`.")
            else:
                windows = given
        steering = Steering(windows, tau_ms, points, [] if boxes is None else boxes_of(boxes))
        self.backend.check(steering)
        return steering

    def _captions(self, sources: Sequence[Source], steerings: Sequence[Steering]) -> list[Caption]:
        captions = {}
        for place, outcome in self.backend.outcomes(sources, steerings):
            if not isinstance(outcome, Captioned):
                raise TracecapError(f"{sources[place]}: {outcome}")
            captions[place] = outcome.caption
        return [captions[place] for place in range(len(sources))]


def _from_anywhere(name: PathLike | None) -> PathLike | None:
    """A path becomes absolute, and a name on the hub stays."""
    return path.absolute() if name and (path := typed_path(name)).exists() else name
