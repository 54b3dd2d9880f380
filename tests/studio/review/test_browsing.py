"""Listing, searching and showing a catalogue's photographs."""

import io
import time
from unittest import mock

import pillow_heif
import pytest
from PIL import Image
from studio_client import TRACES, refusal
from studios import jpeg

from tracecap import load
from tracecap.api.archive.search import Index
from tracecap.studio.loading import Model
from tracecap.studio.review import photographs

DOG, BARN, STREET, GONE = "a/1.jpg", "a/2.jpg", "b/1.jpg", "b/gone.jpg"


def meaning_at(api, stage):
    while (state := api.get("state")["meaning"])["stage"] != stage:
        assert state["stage"] != "failed", state
        time.sleep(0.05)
    return state


def shown(response):
    return Image.open(io.BytesIO(response.raise_for_status().content))


def test_filters_count_what_the_search_finds(api):
    assert api.names(show="model") == [DOG, BARN, GONE]
    assert api.get("list")["counts"] == {
        "all": 5,
        "model": 3,
        "edited": 1,
        "known": 1,
        "untagged": 1,
    }
    found = api.get("list", search="barns in Marietta", show="known")
    assert (len(found["keys"]), found["counts"]["all"], found["counts"]["model"]) == (1, 2, 1)


@pytest.mark.parametrize(
    ("search", "found"),
    [("horse", [GONE]), ("CHILLI", [BARN]), ("b/", [STREET, GONE]), ("zebra (", [])],
)
def test_words_their_beginnings_and_folders_are_found_at_once(api, search, found):
    assert sorted(api.names(search=search)) == found


def test_search_and_suggestions_follow_saves_and_sorts(api, sheet):
    assert api.names(search="barns") == [BARN]
    api.save(api.row(BARN), caption="A shed.", keywords=["Porch swing", "porch"])
    assert (api.names(search="swings"), api.names(search="barns")) == ([BARN], [])
    sheet.write(dict(reversed(sheet.read().items())))
    assert (api.names(search="swings"), api.names(search="dogs")) == ([BARN], [DOG])
    assert api.get("keywords", start="PO") == ["porch", "Porch swing"]


def test_the_first_search_starts_the_index_and_new_rows_renew_it(api, sheet, meaning):
    assert api.get("state")["meaning"] == {"stage": "waiting"}
    assert api.names(search="dog") == [DOG]
    assert meaning_at(api, "indexing") == {"stage": "indexing", "done": 2, "total": 5}
    meaning.finish.set()
    meaning_at(api, "ready")
    assert api.names(search="dog") == api.names()[::-1]
    assert meaning.built == 1

    with sheet.open() as rows:
        rows |= {f"{n}.jpg": rows[BARN] | {"image": f"{n}.jpg"} for n in range(20)}
    assert api.names(search="dog") == [*(f"{n}.jpg" for n in range(19, 7, -1)), DOG]
    meaning_at(api, "ready")
    assert meaning.built == 2


def test_it_ranks_as_search_does_and_shares_its_index(asking, sheet, search_models, monkeypatch):
    monkeypatch.setattr("tracecap.Index", Index)
    keywords = {"encoder": search_models[0], "index": "index"}
    api = asking(**keywords)
    api.names(search="a zebra")
    meaning_at(api, "ready")
    index = Index(catalogue=sheet.path, workers=0, **keywords)
    assert index.encoded == 0
    ranked = [each["image"] for each in index.search("a zebra")]
    assert [name for name in api.names(search="a zebra") if name != GONE] == ranked


def test_words_are_found_though_the_index_fails(api, meaning):
    meaning.failure = "The network is down."
    meaning.finish.set()
    api.names(search="dog")
    assert meaning_at(api, "failed")["error"] == "The network is down."
    assert api.names(search="dog") == [DOG]
    meaning.failure = None
    api.client.post("api/review/meaning")
    meaning_at(api, "ready")


@pytest.mark.parametrize("kind", ["JPEG", "TIFF", "HEIF"])
def test_photographs_are_shown_upright(api, tmp_path, kind):
    turned = Image.open(io.BytesIO(jpeg(0, (1024, 768), orientation=6)))
    if kind == "HEIF":
        picture = pillow_heif.from_bytes("RGB", turned.size, turned.tobytes())
        picture.save(tmp_path / DOG, exif=turned.getexif().tobytes())
    else:
        turned.save(tmp_path / DOG, kind, exif=turned.getexif())
    row = api.row(DOG)
    for thumbnail, size in ((True, (300, 400)), (False, (768, 1024))):
        image = shown(api.photograph(row, thumbnail=thumbnail))
        assert (image.format, image.size, len(image.getexif())) == ("JPEG", size, 0)
        assert image.getpixel((size[0] - 9, 9)) == pytest.approx((255, 0, 0), abs=12)


def test_a_thumbnail_is_made_once_and_again_when_its_photograph_changes(api, tmp_path):
    row = api.row(DOG)
    with mock.patch.object(photographs, "load_image", wraps=photographs.load_image) as reading:
        first, _ = (api.photograph(row, thumbnail=True) for _ in range(2))
    assert reading.call_count == 1
    known = {"If-None-Match": first.headers["etag"]}
    assert api.photograph(row, known, thumbnail=True).status_code == 304
    (tmp_path / DOG).write_bytes(jpeg(0, (50, 60)))
    assert shown(api.photograph(row, known, thumbnail=True)).size == (50, 60)


def test_only_the_catalogues_photographs_are_served(api, sheet, tmp_path):
    barn, gone = api.row(BARN), api.row(GONE)
    with sheet.open() as rows:
        del rows[BARN]
    for key in (barn["key"], BARN, tmp_path / DOG):
        assert "no such row" in refusal(api.photograph({"key": key}), 404)
    assert gone["missing"]
    assert GONE in refusal(api.photograph(gone), 404)
    (tmp_path / DOG).write_text("not a photograph")
    assert "damaged" in refusal(api.photograph(api.row(DOG)), 415)


def test_a_trained_run_is_given_the_loop_as_a_trace(asking, pictured, tmp_path):
    captioner = load(pictured / "traced")
    api = asking(model=Model(captioner))
    drawing = {"picture": api.row(DOG)["key"], "traces": TRACES}
    reply = api.client.post("api/review/sentence", json=drawing).json()
    assert reply == {"text": captioner.caption(tmp_path / DOG, TRACES).text}
