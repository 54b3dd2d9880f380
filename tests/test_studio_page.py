"""The studio's page, in headless Chromium."""

import re
import shutil
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import made
import numpy as np
import pytest
from PIL import ImageColor
from playwright.sync_api import expect, sync_playwright
from studio_hand import MIDDLES, Studio
from studios import MARKUP, app_of, jpeg, served

from tracecap.evaluation.palette import SENTENCES
from tracecap.studio import pictures

FLAGS = """--disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync""".split()  # noqa: SIM905
DEVICES = {
    "desktop": {"viewport": {"width": 800, "height": 640}},
    "phone": {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True},
}
THINGS = [made.THINGS[thing] for thing in made.things_in(61)]  # an image that training never saw

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser(require):
    require("chromium")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        yield launched
        launched.close()


@pytest.fixture(scope="module")
def addresses(steered, built, pictured):
    apps = {
        "imported": app_of(steered, built),
        "traced": app_of(pictured / "traced"),
        "gradcam": app_of(pictured / "gradcam", pictured / "store"),
    }
    with ExitStack() as stack:
        yield {name: stack.enter_context(served(app)) for name, app in apps.items()}


@pytest.fixture(scope="module")
def tab(browser, addresses):
    """One for each device, since a new one costs seconds. Each comes with its list of faults."""

    @cache
    def of(device):
        page, faults = browser.new_page(reduced_motion="reduce", **DEVICES[device]), []
        homes = tuple(addresses.values())
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: "status of 4" in said.text or faults.append(said.text))
        page.on("request", lambda asked: asked.url.startswith(homes) or faults.append(asked.url))
        return page, faults

    return of


@pytest.fixture
def visit(tab, addresses):
    """Opens a studio. The page may not fail, break its policy, or ask another server."""
    logs = []

    def studio(name, device="desktop"):
        page, faults = tab(device)
        faults.clear()
        logs.append(faults)
        page.unroute_all()
        page.set_viewport_size(DEVICES[device]["viewport"])
        page.goto(addresses[name])
        expect(page.locator("#run")).not_to_be_empty()
        return Studio(page)

    yield studio
    assert not any(logs)


def test_two_paths_give_the_objects_in_two_orders(visit):
    studio = visit("imported").pick("61")
    assert studio.draw(0, 3, 1) == [THINGS[0], THINGS[3], THINGS[1]]
    studio["#clear"].click()
    assert (studio.caption(), studio["#ink path"].count()) == ("", 0)
    assert studio.draw(1, 0, 3, tool="pen") == [THINGS[1], THINGS[0], THINGS[3]]

    pixels = studio.pixels()
    for sentence, corner in enumerate((1, 0, 3)):
        colour = ImageColor.getrgb(SENTENCES[sentence])
        middle = np.argwhere((pixels == colour).all(-1)).mean(0) / pixels.shape[:2]
        assert middle[::-1] == pytest.approx(MIDDLES[corner], abs=0.12)
        expect(studio["#caption .sentence"].nth(sentence)).to_have_css(
            "--colour", SENTENCES[sentence]
        )

    studio["#tau"].press("End")
    expect(studio["#tau-text"]).to_have_text("τ = 1.20 s")
    assert len(studio.things()) == 1


def test_thinking_and_undone_strokes_take_no_time(visit):
    studio = visit("imported").pick("61")
    studio.draw(0)
    studio.circle(1, pause=40, seconds=5.5)
    studio.circle(3)
    studio["#undo"].click()
    studio.page.keyboard.press("Control+z")
    studio.circle(2, pause=90)
    studio.draw(3, pause=0.05)
    spans = [(stroke[0]["t"], stroke[-1]["t"]) for stroke in studio.save()["traces"]]
    assert np.array(spans) == pytest.approx(
        np.array([(0, 1.1), (1.4, 2.5), (2.55, 3.65)]), abs=0.004
    )


def test_a_late_answer_is_dropped(visit):
    studio = visit("imported").pick("61")
    studio.caption()  # before the regions are known, a stroke asks for nothing
    release = studio.hold("caption")
    studio.circle(0)
    expect(studio["#save"]).to_be_disabled()
    assert studio.draw(3) == [THINGS[0], THINGS[3]]
    release()
    assert studio.things() == [THINGS[0], THINGS[3]]

    release = studio.hold("caption")
    studio.circle(1)
    studio.pick("62")
    release()
    assert (studio.caption(), studio["#ink path"].count()) == ("", 0)


def test_a_stroke_outlasts_an_answer_and_a_second_pick(visit):
    studio = visit("imported").pick("61")
    studio.caption()
    release = studio.hold("caption")
    studio.circle(0)
    studio["#frame"].hover()
    studio.page.mouse.down()
    release()
    assert studio.things() == [THINGS[0]]
    assert studio["#ink .casing"].count() == 2
    studio.page.mouse.up()
    drawn = studio.save()
    with studio.page.expect_response("**/api/caption*"):
        studio.pick("61")
    assert studio.save() == drawn


def test_words_light_their_regions_by_mouse_and_by_keyboard(visit):
    studio = visit("imported").pick("61")
    studio.draw(2, 1)
    studio.page.get_by_role("button", name=THINGS[2]).hover()
    assert made.CORNERS[2].tolist() == studio.lit()
    studio["h1"].hover()
    expect(studio[".box"]).to_have_count(0)

    studio["#save"].focus()
    for key in ("Tab", "End", "ArrowLeft"):
        studio.page.keyboard.press(key)
    expect(studio[".word.lit"]).to_have_text(THINGS[1])
    assert made.CORNERS[1].tolist() == studio.lit()
    studio.page.keyboard.press("Escape")
    expect(studio[".box"]).to_have_count(0)


def test_a_finger_draws_and_taps_on_a_phone(visit):
    studio = visit("imported", "phone").pick("61")
    assert studio.draw(3, 0, tool="touch") == [THINGS[3], THINGS[0]]
    word = studio.page.get_by_role("button", name=THINGS[0])
    word.tap()
    assert made.CORNERS[0].tolist() == studio.lit()
    word.tap()
    expect(studio[".box"]).to_have_count(0)
    assert studio.page.evaluate("document.documentElement.scrollWidth") == 360


def test_imported_features_offer_the_store_and_its_regions(visit):
    studio = visit("imported")
    expect(studio["#notice"]).to_contain_text("imported features")
    expect(studio["#open"]).to_be_disabled()
    expect(studio["#ground rect"]).to_have_count(len(made.things_in(60)))
    studio["#later"].click()
    expect(studio["#count"]).to_have_text("13–24 of 70")
    studio["#search"].fill("6")
    expect(studio["#count"]).to_have_text("1–12 of 16")
    studio["#split"].select_option("val")
    expect(studio["#count"]).to_have_text("1–10 of 10")


def test_a_narrative_is_replayed_in_time(visit):
    studio, narrative = visit("imported").pick("61"), made.narrative(61, 1)
    drawn = studio.draw(0)
    studio["#to-replay"].click()
    studio["#annotator"].select_option("1")
    expect(studio["#narrative"]).to_have_text(narrative["caption"])
    studio["#time"].fill("1000")
    thing = narrative["timed_caption"][3]["utterance"]
    expect(studio[".spoken"]).to_have_text(thing)
    assert made.CORNERS[THINGS.index(thing[:-1])].tolist() == studio.lit()
    points = np.array([(p["x"], p["y"]) for p in narrative["traces"][0] if 0.8 <= p["t"] < 1.2])
    assert [*points.min(0), *points.max(0)] == studio.lit(".box.window")
    expect(studio[".number"]).to_have_count(1)
    studio["#time"].fill(str(int(studio["#time"].get_attribute("max")) - 300))
    studio["#play"].click()
    expect(studio["#clock"]).to_have_text(re.compile(r"^(\S+) / \1 s$"))
    expect(studio[".number"]).to_have_count(narrative["caption"].count("."))
    studio["#to-draw"].click()
    assert studio.things() == drawn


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


def test_a_gradcam_run_has_heat_maps_and_no_drawing_and_markup_stays_text(visit):
    studio = visit("gradcam").pick(MARKUP)
    expect(studio["#draw-tools"]).to_be_hidden()
    studio.draw(0)
    expect(studio["#ink path"]).to_have_count(0)
    studio["#caption .word"].first.hover()
    expect(studio["#light canvas"]).to_be_visible()

    def hot_at_the_top_right(route):
        reply = route.fetch().json()
        weights = np.eye(49)[6].tolist()
        reply["words"][0] |= {"text": MARKUP, "weights": weights}
        route.fulfill(json=reply)

    studio.page.route("**/api/caption*", hot_at_the_top_right)
    studio.pick("1")
    assert studio.caption().startswith(MARKUP)
    plain = studio.pixels()
    studio["#caption .word"].first.hover()
    brighter = np.argwhere((studio.pixels() - plain).sum(-1) > 40) / plain.shape[:2]
    assert brighter.mean(0) == pytest.approx([1 / 14, 13 / 14], abs=0.08)

    studio["#to-replay"].click()
    studio.pick(MARKUP)
    expect(studio["#narrative"]).to_contain_text(MARKUP)
    studio["#narrative .word"].last.hover()
    expect(studio["#light canvas"]).to_be_visible()
    expect(studio["#target-text"]).to_contain_text("“cat”, the Grad-CAM map")
