"""A project folder whose run reads photographs, built through the Python API with a tiny ResNet."""

from functools import cache

import made
from grids import write_resnet

import tracecap

SETTINGS = {
    "model.width": 32,
    "model.feed_forward": 32,
    "train.batch_size": 8,
    "train.learning_rate": 1e-2,
    "data.max_tokens": 24,
    "data.min_count": 1,
}


@cache
def grid_project(parent):
    """images/, store/ with trace and Grad-CAM targets, run/, photo.jpg and trace.json."""
    folder = parent / "grid-project"
    images, store = made.write_photographs(folder / "images", range(12)), folder / "store"
    (folder / "photo.jpg").write_bytes((images / "000000000003.jpg").read_bytes())
    made.write_lines(folder / "trace.json", [made.narrative(3, annotator=1)])
    tracecap.train_classifier(
        store=store,
        images=images,
        annotations={"train": made.write_narratives(folder / "train.jsonl", range(12))},
        weights=write_resnet(folder / "resnet"),
        head_only=True,
        workers=0,
    )
    tracecap.extract_features(store=store, images=images, detector="grid", workers=0)
    for source in ("gradcam", "trace"):
        tracecap.build_supervision(store=store, source=source, workers=0)
    tracecap.train(
        store=store, run=folder / "run", preset="tracecap-small", steps=60, settings=SETTINGS
    )
    return folder
