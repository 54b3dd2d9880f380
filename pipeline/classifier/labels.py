"""Labels from captions: an image has every class that any of its captions mentions."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from tracecap.concepts.lexicon import Lexicon
from tracecap.files.digests import digest_of
from tracecap.store.reader import Store
from tracecap.store.tables import read_rows

Labels = dict[str, set[int]]
"""Each image's classes."""

HELD_OUT = "held-out"


def read_labels(store: Store, lexicon: Lexicon) -> dict[str, Labels]:
    """For each split."""
    listed = {(row["shard"], row["row"]): row for row in store.catalog().to_pylist()}
    labels: dict[str, Labels] = defaultdict(dict)
    for shard, path in enumerate(store.paths("sentences")):
        for number, row in enumerate(read_rows(path, "tokens")):
            if entry := listed.get((shard, number)):
                classes = labels[entry["split"]].setdefault(entry["image_id"], set())
                classes.update(mention.concept for mention in lexicon.mentions(row["tokens"]))
    return dict(labels)


def divide(labels: dict[str, Labels], usable: Collection[str]) -> tuple[Labels, dict[str, Labels]]:
    """The images to train on, and the splits to score on, each in order of id.

    If `train` is the only split, about a tenth of it is held out, whatever else it comes to hold.
    """
    splits = {
        split: {image: images[image] for image in sorted(images) if image in usable}
        for split, images in labels.items()
    }
    train = splits.pop("train")
    if not splits:
        held = {i: classes for i, classes in train.items() if int(digest_of(i), 16) % 10 == 0}
        if 5 <= len(held) < len(train):  # an mAP of fewer images says nothing
            return {i: classes for i, classes in train.items() if i not in held}, {HELD_OUT: held}
    return train, splits


def label_matrix(labels: Labels, classes: Sequence[str]) -> np.ndarray:
    """(images, classes) bool."""
    matrix = np.zeros((len(labels), len(classes)), bool)
    for row, present in zip(matrix, labels.values(), strict=True):
        row[list(present)] = True
    return matrix
