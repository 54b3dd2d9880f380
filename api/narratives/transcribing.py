"""Transcribing a file of narratives, over workers and past the bad recordings."""

import logging
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from tqdm import tqdm

from tracecap.api.inputs import PathLike
from tracecap.api.narratives.spoken_records import Record, read_records
from tracecap.api.narratives.transcribed_file import (
    Made,
    TranscribedFile,
    needs_times,
    open_transcribed,
)
from tracecap.api.requests import request_of
from tracecap.api.scripts import sparing_the_script
from tracecap.errors import BadRecord, TracecapError
from tracecap.files.digests import digest_of, file_digest
from tracecap.files.patterns import typed_path
from tracecap.pipeline.execution.spreading import spread
from tracecap.pipeline.execution.workers import Workers
from tracecap.pipeline.speech import published
from tracecap.pipeline.speech.sound import SUFFIXES, check_recording, read_sound
from tracecap.pipeline.speech.transcripts import Transcript, check_caption

_WORTH_WORKERS = 5  # recordings

log = logging.getLogger(__name__)


class _Job(NamedTuple):
    recording: Path
    caption: str
    model: str
    request: str


def transcribe(
    file: PathLike,
    output: PathLike,
    *,
    whisper: PathLike = published.DEFAULT,
    workers: int | None = None,
    scheduler: str | None = None,
    cluster: Mapping[str, Any] | None = None,
    worker_timeout: float | None = None,
) -> dict[str, Any]:
    """Give each record of `file` a `timed_caption`, and a `caption` if it has none.

    The same call resumes. `whisper` is a model's name or folder. Returns how many records were
    `transcribed` now and `kept` from before, and why each of the `skipped` was, by its place.
    """
    who = {"workers": workers, "scheduler": scheduler, "cluster": cluster}
    where = request_of(Workers, who | {"worker_timeout": worker_timeout})
    source, target = typed_path(file), typed_path(output)
    _check_files(source, target)
    name = str(folder.absolute()) if (folder := typed_path(whisper)).exists() else str(whisper)
    with open_transcribed(target) as transcribed, sparing_the_script():
        return _Transcription(source, transcribed, name).run(where)


def _check_files(source: Path, target: Path) -> None:
    if source.suffix.lower() in SUFFIXES or source.is_dir():
        example = msgspec.json.encode({"image_id": "IMG_01", "voice_recording": "IMG_01.wav"})
        raise TracecapError(
            f"{source} is not a file of records. Give one with a line for each recording, such "
            f"as {example.decode()}."
        )
    if not source.is_file():
        raise TracecapError(f"There is no file {source}. Give a file of narrative records.")
    if target.exists() and target.samefile(source):
        raise TracecapError(f"The output would overwrite {source}. Name another file.")
    if target.suffix.lower() in (".gz", ".csv", ".tsv", ".xlsx"):
        raise TracecapError(f"{target} would be plain JSON Lines. Name a .jsonl file.")


class _Transcription:
    def __init__(self, source: Path, output: TranscribedFile, model: str) -> None:
        self._source, self._output, self._model = source, output, model
        self._places: dict[_Job, list[str]] = {}
        """Of the records that wait for each job."""
        self._digests: dict[_Job, str] = {}
        self._skipped: dict[str, str] = {}
        self._transcribed = self._kept = 0

    def run(self, where: Workers) -> dict[str, Any]:
        self._plan()
        for place, problem in self._skipped.items():
            log.warning(f"Skipped {place}: {problem}")
        jobs = list(self._places)
        if jobs:
            self._fetch_models(jobs)
        results = spread(_work, jobs, _for_few(len(jobs), where), for_model=True)
        bar = tqdm(None, "Transcribing", len(jobs), unit="file", smoothing=0, disable=not jobs)
        try:
            with bar, closing(results):  # type: ignore[type-var]
                for job, result in results:
                    self._keep(job, result)
                    bar.update()
        finally:
            self._output.save(self._given(), self._filled)
        return {"transcribed": self._transcribed, "kept": self._kept, "skipped": self._skipped}

    def _given(self) -> Iterator[Record]:
        return (record for record in read_records(self._source) if isinstance(record, Record))

    def _plan(self) -> None:
        if not (keys := {record.key for record in self._given()}):
            raise TracecapError(f"{self._source} holds no records. Give JSON Lines of narratives.")
        self._output.check_is_for(self._source, keys)
        corrected = self._output.corrected()
        for record in tqdm(read_records(self._source), "Checking", unit="record", delay=3):
            if not isinstance(record, Record):
                self._skip(*record)
            elif (theirs := corrected.get(record.key)) and not needs_times(theirs):
                self._kept += 1
            else:
                self._queue(theirs or record)

    def _queue(self, record: Record) -> None:
        place = record.place
        try:
            job = self._job(record)
            place += f" ({record.text('voice_recording')})"
            made = self._output.made.get(job.request)
            if made and not os.path.lexists(job.recording):  # it has done its work, and moved
                self._kept += 1
                return
            check_recording(job.recording)
            digest = file_digest(job.recording)
        except BadRecord as problem:
            self._skip(place, problem)
        except OSError as error:
            self._skip(place, BadRecord("unreadable recording", f"{error.strerror}."))
        else:
            if made and made.recording == digest:
                self._kept += 1
            else:
                self._digests[job] = digest
                self._places.setdefault(job, []).append(place)

    def _job(self, record: Record) -> _Job:
        name, caption = record.text("voice_recording"), record.text("caption")
        check_caption(caption)
        if not name.strip():
            raise BadRecord("no recording", "the record has no `voice_recording`.")
        if re.match(r"\w+://", name):
            detail = f"{name} is an address. Download it, and give the file's name."
            raise BadRecord("not a local file", detail)
        path = self._source.absolute().parent / name.replace("\\", "/")
        return _Job(path, caption, self._model, digest_of(name, caption, self._model))

    def _fetch_models(self, jobs: list[_Job]) -> None:
        """Here, or every worker would."""
        if not all(job.caption.strip() for job in jobs):
            published.whisper_files(self._model).fetch()
        published.letter_files().fetch()

    def _keep(self, job: _Job, result: Transcript | BadRecord) -> None:
        if isinstance(result, BadRecord):
            for place in self._places.pop(job):
                self._skip(place, result)
                _warn(f"Skipped {place}: {result}")
            return
        self._output.add(Made(job.request, self._digests[job], result))
        self._transcribed += len(places := self._places.pop(job))
        if doubt := result.doubt:
            _warn(f"{places[0]}: {doubt}")
        if self._output.is_due:
            self._output.save(self._given(), self._filled)

    def _filled(self, record: Record) -> Record | None:
        """One that was skipped stays as it is, so that the output lacks nothing."""
        with suppress(BadRecord):
            if made := self._output.made.get((job := self._job(record)).request):
                fields = record.fields | msgspec.to_builtins(made.transcript)
                return record._replace(fields=fields, line=msgspec.json.encode(fields))
            if job in self._places:
                return None
        return record

    def _skip(self, place: str, problem: BadRecord) -> None:
        self._skipped[place] = str(problem)


def _warn(message: str) -> None:
    with tqdm.external_write_mode():
        log.warning(message)


def _for_few(jobs: int, where: Workers) -> Workers:
    """This process, with all its threads, is done with a few before workers have loaded."""
    if where.workers is None and not (where.scheduler or where.cluster) and jobs < _WORTH_WORKERS:
        return replace(where, workers=0)
    return where


def _work(job: _Job) -> Transcript | BadRecord:
    try:
        sound = read_sound(job.recording)
        from tracecap.pipeline.speech.transcriber import transcriber  # torch is slow to import

        hearing = transcriber(job.model)
        return hearing.transcript(hearing.listen(sound), job.caption)
    except BadRecord as problem:
        return problem
