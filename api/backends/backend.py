"""What a `Captioner` asks of whatever stands behind it: a trained run or a pretrained model."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tracecap.api.inputs import ImageLike
from tracecap.concepts.lexicon import Lexicon
from tracecap.errors import BadRecord
from tracecap.model.caption import Box, Caption
from tracecap.pipeline.readers.annotations.traces import Trace
from tracecap.pipeline.readers.images import Held
from tracecap.store.regions import Regions

Source = Path | Held | Regions


@dataclass(frozen=True)
class Steering:
    """What a caption is to follow. With no windows and no boxes, it is of the whole picture."""

    windows: np.ndarray
    """(M, 5), one for every `tau_ms`."""
    tau_ms: int
    trace: Trace | None
    """The points that the windows were cut from, unless they came cut."""
    boxes: list[Box]


class Captioned(NamedTuple):
    regions: Regions
    caption: Caption


class Backend(ABC):
    """Its attributes are those of `Captioner`. Any thread may call any method."""

    name: str
    tau_ms: int
    batch: int
    """How many photographs are captioned together."""
    reads_trace, needs_trace, reads_photographs, grid = True, False, True, False

    @property
    def lexicon(self) -> Lexicon:
        return Lexicon.coco()

    @abstractmethod
    def source(self, image: ImageLike | Regions, name: str) -> Source:
        """A photograph to read, or regions that are checked to fit. Messages call it `name`."""

    @abstractmethod
    def check(self, steering: Steering) -> None:
        """Raises if it cannot be steered so."""

    @abstractmethod
    def fingerprint(self, steering: Steering) -> str:
        """A digest of all that decides a photograph's caption and labels."""

    @abstractmethod
    def find(self, sources: Sequence[Source]) -> Iterator[tuple[int, Regions | BadRecord]]:
        """Each source's place, and its regions or why it has none, in any order."""

    @abstractmethod
    def captions(self, regions: list[Regions], steerings: list[Steering]) -> list[Caption]:
        """Of one batch, which is not empty."""

    def prepare(self, regions: Regions) -> None:  # noqa: B027
        """Do now whatever else would be done once for a photograph that is to be steered."""

    def stream(self, regions: Regions, steering: Steering) -> Iterator[Caption]:
        yield from self.captions([regions], [steering])

    def outcomes(
        self, sources: Sequence[Source], steerings: Sequence[Steering]
    ) -> Iterator[tuple[int, Captioned | BadRecord]]:
        """Each source's place, and its caption or why it has none, a batch at a time."""
        stream = self.find(sources)
        while batch := list(islice(stream, self.batch)):
            good = {place: found for place, found in batch if isinstance(found, Regions)}
            steered = [steerings[place] for place in good]
            captions = iter(self.captions(list(good.values()), steered) if good else [])
            for place, found in batch:
                yield (
                    place,
                    Captioned(found, next(captions)) if isinstance(found, Regions) else found,
                )
