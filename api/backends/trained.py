"""A trained run behind a `Captioner`: the pipeline's own extractor and windows, and its model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace

import numpy as np

from tracecap.api.backends.backend import Backend, Source, Steering
from tracecap.api.backends.region_finder import RegionFinder
from tracecap.api.inputs import ImageLike
from tracecap.concepts.lexicon import Lexicon
from tracecap.errors import BadRecord, TracecapError
from tracecap.files.digests import bytes_digest, digest_of
from tracecap.model.caption import Caption, Stretch
from tracecap.model.config import DecodeConfig
from tracecap.model.decoding.captioning import caption_batch
from tracecap.model.devices import Compute
from tracecap.model.run import Run
from tracecap.model.steering.window_sentences import stretches
from tracecap.store.regions import Regions

_BATCH = {"cpu": 16, "cuda": 64}


class TrainedRun(Backend):
    def __init__(self, run: Run, decode: Mapping[str, object]) -> None:
        self.run, self._compute = run, Compute.local()
        self.config = self.run.record.config.for_decoding(decode)
        self._model = self.run.trained_model().to(self._compute.device)
        self.finder = RegionFinder(run)
        self.name, self.tau_ms = run.folder.absolute().name, self.run.record.tau_ms
        self.batch = _BATCH[self._compute.device.type]
        self.reads_trace, self.needs_trace = self.config.model.trace, self.config.needs_trace
        self.reads_photographs, self.grid = self.finder.reads_photographs, self.finder.grid

    def __str__(self) -> str:
        return f"{self.run.folder}: {self.run.record.preset}"

    @property
    def lexicon(self) -> Lexicon:
        return self.finder.lexicon

    def source(self, image: ImageLike | Regions, name: str) -> Source:
        return self.finder.source(image, name)

    def check(self, steering: Steering) -> None:
        windows, most = len(steering.windows), self.config.data.max_windows
        if steering.boxes:
            raise TracecapError(
                f"{self.run.folder} was not trained to read boxes. Leave them out, or use a "
                "pretrained model, with --model."
            )
        if self.needs_trace and windows == 0:
            raise TracecapError(
                f"{self.run.folder} was trained to follow a trace. Give one that has points, with "
                "--trace FILE, or train a run with --set model.trace=false."
            )
        if windows > most:
            raise TracecapError(
                f"The trace makes {windows:,} windows, and {self.run.folder} reads up to "
                f"{most:,}. Shorten it, or give a larger --tau."
            )

    def fingerprint(self, steering: Steering) -> str:
        """Settings count only where they differ from their defaults: a new one changes nothing."""
        weights = sorted(
            bytes_digest(each.numpy(force=True).tobytes()) for each in self._model.parameters()
        )
        decode = sorted(asdict(self.config.decode).items() - asdict(DecodeConfig()).items())
        words = self.finder.head and self.finder.head.lexicon.text
        return digest_of(weights, decode, steering.windows.tolist(), words)

    def find(self, sources: Sequence[Source]) -> Iterator[tuple[int, Regions | BadRecord]]:
        return self.finder.find(sources)

    def captions(self, regions: list[Regions], steerings: list[Steering]) -> list[Caption]:
        vocabulary, device = self.run.vocabulary, self._compute.device
        windows = [each.windows for each in steerings]
        with self._compute.autocast():
            found = caption_batch(self._model, vocabulary, self.config, regions, windows, device)
        return [
            replace(caption, stretches=_stretches(caption, steering))
            for caption, steering in zip(found, steerings, strict=True)
        ]


def _stretches(caption: Caption, steering: Steering) -> list[Stretch | None]:
    """For each sentence, the windows that its words are at or nearest to."""
    windows, trace = steering.windows, steering.trace
    numbers = dict.fromkeys(word.sentence for word in caption.words)
    if len(windows) == 0:
        return [None] * len(numbers)
    began, ended = trace.t[[0, -1]].tolist() if trace else (0, len(windows) * steering.tau_ms)
    nearest = stretches(caption, len(windows))

    def of(number: int) -> Stretch:
        own = [word.window or 0 for word in caption.words if word.sentence == number]
        rows = [*own, *np.flatnonzero(nearest == number).tolist()]
        start, end = (began + steering.tau_ms * row for row in (min(rows), max(rows) + 1))
        corners = windows[rows].astype(float).round(4)
        box = (*corners[:, :2].min(0).tolist(), *corners[:, 2:4].max(0).tolist())
        return Stretch(start / 1000, min(end, ended) / 1000, box)

    return [*map(of, numbers)]
