"""The captions that the studio's server gives, and the drawings that it refuses."""

import json

import made
import pytest
from studio_client import ask, record, refusal

from tracecap.pipeline.readers.annotations.narratives import parse_narrative


def test_the_record_is_a_narrative_with_the_times_as_drawn(imported):
    spoken = made.narrative(61, 1)
    saved = record(imported, "store:61", spoken["traces"])
    narrative = parse_narrative(json.dumps(saved | {"image_id": "61"}).encode())
    assert saved["traces"] == spoken["traces"]
    assert " ".join(narrative.utterances) == narrative.caption == spoken["caption"]
    assert (narrative.starts < narrative.ends).all()
    assert (narrative.ends[:-1] <= narrative.starts[1:]).all()


def test_a_larger_tau_is_terser(imported):
    traces = next(n for n in map(made.narrative, [61] * 9, range(9)) if n["caption"].count(".") > 2)
    full, terse = (record(imported, "store:61", traces["traces"], tau=tau) for tau in (0.4, 1.2))
    assert len(terse["caption"]) < len(full["caption"])


def point(t, x=0.5):
    return {"x": x, "y": 0.5, "t": t}


@pytest.mark.parametrize(
    ("changes", "status", "said"),
    [
        ({"traces": [[point(0)] * 20_001]}, 413, "too long"),
        ({"traces": [[point(0), point(301)]]}, 413, "too long"),
        ({"traces": [[]] * 1_000_000}, 413, "too long"),
        ({"traces": [[point(0), point(200)]], "tau": 0.1}, 400, "2,001 windows"),
        ({"traces": [[]]}, 400, "Draw on the picture"),
        ({"traces": [[point(0, x=320)]]}, 400, "traces[0][0].x"),
        ({"traces": "left"}, 400, "not a drawing"),
        ({"tau": 0}, 400, "positive"),
        ({"picture": "store:nowhere"}, 404, "no image"),
    ],
)
def test_bad_drawings(imported, changes, status, said):
    assert said in refusal(ask(imported, **{"picture": "store:61"} | changes), status)
