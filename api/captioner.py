"""Captioning raw photographs: the pipeline's own extractor and windows, and a run's model."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from tracecap.api.inputs import (
    ImageLike,
    PathLike,
    TraceLike,
    decode_settings,
    given_windows,
    path_of,
    photograph_of,
    points_of,
)
from tracecap.api.region_finder import RegionFinder, Source
from tracecap.concepts.lexicon import Lexicon
from tracecap.errors import BadRecord, TracecapError
from tracecap.model.caption import Caption
from tracecap.model.config import DecodeConfig
from tracecap.model.devices import Compute
from tracecap.model.explanation import caption_batch
from tracecap.model.run import Run
from tracecap.pipeline.readers.traces import Trace
from tracecap.pipeline.windows import cut_windows
from tracecap.store.digests import bytes_digest, digest_of
from tracecap.store.regions import Regions
from tracecap.store.tau import milliseconds

_BATCH = {"cpu": 16, "cuda": 64}


class Captioned(NamedTuple):
    regions: Regions
    caption: Caption


def load(
    run: PathLike, *, weights: PathLike | None = None, decode: Mapping[str, object] | None = None
) -> Captioner:
    """The captioner in a run's folder, on a GPU if there is one.

    `weights` names the detector's weights, if they have moved since training. `decode` changes
    the search, such as `{"beam": 5}`.
    """
    return Captioner(run, weights=weights, decode=decode)


class Captioner:
    """A trained run, from `load`. Several threads may use one at the same time."""

    def __init__(
        self,
        run: PathLike,
        *,
        weights: PathLike | None = None,
        decode: Mapping[str, object] | None = None,
    ) -> None:
        self.run, self._compute = Run.open(path_of(run)), Compute.local()
        self.config = self.run.record.config.for_decoding(decode_settings(decode))
        self._model = self.run.trained_model().to(self._compute.device)
        self.finder = RegionFinder(self.run, None if weights is None else os.fspath(weights))

    def __repr__(self) -> str:
        return f"<Captioner of {self.run.folder}: {self.run.record.preset}>"

    @property
    def tau(self) -> float:
        """The length of a trace window in training, in seconds."""
        return self.run.record.tau_ms / 1000

    @property
    def reads_trace(self) -> bool:
        """Whether a trace steers it. If not, it ignores one."""
        return self.config.model.trace

    @property
    def needs_trace(self) -> bool:
        """Whether it cannot caption without a trace."""
        return self.config.needs_trace

    @property
    def reads_photographs(self) -> bool:
        """False if it was trained on imported features: it then captions only `Regions`."""
        return self.finder.detector != "imported"

    @property
    def grid(self) -> bool:
        """Whether its regions are the cells of a grid, row by row, and not a detector's boxes."""
        return self.finder.detector == "grid"

    def caption(
        self,
        image: ImageLike | Regions,
        trace: TraceLike | None = None,
        *,
        tau: float | None = None,
    ) -> Caption:
        """One photograph's caption, along `trace`. A larger `tau` makes it terser."""
        return self.caption_many([image], [trace], tau=tau)[0]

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
        sources = list(map(self.finder.source, given, names))
        drawn = [None] * len(sources) if traces is None else list(traces)
        if len(drawn) != len(sources):
            raise TracecapError(
                f"There are {len(sources):,} images and {len(drawn):,} traces. Give a trace, or "
                "None, for each image."
            )
        captions = {}
        for place, outcome in self.outcomes(sources, [self.windows(each, tau) for each in drawn]):
            if isinstance(outcome, BadRecord):
                raise TracecapError(f"{sources[place]}: {outcome}")
            captions[place] = outcome.caption
        return [captions[place] for place in range(len(sources))]

    def regions(self, image: ImageLike) -> Regions:
        """The slow half of `caption`. Keep the result to caption a photograph along many traces."""
        source = photograph_of(image, "The image")
        [(_, found)] = self.finder.find([source])
        if isinstance(found, BadRecord):
            raise TracecapError(f"{source}: {found}")
        return found

    def windows(self, trace: TraceLike | Trace | None, tau: float | None = None) -> np.ndarray:
        """The trace as the model reads it, (M, 5): x1, y1, x2, y2 and area for every `tau`."""
        tau_ms = self.run.record.tau_ms if tau is None else milliseconds(tau)
        if trace is None or not self.reads_trace:
            windows = np.empty((0, 5), np.float32)
        elif (given := given_windows(trace)) is not None:
            if tau is not None:
                raise TracecapError("These windows are cut already. Give the points, or no `tau`.")
            windows = given
        else:
            points = points_of(trace)
            windows = cut_windows(points.x, points.y, points.t, tau_ms)
        if self.needs_trace and len(windows) == 0:
            raise TracecapError(
                f"{self.run.folder} was trained to follow a trace. Give one that has points, with "
                "--trace FILE, or train a run with --set model.trace=false."
            )
        if len(windows) > self.config.data.max_windows:
            raise TracecapError(
                f"The trace makes {len(windows):,} windows, and {self.run.folder} reads up to "
                f"{self.config.data.max_windows:,}. Shorten it, or give a larger --tau."
            )
        return windows

    def labels(self, caption: Caption) -> list[str]:
        """The object classes that a caption mentions, by the run's word list or else COCO's."""
        lexicon = self._label_lexicon
        mentions = lexicon.mentions([word.text for word in caption.words])
        return list(dict.fromkeys(lexicon.classes[each.concept] for each in mentions))

    # What follows serves the rest of the package, and is not part of the public interface.

    @cached_property
    def _label_lexicon(self) -> Lexicon:
        """A search for bowls should not find every plate."""
        return self.finder.lexicon.without_stand_ins()

    def fingerprint(self, windows: np.ndarray) -> str:
        """Of all that decides a photograph's row. It begins with letters, for spreadsheets.

        Settings count only where they differ from their defaults, so a new one changes nothing.
        """
        weights = sorted(
            bytes_digest(each.numpy(force=True).tobytes()) for each in self._model.parameters()
        )
        decode = sorted(asdict(self.config.decode).items() - asdict(DecodeConfig()).items())
        words = self.finder.head and self.finder.head.lexicon.text
        return f"run-{digest_of(weights, decode, windows.tolist(), words)[:12]}"

    def outcomes(
        self, sources: Sequence[Source], windows: Sequence[np.ndarray]
    ) -> Iterator[tuple[int, Captioned | BadRecord]]:
        """Each source's place, and its caption or why it has none, a batch at a time."""
        stream = self.finder.find(sources)
        while batch := list(islice(stream, _BATCH[self._compute.device.type])):
            good = {place: found for place, found in batch if isinstance(found, Regions)}
            captions = iter(self._search(list(good.values()), [windows[at] for at in good]))
            for place, found in batch:
                yield (
                    place,
                    Captioned(found, next(captions)) if isinstance(found, Regions) else found,
                )

    def _search(self, regions: list[Regions], windows: list[np.ndarray]) -> list[Caption]:
        if not regions:
            return []
        vocabulary, device = self.run.vocabulary, self._compute.device
        with self._compute.autocast():
            return caption_batch(self._model, vocabulary, self.config, regions, windows, device)
