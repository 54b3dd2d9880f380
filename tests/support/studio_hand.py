"""Working the studio's page as a person would."""

import io
import json
import math
import re
import time
from pathlib import Path

import made
import numpy as np
import pytest
from PIL import Image, ImageColor
from playwright.sync_api import expect

from tracecap.figures.palette import SENTENCES

MIDDLES = (made.CORNERS[:, :2] + made.CORNERS[:, 2:]) / 2
THINGS = [made.THINGS[thing] for thing in made.things_in(61)]  # an image that training never saw


def loop(corner, steps=4):
    angles = math.tau * np.arange(steps + 1) / steps
    return MIDDLES[corner] + 0.1 * np.column_stack([np.cos(angles), np.sin(angles)])


class Studio:
    """A page, and a hand whose clock is its own, so that a busy machine draws the same trace."""

    def __init__(self, page):
        self.page, self.clock = page, time.time()
        self.input = page.context.new_cdp_session(page)

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def caption(self):
        expect(self["#caption"]).to_have_attribute("aria-busy", "false")
        return self["#caption"].text_content()

    def things(self):
        return [word for word in re.findall(r"\w+", self.caption()) if word in made.THINGS]

    def pick(self, image):
        self.page.get_by_title(image, exact=True).and_(self[".tile"]).click()
        expect(self[".name"].first).to_have_text(re.compile(f"^{re.escape(image)} "))
        return self

    def upload(self, name, content):
        self["#file"].set_input_files({"name": name, "mimeType": "image/jpeg", "buffer": content})

    def open(self, name, content):
        self.upload(name, content)
        expect(self[".name"].first).to_have_text(name)
        self.caption()  # until then, the progress bar may cover the picture

    def circle(self, corner, tool="mouse", pause=0.1, seconds=1.1):
        """From the right of the corner's middle, once round."""
        self.stroke(loop(corner), tool, pause, seconds)

    def stroke(self, points, tool="mouse", pause=0.1, seconds=1.1):
        frame, steps = self["#frame"].bounding_box(), len(points) - 1
        self.clock += pause
        for step, (x, y) in enumerate(points):
            place = {"x": frame["x"] + x * frame["width"], "y": frame["y"] + y * frame["height"]}
            self._send(tool, (step > 0) + (step == steps), place, step * seconds / steps)
        self.clock += seconds

    def _send(self, tool, phase, place, after):
        event = {"timestamp": self.clock + after}
        if tool == "touch":
            event["type"] = ("touchStart", "touchMove", "touchEnd")[phase]
            self.input.send("Input.dispatchTouchEvent", event | {"touchPoints": [place]})
        else:
            event["type"] = ("mousePressed", "mouseMoved", "mouseReleased")[phase]
            held = {"button": "left", "buttons": int(phase < 2), "pointerType": tool}
            self.input.send("Input.dispatchMouseEvent", event | held | place)

    def draw(self, *corners, **how):
        for corner in corners:
            self.circle(corner, **how)
        return self.things()

    def save(self):
        with self.page.expect_download() as saving:
            self["#save"].click()
        saving.value.save_as("saved.json")
        return json.loads(Path("saved.json").read_text())

    def hold(self, route):
        """Keep back the next request to a route. The result lets it through, and waits."""
        held = []
        self.page.route(f"**/api/{route}*", lambda request: held.append(request), times=1)

        def release():
            deadline = time.monotonic() + 60
            while not held and time.monotonic() < deadline:
                self.page.wait_for_timeout(20)
            with self.page.expect_request_finished(lambda done: done == held[0].request):
                held[0].continue_()
            self.page.evaluate("fetch('api/about').then((later) => later.json())")

        return release

    def lit(self, selector=".box.best"):
        frame, box = self["#frame"].bounding_box(), self[selector].bounding_box()
        x, y = (box["x"] - frame["x"]) / frame["width"], (box["y"] - frame["y"]) / frame["height"]
        corners = [x, y, x + box["width"] / frame["width"], y + box["height"] / frame["height"]]
        return pytest.approx(corners, abs=0.01)

    def refuse(self, route):
        """The next request to a route finds no server."""
        self.page.route(f"**/api/{route}*", lambda asked: asked.abort("connectionrefused"), times=1)

    def sentences(self):
        self.caption()
        return self["#caption .sentence"].all_text_contents()

    def strokes(self):
        self.caption()
        return self["#ink .casing"].count()

    def colours(self):
        """The sentence whose colour each piece of the ink has, or -1."""
        self.caption()
        painted = "(paths) => paths.map((path) => getComputedStyle(path).stroke)"
        known = [ImageColor.getrgb(colour) for colour in SENTENCES]
        found = map(ImageColor.getrgb, self["#ink path:not(.casing)"].evaluate_all(painted))
        return [known.index(colour) if colour in known else -1 for colour in found]

    def edges(self, selector):
        box = self[selector].bounding_box()
        return box["x"], box["y"], box["x"] + box["width"], box["y"] + box["height"]

    def holds(self, outer, inner):
        """Whether `inner` is wholly within `outer`, to a pixel."""
        margins = np.subtract(self.edges(inner), self.edges(outer)) * (1, 1, -1, -1)
        return margins.min() >= -1

    def reload(self):
        self.page.reload()
        expect(self["#frame"]).to_be_visible()

    def pixels(self):
        return np.asarray(Image.open(io.BytesIO(self["#frame"].screenshot())).convert("RGB"), int)
