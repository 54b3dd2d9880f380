"""The page's routes. The server keeps nothing of a drawing: each request carries all of it."""

import asyncio
from collections.abc import AsyncIterator, Generator
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, FastAPI, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import StreamingResponse
from fastapi.staticfiles import StaticFiles
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp

from tracecap import TracecapError
from tracecap.store.reader import Store
from tracecap.studio import drawing, pictures
from tracecap.studio.about import about
from tracecap.studio.guards import Gate, Refused, read_body
from tracecap.studio.library import Library, opened
from tracecap.studio.loading import Model
from tracecap.studio.locating import Locating
from tracecap.studio.replay import replay

Replies = Generator[dict[str, Any] | None, None, None]
"""None is a step that has nothing to show."""


def create_app(
    model: Model, store: Store | None, host: str = "127.0.0.1", job: APIRouter | None = None
) -> ASGIApp:
    """`job` has the routes of a page that takes the drawing page's place at `/`."""
    library = Library(store, model.run) if store else None
    held = pictures.Pictures(model, library)
    locating = Locating(held)
    uploading, working = asyncio.Semaphore(2), asyncio.Lock()  # an upload may be half a gigabyte
    app = FastAPI(openapi_url=None)  # its pages of documentation would load from a CDN

    @app.get("/api/about")
    def introduce() -> Response:
        return _json(about(model, library))

    @app.get("/api/model")
    def progress() -> Response:
        return _json(model.state)

    @app.post("/api/model")
    def retry() -> Response:
        model.start()
        return _json(model.state)

    @app.post("/api/picture")
    async def upload(request: Request) -> Response:
        async with uploading:
            body = await read_body(request, pictures.MAX_BYTES, pictures.TOO_LARGE)
            return _json({"picture": await run_in_threadpool(held.add, body)})

    @app.get("/api/picture")
    def photograph(picture: str, thumbnail: bool = False) -> Response:
        return Response(held.photograph(picture, thumbnail=thumbnail), media_type="image/jpeg")

    @app.get("/api/regions")
    def regions(picture: str) -> Response:
        return _json({"boxes": drawing.rounded(held.regions(picture).boxes)})

    @app.post("/api/caption")
    async def caption(request: Request) -> Response:
        def answer(body: bytes) -> Response:
            drawn = drawing.parse_drawing(body)
            *_, whole = drawing.describe(model.captioner, held.regions(drawn.picture), drawn)
            return _json(whole)

        body = await read_body(request, drawing.MAX_BYTES, drawing.TOO_LONG)
        return await run_in_threadpool(answer, body)

    @app.post("/api/caption/stream")
    async def stream(request: Request) -> Response:
        def replies(body: bytes) -> Replies:
            drawn, ready = drawing.parse_drawing(body), model.captioner
            encoded = held.regions(drawn.picture)
            yield None  # after those seconds, a newer drawing may have taken this one's place
            yield from drawing.describe(ready, encoded, drawn)

        body = await read_body(request, drawing.MAX_BYTES, drawing.TOO_LONG)
        lines = _lines(replies(body), request, working)
        return StreamingResponse(lines, media_type="application/x-ndjson")

    @app.post("/api/locate")
    async def locate(request: Request) -> Response:
        body = await read_body(request, drawing.MAX_BYTES, "The caption is too long.")
        return _json(await run_in_threadpool(locating.answer, body))

    @app.get("/api/images")
    def images(search: str = "", split: str = "", start: Annotated[int, Query(ge=0)] = 0) -> Any:
        return _json(opened(library).page(search, split, start))

    @app.get("/api/narrative")
    def narrative(image: str, annotator: int | None = None) -> Response:
        tau = model.captioner.tau if model.run else None
        return _json(replay(opened(library), tau, image, annotator))

    if job:
        app.include_router(job)
    for expected in (TracecapError, OSError, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(expected, _explain)
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return Gate(app, host)


async def _lines(replies: Replies, request: Request, working: asyncio.Lock) -> AsyncIterator[bytes]:
    """A line for each reply, then one that says how it ended.

    Requests take turns, a step at a time, so that none works on after the page has dropped it.
    """
    end: dict[str, Any] = {"done": True}
    with closing(replies):
        try:
            while True:
                async with working:
                    if await request.is_disconnected():
                        return
                    reply = await run_in_threadpool(lambda: next(replies, end))
                if reply is end:
                    break
                if reply:
                    yield msgspec.json.encode(reply) + b"\n"
        except (TracecapError, OSError) as error:
            end = {"error": str(error), "status": _status(error)}
    yield msgspec.json.encode(end) + b"\n"


def _json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")


def _explain(request: Request, error: Exception) -> Response:
    message = str(error)
    if isinstance(error, RequestValidationError):
        message = " ".join(f"{each['loc'][-1]}: {each['msg']}." for each in error.errors())
    return _json({"error": message}, _status(error))


def _status(error: Exception) -> int:
    if isinstance(error, Refused):
        return error.status
    return 500 if isinstance(error, OSError) else 400
