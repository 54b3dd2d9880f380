import json
from functools import partial

import numpy as np
import pytest
import simulated_hands as hands
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from simulated_hands import boxes_of, iou, loop, through, trace

from tracecap.model.steering.grouping import MAX_STRETCHES
from tracecap.model.steering.stretches import find_stretches
from tracecap.model.text.vocabulary import is_content
from tracecap.pipeline.readers.annotations.traces import trace_of

A, B = np.array([0.1, 0.1, 0.4, 0.5]), np.array([0.6, 0.5, 0.9, 0.8])
SEEDS = 20
RESTS = ("repeats", "jitter", "silent", "slow")

STROKES = {
    "loops": hands.loops,
    "small loops": partial(hands.loops, sides=(0.06, 0.14), shake=0.001),
    "ten loops": partial(hands.loops, sides=(0.1, 0.2), count=10, points=(8, 40)),
    "overlapping loops": hands.overlapping,
    "thin loop": hands.thin_loop,
    "outline": hands.outline,
    "rectangle": hands.rectangle,
    "zigzags": partial(hands.scribbles, style="zigzag"),
    "waves": partial(hands.scribbles, style="wave"),
    "taps": hands.taps,
    "loop, scribble and tap": hands.mixed,
}
UNBROKEN = {
    "loops": hands.unbroken_loops,
    "loop, scribble and rest": partial(hands.mixed, unbroken=True),
    "zigzags": partial(hands.scribbles, style="zigzag", unbroken=True),
    "waves": partial(hands.scribbles, style="wave", unbroken=True),
    "eights": partial(hands.scribbles, style="eights", unbroken=True),
    **{f"rests: {style}": partial(hands.rests, style=style) for style in (*RESTS, "eased")},
}
# These sometimes draw what looks like something else, such as a triangle. With each is the share
# of drawings that must be read rightly.
HARD = {
    "very shaky loops": (partial(hands.loops, shake=0.01, sides=(0.2, 0.4)), 0.9),
    "loops after a lead-in": (partial(hands.unbroken_loops, lead=True), 0.8),
    "overlapping loops in one line": (partial(hands.overlapping, unbroken=True), 0.8),
    "corners": (hands.corners, 0.9),
    "wild scribbles": (partial(hands.scribbles, style="random"), 0.7),
    **{f"lead-in, {s}": (partial(hands.rests, style=s, lead=True), 0.9) for s in RESTS},
}


def named(cases):
    return pytest.mark.parametrize("hand", cases.values(), ids=list(cases))


def drawings(hand, count=SEEDS):
    return [hand(np.random.default_rng(seed)) for seed in range(count)]


def matches(found, meant, least=0.65):
    return len(found) == len(meant) and all(
        iou(a, b) > least for a, b in zip(found, meant, strict=True)
    )


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@named(STROKES)
@pytest.mark.parametrize("flat", [False, True])
def test_a_stroke_on_each_thing_gives_its_box_even_in_one_flat_list(hand, flat):
    for drawing, meant in drawings(hand):
        assert matches(boxes_of(drawing, flat), meant)


@named(UNBROKEN)
def test_one_line_through_several_things_gives_their_boxes_in_order(hand):
    for drawing, meant in drawings(hand):
        assert matches(boxes_of(drawing), meant)


@named(HARD)
def test_most_doubtful_drawings_are_read_as_meant(hand):
    draw, share = hand
    assert (
        np.mean([matches(boxes_of(drawn), meant) for drawn, meant in drawings(draw, 40)]) >= share
    )


@pytest.mark.parametrize("turns", [0.8, 1, 1.3, 2, 5])
@pytest.mark.parametrize("aspect", [0.5, 1, 1.78])
def test_a_loops_box_is_its_bounding_box(rng, turns, aspect):
    path = loop(rng, A, turns, 100)
    assert boxes_of([path], aspect=aspect) == [pytest.approx(hands.bounds(path), abs=1e-3)]


def test_a_hat_is_a_thing_of_its_own_whichever_is_drawn_first(rng):
    person, hat = np.array([0.3, 0.1, 0.7, 0.95]), np.array([0.45, 0.12, 0.55, 0.2])
    for boxes in ([person, hat], [hat, person]):
        assert matches(boxes_of([loop(rng, box) for box in boxes]), boxes, 0.95)


def test_travel_belongs_to_no_stretch(rng):
    path = through([[0.9, 0.05]], loop(rng, A), loop(rng, B), [[0.1, 0.95]])
    x, y, t, strokes = trace([path])
    stretches, owners = find_stretches(x, y, t, strokes)
    assert matches([each.box for each in stretches], [A, B], 0.85)
    assert owners[np.append(True, np.diff(owners) != 0)].tolist() == [-1, 0, -1, 1, -1]
    for number, stretch in enumerate(stretches):
        assert [stretch.start, stretch.end] == (t[owners == number][[0, -1]] / 1000).tolist()


def test_a_tap_gets_a_square_of_a_useful_size_on_the_picture():
    assert boxes_of([[0.5, 0.5]]) == [(0.4, 0.4, 0.6, 0.6)]
    assert boxes_of([[0.5, 0.5]], aspect=16 / 9) == [(0.425, 0.3667, 0.575, 0.6333)]
    assert boxes_of([[0.01, 1]]) == [(0, 0.8, 0.2, 1)]


def test_taps_in_a_flat_list_need_no_pause_between_them():
    for drawing, meant in drawings(hands.taps):
        assert matches(boxes_of(drawing, flat=True, pause=hands.TICK), meant)


@pytest.mark.parametrize("corners", [5, 6, 12])
def test_a_zigzag_may_be_large_and_given_by_its_corners_alone(corners):
    box = (0.1, 0.1, 0.7, 0.8)
    path = hands.within(box, np.c_[(-1) ** np.arange(corners), np.linspace(-1, 1, corners)])
    assert boxes_of([path]) == [box]


def test_a_tiny_loop_is_a_tap(rng):
    assert matches(boxes_of([loop(rng, [0.49, 0.49, 0.51, 0.51])]), [(0.4, 0.4, 0.6, 0.6)], 0.9)


def test_a_short_underline_is_one_thing_and_a_long_sweep_a_few():
    assert boxes_of([through([[0.3, 0.5], [0.6, 0.5]])]) == [(0.3, 0.4, 0.6, 0.6)]
    halves = [(0.1, 0.4, 0.5, 0.6), (0.5, 0.4, 0.9, 0.6)]
    assert boxes_of([through([[0.1, 0.5], [0.9, 0.5]])]) == halves


def test_a_straight_line_is_about_the_places_where_it_rests(rng):
    places = np.array([[0.15, 0.5], [0.45, 0.5], [0.85, 0.5]])
    for style in RESTS:
        assert matches(boxes_of([hands.resting(rng, places, style)]), hands.around(places))


def test_points_that_a_busy_browser_dropped_do_not_break_a_loop(rng):
    kept = np.r_[:40, 48:100]
    assert matches(boxes_of([(loop(rng, A, points=100)[kept], hands.TICK * kept)]), [A], 0.9)


@named(STROKES | {f"unbroken {name}": hand for name, hand in UNBROKEN.items()})
def test_a_quicker_or_slower_hand_gives_exactly_the_same_boxes(hand):
    for drawing, _ in drawings(hand, 4):
        x, y, t, strokes = trace(drawing)
        clocks = [t, t + 54_321, *(np.rint(t * k).astype(int) for k in (0.1, 0.37, 3, 10))]
        found = [find_stretches(x, y, clock, strokes).stretches for clock in clocks]
        assert len({tuple(stretch.box for stretch in each) for each in found}) == 1


@pytest.mark.parametrize("points", [(12, 600), (600, 12), (30, 30)])
@pytest.mark.parametrize("ticks", [(2, 80), (80, 2)])
def test_each_loop_may_have_its_own_pace_and_sampling_rate(rng, points, ticks):
    paths = [loop(rng, box, points=n) for box, n in zip((A, B), points, strict=True)]
    drawing = [(path, tick * np.arange(len(path))) for path, tick in zip(paths, ticks, strict=True)]
    for found in (
        boxes_of(drawing),
        boxes_of(drawing, flat=True),
        boxes_of([hands.linked(*paths)]),
    ):
        assert matches(found, [A, B], 0.8)


def test_coming_back_to_a_thing_adds_no_stretch(rng):
    for _ in range(SEEDS):
        again = A + rng.uniform(-0.04, 0.04, 4)
        looped = [loop(rng, box) for box in (A, B, again)]
        tapped = [hands.middle(box) for box in (A, B, again)]
        for drawing in (looped, tapped, [*looped[:2], tapped[2]]):
            x, y, t, strokes = trace(drawing)
            stretches, owners = find_stretches(x, y, t, strokes)
            assert stretches == find_stretches(*trace(drawing[:2])).stretches
            assert owners.tolist() == (strokes % 2).tolist()
        assert matches(boxes_of([through(*looped)]), [A, B])


@named(STROKES)
def test_a_new_stroke_leaves_the_earlier_boxes_as_they_were(hand):
    for drawing, _ in drawings(hand, 3):
        final = boxes_of(drawing)
        assert all(boxes_of(drawing[:n]) == final[:n] for n in range(1, len(drawing)))


def test_strokes_whose_clocks_overlap_are_still_told_apart(rng):
    paths = [loop(rng, box).tolist() for box in (A, B)]
    segments = [[{"x": x, "y": y, "t": n / 60} for n, (x, y) in enumerate(p)] for p in paths]
    read = trace_of([segments[0], [], segments[1]])
    assert read.strokes.tolist() == [0, 2] * 60
    stretches, owners = find_stretches(read.x, read.y, read.t, read.strokes)
    assert matches([each.box for each in stretches], [A, B], 0.95)
    assert owners.tolist() == [0, 1] * 60


def test_only_what_is_on_the_picture_counts(rng):
    assert (
        boxes_of([[1.2, 0.5], loop(rng, A - 1), through([[-0.1, 2], [-0.1, -0.1], [2, -0.1]])])
        == []
    )
    assert matches(boxes_of([loop(rng, [0.7, -0.2, 1.2, 0.4])]), [(0.7, 0, 1, 0.4)], 0.95)
    assert boxes_of([loop(rng, [-0.4, -0.4, 1.4, 1.4])]) == [(0, 0, 1, 1)]


def test_no_points_one_place_and_one_instant(rng):
    empty = trace_of([])
    stretches, owners = find_stretches(empty.x, empty.y, empty.t, empty.strokes)
    assert (stretches, owners.shape) == ([], (0,))
    assert boxes_of([np.full((500, 2), 0.5)]) == [(0.4, 0.4, 0.6, 0.6)]
    x, y, t, _ = trace([loop(rng, A), loop(rng, B)])
    assert matches([each.box for each in find_stretches(x, y, 0 * t).stretches], [A, B], 0.95)


def test_too_many_things_are_merged_and_none_is_dropped(rng):
    cells = [np.array([i, j, i + 0.7, j + 0.7]) / 7 for i in range(7) for j in range(7)]
    x, y, t, strokes = trace([loop(rng, cell) for cell in cells])
    stretches, owners = find_stretches(x, y, t, strokes)
    assert len(stretches) == MAX_STRETCHES
    assert (owners >= 0).all()
    assert covers(stretches, x, y).all()


@pytest.mark.parametrize("length", [1, 20, 100_000])
def test_the_largest_traces_are_read(rng, length):
    x, y = 0.5 + 0.45 * np.sin(rng.normal(0, 0.02, (2, 100_000)).cumsum(axis=1))
    index = np.arange(len(x))
    stretches, _ = find_stretches(x, y, 8 * index, index // length)
    assert 1 <= len(stretches) <= MAX_STRETCHES
    assert covers(stretches, x, y).mean() > 0.8


coordinates = st.floats(-0.5, 1.5, width=32) | st.sampled_from([0, 0.5, 1, 50])
any_point = st.tuples(coordinates, coordinates, st.integers(0, 500), st.integers(0, 2))


@given(st.lists(any_point, min_size=1, max_size=60), st.floats(0.01, 100), st.booleans())
def test_any_trace_gives_sound_stretches(points, aspect, flat):
    x, y, lasted, strokes = map(np.array, zip(*points, strict=True))
    stretches, owners = find_stretches(x, y, lasted.cumsum(), None if flat else strokes, aspect)
    assert [*dict.fromkeys(owners[owners >= 0].tolist())] == [*range(len(stretches))]
    for stretch in stretches:
        x1, y1, x2, y2 = stretch.box
        assert 0 <= x1 < x2 <= 1 and 0 <= y1 < y2 <= 1 and stretch.start <= stretch.end


def covers(stretches, x, y, margin=0.01):
    boxes = np.array([stretch.box for stretch in stretches])[:, None]
    xy = np.c_[x, y]
    return ((xy >= boxes[..., :2] - margin) & (xy <= boxes[..., 2:] + margin)).all(2).any(0)


@pytest.fixture(scope="module")
def narratives(shared_data):
    """(record, trace, aspect). Those without a picture are taken as 4:3."""
    found = []
    for name in ("spoken/narratives.jsonl", "narratives/real-with-traces.jsonl"):
        for record in map(json.loads, (shared_data / name).read_text().splitlines()):
            aspect = 4 / 3
            if (path := shared_data / f"spoken/images/{record['image_id']}.jpg").exists():
                with Image.open(path) as image:
                    aspect = image.width / image.height
            found.append((record, trace_of(record["traces"]), aspect))
    return found


@pytest.mark.parametrize("form", ["as recorded", "flat", "every other point"])
def test_a_narrators_caption_is_at_most_three_times_as_long(narratives, form):
    every = 2 if form == "every other point" else 1
    for record, read, aspect in narratives:
        x, y, t, strokes = (each[::every] for each in (read.x, read.y, read.t, read.strokes))
        stretches, _ = find_stretches(x, y, t, None if form == "flat" else strokes, aspect)
        assert len(stretches) >= 2
        assert 11 * len(stretches) <= 3 * len(record["caption"].split()), record["image_id"]


def test_what_a_narrator_named_is_covered(narratives):
    covered = []
    for record, read, aspect in narratives:
        stretches, _ = find_stretches(read.x, read.y, read.t, read.strokes, aspect)
        words = [w for w in record["timed_caption"] if is_content(w["utterance"].lower())]
        times = [500 * (word["start_time"] + word["end_time"]) for word in words]
        nearest = np.abs(read.t[:, None] - times).argmin(axis=0)
        covered.append(covers(stretches, read.x[nearest], read.y[nearest]).mean())
    assert min(covered) >= 0.8 and np.mean(covered) >= 0.95


def test_a_narrators_pace_changes_nothing(narratives):
    for _, read, aspect in narratives:
        clocks = (np.rint(read.t * k).astype(int) for k in (1, 0.1, 0.5, 10))
        found = [find_stretches(read.x, read.y, t, read.strokes, aspect)[0] for t in clocks]
        assert len({tuple(stretch.box for stretch in each) for each in found}) == 1
