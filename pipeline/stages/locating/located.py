"""The slow stage: a few photographs, each looked at once for all its captions."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tracecap.errors import BadRecord
from tracecap.pipeline.locating.models import Models, locator
from tracecap.pipeline.readers.images import load_image
from tracecap.store.schemas import LOCATED
from tracecap.store.shards import Skip, Tally
from tracecap.store.tables import Row, write_rows

VERSION = 1


class Job(NamedTuple):
    photograph: Path
    digest: str
    """Its `source_digest` among the features."""
    captions: list[str]


def build(out: Path, *, jobs: Sequence[Job], models: Models) -> Tally:
    """A caption that names nothing in its photograph gets a row without points."""
    tally = Tally()

    def rows(job: Job) -> Iterator[Row]:
        try:
            picture = load_image(job.photograph)
        except BadRecord as problem:
            tally.skip(Skip(problem.reason, problem.detail, str(job.photograph)))
            return
        cells = locator(models).look(picture)
        for caption in job.captions:
            told = locator(models).tell(cells, caption.split())
            points = np.vstack(told.strokes) if told.points_at_something else np.empty((0, 3))
            (x, y), t = points.T[:2].astype(np.float32), points[:, 2].astype(np.int32)
            starts, ends = told.times.T.astype(np.int32)
            timed = {"starts": starts, "ends": ends, "x": x, "y": y, "t": t}
            yield {"source_digest": job.digest, "caption": caption} | timed

    tally.rows = write_rows(out, LOCATED, (row for job in jobs for row in rows(job)))
    return tally
