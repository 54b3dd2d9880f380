"""Drawings as hands make them. A path is (P, 2) shares; a drawing is a list of strokes."""

from itertools import pairwise

import numpy as np

from tracecap.model.steering.stretches import find_stretches

TICK = 16  # milliseconds from one point to the next


def things(rng, count, sides=(0.12, 0.35), apart=0.08):
    """(count, 4) boxes, with at least `apart` between them."""
    while True:
        boxes = []
        for _ in range(20 * count):
            side = rng.uniform(*sides, 2)
            low = rng.uniform(0.02, 0.98 - side)
            if all((np.r_[low - b[2:], b[:2] - low - side] > apart).any() for b in boxes):
                boxes.append(np.r_[low, low + side])
            if len(boxes) == count:
                return np.array(boxes)


def middle(box):
    return (np.asarray(box[:2]) + box[2:]) / 2


def bounds(path):
    return np.r_[path.min(axis=0), path.max(axis=0)]


def iou(a, b):
    a, b = np.asarray(a), np.asarray(b)
    shared = (np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(min=0).prod()
    return shared / ((a[2:] - a[:2]).prod() + (b[2:] - b[:2]).prod() - shared)


def within(box, unit):
    """A path in the square from -1 to 1, moved to the box."""
    return middle(box) + unit * (np.asarray(box[2:]) - box[:2]) / 2


def loop(rng, box, turns=1.0, points=60, square=False):
    angle = rng.uniform(0, 2 * np.pi) + rng.choice([-2, 2]) * np.pi * np.linspace(0, turns, points)
    unit = np.c_[np.cos(angle), np.sin(angle)]
    return within(box, unit / np.abs(unit).max(axis=1, keepdims=True) if square else unit)


def scribble(rng, box, style="zigzag"):
    legs = rng.integers(6, 15)
    u = np.linspace(0, 1, 10 * legs + 1)
    if style == "random":
        return within(box, through(rng.uniform(-1, 1, (2 * legs, 2)), step=0.15))
    if style == "eights":
        return within(box, np.c_[np.sin(np.pi * legs * u), np.sin(0.61 * np.pi * legs * u + 1)])
    across = np.cos(np.pi * legs * u)
    unit = np.c_[across if style == "wave" else np.arcsin(across) * 2 / np.pi, 2 * u - 1]
    return within(box, unit[:, rng.permutation(2)] * rng.choice([-1, 1], 2))


def through(*paths, step=0.012):
    """One unbroken line at one speed."""
    path = np.vstack(paths)
    along = np.r_[0, np.hypot(*np.diff(path, axis=0).T).cumsum()]
    at = np.linspace(0, along[-1], int(along[-1] / step) + 2)
    return np.c_[np.interp(at, along, path[:, 0]), np.interp(at, along, path[:, 1])]


def linked(*paths, step=0.03):
    """One unbroken line, with the paths at their own speeds and travel between them."""
    parts = [np.atleast_2d(paths[0])]
    for path in map(np.atleast_2d, paths[1:]):
        parts += [through(parts[-1][-1], path[0], step=step)[1:-1], path]
    return np.vstack(parts)


def resting(rng, places, style, lead=False):
    """(path, times): a line that rests on each place. With `lead`, not on the first and last."""
    stops = places[1:-1] if lead else places
    if style == "eased":
        u = np.linspace(0, 1, 50)[:, None]
        ease = 10 * u**3 - 15 * u**4 + 6 * u**5
        path = np.vstack([a + ease * (b - a) for a, b in pairwise(places)])
    elif style in ("repeats", "jitter"):
        held = [shaken(rng, np.tile(at, (40, 1)), 0.005 * (style == "jitter")) for at in stops]
        path = linked(*places[:lead], *held, *places[len(places) - lead :], step=0.02)
    else:
        path = linked(*places, step=0.012)
    away = np.linalg.norm(path[:, None] - stops, axis=2).min(axis=1)
    extra = {"silent": 40 * (away == 0), "slow": 5 * (away < 0.04)}.get(style, 0 * away)
    return path, TICK * np.r_[0, (1 + extra[:-1]).cumsum()]


def shaken(rng, path, deviation):
    return path + rng.normal(0, deviation, path.shape)


def trace(drawing, pause=300):
    """x, y, t, strokes. A stroke is a path, or (path, times)."""
    paths, times, clock = [], [], 0
    for stroke in drawing:
        path, t = stroke if isinstance(stroke, tuple) else (np.atleast_2d(stroke), None)
        paths.append(path)
        times.append(clock + (TICK * np.arange(len(path)) if t is None else t))
        clock = times[-1][-1] + pause
    x, y = np.vstack(paths).astype(np.float32).T
    strokes = np.arange(len(paths)).repeat([*map(len, paths)])
    return x, y, np.concatenate(times).round().astype(np.int32), strokes


def boxes_of(drawing, flat=False, pause=300, aspect=1.0):
    x, y, t, strokes = trace(drawing, pause)
    found = find_stretches(x, y, t, None if flat else strokes, aspect)
    return [stretch.box for stretch in found.stretches]


# Each of these gives a drawing and the boxes that it means.


def loops(rng, sides=(0.12, 0.35), count=3, shake=0.003, points=(8, 16, 40, 100, 1000)):
    drawing = []
    for box in things(rng, count, sides, apart=0.02):
        n = rng.choice(points)
        turns = rng.choice([0.85, 0.95, 1, 1.2, 2] if n > 8 else [0.875, 1])
        drawing.append(shaken(rng, loop(rng, box, turns, n, rng.random() < 0.3), shake))
    return drawing, [bounds(path) for path in drawing]


def thin_loop(rng):
    half = rng.permutation([rng.uniform(0.25, 0.45), rng.uniform(0.025, 0.06)])
    path = loop(rng, np.r_[0.5 - half, 0.5 + half], rng.choice([0.9, 1, 1.2, 2]))
    return [shaken(rng, path, 0.002)], [bounds(path)]


def unbroken_loops(rng, lead=False, shake=0.002):
    boxes = things(rng, rng.integers(2, 5))
    paths = [loop(rng, box, rng.choice([0.9, 1, 1.2, 2])) for box in boxes]
    start, end = rng.uniform(0, 1, (2, int(lead), 2))
    return [shaken(rng, through(start, *paths, end), shake)], boxes


def scribbles(rng, style, unbroken=False):
    paths = [scribble(rng, box, style) for box in things(rng, 3, (0.15, 0.3), apart=0.12)]
    drawing = [through(*paths)] if unbroken else paths
    return [shaken(rng, path, 0.002) for path in drawing], [bounds(path) for path in paths]


def overlapping(rng, unbroken=False):
    """Two loops whose boxes overlap, by an IoU of up to a third. One may hold the other."""
    while True:
        a, b = (things(rng, 1, (0.1, 0.7))[0] for _ in range(2))
        if 0.02 < iou(a, b) < 0.33:
            paths = [loop(rng, box, rng.choice([1, 1.1])) for box in (a, b)]
            return [through(*paths)] if unbroken else paths, [a, b]


def outline(rng):
    """A lumpy loop at an uneven pace, with pauses."""
    angle = rng.uniform(0, 7) + np.linspace(0, rng.uniform(0.9, 1.15) * 2 * np.pi, 150)
    radius = 1 + sum(
        rng.uniform(0, 0.15) * np.cos(k * angle + rng.uniform(0, 7)) for k in (2, 3, 5)
    )
    unit = np.c_[np.cos(angle), np.sin(angle)] * radius[:, None] / radius.max()
    path = within(things(rng, 1, (0.15, 0.8))[0], unit)
    lasted = 2 ** np.sin(rng.uniform(1, 4) * angle) + 30 * (rng.random(150) < 0.02)
    return [(path, TICK * lasted.cumsum())], [bounds(path)]


def rectangle(rng):
    """From a corner, slowing at each of the others."""
    [box] = things(rng, 1, (0.1, 0.7))
    return [resting(rng, box[[[0, 1], [2, 1], [2, 3], [0, 3], [0, 1]]], "eased")], [box]


def places(rng, count):
    """Places that are well apart, and that a line through them turns at without doubling back."""
    while True:
        found = np.array([middle(box) for box in things(rng, count, (0.2, 0.2), apart=0.05)])
        dx, dy = np.diff(found, axis=0).T
        turn = np.abs(np.angle(np.exp(1j * np.diff(np.arctan2(dy, dx))), deg=True))
        if ((turn > 45) & (turn < 160)).all():
            return found


def around(points):
    return np.c_[points - 0.1, points + 0.1]


def rests(rng, style, lead=False):
    # Between two places only, these hands draw just what a sweep is.
    least = 3 if style in ("silent", "eased", "slow") and not lead else 2
    at = places(rng, rng.integers(least, 5) + 2 * lead)
    return [resting(rng, at, style, lead)], around(at[1:-1] if lead else at)


def corners(rng):
    at = places(rng, rng.integers(3, 5))
    return [shaken(rng, through(at), 0.002)], around(at)


def taps(rng):
    at = places(rng, 4)
    return [shaken(rng, np.tile(each, (rng.integers(1, 5), 1)), 0.002) for each in at], around(at)


def mixed(rng, unbroken=False):
    a, b, c = things(rng, 3, (0.18, 0.3), apart=0.12)
    parts = [(loop(rng, a), a), (scribble(rng, b), b)]
    parts.insert(rng.integers(1, 3), (np.tile(middle(c), (40, 1)), around(middle(c)[None])[0]))
    paths, boxes = zip(*parts, strict=True)
    return [linked(*paths)] if unbroken else list(paths), boxes
