"""The review page's routes. A row is named by its key, so no request can name a file."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse

from tracecap import TracecapError
from tracecap.collection.catalogue import Entry
from tracecap.collection.cells import text_of
from tracecap.files.digests import digest_of
from tracecap.studio import drawing
from tracecap.studio.guards import Refused, read_body
from tracecap.studio.loading import Model
from tracecap.studio.review.indexing import Indexing
from tracecap.studio.review.merging import Values
from tracecap.studio.review.photographs import SHOWN, THUMBNAIL, Photograph, Photographs, is_there
from tracecap.studio.review.review import Edit, Review
from tracecap.studio.review.searching import Search

MAX_BYTES = 1 << 20
MAX_CELL = 32_767
TOO_LONG = f"It is too long: a spreadsheet's cell holds {MAX_CELL:,} characters. Shorten it."
_PAGE = Path(__file__).parents[1] / "static" / "review" / "page.html"

Filter = Literal["all", "model", "edited", "known", "untagged"]
Words = Annotated[str, Query(max_length=300)]


def routes(model: Model, catalogue: Path, **keywords: Any) -> APIRouter:
    """`keywords` are those of the search's `Index`."""
    review, photographs = Review(catalogue), Photographs(model)
    searcher, indexing, router = Search(), Indexing(catalogue, model, **keywords), APIRouter()

    def row(entry: Entry) -> dict[str, Any]:
        return {
            "key": review.key(entry),
            "name": entry.image,
            "source": entry.source,
            "values": asdict(Values.of(entry)),
            "other": list(entry.other.items()),
            "missing": not is_there(entry.path),
        }

    @router.get("/")
    def page() -> Response:
        return FileResponse(_PAGE)

    @router.get("/api/review/state")
    def state() -> Response:
        return _json(review.state() | {"meaning": indexing.state})

    @router.get("/api/review/list")
    def find(search: Words = "", show: Filter = "all") -> Response:
        listing = review.listing()
        if not (query := search.strip()):
            return _json(listing.filtered(range(len(listing.entries)), show))
        indexing.cover(listing.entries)
        return _json(listing.filtered(searcher.find(query, listing.entries, indexing.index), show))

    @router.post("/api/review/meaning")
    def retry() -> Response:
        indexing.cover(review.listing().entries, retry=True)
        return _json(indexing.state)

    @router.get("/api/review/rows")
    def rows(keys: str) -> Response:
        entries = map(review.listing().by_key.get, keys.split(","))
        return _json([entry and row(entry) for entry in entries])

    @router.get("/api/review/keywords")
    def suggest(start: Words) -> Response:
        return _json(review.listing().keywords(start))

    @router.get("/api/review/photograph")
    def photograph(request: Request, key: str, thumbnail: bool = False) -> Response:
        file = Photograph.at(review.entry(key).path)
        headers = {"ETag": f'"{digest_of(str(file))}"'}
        if request.headers.get("if-none-match") == headers["ETag"]:
            return Response(status_code=304, headers=headers)
        jpeg = photographs.jpeg(file, THUMBNAIL if thumbnail else SHOWN)
        return Response(jpeg, headers=headers, media_type="image/jpeg")

    @router.post("/api/review/sentence")
    async def sentence(request: Request) -> Response:
        def answer(drawn: drawing.Drawing) -> Response:
            if not (loop := [point for stroke in drawn.traces for point in stroke]):
                raise TracecapError("Circle something first.")
            file = Photograph.at(review.entry(drawn.picture).path)
            return _json({"text": photographs.sentence(file, loop)})

        body = await read_body(request, drawing.MAX_BYTES, drawing.TOO_LONG)
        return await run_in_threadpool(answer, drawing.parse_drawing(body))

    @router.post("/api/review/edit")
    async def edit(request: Request) -> Response:
        def answer(body: bytes) -> Response:
            outcome, before, after = review.save(_parse_edit(body))
            return _json({"outcome": outcome, "before": row(before), "row": row(after)})

        return await run_in_threadpool(answer, await read_body(request, MAX_BYTES, TOO_LONG))

    @router.post("/api/review/overwritten/restore")
    def restore() -> Response:
        lost = [(row(base), row(mine)) for base, mine in review.restore()]
        return _json([{"row": b, "base": a["values"], "values": b["values"]} for a, b in lost])

    @router.post("/api/review/overwritten/forget")
    def forget() -> Response:
        review.let_go()
        return _json([])

    return router


def _parse_edit(body: bytes) -> Edit:
    try:
        edit = msgspec.convert(json.loads(body), Edit)
        cells = [
            _cell(new) for name, new in vars(edit.values).items() if new != getattr(edit.base, name)
        ]
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise TracecapError(f"The request is not an edit: {error}.") from None
    if any(len(cell.decode(errors="replace")) > MAX_CELL for cell in cells):
        raise Refused(413, TOO_LONG)
    for region in set(edit.values.regions) - set(edit.base.regions):
        x1, y1, x2, y2 = region.box
        if not (0 <= x1 < x2 <= 1 and 0 <= y1 < y2 <= 1):
            raise TracecapError(f"The box {list(region.box)} is empty, or not within the picture.")
    return edit


def _cell(value: object) -> bytes:
    return text_of(msgspec.to_builtins(value)).encode(errors="surrogateescape")


def _json(value: object) -> Response:
    """Unlike msgspec, `json` can spell a damaged byte of the file, and read it back."""
    return Response(json.dumps(value), media_type="application/json")
