"""A store's images and narratives on the page."""

import re

import made
import numpy as np
import pytest
from playwright.sync_api import expect
from studio_hand import THINGS
from studios import MARKUP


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


def test_enter_opens_the_first_match(visit):
    studio = visit("imported").pick("61")
    studio["#search"].press_sequentially("42\n")
    expect(studio[".name"].first).to_have_text("42 · train")


def test_play_lets_go_of_a_pinned_word(visit):
    studio = visit("imported").pick("61")
    studio["#to-replay"].click()
    studio["#narrative .word"].last.click()
    studio["h1"].hover()
    expect(studio[".word.lit"]).to_have_count(1)
    studio["#play"].click()
    assert studio[".word.lit"].count() == 0
