"""The numerical rules: worked examples, then the vectorised code against plain loops."""

import json
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made import as_json, narrative, stage, write_features, write_lines

from tracecap.errors import TracecapError
from tracecap.pipeline.stages.alignment import align
from tracecap.pipeline.stages.sentences import split_sentences
from tracecap.pipeline.stages.targets import supervision_matrix
from tracecap.pipeline.stages.windows import (
    cut_windows,
    window_boxes,
    window_sentences,
    window_starts,
)
from tracecap.store.ragged import Ragged
from tracecap.store.reader import read_manifest
from tracecap.store.tables import read_table
from tracecap.store.tau import milliseconds
from tracecap.store.tokens import tokenize

# Coarse grids, so that points land on edges of boxes, windows and utterances all the time.
coordinate = st.integers(-2, 10).map(lambda eighths: eighths / 8)
hair = float(np.nextafter(np.float32(0), 1))
fine = coordinate | st.sampled_from([-0.0, hair, -hair, 0.5 - 2**-25, 0.5 + 2**-24, -50, 50])
instant = st.integers(-5, 40).map(lambda tenths: tenths * 100)


def traces_of(coordinates):
    drawn = st.lists(st.tuples(instant, coordinates, coordinates), max_size=40)
    return drawn.map(lambda trace: sorted(trace, key=lambda point: point[0]))


def batches_of(*parts):
    return st.lists(st.tuples(*parts), min_size=1, max_size=4)


points = traces_of(coordinate)
spans = st.lists(st.tuples(instant, instant).map(sorted), min_size=1, max_size=8)
boxes = st.lists(st.tuples(*[fine] * 4), min_size=3, max_size=3)
taus = st.sampled_from([1, 100, 250, 400, 1200, 10_000])


def arrays(trace):
    t, x, y = np.array(trace, np.float32).reshape(-1, 3).T
    return x, y, t.astype(np.int32)


def lists(rows, kind=np.int32):
    return Ragged.of([np.array(row, kind) for row in rows])


def columns(traces):
    return [Ragged.of(column) for column in zip(*map(arrays, traces), strict=True)]


def plain(found):
    return [row.tolist() for row in found.rows()]


def eq_4(traces, owners, utterances, regions):
    x, y, _ = columns(traces)
    offsets = np.cumsum([0, *utterances])
    return supervision_matrix(x, y, lists(owners), offsets, np.array(regions, np.float32))


def eq_4_by_loop(trace, owners, utterances, regions):
    expected = np.full((utterances, len(regions)), np.nan)
    for u in set(owners) - {-1}:
        own = [point for point, owner in zip(trace, owners, strict=True) if owner == u]
        for b, (x1, y1, x2, y2) in enumerate(regions):
            expected[u, b] = sum(x1 < x < x2 and y1 < y < y2 for _, x, y in own) / len(own)
    return expected.astype(np.float16)


def owner_by_loop(time, utterances):
    holding = [(start, u) for u, (start, end) in enumerate(utterances) if start <= time < end]
    return max(holding)[1] if holding else -1


def windows_by_loop(trace, tau):
    """The indices of each window's points."""
    starts = range(trace[0][0], trace[-1][0] + 1, tau) if trace else []
    return [[i for i, point in enumerate(trace) if s <= point[0] < s + tau] for s in starts]


@given(batches_of(points, spans))
def test_alignment_equals_a_loop(batch):
    traces, speeches = zip(*batch, strict=True)
    starts, ends = (lists([span[side] for span in each] for each in speeches) for side in (0, 1))
    owners, counts = map(plain, align(columns(traces)[2], starts, ends))
    for (trace, speech), owner, count in zip(batch, owners, counts, strict=True):
        assert owner == [owner_by_loop(point[0], speech) for point in trace]
        assert count == [owner.count(u) for u in range(len(speech))]


@given(batches_of(traces_of(fine), spans, boxes))
def test_the_supervision_matrix_equals_a_loop(batch):
    narratives = [
        (trace, [owner_by_loop(point[0], speech) for point in trace], len(speech), regions)
        for trace, speech, regions in batch
    ]
    expected = np.concatenate([eq_4_by_loop(*each) for each in narratives])
    assert eq_4(*zip(*narratives, strict=True)).tobytes() == expected.tobytes()


@pytest.mark.parametrize("count", [1, 8, 9, 63, 64, 65, 100, 129])
def test_every_box_has_a_bit_of_its_own(count):
    rng = np.random.default_rng(count)
    narratives = [
        (
            rng.random((400, 3), np.float32).tolist(),
            [1] * 300 + rng.integers(-1, 3, 100).tolist(),
            4,
            np.sort(rng.random((count, 2, 2), np.float32), axis=1).reshape(-1, 4).tolist(),
        )
        for _ in range(2)
    ]
    expected = np.concatenate([eq_4_by_loop(*each) for each in narratives])
    np.testing.assert_array_equal(eq_4(*zip(*narratives, strict=True)), expected)


@given(batches_of(points), taus)
def test_windows_equal_a_loop(batch, tau):
    traces = [trace for (trace,) in batch]
    x, y, t = columns(traces)
    starts = window_starts(t, tau)
    together = plain(starts.holding(window_boxes(x.values, y.values, starts.values)))
    for trace, found in zip(traces, together, strict=True):
        expected, last = [], None
        for members in windows_by_loop(trace, tau):
            last = members[-1] if members else last
            xs, ys = ([min(max(trace[i][k], 0), 1) for i in members or [last]] for k in (1, 2))
            area = (max(xs) - min(xs)) * (max(ys) - min(ys))
            expected.append([min(xs), min(ys), max(xs), max(ys), area])
        assert found == cut_windows(*arrays(trace), tau).tolist() == expected


@given(batches_of(points, st.lists(st.integers(0, 2), min_size=4, max_size=4)), taus, st.data())
def test_window_sentences_equal_a_loop(batch, tau, data):
    traces, sentences = zip(*batch, strict=True)
    owners = [[data.draw(st.integers(-1, 3)) for _ in trace] for trace in traces]
    starts = window_starts(columns(traces)[2], tau)
    together = window_sentences(lists(owners), lists(sentences), starts.values)
    for (trace, sentence), owner, found in zip(
        batch, owners, plain(starts.holding(together)), strict=True
    ):
        expected = []
        for members in windows_by_loop(trace, tau):
            votes = Counter(sentence[owner[i]] for i in members if owner[i] >= 0)
            expected.append(max(sorted(votes), key=votes.get, default=-1))
        assert found == expected


@given(
    st.lists(st.lists(st.sampled_from(["a", "bee.", "", "3.5", "sea. d,"]), min_size=1), min_size=1)
)
def test_sentences_and_tokens_equal_a_loop(speeches):
    found = zip(*(each.to_pylist() for each in split_sentences(pa.array(speeches))), strict=True)
    for texts, (sentences, tokens, sources) in zip(speeches, found, strict=True):
        ends = [text in ("bee.", "sea. d,") for text in texts]
        assert sentences == [sum(ends[:u]) for u in range(len(texts))]
        expected = [(u, token) for u, text in enumerate(texts) for token in tokenize(text)]
        assert list(zip(sources, tokens, strict=True)) == expected


def test_a_point_at_three_taus_opens_a_fourth_window():
    windows = cut_windows(*arrays([(0, 0.25, 0.5), (1200, 0.75, 2)]), milliseconds(0.4))
    still = [0.25, 0.5, 0.25, 0.5, 0]
    assert windows.tolist() == [still, still, still, [0.75, 1, 0.75, 1, 0]]


@pytest.mark.parametrize("count", [255, 256, 510, 70_000])
def test_an_utterance_of_many_points_does_not_overflow(count):
    assert eq_4([[(0, 0.5, 0.5)] * count], [[0] * count], [1], [[(0, 0, 1, 1)]]).tolist() == [[1]]


def test_eq_4_on_paper():
    trace = [(0, 0.1, 0.1), (1, 0.5, 0.1), (2, 0.6, 0.1), (3, 0.7, 0.1)]
    scores = eq_4([trace], [[1, 1, 1, 1]], [2], [[(0, 0, 0.5, 1), (0.5, 0, 1, 1)]])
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
    assert split_sentences(pa.array([utterances]))[0].to_pylist() == [sentences]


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


def test_a_narrative_does_not_depend_on_its_neighbours_in_the_shard(tmp_path):
    """Past the end of a batch and of a row group, with 3 boxes, 4 boxes, none, and no trace."""
    kinds = [narrative(0), narrative(1), narrative(2), narrative(0) | {"traces": []}, narrative(3)]
    stage("import-features", write_features(tmp_path / "features.tsv", [0, 1, 3]))

    def built(records):
        file = write_lines(tmp_path / "train.jsonl", records)
        stage("build-supervision", f"--annotations=train={file}", "--max-bad=1")
        manifest = read_manifest(tmp_path / "store")
        names = ("alignment", "sentences", "windows", "targets")
        files = [manifest.find(name).shards[0].file for name in names]
        return list(
            zip(*(read_table(tmp_path / "store" / f).to_pylist() for f in files), strict=True)
        )

    alone = [row for kind in kinds for row in built([kind])]
    assert built(kinds[n % 5] | {"annotator_id": n} for n in range(4100)) == alone * 820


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
