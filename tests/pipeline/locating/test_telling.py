"""Names, spots and the hand, without a model."""

import json
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from locating import all_inside, pointer_during

from tracecap.pipeline.locating.hand import tell
from tracecap.pipeline.locating.names import names_in
from tracecap.pipeline.locating.spots import Spot, find_spot
from tracecap.pipeline.readers.annotations.narratives import parse_narrative

DOG, FENCE = Spot((0.2, 0.7), (0.1, 0.5, 0.4, 0.9)), Spot((0.8, 0.3), (0.6, 0.1, 0.95, 0.4))


def told(caption, *spots):
    words = caption.split()
    things = list(zip(names_in(words), spots, strict=True))
    return {"image_id": "1", "caption": caption} | tell(words, things).to_json()


@pytest.mark.parametrize(
    "marked",
    [
        "A wooden [fence] runs past the old [barn,] under a blue [sky.]",
        "A group of [men] loading [fence posts] in front of a [brick building]",
        "In this image I can see a parked [car.] We can also see the [ceiling] on the left.",
        "Shoveling [snow] off the [sidewalk,] Chillicothe, Ohio, 1940",
        "[Farmers] At A [Livestock Auction]",
        "An orange [cat] holds an [orange] by a [dog] [collar] at a [train station]",
        "The [farmer's] [hat] is white and dirty",
        "A [fence] and a [pipe] run to a [fruit stand] by the [road]",
        "It is very pretty",
    ],
)
def test_names(marked):
    words = re.sub(r"[][]", "", marked).split()
    found = [" ".join(words[name.start : name.stop]) for name in names_in(words)]
    assert found == re.findall(r"\[(.*?)\]", marked)


def test_a_spot_is_on_the_thing_though_its_centre_is_not_and_a_rival_takes_its_own_part():
    man, hat, absent = np.eye(3)
    cells = np.zeros((28, 28, 3))
    cells[4:24, 4:10] = cells[18:24, 4:24] = 0.1 * man + 0.09 * hat  # an L
    cells[4:8, 4:10] = 0.02 * man + 0.08 * hat
    whole, part = find_spot(cells, man, np.stack([hat, absent])), find_spot(cells, hat, man[None])
    x, y = whole.point
    assert cells[int(28 * y), int(28 * x), 0] == 0.1
    assert whole.box == pytest.approx(np.array([4, 8, 24, 24]) / 28, abs=0.04)
    assert 4 < 28 * part.point[0] < 10
    assert 4 < 28 * part.point[1] < 8
    assert find_spot(cells, absent, man[None]) is None


def test_the_hand_circles_each_thing_and_is_on_it_for_all_of_its_name():
    record = told("A brown dog sits by a fence.", DOG, FENCE)
    for word, spot in (("brown", DOG), ("dog", DOG), ("fence", FENCE)):
        x, y = spot.point
        assert all_inside(pointer_during(record, word), (x - 0.02, y - 0.02, x + 0.02, y + 0.02))
    loop = np.array(pointer_during(record, "A"))
    assert [*loop.min(0), *loop.max(0)] == pytest.approx(DOG.box, abs=0.02)
    [stroke] = record["traces"]
    steps = np.diff([[point["x"], point["y"]] for point in stroke], axis=0)
    assert 0 < np.hypot(*steps.T).max() < 0.12


def test_the_hand_is_lifted_between_sentences_and_for_what_is_not_there():
    record = told("A dog. A giraffe and a fence.", DOG, None, FENCE)
    assert (len(record["traces"]), pointer_during(record, "giraffe")) == (2, [])
    assert [thing["box"] for thing in record["things"]] == [[*DOG.box], None, [*FENCE.box]]


def test_with_nothing_to_point_at_it_goes_round_the_picture():
    points = np.array([[p["x"], p["y"]] for p in told("A giraffe.", None)["traces"][0]])
    assert np.ptp(points, axis=0).min() > 0.8


WORDS = st.sampled_from("a dog fence's riding of . , Ohio 1940 can 犬 is \u200b (old) bus".split())  # noqa: SIM905


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(WORDS, min_size=1, max_size=14), st.randoms())
def test_any_words_make_a_valid_record(words, random):
    spots = [random.choice([DOG, FENCE, None]) for _ in names_in(words)]
    narrative = parse_narrative(json.dumps(told(" ".join(words), *spots)).encode())
    assert narrative.utterances == words
    assert (narrative.starts < narrative.ends).all()
    assert (narrative.ends[:-1] <= narrative.starts[1:]).all()
    assert (np.diff(narrative.trace.t) > 0).all()
