"""Reading many narratives at once gives what the JSON parser gives for each, or leaves it to it."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracecap.errors import BadRecord
from tracecap.pipeline.readers.annotations.narratives import parse_narrative, parse_narratives
from tracecap.pipeline.readers.annotations.short_points import locate, read_points

LINE = (
    b'{"image_id": "1", "timed_caption": [{"utterance": "a", "start_time": 0.0, "end_time": 0.4}], '
    b'"traces": [[{"x": 0.25, "y": -0.0533, "t": 0.1}, {"x": 1.0, "y": 0.5, "t": 10.015}], '
    b'[{"x": -0.0, "y": 0.1234, "t": 12.5}]], "voice_recording": ""}\n'
)
coordinates = st.integers(-21_000, 21_000).map(lambda n: n / 10_000)
times = st.integers(-999, 110_000).map(lambda n: n / 1000)
segments = st.lists(st.fixed_dictionaries({"x": coordinates, "y": coordinates}), max_size=4)


@st.composite
def lines(draw):
    traces = draw(st.lists(segments, max_size=3))
    points = [point for segment in traces for point in segment]
    instants = draw(st.sampled_from([sorted, sorted, list]))(draw(times) for _ in points)
    for point, t in zip(points, instants, strict=True):
        point |= {"x": point.pop("x"), "y": point.pop("y"), "t": t}
    spans = draw(st.lists(st.tuples(times, times).map(sorted), max_size=3))
    timed = [{"utterance": "a", "start_time": start, "end_time": end} for start, end in spans]
    record = {"image_id": 1, "caption": "a b", "timed_caption": timed, "traces": traces}
    return json.dumps(record).encode()


def described(found):
    if isinstance(found, BadRecord):
        return found.reason, found.detail
    fields = vars(found) | vars(found.trace) | {"trace": None}
    return {
        k: (v.dtype, v.tobytes()) if isinstance(v, np.ndarray) else v for k, v in fields.items()
    }


def assert_same(*group):
    for line, found in zip(group, parse_narratives(group), strict=True):
        try:
            expected = parse_narrative(line)
        except BadRecord as problem:
            expected = problem
        assert described(found) == described(expected), line


def test_the_published_spelling_takes_the_fast_path():
    expected = [[0.25, -0.0533, 0.1], [1, 0.5, 10.015], [0, 0.1234, 12.5]]
    assert [row.tolist() for row in read_points([locate(LINE)] * 2).rows()] == [expected] * 2


def test_real_narratives_take_it_too(shared_data):
    real = (shared_data / "narratives/real-with-traces.jsonl").read_bytes().splitlines()
    assert len(read_points([*map(locate, real)])) == len(real)
    assert_same(*real)


def test_every_coordinate_and_time_is_rounded_as_json_rounds_it():
    expected = [[n / 10_000, -(n % 10_000) / 10_000, n * 19 / 1000] for n in range(50_000)]
    points = [dict(zip("xyt", point, strict=True)) for point in expected]
    found = read_points([locate(json.dumps({"traces": [points]}).encode())])
    assert found.values.tolist() == expected


@given(st.lists(lines(), max_size=4))
def test_a_group_equals_its_lines_one_by_one(group):
    assert_same(*group)


@pytest.mark.parametrize("stray", [b"", *(bytes([byte]) for byte in b'07-. ,:"e]}\0')])
def test_no_damaged_byte_goes_unnoticed(stray):
    for at in range(LINE.index(b'"traces"'), LINE.index(b'"voice')):
        assert_same(LINE[:at] + stray + LINE[at:])
        assert_same(LINE[:at] + stray + LINE[at + 1 :], LINE)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *((b"0.5", n) for n in (b"0", b"-0", b"5e-05", b"NaN", b"null", b'"0.5"', b"0.1234567")),
        *((b"0.5", n) for n in (b"-12.5", b"2.0001", b"640.0", b"00.5", b"-00.5", b"+0.5")),
        *((b"12.5", n) for n in (b"0.05", b"1200.5", b"99999.9", b"-9.9")),
        (b'"end_time": 0.4', b'"end_time": -0.0001'),
        (b'"end_time": 0.4', b'"end_time": 400.0'),
        (b'"image_id": "1"', b'"image_id": ""'),
        (b'"utterance": "a"', b'"utterance": " "'),
        (b'"traces"', b'"old \\"traces"'),
        (b'"voice_recording": ""', b'"traces": null'),
        (b'"traces"', b'"inner": {"traces": [[{"x": 0.9, "y": 0.9, "t": 0.9}]]}, "traces"'),
        (b', "y": 0.5', b'], ["y": 0.5'),
        (b"}], [{", b"}], [], [{"),
        (b"}], [{", b"}], null, [{"),
        (b'12.5}]], "voice_recording": ""}\n', b"12.5}"),
    ],
)
def test_unusual_lines(old, new):
    assert LINE.count(old) == 1
    assert_same(LINE, LINE.replace(old, new), LINE)
