"""A small catalogue under review, and a spreadsheet that changes it meanwhile."""

import csv
import json
import threading
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pytest
from studio_client import client_of
from studios import MARKUP, jpeg

import tracecap
from tracecap import TracecapError
from tracecap.studio.app import create_app
from tracecap.studio.loading import Loading
from tracecap.studio.review.routes import routes

COLUMNS = ("image", "caption", "labels", "run", "source", "keywords", "Place")
ROWS = [
    ("a/1.jpg", "A dog on a porch.", "dog", "run-0123456789ab", "model", "dog, porch", ""),
    ("a/2.jpg", "A red barn.", "", "run-0123456789ab", "model", "barn", "Chillicothe"),
    ("b/1.jpg", "Main Street in snow", "", "", "known", "", "Marietta"),
    ("b/gone.jpg", "Two horses.", "horse", "run-0123456789ab", "model", "horse", ""),
    (f"{MARKUP}.jpg", MARKUP, "", "", "edited", MARKUP, MARKUP),
]


class Sheet:
    """It knows nothing of tracecap: it takes no lock, and writes the file in place."""

    def __init__(self, path):
        self.path = path

    def read(self):
        with self.path.open(encoding="utf-8-sig", newline="") as file:
            delimiter = ";" if ";" in file.readline() else ","
            file.seek(0)
            return {row["image"]: row for row in csv.DictReader(file, delimiter=delimiter)}

    def write(self, rows, delimiter=","):
        with self.path.open("w", encoding="utf-8-sig", newline="") as file:
            writer = csv.DictWriter(file, [*next(iter(rows.values()))], delimiter=delimiter)
            writer.writeheader()
            writer.writerows(rows.values())

    @contextmanager
    def open(self, delimiter=","):
        """What was read at the start is saved at the end, whatever has happened between."""
        yield (rows := self.read())
        self.write(rows, delimiter)

    def set(self, image, **cells):
        with self.open() as rows:
            rows[image] |= cells

    def cells(self, image, *columns):
        row = self.read()[image]
        return tuple(row[column] for column in columns or ("caption", "keywords", "source"))


@pytest.fixture
def sheet(tmp_path):
    for seed, (image, *_) in enumerate(ROWS):
        (tmp_path / image).parent.mkdir(exist_ok=True)
        (tmp_path / image).write_bytes(jpeg(seed))
    (tmp_path / "b/gone.jpg").unlink()
    sheet = Sheet(tmp_path / "catalogue.csv")
    sheet.write({row[0]: dict(zip(COLUMNS, row, strict=True)) for row in ROWS})
    return sheet


@pytest.fixture(autouse=True)
def meaning(monkeypatch):
    """An index that is half built until `finish` is set. It ranks the last rows first."""
    told = SimpleNamespace(finish=threading.Event(), failure=None, built=0)

    def index(progress, **_):
        progress(2, 5)
        told.finish.wait()
        if told.failure:
            raise TracecapError(told.failure)
        told.built += 1
        return SimpleNamespace(matches=lambda query, entries: [*reversed(range(len(entries)))])

    monkeypatch.setattr(tracecap, "Index", index)
    yield told
    told.finish.set()


@pytest.fixture
def reviewing(sheet):
    """Makes the app. By default, its model could not be fetched."""
    absent = Loading(SimpleNamespace(name="a/model"), None)
    absent.state = {"stage": "failed", "error": "The network is down."}

    def app(model=absent, path=sheet.path, **keywords):
        return create_app(model, None, job=routes(model, path, **keywords))

    return app


class Tab:
    """Asks the server as the page does."""

    def __init__(self, client):
        self.client = client

    def get(self, route, **query):
        return self.client.get(f"api/review/{route}", params=query).raise_for_status().json()

    def rows(self, **query):
        keys = self.get("list", **query)["keys"]
        return self.get("rows", keys=",".join(keys)) if keys else []

    def names(self, **query):
        return [row["name"] for row in self.rows(**query)]

    def row(self, name):
        return next(row for row in self.rows() if row["name"] == name)

    def send(self, row, more=(), **changes):
        edit = {"key": row["key"], "base": row["values"], "values": row["values"] | changes}
        return self.client.post("api/review/edit", content=json.dumps(edit | dict(more)))

    def save(self, row, more=(), **changes):
        return self.send(row, more, **changes).raise_for_status().json()

    def undo(self, saved):
        before = saved["before"]
        return self.save(saved["row"], {"source": before["source"]}, **before["values"])

    def photograph(self, row, headers=None, **query):
        query["key"] = row["key"]
        return self.client.get("api/review/photograph", params=query, headers=headers)


@pytest.fixture
def asking(serve, reviewing):
    with ExitStack() as stack:
        yield lambda **how: Tab(stack.enter_context(client_of(serve(reviewing(**how)))))


@pytest.fixture
def api(asking):
    return asking()
