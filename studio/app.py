"""The page's routes. The server keeps nothing of a drawing: each request carries all of it."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import msgspec
from fastapi import FastAPI, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp

from tracecap import Captioner
from tracecap.errors import TracecapError
from tracecap.evaluation.palette import SENTENCES
from tracecap.store.reader import Store
from tracecap.studio import drawing, pictures
from tracecap.studio.guards import Gate, Refused, read_body
from tracecap.studio.library import Library
from tracecap.studio.replay import replay


def create_app(captioner: Captioner, store: Store | None, host: str = "127.0.0.1") -> ASGIApp:
    library = Library(store, captioner.run) if store else None
    held = pictures.Pictures(captioner, library)
    app = FastAPI(openapi_url=None)  # its pages of documentation would load from a CDN

    def opened() -> Library:
        if library is None:
            raise Refused(404, "No store is open. Name one with --store.")
        return library

    @app.get("/api/about")
    def about() -> Response:
        return _json(_about(captioner, library))

    @app.post("/api/picture")
    async def upload(request: Request) -> Response:
        body = await read_body(request, pictures.MAX_BYTES, pictures.TOO_LARGE)
        return _json({"picture": await run_in_threadpool(held.add, body)})

    @app.get("/api/picture")
    def photograph(picture: str, thumbnail: bool = False) -> Response:
        return Response(held.photograph(picture, thumbnail=thumbnail), media_type="image/jpeg")

    @app.get("/api/regions")
    def regions(picture: str) -> Response:
        return _json({"boxes": held.regions(picture).boxes.astype(float).round(4).tolist()})

    @app.post("/api/caption")
    async def caption(request: Request) -> Response:
        def answer(body: bytes) -> Response:
            drawn = drawing.parse_drawing(body)
            return _json(drawing.describe(captioner, held.regions(drawn.picture), drawn))

        body = await read_body(request, drawing.MAX_BYTES, drawing.TOO_LONG)
        return await run_in_threadpool(answer, body)

    @app.get("/api/images")
    def images(search: str = "", split: str = "", start: Annotated[int, Query(ge=0)] = 0) -> Any:
        return _json(opened().page(search, split, start))

    @app.get("/api/narrative")
    def narrative(image: str, annotator: int | None = None) -> Response:
        return _json(replay(opened(), captioner, image, annotator))

    for expected in (TracecapError, OSError, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(expected, _explain)
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return Gate(app, host)


def _about(captioner: Captioner, library: Library | None) -> dict[str, Any]:
    return {
        "run": captioner.run.folder.absolute().name,
        "preset": captioner.run.record.preset,
        "tau": captioner.tau,
        "readsTrace": captioner.reads_trace,
        "needsTrace": captioner.needs_trace,
        "grid": captioner.grid,
        "noUploads": None if captioner.reads_photographs else pictures.IMPORTED,
        "upload": {"bytes": pictures.MAX_BYTES, "tooLarge": pictures.TOO_LARGE},
        "splits": library.splits if library else None,
        "colours": SENTENCES,
    }


def _json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")


def _explain(request: Request, error: Exception) -> Response:
    message = str(error)
    if isinstance(error, RequestValidationError):
        message = " ".join(f"{each['loc'][-1]}: {each['msg']}." for each in error.errors())
    return _json({"error": message}, 500 if isinstance(error, OSError) else _status(error))


def _status(error: Exception) -> int:
    return error.status if isinstance(error, Refused) else 400
