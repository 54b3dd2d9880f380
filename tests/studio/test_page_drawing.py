"""Drawing on the page, and pointing at its words."""

import made
import numpy as np
import pytest
from PIL import ImageColor
from playwright.sync_api import expect
from studio_hand import MIDDLES, THINGS

from tracecap.figures.palette import SENTENCES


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
    for key in ("Tab", "Tab", "End", "ArrowLeft"):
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


def test_coming_back_to_a_thing_has_the_colour_of_a_sentence_about_it(visit):
    studio = visit("imported").pick("61")
    studio.draw(0, 3, 0)
    sentences = studio.sentences()
    assert [sentences[n].split()[-1] for n in studio.colours()] == [
        f"{THINGS[corner]}." for corner in (0, 3, 0)
    ]


def test_a_tap_that_dismisses_a_pinned_word_draws_nothing(visit):
    studio = visit("imported", "phone").pick("61")
    studio.draw(3, tool="touch")
    word = studio.page.get_by_role("button", name=THINGS[3])
    word.tap()
    studio["#frame"].tap()
    expect(studio[".box"]).to_have_count(0)
    assert studio.strokes() == 1
    word.tap()
    assert studio.draw(0, tool="touch") == [THINGS[3], THINGS[0]]
    studio["#frame"].tap()  # with nothing pinned, a tap is a stroke
    assert studio.strokes() == 3
