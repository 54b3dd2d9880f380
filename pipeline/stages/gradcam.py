"""Attention targets from Grad-CAM (attention penalty, eq. 5), in closed form.

N cells, D feature width, K classes that a caption mentions, T tokens.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from tracecap.concepts.lexicon import Mention
from tracecap.pipeline.classifier.checkpoint import Head, read_head
from tracecap.pipeline.stages.targets import NO_IMAGE, images_of
from tracecap.store.features import features_at
from tracecap.store.schemas import GRADCAM_TARGETS
from tracecap.store.shards import Tally
from tracecap.store.tables import Row, joined, read_rows, write_rows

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
    out: Path, narratives: Path, sentences: Path, classifier: Path, *, root: Path, index: Path
) -> Tally:
    head, tally, images = read_head(classifier), Tally(), images_of(narratives, index)
    rows = joined(read_rows(narratives, "image_id"), read_rows(sentences, "tokens"))
    captions = [(r["image_id"], len(r["tokens"]), head.lexicon.mentions(r["tokens"])) for r in rows]
    named: dict[str, set[int]] = defaultdict(set)
    for image, _, mentions in captions:
        named[image].update(mention.concept for mention in mentions)
    # Each image is read once, however its captions are scattered through the file.
    maps = {
        image: distributions(features_at(root, where, head.weight.shape[1]), head, concepts)
        for image, (_, where) in images.items()
        if (concepts := sorted(named[image]))
    }

    def scored(image: str, tokens: int, mentions: list[Mention]) -> Row:
        (digest, where), found = images.get(image, NO_IMAGE), maps.get(image, {})
        tally.count("mentions", len(mentions))
        tally.count("mentions with a map", sum(each.concept in found for each in mentions))
        placed = {"boxes_digest": digest, "regions": where.regions}
        return placed | caption_targets(tokens, mentions, found, head.lexicon.classes)

    tally.rows = write_rows(out, GRADCAM_TARGETS, (scored(*caption) for caption in captions))
    return tally
