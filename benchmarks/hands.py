"""How runs fare when the hand is not the one that they were trained on.

Each trace of a split is disturbed, cut into windows again and captioned. The disturbances are
simulated, and the same for every run.
"""

import argparse
from pathlib import Path

import numpy as np

import tracecap
from tracecap.evaluation.metrics.validation import cider
from tracecap.evaluation.splits import Split
from tracecap.model.decoding.inference import references
from tracecap.model.training.compatibility import features_for
from tracecap.pipeline.readers.annotations.traces import Trace
from tracecap.store.features import read_boxes, read_features
from tracecap.store.reader import Store
from tracecap.store.tables import read_rows


def late(x, y, t, rng):
    """The pointer is where it was 0.8 s before."""
    return np.interp(t - 800, t, x), np.interp(t - 800, t, y), t


def shaky(x, y, t, rng):
    """Noise of 3% of the picture on every point."""
    return x + rng.normal(0, 0.03, len(t)), y + rng.normal(0, 0.03, len(t)), t


def uneven(x, y, t, rng):
    """Every 2 s goes at its own speed, from half to double. The whole takes as long as before."""
    knots = np.linspace(t[0], t[-1], 2 + (t[-1] - t[0]) // 2000)
    spent = np.append(0, np.cumsum(2 ** rng.uniform(-1, 1, len(knots) - 1)))
    return x, y, np.interp(t, knots, t[0] + spent / spent[-1] * (t[-1] - t[0]))


HANDS = {
    "as drawn": lambda x, y, t, rng: (x, y, t),
    "0.8 s late": late,
    "jitter": shaky,
    "uneven speed": uneven,
    "20% less time": lambda x, y, t, rng: (x, y, t * 0.8),
    "20% more time": lambda x, y, t, rng: (x, y, t * 1.2),
}


def disturbed(points: list[dict], hand) -> list[Trace]:
    rng = np.random.default_rng(0)
    moved = (hand(each["x"], each["y"], each["t"], rng) for each in points)
    return [Trace(x.astype("f4"), y.astype("f4"), t.round().astype("i4")) for x, y, t in moved]


def scores(folder: Path, split: str) -> dict[str, float | None]:
    captioner = tracecap.load(folder)
    run, store = captioner.run, Store(captioner.run.store)
    features = features_for(run, store)
    corpus = Split(run, store, features, split, run.record.tau_ms).corpus
    corpus = corpus.subset(corpus.narratives["windows"] > 0)
    paths, pictures = store.paths("narratives"), []
    rows = {n: list(read_rows(paths[n], "x", "y", "t")) for n in set(corpus.narratives["shard"])}
    points = [rows[shard][row] for shard, row in corpus.narratives[["shard", "row"]].tolist()]
    for where in (corpus.locations[image] for image in corpus.narratives["image"]):
        read_features(store.root, where, out := np.empty((where.regions, features.width), "f2"))
        pictures.append(tracecap.Regions(read_boxes(store.root, where), out))
    spoken = [[text] for text in references(store, corpus)]

    def score(traces: list[Trace] | None) -> float:
        return cider([each.text for each in captioner.caption_many(pictures, traces)], spoken)

    found = {name: score(disturbed(points, hand)) for name, hand in HANDS.items()}
    return found | {"no trace": None if captioner.needs_trace else score(None)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("--split", default="val")
    arguments = parser.parse_args()
    print("| CIDEr-D |", " | ".join([*HANDS, "no trace"]), "|")
    print("|---" + "|--:" * (len(HANDS) + 1) + "|")
    for folder in arguments.runs:
        cells = ("-" if v is None else f"{v:.1f}" for v in scores(folder, arguments.split).values())
        print(f"| {folder.name} |", " | ".join(cells), "|", flush=True)
