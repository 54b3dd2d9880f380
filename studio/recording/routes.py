"""The recording page's routes. Times are in seconds since the recording began."""

import logging
from itertools import accumulate
from pathlib import Path
from typing import Any

import msgspec
from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse

from tracecap.errors import TracecapError
from tracecap.pipeline.readers.annotations import records
from tracecap.pipeline.readers.annotations.traces import MAX_SECONDS, Point
from tracecap.pipeline.readers.images import load_image
from tracecap.pipeline.speech.sound import check_recording
from tracecap.pipeline.speech.transcripts import Transcript, check_caption
from tracecap.store.sentences import sentence_numbers
from tracecap.store.tokens import tokenize
from tracecap.studio.guards import Refused, read_body
from tracecap.studio.pictures import as_jpeg
from tracecap.studio.recording.narrated_folder import NarratedFolder
from tracecap.studio.recording.takes import MAX_BYTES, TOO_LARGE, Takes

_PAGE = Path(__file__).parents[1] / "static" / "recording" / "page.html"
_SHOWN_SIDE = 2048

log = logging.getLogger(__name__)


class _Draft(msgspec.Struct):
    name: str = ""
    take: str | None = None
    caption: str = ""
    traces: list[list[Point]] = []
    replaces: str = ""


def routes(photographs: Path, narratives: Path, takes: Takes | None = None) -> APIRouter:
    folder, takes = NarratedFolder(photographs, narratives), takes or Takes()
    router = APIRouter()

    @router.get("/")
    def page() -> Response:
        return FileResponse(_PAGE)

    @router.get("/api/recording/folder")
    def overview() -> Any:
        takes.start_loading()
        limits = {"longest": MAX_SECONDS - 1, "file": str(folder.file.path)}
        return _progress(folder) | limits | {"names": folder.names}

    @router.get("/api/recording/photograph")
    def photograph(name: str) -> Response:
        jpeg = as_jpeg(load_image(folder.path(name)), _SHOWN_SIDE)
        return Response(jpeg, media_type="image/jpeg")

    @router.get("/api/recording/narrative")
    def narrative(name: str) -> Any:
        return _shown(*found) if (found := folder.record(name)) else None

    @router.get("/api/recording/voice")
    def voice(name: str) -> Response:
        record, _ = folder.record(name) or ({}, "")
        path = folder.file.path.parent / str(record.get("voice_recording"))
        if path.parent != folder.file.path.parent / "voice" or path.suffix != ".webm":
            raise Refused(404, f"The studio has no recording of {name}.")
        check_recording(path)
        return FileResponse(path)

    @router.post("/api/recording/take")
    async def upload(request: Request) -> Any:
        sound = await read_body(request, MAX_BYTES, TOO_LARGE)
        return {"take": await run_in_threadpool(takes.add, sound), "ready": takes.is_ready}

    @router.post("/api/recording/words")
    async def words(request: Request) -> Any:
        draft = await _draft(request)
        heard = await run_in_threadpool(takes.transcript, draft.take or "", draft.caption)
        return {"caption": heard.caption, "words": _words(heard), "doubt": heard.doubt}

    @router.post("/api/recording/narrative")
    async def save(request: Request) -> Any:
        return await run_in_threadpool(_save, folder, takes, await _draft(request))

    return router


async def _draft(request: Request) -> _Draft:
    body = await read_body(request, records.MAX_LINE_BYTES, "The narrative is too long.")
    try:
        return msgspec.json.decode(body, type=_Draft)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Refused(400, f"This is no narrative: {error}.") from None


def _save(folder: NarratedFolder, takes: Takes, draft: _Draft) -> dict[str, Any]:
    """A voice is kept even if its words cannot be timed."""
    folder.path(draft.name)
    check_caption(caption := " ".join(draft.caption.split()))
    if not caption:
        raise Refused(400, "There are no words to save. Record them, or type them.")
    voice, timed, note = None, [], ""
    if draft.take:
        voice = takes.webm(draft.take)
        try:
            timed = takes.transcript(draft.take, caption).timed_caption
        except (TracecapError, OSError) as error:
            log.warning(note := f"{draft.name} is saved, but its words are not timed. {error}")
    fields = {"caption": caption, "timed_caption": timed, "traces": draft.traces}
    folder.save(draft.name, msgspec.to_builtins(fields), voice, draft.replaces)
    return _progress(folder, draft.name) | {"note": note}


def _progress(folder: NarratedFolder, after: str | None = None) -> dict[str, Any]:
    return {"saved": [*folder.narrated()], "next": folder.next_after(after)}


def _shown(record: dict[str, Any], version: str) -> dict[str, Any]:
    fields = {"caption": "", "timed_caption": []} | {k: v for k, v in record.items() if v}
    said = records.convert(fields, Transcript)
    return {
        "caption": said.caption,
        "words": _words(said),
        "traces": fields.get("traces", []),
        "hasVoice": "voice_recording" in fields,
        "version": version,
    }


def _words(transcript: Transcript) -> list[dict[str, Any]]:
    timed = transcript.timed_caption
    tokens = [tokenize(word.utterance) for word in timed]
    numbers = sentence_numbers([token for each in tokens for token in each]) or [0]
    return [
        {
            "text": f" {word.utterance}",
            "start": word.start_time,
            "end": word.end_time,
            "sentence": numbers[min(first, len(numbers) - 1)],
        }
        for word, first in zip(timed, accumulate(map(len, tokens), initial=0), strict=False)
    ]
