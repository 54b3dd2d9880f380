import gzip
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracecap.errors import BadRecord, TracecapError
from tracecap.pipeline.readers import pieces
from tracecap.pipeline.readers.annotations.narratives import (
    MAX_LINE_BYTES,
    MAX_UTTERANCES,
    parse_narrative,
    read_trace,
    trace_of,
)
from tracecap.pipeline.readers.annotations.traces import MAX_POINTS


def points(*triples):
    return [{"x": x, "y": y, "t": t} for x, y, t in triples]


def timed(*triples):
    return [{"utterance": u, "start_time": start, "end_time": end} for u, start, end in triples]


RECORD = {
    "image_id": "137576",
    "annotator_id": 7,
    "caption": "A café table.",
    "timed_caption": timed(("A", 0, 0.4), ("café table.", 0.4, 1.2)),
    "traces": [points((0.25, 0.5, 0.1), (-0.125, 1.125, 1.2)), points((0.75, 0, 0.3))],
}
TRACE = ([0.25, 0.75, -0.125], [0.5, 0, 1.125], [100, 300, 1200])
LINE = json.dumps(RECORD).encode()


def line(**changes):
    return json.dumps(RECORD | changes).encode()


def lists(trace):
    return trace.x.tolist(), trace.y.tolist(), trace.t.tolist()


@pytest.mark.parametrize(
    "data",
    [
        LINE,
        b"\xef\xbb\xbf" + LINE + b"\r\n",
        json.dumps(RECORD, sort_keys=True, ensure_ascii=False).encode(),
        line(image_id=137576),
        line(image_id=137576.0, annotator_id=7.0),
        line(image_id="137576.0", annotator_id="7"),
        line(image_id="val2014/COCO_val2014_000000137576.jpg"),
        line(extra={"a": [1]}, score=float("nan")),
        line(caption=None),
        line(traces=[[], *RECORD["traces"], []]),
        line(traces=[point for segment in RECORD["traces"] for point in segment]),
        json.dumps(json.loads(LINE, parse_float=str)).encode(),
    ],
)
def test_ordinary_spellings_give_the_same_narrative(data):
    found = parse_narrative(data)
    assert (found.image_id, found.annotator_id, found.caption) == ("137576", 7, "A café table.")
    assert found.utterances == ["A", "café table."]
    assert (found.starts.tolist(), found.ends.tolist()) == ([0, 400], [400, 1200])
    assert lists(found.trace) == TRACE
    assert found.trace.x.dtype == found.trace.y.dtype == np.float32
    assert found.trace.t.dtype == found.starts.dtype == found.ends.dtype == np.int32


@pytest.mark.parametrize("traces", [None, float("nan"), "", [], [[]], [None]])
def test_a_narrative_may_have_no_trace(traces):
    assert lists(parse_narrative(line(traces=traces)).trace) == ([], [], [])


def test_a_caption_without_timings_is_split_on_whitespace():
    found = parse_narrative('{"image_id": "a", "caption": "Две\u00a0кошки  спят"}'.encode())
    assert (found.annotator_id, found.utterances) == (None, ["Две", "кошки", "спят"])
    assert found.starts.tolist() == found.ends.tolist() == [0, 0, 0]


def test_utterances_may_overlap_be_empty_or_start_early():
    found = parse_narrative(
        line(caption="a b", timed_caption=timed(("a", -0.02, 1), ("b", 0.5, 0.5)))
    )
    assert (found.starts.tolist(), found.ends.tolist()) == ([-20, 500], [1000, 500])


def test_a_long_narrative_with_rests_and_strays_is_not_taken_for_other_units():
    path = [(0.5, 0.5, rest + step / 60) for rest in range(0, 400, 50) for step in range(5)]
    found = parse_narrative(
        line(
            traces=[points(*path, (9, -4, 400))],
            timed_caption=timed(("a", 0, 0.5), ("dog", 0.5, 1), ("runs", 1, 400)),
        )
    )
    assert (found.trace.x[-1], found.trace.t[-1], found.ends[-1]) == (9, 400_000, 400_000)


coordinates = st.floats(-1, 2)


@given(st.lists(st.lists(st.tuples(coordinates, coordinates, st.floats(-0.004, 0.004)))))
def test_traces_equal_a_plain_loop(segments):
    flat = [(np.float32(x), np.float32(y), round(t * 1000)) for s in segments for x, y, t in s]
    traces = [points(*segment) for segment in segments]
    for trace in (trace_of(traces), parse_narrative(line(traces=traces)).trace):
        assert list(zip(*lists(trace), strict=True)) == sorted(flat, key=lambda point: point[2])


@pytest.mark.parametrize("count", [1, 15, 16, 65_535, 65_536])
def test_traces_of_any_length(count):
    assert lists(trace_of(points((0.5, 1, 2)) * count)) == (
        [0.5] * count,
        [1] * count,
        [2000] * count,
    )


def sweep(x, y, step):
    return [points(*((x, y, step * at) for at in range(50)))]


FAULTS = [
    ("not JSON", LINE[:-30]),
    ("not JSON", LINE + LINE),
    ("not UTF-8", json.dumps(RECORD, ensure_ascii=False).encode("cp1252")),
    ("not UTF-8", line(caption="\ud800")),
    ("wrong field", b"[1]"),
    ("wrong field", b'{"caption": "a"}'),
    ("wrong field", line(image_id=True)),
    ("wrong field", line(annotator_id=2**40)),
    ("wrong field", line(traces=[points((float("nan"), 0, 0))])),
    ("wrong field", line(traces=[[[0.5, 0.5, 0]]])),
    ("bad image id", line(image_id=" ")),
    ("bad image id", line(image_id=1.5)),
    ("bad image id", line(image_id="1.23457E+11")),
    ("no caption", line(caption=" ", timed_caption=[])),
    ("utterance ends before it starts", line(timed_caption=timed(("a", 2, 1)))),
    ("times in milliseconds", line(traces=sweep(0.5, 0.5, 16))),
    ("times in milliseconds", line(traces=sweep(0.5, 0.5, 400))),
    ("times in milliseconds", line(timed_caption=timed(("a", 0, 200), ("dog", 200, 700)))),
    ("coordinates in pixels", line(traces=sweep(320, 240, 0.016))),
    ("coordinates in pixels", line(traces=sweep(1.5, 12.5, 0.016))),
    ("coordinate out of range", line(traces=[*sweep(0.5, 0.5, 0.016), points((640, 0, 1))])),
    ("time out of range", line(traces=[points((0, 0, 0), (0, 0, 1e9))])),
    ("time out of range", line(traces=[points((0, 0, -60))])),
    ("time out of range", line(traces=[points((0, 0, "nan"))])),
    ("time out of range", line(timed_caption=timed(("a", 0, 1e300)))),
    ("too many points", line(traces=[points((0, 0, 0)) * (MAX_POINTS + 1)])),
    ("too many points", line(traces=[[]] * 4 * MAX_POINTS)),
    ("too many utterances", line(caption="a " * (MAX_UTTERANCES + 1), timed_caption=None)),
    ("nested too deeply", b'{"extra": ' + b"[" * 200_000),
    ("line too long", b" " * MAX_LINE_BYTES + LINE),
]


@pytest.mark.parametrize(("reason", "data"), FAULTS, ids=[reason for reason, _ in FAULTS])
def test_faults_are_named(reason, data):
    with pytest.raises(BadRecord) as raised:
        parse_narrative(data)
    assert raised.value.reason == reason


@pytest.mark.parametrize(
    "data",
    [
        LINE + b"\n\n",
        gzip.compress(LINE, mtime=0),
        json.dumps([RECORD]).encode(),
        json.dumps(RECORD, indent=2).encode("utf-16"),
        json.dumps(RECORD, ensure_ascii=False).encode("cp1252"),
        json.dumps(RECORD["traces"]).encode("utf-16-be"),
        json.dumps({"traces": RECORD["traces"]}).encode("utf-8-sig"),
    ],
    ids=range(7),
)
def test_a_trace_file_is_a_record_or_its_traces(tmp_path, data):
    (path := tmp_path / "trace.json").write_bytes(data)
    assert lists(read_trace(path)) == TRACE


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (LINE + b"\n" + LINE, "several records"),
        (b'{\n"traces": [[}\n', "line 2, column 13"),
        (b'{"caption": "a"}', "no `traces`"),
        (json.dumps(sweep(320, 240, 0.1)).encode(), "pixels"),
        (b'[[{"x": 0, "y": 0}]]', r"`t` - at `traces\[0\]\[0\]`"),
    ],
    ids=range(5),
)
def test_a_bad_trace_file_is_named(tmp_path, data, message):
    (path := tmp_path / "trace.json").write_bytes(data)
    with pytest.raises(TracecapError, match=f"trace.json.*{message}"):
        read_trace(path)


@pytest.mark.parametrize("size", [1, 2, 3, 7, 100])
def test_pieces_know_their_first_line(tmp_path, size):
    (path := tmp_path / "lines").write_bytes(b"one\n\n\ntwo\r\nthree\n\nfour")
    numbered = [
        pair
        for piece in pieces.cut(path, size)
        for pair in enumerate(pieces.lines_of(path, piece, 100), piece.first_line)
    ]
    assert numbered == list(enumerate(path.read_bytes().splitlines(keepends=True), 1))


def test_real_narratives(shared_data):
    lines = (shared_data / "narratives/real-with-traces.jsonl").read_bytes().splitlines()
    found = [parse_narrative(data) for data in lines]
    assert [(n.image_id, n.annotator_id, n.trace.t[-1], n.ends[-1]) for n in found] == [
        ("212166", 49, 6676, 5900),
        ("34139", 25, 35443, 34200),
        ("ADE_val_00000175", 125, 24266, 22200),
    ]


def test_a_trace_may_hold_numpys_numbers_and_arrays():
    stroke = np.array([{"x": np.float64(0.5), "y": np.float32(0.25), "t": np.int64(2)}])
    assert lists(trace_of([stroke])) == lists(trace_of(points((0.5, 0.25, 2))))
