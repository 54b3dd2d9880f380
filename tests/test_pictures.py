import base64
import io
import json
import logging
import re
from dataclasses import replace
from html.parser import HTMLParser
from types import SimpleNamespace
from unittest import mock

import matplotlib
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image, ImageColor

from tracecap.api.report import write_report
from tracecap.commands import pictures
from tracecap.commands.group import tracecap
from tracecap.evaluation.curves import charts
from tracecap.evaluation.figures import draw_captions
from tracecap.evaluation.inspection_figure import draw_inspection
from tracecap.evaluation.map_figure import Noun, draw_maps
from tracecap.evaluation.matrix_figure import best_boxes
from tracecap.evaluation.palette import SENTENCES
from tracecap.evaluation.results import Result
from tracecap.evaluation.sheet import COLUMN, GUTTER, MARGIN, SCALE
from tracecap.evaluation.stretches import stretches
from tracecap.model.caption import Caption, Word
from tracecap.model.config import Config
from tracecap.model.run import FeatureIdentity, Record, Run
from tracecap.model.vocabulary import Vocabulary
from tracecap.pipeline.readers.traces import Trace
from tracecap.store.inspection import inspect
from tracecap.store.reader import Store

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

LEFT, RIGHT = (0.0, 0.0, 0.5, 1.0), (0.5, 0.0, 1.0, 1.0)
RED, GREEN, WHITE = (255, 0, 0), (0, 255, 0), (255, 255, 255)
PALED_RED = (255, 51, 51)
FIRST, SECOND = map(ImageColor.getrgb, SENTENCES[:2])
ZERO, ONE = (68, 1, 84), (253, 231, 36)  # the ends of viridis
ACROSS = np.linspace((0.1, 0.5, 5000), (0.9, 0.5, 6599), 40)  # four windows of 400 ms
MARKUP = "<script>alert('&')</script>"


def photograph():
    """Red on the left and green on the right, at the size of a column."""
    image = Image.new("RGB", (COLUMN, COLUMN // 2), RED)
    image.paste(GREEN, (COLUMN // 2, 0, COLUMN, COLUMN // 2))
    return image


def caption(*sentences):
    """Each sentence is its text, its box and its window."""
    words = [
        Word(word, number, number, box, window)
        for number, (text, box, window) in enumerate(sentences)
        for word in text.split()
    ]
    boxes = np.array([box for _, box, _ in sentences]).reshape(-1, 4)
    return Caption(words, boxes, np.eye(len(boxes))[[word.region for word in words]])


def pixels(path):
    """Inside the margin."""
    with Image.open(path) as image:
        return np.asarray(image.convert("RGB"))[MARGIN * SCALE :, MARGIN * SCALE :]


def at(picture, x, y):
    return tuple(picture[int(y * SCALE), int(x * SCALE)])


def where(picture, colour):
    return (picture == colour).all(axis=-1)


def attending(*windows_of_sentences):
    pairs = enumerate(windows_of_sentences)
    words = [Word("a", s, 0, LEFT, window) for s, windows in pairs for window in windows]
    return Caption(words, np.array([LEFT]), np.ones((len(words), 1)))


@pytest.mark.parametrize(
    ("windows_of_sentences", "expected"),
    [
        (([0, 1], [2, 5]), [0, 0, 1, 1, 1, 1]),
        (([0], [5]), [0, 0, 0, 1, 1, 1]),  # a gap is shared
        (([None], [None]), [-1] * 6),
        ((), [-1] * 6),
    ],
)
def test_stretches(windows_of_sentences, expected):
    assert stretches(attending(*windows_of_sentences), 6).tolist() == expected


def test_trace_caption_and_regions_share_colours(tmp_path):
    said = caption(("a cat .", LEFT, 1), ("a dog .", RIGHT, 2))
    draw_captions(tmp_path / "a.png", photograph(), [(ACROSS, said), (None, said)], 400)
    picture = pixels(tmp_path / "a.png")
    assert [at(picture, share * COLUMN, 120) for share in (0.4, 0.7)] == [FIRST, SECOND]
    assert at(picture, COLUMN + GUTTER + 0.4 * COLUMN, 120) == RED

    text = picture[245 * SCALE : 275 * SCALE, : COLUMN * SCALE]
    assert where(text, FIRST).nonzero()[1].max() < where(text, SECOND).nonzero()[1].min()

    # One close-up for each content word, with only its own box in full colour.
    cat, dog, rest = np.split(
        picture[300 * SCALE :, : COLUMN * SCALE], [78 * SCALE, 162 * SCALE], 1
    )
    assert where(cat, RED).any() and where(cat, FIRST).any() and not where(cat, GREEN).any()
    assert where(dog, GREEN).any() and where(dog, SECOND).any() and not where(dog, RED).any()
    assert where(rest, WHITE).all()


def test_odd_text_is_drawn_as_it_is_and_within_its_column(tmp_path):
    said = caption((r"$\nonsense{$ 猫 ไทย " + "w" * 90 + " .", (0.5, 0.5, 0.5, 0.5), None))
    with matplotlib.rc_context({"text.usetex": True, "savefig.dpi": 10}):
        draw_captions(tmp_path / "a.png", photograph(), [(None, said), (ACROSS, caption())], 400)
    picture = pixels(tmp_path / "a.png")
    assert where(picture[:, (COLUMN + 1) * SCALE : (COLUMN + GUTTER - 1) * SCALE], WHITE).all()
    underlined_rows = where(picture[245 * SCALE :], FIRST).sum(axis=1) > COLUMN
    assert np.sum(np.diff(underlined_rows.astype(int)) == 1) >= 2


def test_caption_cuts_the_trace_at_the_given_tau(tmp_path):
    photograph().save(tmp_path / "photo.png")
    said = caption(("cat .", LEFT, 5), ("dog .", RIGHT, 6))
    pictures.write_caption(tmp_path / "a.png", tmp_path / "photo.png", Trace(*ACROSS.T), 0.2, said)
    picture = pixels(tmp_path / "a.png")
    assert [at(picture, share * COLUMN, 120) for share in (0.65, 0.8)] == [FIRST, SECOND]


def brightness_by_half(picture, column):
    """Of the first noun's map: on the left and on the right."""
    return [sum(map(int, at(picture, column * 244 + x, 200))) for x in (50, 186)]


def test_attention_and_gradcam_light_up_their_own_cells(tmp_path):
    left, said = np.array([1.0, 0, 1, 0]), caption(("a cat .", LEFT, None))
    nouns = [Noun("cat", "cat", left, 1 - left)]
    draw_maps(tmp_path / "a.png", Image.new("RGB", (480, 240), "grey"), said, nouns)
    attention, gradcam = (brightness_by_half(pixels(tmp_path / "a.png"), c) for c in (0, 1))
    assert attention[0] > 2 * attention[1]
    assert gradcam == pytest.approx(attention[::-1], abs=10)


def test_attention_to_a_detectors_boxes_is_drawn_alone(tmp_path):
    said = caption(("a cat .", LEFT, None), ("a dog .", RIGHT, None))
    nouns = [Noun("dog", "dog", np.array([0.1, 0.9]), None)]
    draw_maps(tmp_path / "a.png", Image.new("RGB", (480, 240), "grey"), said, nouns)
    left, right = brightness_by_half(picture := pixels(tmp_path / "a.png"), 0)
    assert right > 2 * left
    assert at(picture, 300, 200) == WHITE


def narrative(image, traced=True):
    words = [("Cat.", 0, 1), ("Um", 1, 1), ("dog.", 1, 2)]
    points = [{"x": 0.11 + 0.02 * i, "y": 0.5, "t": i / 20} for i in range(40)]
    return {
        "image_id": image,
        "annotator_id": 1,
        "caption": "Cat. Um dog.",
        "timed_caption": [{"utterance": u, "start_time": a, "end_time": b} for u, a, b in words],
        "traces": [points] if traced else [],
    }


def invoke(*arguments):
    # The command points the logger at the runner's stream, which is closed afterwards.
    with mock.patch.multiple(logging.getLogger("tracecap"), handlers=[], propagate=True):
        result = CliRunner().invoke(tracecap, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Image 1 has a photograph; 2 has none; 3 has a damaged one and no trace."""
    root = tmp_path_factory.mktemp("pictures")
    (photos := root / "photos").mkdir()
    photograph().save(photos / "000000000001.png")
    (photos / "3.jpg").write_bytes(b"damaged")
    arrays = (100 * np.float32([LEFT, RIGHT]), np.ones((2, 8), np.float32))
    encoded = "\t".join(base64.b64encode(array.tobytes()).decode() for array in arrays)
    (root / "f.tsv").write_text("".join(f"{i}\t100\t100\t2\t{encoded}\n" for i in (1, 2, 3)))
    records = [narrative(image, traced=image != "3") for image in "123"]
    (root / "n.jsonl").write_text("\n".join(map(json.dumps, records)))
    common = ("--store", root / "store", "--workers", 0)
    invoke("import-features", root / "f.tsv", "--images", photos, *common)
    invoke("build-supervision", "--annotations", f"train={root / 'n.jsonl'}", *common)
    return Store(root / "store")


def inspected(store, image, folder):
    invoke("inspect", "--store", store.root, "--image-id", image, "--png", folder / "a.png")
    return pixels(folder / "a.png")


def test_inspection_shows_photograph_trace_and_matrix(store, tmp_path):
    picture = inspected(store, 1, tmp_path)
    assert at(picture, 100, 120) == PALED_RED
    trace = [at(picture, COLUMN + GUTTER + share * COLUMN, 54 + 120) for share in (0.4, 0.7)]
    assert trace == [FIRST, SECOND]

    # "Cat." and the masked "Um" are in the matrix's first half, and "dog." in its second.
    top = where(picture[:, : COLUMN * SCALE], ZERO).nonzero()[0].min() / SCALE
    row = [at(picture, left + x, top + 6) for left in (0, COLUMN + GUTTER) for x in (150, 350)]
    assert row == [ONE, ZERO, ZERO, ONE]
    masked = picture[int(top + 15) * SCALE : int(top + 22) * SCALE, 90 * SCALE : 410 * SCALE]
    assert 0.3 < where(masked, WHITE).mean() < 0.9 and not where(masked, ZERO).any()


@pytest.mark.parametrize(("image", "traced"), [("2", True), ("3", False)])
def test_inspection_without_a_photograph(store, tmp_path, caplog, image, traced):
    pictures.write_inspection(tmp_path / "a.png", store, inspect(store, image, None, None, None))
    picture = pixels(tmp_path / "a.png")
    assert min(at(picture, 100, 120)) > 230
    assert where(picture[: 400 * SCALE], SECOND).any() == traced
    assert where(picture, ONE).any() == traced
    assert where(picture[420 * SCALE :], SECOND).any()
    assert ("3.jpg is not drawn" in caplog.text) == (image == "3")


def test_inspection_without_features(tmp_path):
    (tmp_path / "n.jsonl").write_text(json.dumps(narrative("1")))
    annotations = ("--annotations", f"train={tmp_path / 'n.jsonl'}")
    invoke("build-supervision", *annotations, "--store", tmp_path / "store", "--workers", 0)
    picture = inspected(Store(tmp_path / "store"), 1, tmp_path)
    assert at(picture, COLUMN + GUTTER + 0.7 * COLUMN, 54 + 180) == SECOND
    assert not where(picture, ZERO).any()


def test_inspection_outlives_its_photographs(store, tmp_path, caplog):
    moved = Store(store.root)
    moved.manifest.features[0].folders[:] = [str(tmp_path / "gone")]
    pictures.write_inspection(tmp_path / "a.png", moved, inspect(moved, "1", None, None, None))
    assert min(at(pixels(tmp_path / "a.png"), 100, 120)) > 230
    assert "gone" in caplog.text


def test_inspection_has_a_cell_for_every_utterance_and_box(store, tmp_path):
    found = inspect(store, "1", None, None, None)
    scores = np.zeros((200, 100), "<f2")
    scores[-1, -1] = 1
    row = found.row | {
        "utterances": ["a"] * 200,
        "utterance_sentence": np.arange(200) // 20,
        "utterance_points": np.ones(200, int),
        "scores": scores.tobytes(),
    }
    draw_inspection(
        tmp_path / "a.png", None, replace(found, row=row, boxes=np.tile(found.boxes, (50, 1)))
    )
    picture = pixels(tmp_path / "a.png")
    y, x = where(picture, ZERO).nonzero()
    assert len(y) == pytest.approx(200 * 12 * 340 * SCALE**2, rel=0.01)
    assert tuple(picture[y.max() - 2, x.max() - 2]) == ONE


def test_best_box_is_none_for_masked_and_empty_rows():
    assert best_boxes(np.array([[0.2, 0.7], [np.nan] * 2, [0, 0]])).tolist() == [1, -1, -1]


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
    evaluation = SimpleNamespace(run=Run(folder, record, Vocabulary([])), store=store, tau_ms=400)
    write_report(folder / "report.html", evaluation, Result(scores, rows))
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
