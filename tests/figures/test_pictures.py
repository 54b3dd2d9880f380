"""The PNG figures of `caption` and `inspect`."""

import json
from dataclasses import replace

import made
import matplotlib
import numpy as np
import pytest
from PIL import Image, ImageColor
from red_and_green import GREEN, LEFT, RED, RIGHT, WHITE, narrative, photograph, small_store

from tracecap.api.report import write_inspection
from tracecap.figures.attention_maps import Noun, draw_maps
from tracecap.figures.captions import draw_caption, draw_captions
from tracecap.figures.narrative import draw_inspection
from tracecap.figures.palette import SENTENCES
from tracecap.figures.sheet import COLUMN, GUTTER, MARGIN, SCALE
from tracecap.figures.supervision_matrix import best_boxes
from tracecap.model.caption import Caption, Word
from tracecap.model.steering.window_sentences import stretches
from tracecap.pipeline.readers.annotations.traces import Trace
from tracecap.pipeline.upkeep.inspection import inspect
from tracecap.store.reader import Store

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

PALED_RED = (255, 51, 51)
FIRST, SECOND = map(ImageColor.getrgb, SENTENCES[:2])
ZERO, ONE = (68, 1, 84), (253, 231, 36)  # the ends of viridis
ACROSS = np.linspace((0.1, 0.5, 5000), (0.9, 0.5, 6599), 40)  # four windows of 400 ms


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
    draw_caption(tmp_path / "a.png", tmp_path / "photo.png", Trace(*ACROSS.T), said, 200)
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


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return small_store(tmp_path_factory.mktemp("store"))


def inspected(store, image, folder):
    made.tracecap("inspect", "--store", store.root, "--image-id", image, "--png", folder / "a.png")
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
    write_inspection(tmp_path / "a.png", store, inspect(store, image, None, None, None))
    picture = pixels(tmp_path / "a.png")
    assert min(at(picture, 100, 120)) > 230
    assert where(picture[: 400 * SCALE], SECOND).any() == traced
    assert where(picture, ONE).any() == traced
    assert where(picture[420 * SCALE :], SECOND).any()
    assert ("3.jpg is not drawn" in caplog.text) == (image == "3")


def test_inspection_without_features(tmp_path):
    (tmp_path / "n.jsonl").write_text(json.dumps(narrative("1")))
    annotations = ("--annotations", f"train={tmp_path / 'n.jsonl'}")
    made.tracecap("build-supervision", *annotations, "--store", tmp_path / "store", "--workers", 0)
    picture = inspected(Store(tmp_path / "store"), 1, tmp_path)
    assert at(picture, COLUMN + GUTTER + 0.7 * COLUMN, 54 + 180) == SECOND
    assert not where(picture, ZERO).any()


def test_inspection_outlives_its_photographs(store, tmp_path, caplog):
    moved = Store(store.root)
    moved.manifest.features[0].folders[:] = [str(tmp_path / "gone")]
    write_inspection(tmp_path / "a.png", moved, inspect(moved, "1", None, None, None))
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
