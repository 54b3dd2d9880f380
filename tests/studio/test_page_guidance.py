"""What the page explains, and whether it stays in sight."""

import re

import made
import pytest
from playwright.sync_api import expect
from studios import jpeg

KEYS = {
    "#ink path[style]": "stroke",
    "#ink .travel": "travel",
    ".number": "numbered",
    ".box.best": "target",
    ".box.next": "next",
    ".box.window": "window",
    "#light canvas": "heat",
    "#ground rect": "regions",
}


def changed(studio, route, change):
    studio.page.route(f"**/api/{route}*", lambda r: r.fulfill(json=change(r.fetch().json())))


def test_a_run_says_what_it_can_name(visit):
    studio = visit("imported")
    expect(studio["#vocabulary"]).to_contain_text("only 6 words")
    assert sorted(studio["#word-list"].inner_text().split(", ")) == sorted(made.THINGS)
    expect(studio["#word-search"]).to_be_hidden()

    many = [*(f"cat{n}" for n in range(9_999)), "cat"]
    changed(studio, "about", lambda about: about | {"vocabulary": many})
    studio.reload()
    expect(studio["#vocabulary"]).to_contain_text("10,000 words")
    expect(studio["#word-list"]).to_have_text(re.compile("^cat0, .* cat39, and 9,960 more$"))
    studio["#word-search"].fill("Cat")
    expect(studio["#word-list"]).to_have_text(re.compile("^cat, cat0, "))
    studio["#word-search"].fill("oven")
    expect(studio["#word-list"]).to_have_text("It does not know “oven”.")


def test_the_slider_warns_near_its_ends(visit):
    studio = visit("imported")
    for key, tau in (("Home", "0.20"), ("End", "1.20")):
        studio["#tau"].press(key)
        expect(studio["#tau-text"]).to_have_text(f"τ = {tau} s")
        expect(studio["#tau-warning"]).to_be_visible()
        studio["#tau"].fill("0.4")
        expect(studio["#tau-warning"]).to_be_hidden()


@pytest.mark.parametrize("name", ["stored", "pretrained"])
def test_a_portrait_photograph_and_its_caption_fit_a_phone(visit, name):
    studio = visit(name, "phone")
    studio.page.set_viewport_size({"width": 390, "height": 720})
    studio.open("portrait.jpg", jpeg(22, (300, 450)))
    studio.draw(0, 3, 1, tool="touch")
    left, top, right, bottom = studio.edges("#frame")
    assert top >= 0 and bottom - top >= 330 and right - left >= 220
    assert bottom < studio.edges("#caption")[1] < studio.edges("#caption")[3] <= 720
    assert studio.page.evaluate("document.documentElement.scrollWidth") == 390
    studio["#caption .word"].last.tap()
    assert studio.edges("#frame") == (left, top, right, bottom)


@pytest.mark.parametrize("box", [(0, 0, 0.03, 0.03), (0.55, 0.1, 0.6, 0.2), (0.97, 0.97, 1, 1)])
def test_labels_stay_inside_the_picture(visit, box):
    def moved(reply):
        reply["words"][0]["text"] = "Photolithographically"
        return reply | {"boxes": [box] * len(reply["boxes"])}

    studio = visit("imported", "phone").pick("61")
    changed(studio, "caption", moved)
    studio.stroke([(0.005, 0.2), (0.1, 0.1), (0.2, 0.2)], "touch")
    studio["#caption .word"].first.tap()
    assert box == studio.lit()
    assert studio.holds("#frame", ".box span")
    assert studio.holds("#frame", ".number")


@pytest.mark.parametrize(
    ("name", "image", "view", "least"),
    [
        ("imported", "61", "draw", 5),
        ("imported", "61", "replay", 5),
        ("stored", "1", "draw", 3),
        ("stored", "1", "replay", 4),
    ],
)
def test_the_legend_explains_every_mark(visit, name, image, view, least):
    def undecided(reply):
        reply["words"][-1]["weights"] = [1 / len(reply["boxes"])] * len(reply["boxes"])
        return reply

    studio = visit(name).pick(image)
    changed(studio, "caption", undecided)
    studio.draw(0)
    if view == "replay":
        studio["#to-replay"].click()
        studio["#time"].fill("1000")
    studio[".word:visible"].last.hover()
    shown = {key for mark, key in KEYS.items() if studio[mark].count()}
    assert len(shown) >= least
    assert [key for key in shown if not studio[f".legend .key.{key}:visible"].count()] == []
