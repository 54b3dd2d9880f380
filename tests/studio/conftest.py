"""Studios to ask over HTTP, and to visit in headless Chromium."""

import shutil
from contextlib import ExitStack
from functools import cache
from unittest import mock

import pytest
from playwright.sync_api import expect, sync_playwright
from studio_client import client_of
from studio_hand import Studio
from studios import app_of, served

from tracecap import Captioner, load
from tracecap.studio.app import create_app
from tracecap.studio.loading import Model

FLAGS = """--disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync""".split()  # noqa: SIM905
DEVICES = {
    "desktop": {"viewport": {"width": 800, "height": 640}},
    "phone": {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True},
}
APPS = {
    "imported": lambda given: app_of(given("steered"), given("built")),
    "traced": lambda given: app_of(given("pictured") / "traced"),
    "stored": lambda given: app_of(given("pictured") / "traced", given("pictured") / "store"),
    "gradcam": lambda given: app_of(given("pictured") / "gradcam", given("pictured") / "store"),
    "pretrained": lambda given: create_app(Model(given("vlm")), None),
}

expect.set_options(timeout=60_000)


@pytest.fixture(scope="session")
def vlm(tiny_vlm):
    return load(model=tiny_vlm)


@pytest.fixture
def serve():
    """The address of an app, which is served until the test ends."""
    with ExitStack() as stack:
        yield lambda app: stack.enter_context(served(app))


@pytest.fixture
def connect(serve):
    """A client of a new studio."""
    with ExitStack() as stack:
        yield lambda *arguments: stack.enter_context(client_of(serve(app_of(*arguments))))


@pytest.fixture(scope="module")
def photos(pictured):
    with served(app_of(pictured / "traced", pictured / "store")) as at, client_of(at) as client:
        yield client


@pytest.fixture(scope="module")
def imported(steered, built):
    with served(app_of(steered, built)) as address, client_of(address) as client:
        yield client


@pytest.fixture
def detections():
    detect = Captioner.regions
    with mock.patch.object(Captioner, "regions", autospec=True, side_effect=detect) as spy:
        yield spy


@pytest.fixture(scope="module")
def browser(require):
    require("chromium")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        yield launched
        launched.close()


@pytest.fixture(scope="module")
def tab(browser):
    """One for each device, since a new one costs seconds. Each lists its faults and requests."""

    @cache
    def of(device):
        page, faults, asked = browser.new_page(reduced_motion="reduce", **DEVICES[device]), [], []
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: _is_refusal(said.text) or faults.append(said.text))
        page.on("request", lambda request: asked.append(request.url))
        return page, faults, asked

    return of


def _is_refusal(said):
    return "status of 4" in said or "ERR_CONNECTION_REFUSED" in said


@pytest.fixture
def visit(tab, serve, request):
    """Opens one of APPS, or an app. The page may not fail, break its policy, or ask elsewhere."""
    visits = []

    def studio(app, device="desktop"):
        page, faults, asked = tab(device)
        address = serve(APPS[app](request.getfixturevalue) if app in list(APPS) else app)
        visits.append((page, faults, asked, address))
        faults.clear()
        asked.clear()
        page.set_viewport_size(DEVICES[device]["viewport"])
        page.goto(address)
        expect(page.locator("#run")).not_to_be_empty()
        return Studio(page)

    yield studio
    for page, faults, asked, address in visits:
        wrong = faults + [url for url in asked if not url.startswith(address)]
        page.unroute_all(behavior="ignoreErrors")
        page.evaluate("sessionStorage.clear()")  # a later studio may get the same port
        page.goto("about:blank")
        assert not wrong
