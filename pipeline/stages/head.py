"""A classifier's head on a pretrained model's features, so that they give Grad-CAM maps too.

The encoder stays frozen, and the labels are the classes that an image's training captions mention.
"""

from collections import defaultdict
from pathlib import Path

import numpy as np

from tracecap.concepts.lexicon import Lexicon
from tracecap.files.digests import digest_of
from tracecap.pipeline.classifier.checkpoint import Description, write_classifier
from tracecap.pipeline.classifier.labels import label_matrix
from tracecap.store.features import Location, close_files, features_at
from tracecap.store.shards import Tally
from tracecap.store.tables import read_table

VERSION = 1
_MOST_IMAGES = 8192  # one task reads them all, at 1.6 MB each


def build(out: Path, catalog: Path, *sentences: Path, root: Path, index: Path, width: int) -> Tally:
    from tracecap.pipeline.classifier.head import first_head, fit_head

    close_files()
    places = {row["image_id"]: Location.of(row) for row in read_table(index).to_pylist()}
    listed = read_table(catalog, "split", "image_id", "shard", "row").to_pylist()
    taught = {row["image_id"] for row in listed if row["split"] == "train"} & places.keys()
    images = set(sorted(taught, key=digest_of)[:_MOST_IMAGES])
    lexicon, tokens = Lexicon.coco(), [read_table(path, "tokens")[0] for path in sentences]
    named: dict[str, set[int]] = defaultdict(set)
    for row in listed:
        if row["split"] == "train" and row["image_id"] in images:
            mentions = lexicon.mentions(tokens[row["shard"]][row["row"]].as_py())
            named[row["image_id"]].update(mention.concept for mention in mentions)
    labels = label_matrix(named, lexicon.classes)
    head = first_head(lexicon, labels, width, None)
    if labels.any():
        pooled = [features_at(root, places[i], width).mean(0, dtype=np.float32) for i in named]
        head = fit_head(head, np.stack(pooled), labels)
    write_classifier(out, Description("none"), {}, head)
    return Tally(len(lexicon.classes))
