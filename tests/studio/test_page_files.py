"""Photographs that are opened on the page, and traces that are saved."""

from pathlib import Path

import made
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from studio_hand import MIDDLES
from studios import MARKUP, jpeg

from tracecap.studio import pictures


def test_a_rotated_photograph_at_two_window_sizes_is_saved_for_the_command(visit, pictured):
    studio = visit("traced")
    Path("turned.jpg").write_bytes(jpeg(1, (200, 100), orientation=6))
    studio.open("turned.jpg", Path("turned.jpg").read_bytes())
    pixels = studio.pixels()
    assert pixels.shape[0] / pixels.shape[1] == pytest.approx(2, abs=0.02)
    assert pixels[20, -20] == pytest.approx([255, 0, 0], abs=20)  # a quarter turn clockwise
    studio.draw(1)
    studio.page.set_viewport_size({"width": 420, "height": 900})
    assert studio.pixels().shape != pixels.shape
    studio.draw(2)
    captions = set()
    for tau in ("0.4", "1.1"):
        studio["#tau"].fill(tau)
        shown, saved = studio.caption(), studio.save()
        flags = ["--run", pictured / "traced", "--trace", "saved.json"]
        assert made.tracecap("caption", "turned.jpg", *flags).stdout.strip() == shown
        captions.add(shown)
    assert len(captions) > 1
    starts = np.array([(stroke[0]["x"], stroke[0]["y"]) for stroke in saved["traces"]])
    assert starts == pytest.approx(MIDDLES[[1, 2]] + (0.1, 0), abs=0.006)
    assert (saved["image_id"], saved["caption"]) == ("turned", shown)


def test_a_dropped_photograph_shows_progress_and_needs_no_trace(visit, monkeypatch):
    studio = visit("traced")
    release = studio.hold("regions")
    drop = """(bytes) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(bytes)], "dropped.jpg"));
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    studio.page.evaluate(drop, list(jpeg(2)))
    expect(studio["#progress"]).to_contain_text("Finding regions")
    expect(studio["#progress"]).to_be_visible()
    expect(studio["#ground img"]).to_be_visible()
    release()
    assert studio.caption()
    expect(studio["#progress"]).to_be_hidden()

    # Another visitor's photograph takes its place in the cache, and the page sends it again.
    monkeypatch.setattr(pictures, "CACHED_PICTURES", 1)
    assert studio.page.request.post(f"{studio.page.url}api/picture", data=jpeg(3)).ok
    studio.draw(0)
    assert studio.save()["caption"]


def test_a_file_that_is_no_image_gets_a_message_and_loses_nothing(visit):
    studio = visit("traced")
    studio.open("good.jpg", jpeg(4))
    studio.draw(0)
    before = studio.save()
    studio.upload(f"{MARKUP}.jpg", b"Dear diary")
    said = f"{MARKUP}.jpg was not opened. It cannot be read as an image"
    expect(studio.page.get_by_role("alert")).to_contain_text(said)
    assert studio.save() == before


@pytest.mark.parametrize("name", ["traced", "pretrained"])
def test_a_16_bit_scan_of_98_mb_is_captioned_as_the_command_does(visit, name, request):
    blocks = np.random.default_rng(0).integers(0, 1 << 16, (7, 7), np.uint16)
    Image.fromarray(blocks.repeat(1000, 0).repeat(1000, 1)).save(scan := Path("scan.tif"))
    assert scan.stat().st_size > 98e6
    studio = visit(name)
    studio["#file"].set_input_files(scan)
    expect(studio[".name"].first).to_have_text("scan.tif")
    studio.draw(0, 3)
    shown, _ = studio.caption(), studio.save()
    if name == "traced":
        flags = ["--run", request.getfixturevalue("pictured") / "traced"]
    else:
        flags = ["--model", request.getfixturevalue("tiny_vlm")]
    assert made.tracecap("caption", scan, *flags, "--trace", "saved.json").stdout.strip() == shown
    scan.unlink()
