"""Attention targets from Grad-CAM (attention penalty, eq. 5), in closed form.

N cells, D feature width, K classes that a caption mentions, T tokens.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from tracecap.concepts.lexicon import Mention
from tracecap.pipeline.classifier.checkpoint import Head, read_head
from tracecap.store.features import Location, close_files, read_features
from tracecap.store.schemas import GRADCAM_TARGETS
from tracecap.store.shards import Tally
from tracecap.store.tables import Row, read_rows, read_table, write_rows

VERSION = 1


def class_maps(features: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Eq. 5, as (K, N) float32, from features (N, D) and the head's rows (K, D).

    A class's score is its row times the mean of the cells. So its gradient is that row over N at
    every cell, and no backward pass is needed.
    """
    return np.maximum(weight @ features.astype(np.float32).T, 0) / np.float32(len(features))


def distributions(features: np.ndarray, head: Head, concepts: Sequence[int]) -> dict[int, bytes]:
    """Each class's map over its sum, as float16. A map that is all zero is no target."""
    maps = zip(concepts, class_maps(features, head.weight[concepts]), strict=True)
    return {c: (cells / cells.sum()).astype("<f2").tobytes() for c, cells in maps if cells.any()}


def caption_targets(
    tokens: int, mentions: Sequence[Mention], maps: Mapping[int, bytes], classes: Sequence[str]
) -> Row:
    """A row of `scores` for each class, in order of first mention, and each token's row."""
    rows: dict[int, int] = {}
    token_target = np.full(tokens, -1, np.int32)
    for start, stop, concept in mentions:
        if concept in maps:
            token_target[start:stop] = rows.setdefault(concept, len(rows))
    return {
        "scores": b"".join(maps[concept] for concept in rows) or None,
        "token_target": token_target,
        "classes": [classes[concept] for concept in rows],
    }


def build(
    out: Path, narratives: Path, sentences: Path, *, root: Path, index: Path, classifier: Path
) -> Tally:
    close_files()
    head, tally = read_head(classifier), Tally()
    ids = read_table(narratives, "image_id")["image_id"]
    table = read_table(index, "image_id", "boxes_digest", *Location._fields)
    images = {i["image_id"]: i for i in table.filter(pc.is_in(table["image_id"], ids)).to_pylist()}
    captions = [
        (image, len(row["tokens"]), head.lexicon.mentions(row["tokens"]))
        for image, row in zip(ids.to_pylist(), read_rows(sentences, "tokens"), strict=True)
    ]
    named: dict[str, set[int]] = defaultdict(set)
    for image, _, mentions in captions:
        named[image].update(mention.concept for mention in mentions)
    # Each image is read once, however its captions are scattered through the file.
    maps = {i: _maps_of(root, image, head, sorted(named[i])) for i, image in images.items()}

    def scored(image: str, tokens: int, mentions: list[Mention]) -> Row:
        known, found = images.get(image, {}), maps.get(image, {})
        tally.count("mentions", len(mentions))
        tally.count("mentions with a map", sum(each.concept in found for each in mentions))
        placed = {"boxes_digest": known.get("boxes_digest"), "regions": known.get("regions", 0)}
        return placed | caption_targets(tokens, mentions, found, head.lexicon.classes)

    tally.rows = write_rows(out, GRADCAM_TARGETS, (scored(*caption) for caption in captions))
    return tally


def _maps_of(root: Path, image: Row, head: Head, concepts: list[int]) -> dict[int, bytes]:
    if not concepts:
        return {}
    features = np.empty((image["regions"], head.weight.shape[1]), "<f2")
    read_features(root, Location.of(image), features)
    return distributions(features, head, concepts)
