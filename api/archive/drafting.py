"""The models' part in a catalogue, a batch at a time, in this process or on a worker."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tracecap.api.archive.maps import MapFolder
from tracecap.api.backends.backend import Steering
from tracecap.api.captioner import Captioner
from tracecap.collection.caption_file import Draft, Found, Need
from tracecap.collection.catalogue import Region
from tracecap.errors import BadRecord, TracecapError
from tracecap.model.caption import Caption
from tracecap.pipeline.execution.spreading import spread
from tracecap.pipeline.execution.workers import Workers
from tracecap.pipeline.readers.images import load_image

if TYPE_CHECKING:
    from tracecap.api.archive.keywords import Tagger

Job = Sequence[tuple[Path, Need]]

_MOST_ROWS = 1000  # in a job, counting those that need no model


class Done(NamedTuple):
    """For each photograph of a job."""

    found: Found
    problem: str = ""


def fingerprint(captioner: Captioner, steering: Steering) -> str:
    """Of all that decides a photograph's row. It begins with letters, for spreadsheets."""
    return f"run-{captioner.backend.fingerprint(steering)[:12]}"


def _jobs(needs: Mapping[Path, Need], batch: int) -> Iterator[Job]:
    job, work = [], 0
    for path in sorted(needs):
        job.append((path, needs[path]))
        work += any(needs[path])
        if work == batch or len(job) == _MOST_ROWS:
            yield job
            job, work = [], 0
    if job:
        yield job


@dataclass(frozen=True)
class Drafter:
    captioner: Captioner
    steering: Steering
    tagger: Tagger | None
    figures: MapFolder | None

    def work_through(
        self, needs: Mapping[Path, Need], run: str, where: Workers
    ) -> Iterator[dict[Path, Done]]:
        """A batch at a time. The model is loaded here already, so workers must be asked for."""
        jobs = [*_jobs(needs, self.captioner.backend.batch)]
        asked = where.scheduler or (where.cluster if where.workers is None else where.workers)
        if not (asked and any(map(any, needs.values()))):
            yield from (dict(zip(dict(job), self(job), strict=True)) for job in jobs)
            return
        maps = self.figures.folder.absolute() if self.figures else None
        remote = _RemoteDrafter(run, self.captioner.load_again, self.steering, self.tagger, maps)
        given = {path.absolute(): path for path in needs}
        jobs = [[(path.absolute(), need) for path, need in job] for job in jobs]
        for job, done in spread(remote, jobs, where, for_model=True):
            yield {given[path]: each for (path, _), each in zip(job, done, strict=True)}

    def __call__(self, job: Job) -> list[Done]:
        drafts, problems = self._drafts([path for path, need in job if need.draft])
        paths = [path for path, need in job if need.keywords and path not in problems]
        keywords = dict(zip(paths, self.tagger.keywords(paths), strict=True)) if self.tagger else {}
        problems |= {path: _problem(path) for path in paths if keywords[path] is None}
        return [
            Done(Found(drafts.get(path), keywords.get(path)), problems.get(path, ""))
            for path, _ in job
        ]

    def _drafts(self, paths: list[Path]) -> tuple[dict[Path, Draft], dict[Path, str]]:
        drafts, problems = {}, {}
        for place, found in self.captioner.backend.outcomes(paths, [self.steering] * len(paths)):
            if isinstance(found, BadRecord):
                problems[paths[place]] = str(found)
                continue
            said = found.caption
            drafts[paths[place]] = Draft(
                said.text, self.captioner.labels(said), self._regions(said)
            )
            if self.figures:
                self.figures.add(paths[place], found)
        return drafts, problems

    def _regions(self, said: Caption) -> tuple[Region, ...]:
        """A run that was trained from scratch keeps to its file's four columns."""
        pairs = () if self.captioner.config else zip(said.stretches, said.sentences, strict=False)
        return tuple(Region.around(stretch.box, text) for stretch, text in pairs if stretch)


@dataclass(frozen=True)
class _RemoteDrafter:
    """What a worker needs to be a `Drafter`. It loads the models for its first job."""

    run: str
    load: Callable[[], Captioner] = field(compare=False)
    steering: Steering = field(compare=False)
    tagger: Tagger | None = field(compare=False)
    maps: Path | None = field(compare=False)

    def __call__(self, job: Job) -> list[Done]:
        captioner = _loaded(self)
        figures = MapFolder(self.maps, captioner, self.run) if self.maps else None
        return Drafter(captioner, self.steering, self.tagger, figures)(job)


@lru_cache(1)
def _loaded(drafter: _RemoteDrafter) -> Captioner:
    captioner = drafter.load()
    if fingerprint(captioner, drafter.steering) != drafter.run:
        raise TracecapError(f"A worker finds other weights for {captioner.name} than are here.")
    return captioner


def _problem(path: Path) -> str:
    try:
        load_image(path)
    except BadRecord as problem:
        return str(problem)
    return "unreadable image: it changed while it was read."
