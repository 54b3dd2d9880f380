"""The review page, in Chromium."""

import json
import threading
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect
from studio_hand import loop
from studios import MARKUP

from tracecap.studio.loading import Loading

DOG, BARN, STREET, GONE = "a/1.jpg", "a/2.jpg", "b/1.jpg", "b/gone.jpg"


@pytest.fixture
def review(visit, reviewing):
    def studio(device="desktop", **how):
        studio = visit(reviewing(**how), device)
        expect(studio[".tile .path"].first).not_to_be_empty()
        return studio

    return studio


def at(studio, name):
    expect(studio["#name"]).to_have_text(name)
    expect(studio["#editor"]).to_have_attribute("aria-busy", "false")
    return studio.page.keyboard


def opened(studio, name):
    studio[".tile"].filter(has_text=name).click()
    return at(studio, name)


def said(studio, text):
    expect(studio["#said"]).to_contain_text(text)


def circle(studio, corner, tool="mouse"):
    expect(studio["#frame"]).to_be_visible()
    studio.stroke(loop(corner, 8), tool)


def test_drafts_are_corrected_accepted_and_undone_by_keyboard(review, sheet):
    studio = review()
    studio.page.get_by_role("button", name="Drafts 3").click()
    expect(studio[".tile .path"]).to_have_text([DOG, BARN, GONE])
    studio[".tile"].first.press("Enter")
    keys = at(studio, DOG)
    keys.insert_text(" Rex.")
    studio["#keyword"].focus()
    keys.press("Backspace")
    keys.type('"Lee, R",x')  # the last is saved too, though no comma ends it
    keys.press("Control+Enter")
    at(studio, BARN).press("Control+Enter")
    at(studio, GONE)
    assert sheet.cells(DOG) == ("A dog on a porch. Rex.", 'dog, "Lee, R", x', "edited")
    assert sheet.cells(BARN) == ("A red barn.", "barn", "edited")
    expect(studio["#absent"]).to_contain_text("The photograph is missing")
    expect(studio["#place"]).to_have_text("3 of 3")

    keys.press("Control+z")
    at(studio, BARN).press("Control+z")
    at(studio, DOG)
    assert sheet.cells(DOG) == ("A dog on a porch.", "dog, porch", "model")
    keys.press("Control+Shift+z")
    expect(studio["#text"]).to_have_value("A dog on a porch. Rex.")
    keys.press("Escape")
    expect(studio[".tile .path"]).to_have_text([BARN, GONE])
    expect(studio[".tile"].first).to_be_focused()
    expect(studio["#drafts-left"]).to_have_text("2 drafts left")


def test_passing_by_changes_nothing_and_leaving_saves(review, sheet):
    studio, whole = review(), sheet.path.read_bytes()
    opened(studio, BARN).press("PageDown")
    at(studio, STREET).press("Control+Enter")  # what the sheet knew needs no accepting
    at(studio, GONE).press("PageUp")
    at(studio, STREET)
    assert sheet.path.read_bytes() == whole
    studio["#text"].fill("Front Street")
    studio.page.go_back()
    expect(studio[".tile .text"].nth(2)).to_have_text("Front Street")
    assert sheet.cells(STREET) == ("Front Street", "", "edited")


def test_search_finds_words_at_once_and_meaning_later_and_text_stays_text(review, meaning):
    studio = review()
    expect(studio[".tile"].nth(3)).to_contain_text("Photograph missing")
    studio["#query"].fill("onerror")
    expect(studio[".tile .text"]).to_have_text([MARKUP])
    expect(studio["#meaning"]).to_contain_text("2 of 5")
    meaning.finish.set()
    expect(studio[".tile"]).to_have_count(5)
    opened(studio, f"{MARKUP}.jpg")
    studio.reload()
    expect(studio["#chips li"]).to_have_text([MARKUP])
    expect(studio["#record dd"]).to_have_text([f"{MARKUP}.jpg", MARKUP])
    expect(studio["#query"]).to_have_value("onerror")


def test_a_conflict_shows_both_captions_for_a_choice(review, sheet):
    studio = review()
    keys = opened(studio, DOG)
    choices = {"mine": "My dog.", "theirs": "Their dog.", "both": "Their dog. My dog."}
    for image, (choice, caption) in zip((DOG, BARN, STREET), choices.items(), strict=True):
        at(studio, image)
        studio["#text"].fill("My dog.")
        studio["#keyword"].fill("collie")
        sheet.set(image, caption="Their dog.", keywords="Rex")
        keys.press("Control+Enter")
        expect(studio["#conflict mark"]).to_have_text(["My", "Their"])
        studio[f"#keep-{choice}"].click()
        if choice == "both":
            keys.press("Control+s")
        expect(studio["#source"]).to_have_text("Edited")
        assert sheet.cells(image) == (caption, "collie, Rex", "edited")
        keys.press("PageDown")


def test_typing_outlasts_a_dead_server_a_reload_and_the_rows_deletion(review, sheet):
    studio = review()
    keys = opened(studio, BARN)
    studio["#text"].fill("Mine.")
    studio.refuse("review/edit")
    keys.press("PageDown")
    expect(studio.page.get_by_role("alert")).to_contain_text("was not saved")
    keys.press("PageDown")
    at(studio, STREET).press("Escape")
    expect(studio["#editor"]).to_be_hidden()
    with sheet.open() as rows:
        del rows[BARN]

    studio.page.reload()
    studio.page.get_by_role("button", name="Unsaved 1").click()
    opened(studio, BARN).press("Control+s")
    studio.page.get_by_role("button", name="Put the row back").click()
    said(studio, "Saved")
    assert sheet.cells(BARN) == ("Mine.", "barn", "edited")


def test_what_is_typed_during_a_save_is_kept(review, sheet):
    studio = review()
    keys, release = opened(studio, BARN), studio.hold("review/edit")
    keys.insert_text(" One.")
    keys.press("Control+Enter")
    keys.insert_text(" Two.")
    release()
    said(studio, "Saved")
    assert sheet.cells(BARN)[0] == "A red barn. One."
    keys.press("PageDown")
    at(studio, STREET)
    assert sheet.cells(BARN)[0] == "A red barn. One. Two."


def test_it_notices_a_spreadsheet_that_saves_an_older_copy(review, sheet):
    studio = review()
    with sheet.open() as rows:
        keys = opened(studio, DOG)
        studio["#text"].fill("Rex.")
        keys.press("Control+s")
        said(studio, "Saved")
        rows[DOG]["keywords"] = "collie"
    expect(studio["#chips li"]).to_have_text(["collie"])
    studio.page.get_by_role("button", name="Put mine back").click()
    expect(studio["#text"]).to_have_value("Rex.")
    assert sheet.cells(DOG) == ("Rex.", "collie", "edited")


def test_on_a_phone_circles_add_sentences_and_none_waits_for_the_model(review, sheet, vlm):
    arrived = threading.Event()
    files = SimpleNamespace(name="a/model", missing_bytes=0)
    (model := Loading(files, lambda: arrived.wait(120) and vlm)).start()
    studio = review("phone", model=model)
    opened(studio, STREET)
    circle(studio, 0, "touch")
    studio.page.get_by_label("Sentence 1").fill("A cart.")
    studio.stroke([(0.2, 0.9), (0.3, 0.5), (0.4, 0.1)], "touch")
    said(studio, "Draw a loop")
    circle(studio, 3, "touch")
    studio["#save"].tap()
    said(studio, "Saved")
    assert sheet.cells(STREET)[0] == "Main Street in snow. A cart."

    arrived.set()
    said(studio, "Added")
    around = [*loop(3, 8).min(0), *loop(3, 8).max(0)]
    assert around == studio.lit("#boxes .box >> nth=1")
    studio["#text"].fill(studio["#text"].input_value().replace("cart", "sleigh"))
    expect(studio.page.get_by_label("Sentence 1")).to_have_value("A sleigh.")
    studio.page.get_by_label("Remove region 1").tap()
    assert studio.holds("body", "#onward") and studio.holds("header", "#undo")
    assert studio["#editor"].evaluate("(it) => it.scrollWidth <= it.clientWidth")
    studio["#onward"].tap()
    at(studio, GONE)
    [region] = json.loads(*sheet.cells(STREET, "regions"))
    assert region["box"] == pytest.approx(around, abs=0.01)
    assert region["text"] == vlm.caption(STREET, boxes=[region["box"]]).text
    assert sheet.cells(STREET)[0] == f"Main Street in snow. {region['text']}"


def test_of_20000_rows_only_those_near_the_window_have_tiles(review, sheet):
    barn = sheet.read()[BARN]
    sheet.write({n: barn | {"image": f"{n}.jpg"} for n in range(20_000)})
    studio = review()
    studio[".tile"].first.press("End")
    expect(studio[".tile:focus .path"]).to_have_text("19999.jpg")
    expect(studio[".tile:focus"]).to_be_in_viewport(ratio=0.99)
    expect(studio["#grid li"].last).to_have_attribute("aria-posinset", "20000")
    assert studio[".tile"].count() < 30
    studio["#query"].fill("12345")
    expect(studio[".tile .path"]).to_have_text(["12345.jpg"])
    expect(studio[".tile"]).to_be_in_viewport()
