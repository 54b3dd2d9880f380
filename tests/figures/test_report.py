"""The page that `evaluate --html` writes."""

import base64
import io
import re
from html.parser import HTMLParser
from types import SimpleNamespace

import pytest
from PIL import Image
from red_and_green import RED, small_store

from tracecap.api.report import photographs_by_id, write_report
from tracecap.evaluation.results import Result
from tracecap.figures.curves import charts
from tracecap.model.config import Config
from tracecap.model.run import FeatureIdentity, Record, Run
from tracecap.model.text.vocabulary import Vocabulary

MARKUP = "<script>alert('&')</script>"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return small_store(tmp_path_factory.mktemp("store"))


def test_charts_place_values_against_their_ticks():
    log = [
        {"step": 50, "kind": "training", "total": 4.0, "learning_rate": 0.1},
        {"step": 75, "kind": "training", "total": float("nan")},
        {"step": 100, "kind": "training", "total": 0.0},
        {"step": 100, "kind": "validation", "total": 1.0, "CIDEr-D": 0.0},
    ]
    total, cider = charts(log, evaluated=50)
    assert total.lines == {"training": [[50, 0], [100, 100]], "validation": [[100, 75]]}
    assert (75, "1") in total.y_ticks and (100, "100") in total.x_ticks and total.evaluated == 50
    assert cider.lines == {"validation": [[100, 100]]}


def test_a_long_log_is_thinned():
    log = [{"step": step, "kind": "training", "total": 1 / step} for step in range(1, 5000)]
    assert len(charts(log, evaluated=1)[0].lines["training"]) == 200


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.source, self.tags, self._texts = source, [], []
        self.feed(source)
        self.text = " ".join(" ".join(self._texts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self._texts.append(data)

    def all(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]


def report(store, folder, items, **settings):
    """`items` are images, each with its caption and its CIDEr-D."""
    features = FeatureIdentity(store.features().name, 8, {}, {}, {})
    config = Config().changed(settings)
    record = Record(
        preset="loopcag", config=config, tau_ms=400, features=features, store="", home="", data=""
    )
    scores = {
        "BLEU-1": 19.7,
        "METEOR": None,
        "CIDEr-D": 138.5,
        "grounding": 50.0,
        "intervals": {"CIDEr-D": [120.25, 150.0], "grounding": [None, None]},
        "skipped": {"METEOR": "no <java>"},
        "notes": [f"Mind {MARKUP}"],
        "decode": vars(config.decode),
    }
    scores |= {"tokenizer": "python", "items": len(items), "split": "val", "tau": 0.4}
    scores |= {"reverse": False, "step": 100, "fingerprint": "0" * 32}
    rows = [
        {"image_id": image, "annotator_id": 1, "caption": text, "reference": "Said."}
        | {"scores": {"CIDEr-D": value}}
        for image, text, value in items
    ]
    split = SimpleNamespace(run=Run(folder, record, Vocabulary([])), store=store, tau_ms=400)
    write_report(folder / "report.html", split, Result(scores, rows))
    return Page((folder / "report.html").read_text(encoding="utf-8"))


def test_report_gives_scores_and_curves_and_keeps_text_as_text(store, tmp_path):
    (tmp_path / "log.jsonl").write_text('{"step": 100, "kind": "training", "generation": 3.5}\n')
    page = report(store, tmp_path, [("1", MARKUP + " {{ 猫 }}", 1.0)])
    assert "BLEU-1 19.70 CIDEr-D 138.50 120.25 – 150.00 grounding" in page.text
    assert "METEOR was skipped: no <java>" in page.text and "python tokenizer" in page.text
    assert "Generation loss" in page.text and "Guidance loss" not in page.text
    assert f"Mind {MARKUP}" in page.text and f"Caption {MARKUP} {{{{ 猫 }}}}" in page.text
    assert not page.all("script") and not re.search(r"https?:|url\(|src=", page.source)
    assert str(tmp_path) not in page.source


@pytest.mark.parametrize(
    ("count", "shown"), [(3, [2, 1, 0]), (14, [13, 12, 11, 10, 9, 8, 0, 1, 2, 3, 4, 5])]
)
def test_report_shows_each_extreme_once(store, tmp_path, count, shown):
    page = report(store, tmp_path, [("2", f"rank-{n}", float(n)) for n in range(count)])
    assert list(map(int, re.findall(r"rank-(\d+)", page.text))) == shown
    assert "has no log" in page.text and not page.all("image")


@pytest.mark.parametrize("trace", [True, False])
def test_report_embeds_the_photograph_and_only_a_trace_that_was_read(store, tmp_path, trace):
    page = report(store, tmp_path, [("1", "A.", 1.0), ("2", "B.", 0.0)], **{"model.trace": trace})
    [embedded] = page.all("image")
    image = Image.open(io.BytesIO(base64.b64decode(embedded["href"].partition(",")[2])))
    assert image.size == (400, 200) and image.getpixel((50, 50)) == pytest.approx(RED, abs=3)
    starts = [(circle["cx"], circle["cy"]) for circle in page.all("circle")]
    assert starts == ([("44", "100")] if trace else [])


def test_of_two_pictures_with_one_name_neither_is_shown(tmp_path, caplog):
    files = {"a/1.jpg": "x", "b/1.jpg": "yy", "a/2.jpg": "copy", "b/2.jpg": "copy", "b/3.jpg": "z"}
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
    found = photographs_by_id([tmp_path / "a", tmp_path])
    assert found == {"2": tmp_path / "a/2.jpg", "3": tmp_path / "b/3.jpg"}
    assert f"{tmp_path}/a/1.jpg and {tmp_path}/b/1.jpg are both image 1" in caplog.text
