"""The photographs that the studio's server takes, holds and forgets."""

import io
import json
import struct
import sys
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import made
import numpy as np
import pillow_heif
import pytest
from PIL import Image
from studio_client import ask, record, refusal, upload
from studios import jpeg

from tracecap import Captioner, load
from tracecap.studio import pictures
from tracecap.studio.loading import Model

DETECT = Captioner.regions


def test_regions_are_found_once_and_concurrent_requests_do_not_mix(connect, pictured, detections):
    client = connect(pictured / "traced")
    keys = [upload(client, jpeg(seed)) for seed in range(3)]
    requests = [(key, made.narrative(n)["traces"]) for n in range(4) for key in keys]
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(lambda request: ask(client, *request).json(), requests))
    assert upload(client, jpeg(0)) == keys[0]
    assert together == [ask(client, *request).json() for request in requests]
    assert len({json.dumps(reply["words"]) for reply in together}) == len(requests)
    assert detections.call_count == 3


def test_a_redraw_does_not_wait_for_another_photograph(photos, detections):
    known, began, go_on = upload(photos, jpeg(10)), threading.Event(), threading.Event()
    expected = record(photos, known)
    detections.side_effect = lambda *given: began.set() or (go_on.wait(60) and DETECT(*given))
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(record, photos, upload(photos, jpeg(11)))
        began.wait(60)
        assert record(photos, known) == expected
        assert not slow.done()
        go_on.set()


def test_a_stored_image_needs_no_detector_and_reads_as_its_file(photos, pictured, detections):
    stored = record(photos, "store:3")
    assert detections.call_count == 0
    file = pictured / "images" / "000000000003.jpg"
    assert record(photos, upload(photos, file.read_bytes())) == stored


@pytest.mark.parametrize("bound", [("CACHED_PICTURES", 2), ("CACHED_BYTES", 12_000)])
def test_the_cache_forgets_what_was_used_longest_ago(connect, pictured, monkeypatch, bound):
    monkeypatch.setattr(pictures, *bound)
    client = connect(pictured / "traced")
    first, second, third = (jpeg(seed, (8, 8)).ljust(4500, b"\0") for seed in range(3))
    keys = [upload(client, content) for content in (first, second, first, third)]
    shown = [client.get("api/picture", params={"picture": key}).status_code for key in keys]
    assert shown == [200, 410, 200, 200]
    assert "Open it again" in refusal(ask(client, keys[1]), 410)


def test_a_heic_is_shown_as_a_jpeg_and_held_to_the_limit(photos, monkeypatch):
    pillow_heif.from_pillow(Image.new("RGB", (96, 64), "teal")).save(file := io.BytesIO())
    shown = photos.get("api/picture", params={"picture": upload(photos, file.getvalue())})
    assert Image.open(io.BytesIO(shown.content), formats=["JPEG"]).size == (96, 64)
    monkeypatch.setattr(pictures, "MAX_PIXELS", 6000)
    assert "6,000 pixels" in refusal(photos.post("api/picture", content=file.getvalue()), 413)


@pytest.mark.parametrize("content", [b"", b"id,caption\n", b"<svg/>", jpeg(0)[:700]])
def test_what_is_no_image_is_refused(photos, content):
    assert "cannot be read as an image" in refusal(photos.post("api/picture", content=content), 415)


@pytest.mark.parametrize("side", [15_000, 100_000])
def test_too_many_pixels_are_refused_by_the_header(photos, side):
    def chunk(content):
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    png = b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT")
    assert "200,000,000 pixels" in refusal(photos.post("api/picture", content=png), 413)


@pytest.mark.parametrize("chunked", [False, True])
def test_the_size_limit_holds_with_and_without_a_length(photos, monkeypatch, chunked):
    def post(content):
        pieces = iter([content[:900], content[900:]])
        response = photos.post("api/picture", content=pieces if chunked else content)
        assert ("content-length" in response.request.headers) != chunked
        return response

    monkeypatch.setattr(pictures, "MAX_BYTES", len(jpeg(0)))
    assert post(jpeg(0)).status_code == 200
    assert "Save a smaller copy" in refusal(post(jpeg(0) + b"\0"), 413)


def test_imported_features_cannot_read_a_new_photograph(imported):
    assert "imported features" in refusal(imported.post("api/picture", content=jpeg(0)), 400)


def test_a_large_file_is_held_as_its_reduced_picture_and_gives_the_same_regions(pictured):
    with Image.open(io.BytesIO(jpeg(5, (4200, 3000)))) as large:
        large.save("scan.tif", tiffinfo={0x0112: 6})
    captioner, content = load(pictured / "traced"), Path("scan.tif").read_bytes()
    held, references = pictures.Pictures(Model(captioner), None), sys.getrefcount(content)
    key = held.add(content)
    assert sys.getrefcount(content) == references
    assert np.array_equal(held.regions(key).features, captioner.regions("scan.tif").features)
