"""How long the review page keeps a person waiting, in Chromium, on a made-up catalogue.

    python benchmarks/archive/review.py photos

Each row is a link to one of the folder's photographs, so each thumbnail has to be made. No model
runs: the search is by words, and nothing is indexed meanwhile.
"""

import argparse
import csv
import random
import shutil
import statistics
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from playwright.sync_api import Page, sync_playwright

from tracecap.pipeline.readers.images import find_images
from tracecap.studio.app import create_app
from tracecap.studio.loading import Model
from tracecap.studio.review.indexing import Indexing
from tracecap.studio.review.routes import routes
from tracecap.studio.server import address_of, listen, server_of

REPEATS = 5
LISTED = "grid.ariaBusy === 'false' && [...grid.children].every((tile) => tile.textContent)"
PICTURED = "[...grid.querySelectorAll('img')].every((image) => image.naturalWidth)"
OPEN = "editor.ariaBusy === 'false' && !frame.hidden && place.textContent.startsWith('{} of')"


def write_catalogue(folder: Path, photographs: list[Path], rows: int) -> Path:
    chance, words = random.Random(0), [f"word{n}" for n in range(5000)]
    with (path := folder / "catalogue.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["image", "caption", "source", "keywords", "Place"])
        for row in range(rows):
            photograph = photographs[row % len(photographs)].resolve()
            (link := folder / f"{row}{photograph.suffix}").symlink_to(photograph)
            caption, keywords = (chance.sample(words, count) for count in (14, 5))
            source = "model" if row % 3 else "known"
            writer.writerow([link.name, " ".join(caption), source, ", ".join(keywords), row % 97])
    return path


def measure(page: Page, address: str) -> dict[str, list[float]]:
    waits: dict[str, list[float]] = {}

    def timed(name: str, act: Callable[[], object], until: str) -> None:
        began = time.perf_counter()
        act()
        page.wait_for_function(f"() => {until}")
        waits.setdefault(name, []).append(time.perf_counter() - began)

    def search(text: str) -> None:
        page.fill("#query", text)
        page.press("#query", "Enter")

    def jump(share: float) -> None:
        page.evaluate(f"scroller.scrollTop = {share} * scroller.scrollHeight")
        page.evaluate("new Promise(requestAnimationFrame)")

    timed("open the page", lambda: page.goto(address), f"{LISTED} && {PICTURED}")
    for n in range(1, REPEATS + 1):
        timed("jump to new thumbnails", lambda n=n: jump(n / REPEATS), f"{LISTED} && {PICTURED}")
    for n in range(REPEATS + 1):
        name = "search" if n else "first search"
        timed(name, lambda n=n: search(f"word{n}"), LISTED)
    search("")
    for n in range(REPEATS):
        label = "Known" if n % 2 else "Drafts"
        timed("filter", page.locator("#filters button", has_text=label).click, LISTED)
    timed("open a photograph", page.locator(".tile").first.click, OPEN.format(1))
    for n in range(2, REPEATS + 2):
        page.fill("#text", f"Correction {n}.")
        timed("save and go on", lambda: page.keyboard.press("Control+Enter"), OPEN.format(n))
    return waits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photographs", type=Path)
    parser.add_argument("--rows", type=int, default=20_000)
    args = parser.parse_args()
    model = Model(SimpleNamespace(name="no model", run=None))
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.object(Indexing, "cover"),
        listen("127.0.0.1", 0) as listener,
        sync_playwright() as playwright,
    ):
        catalogue = write_catalogue(Path(folder), find_images([args.photographs]), args.rows)
        began = time.perf_counter()
        server = server_of(create_app(model, None, job=routes(model, catalogue)))
        print(f"read {args.rows:,} rows: {time.perf_counter() - began:.2f} s")
        address = address_of(listener)
        threading.Thread(target=server.run, args=([listener],), daemon=True).start()
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1360, "height": 820})
        for name, waits in measure(page, address).items():
            spread = f" (median of {len(waits)}, slowest {max(waits):.2f} s)" * (len(waits) > 1)
            print(f"{name}: {statistics.median(waits):.2f} s{spread}")


if __name__ == "__main__":
    main()
