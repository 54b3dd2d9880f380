"""The numerical rules: worked examples, then the vectorised code against plain loops."""

import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made import as_json, stage

from tracecap.errors import TracecapError
from tracecap.pipeline.alignment import align
from tracecap.pipeline.sentences import split_sentences
from tracecap.pipeline.targets import supervision_matrix
from tracecap.pipeline.windows import cut_windows, window_sentences
from tracecap.store.tau import milliseconds
from tracecap.store.tokens import tokenize

# Coarse grids, so that points land on edges of boxes, windows and utterances all the time.
coordinate = st.integers(-2, 10).map(lambda eighths: eighths / 8)
instant = st.integers(0, 40).map(lambda tenths: tenths * 100)
points = st.lists(st.tuples(instant, coordinate, coordinate), max_size=40).map(
    lambda drawn: sorted(drawn, key=lambda point: point[0])
)
spans = st.lists(st.tuples(instant, instant).map(sorted), min_size=1, max_size=8)
boxes = st.lists(st.tuples(*[coordinate] * 4), min_size=1, max_size=5)
taus = st.sampled_from([1, 100, 250, 400, 1200, 10_000])


def arrays(trace):
    t, x, y = np.array(trace, np.float32).reshape(-1, 3).T
    return x, y, t.astype(np.int32)


def owner_by_loop(time, utterances):
    holding = [(start, u) for u, (start, end) in enumerate(utterances) if start <= time < end]
    return max(holding)[1] if holding else -1


def windows_by_loop(trace, tau):
    """The indices of each window's points."""
    starts = range(trace[0][0], trace[-1][0] + 1, tau) if trace else []
    return [[i for i, point in enumerate(trace) if s <= point[0] < s + tau] for s in starts]


@given(points, spans)
def test_alignment_equals_a_loop(trace, utterances):
    starts, ends = np.array(utterances, np.int32).T
    expected = [owner_by_loop(point[0], utterances) for point in trace]
    assert align(arrays(trace)[2], starts, ends).tolist() == expected


@given(points, spans, boxes)
def test_the_supervision_matrix_equals_a_loop(trace, utterances, regions):
    owners = [owner_by_loop(point[0], utterances) for point in trace]
    expected = np.full((len(utterances), len(regions)), np.nan)
    for u in set(owners) - {-1}:
        own = [point for point, owner in zip(trace, owners, strict=True) if owner == u]
        for b, (x1, y1, x2, y2) in enumerate(regions):
            expected[u, b] = sum(x1 < x < x2 and y1 < y < y2 for _, x, y in own) / len(own)
    x, y, _ = arrays(trace)
    found = supervision_matrix(
        x, y, np.array(owners, np.int32), len(utterances), np.array(regions, np.float32)
    )
    np.testing.assert_array_equal(found, expected.astype(np.float16))


@given(points, taus)
def test_windows_equal_a_loop(trace, tau):
    expected, last = [], None
    for members in windows_by_loop(trace, tau):
        last = members[-1] if members else last
        xs, ys = ([min(max(trace[i][axis], 0), 1) for i in members or [last]] for axis in (1, 2))
        area = (max(xs) - min(xs)) * (max(ys) - min(ys))
        expected.append([min(xs), min(ys), max(xs), max(ys), area])
    assert cut_windows(*arrays(trace), tau).tolist() == expected


@given(points, taus, st.data())
def test_window_sentences_equal_a_loop(trace, tau, data):
    sentence = data.draw(st.lists(st.integers(-1, 3), min_size=len(trace), max_size=len(trace)))
    expected = []
    for members in windows_by_loop(trace, tau):
        votes = Counter(sentence[i] for i in members if sentence[i] >= 0)
        expected.append(max(sorted(votes), key=votes.get, default=-1))
    assert window_sentences(arrays(trace)[2], np.array(sentence, int), tau).tolist() == expected


def test_a_point_at_three_taus_opens_a_fourth_window():
    windows = cut_windows(*arrays([(0, 0.25, 0.5), (1200, 0.75, 2)]), milliseconds(0.4))
    still = [0.25, 0.5, 0.25, 0.5, 0]
    assert windows.tolist() == [still, still, still, [0.75, 1, 0.75, 1, 0]]


def test_an_utterance_of_many_points_does_not_overflow():
    x, whole = np.full(70_000, 0.5, np.float32), np.array([[0, 0, 1, 1]], np.float32)
    for points in (255, 256, 70_000):
        owner = np.zeros(points, np.int32)
        assert supervision_matrix(x[:points], x[:points], owner, 1, whole).tolist() == [[1]]


def test_eq_4_on_paper():
    x, y, _ = arrays([(0, 0.1, 0.1), (1, 0.5, 0.1), (2, 0.6, 0.1), (3, 0.7, 0.1)])
    halves = np.array([[0, 0, 0.5, 1], [0.5, 0, 1, 1]], np.float32)
    scores = supervision_matrix(x, y, np.array([1, 1, 1, 1], np.int32), 2, halves)
    np.testing.assert_array_equal(scores, [[np.nan, np.nan], [0.25, 0.5]])


@pytest.mark.parametrize(
    ("utterances", "sentences"),
    [
        (["A", "cat.", "A", "dog"], [0, 0, 1, 1]),
        (["3.5", "metres.", "Tall"], [0, 0, 1]),
        (["number 3.", "Then", ".5", "more"], [0, 1, 1, 2]),
        (["sky. trees", "too"], [0, 1]),
    ],
)
def test_sentences(utterances, sentences):
    assert split_sentences(utterances).tolist() == sentences


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("A\u00a0T-shirt,cap.", "a t-shirt , cap ."),
        ("It’s 3.5 m", "it's 3.5 m"),
        ("यह बिल्ली है", "यह बिल्ली है"),
        ("Ein Käfer", "ein käfer"),
        ("一只cat", "一 只 cat"),
    ],
)
def test_tokens(text, tokens):
    assert list(tokenize(text)) == tokens.split(" ")


@pytest.mark.parametrize("tau", [0, -0.4, 0.0004, 0.4005, float("nan"), float("inf")])
def test_tau_must_be_a_positive_number_of_milliseconds(tau):
    with pytest.raises(TracecapError, match="whole number of milliseconds"):
        milliseconds(tau)


def test_real_narratives_give_the_expected_values(shared_data):
    folder = shared_data / "narratives"
    stage("import-features", folder / "real-features.tsv")
    stage("build-supervision", f"--annotations=train={folder}/real-with-traces.jsonl", "--tau=0.4")
    for image, expected in json.loads((folder / "real-expected.json").read_text()).items():
        found = as_json("inspect", "--image-id", image)
        assert found.keys() == expected.keys()
        assert found["window_sentence"] == expected["window_sentence"]
        for name in ("boxes", "windows"):
            np.testing.assert_allclose(found[name], expected[name], atol=6e-6)
        for ours, theirs in zip(found["utterances"], expected["utterances"], strict=True):
            scores = theirs["scores"] and pytest.approx(theirs["scores"], abs=3e-4)
            assert ours == theirs | {"scores": scores}
