"""Makes format-N.tar.xz: a tiny project, and what the version that made it read from it.

Run it from `tests/`, as `python -m released.make /project`, when a format's number goes up. The
folder's name is recorded in the archive. An archive that has been released is never made again.
"""

import json
import os
import shutil
import sys
import tarfile
from pathlib import Path

import grids
import made
from safetensors.torch import load_file, save_file

import tracecap
from tracecap.store.manifest import FORMAT

IMAGES = range(4)
RUNS = ("tracecap", "loopcag", "attention-penalty")
CAPTION_FILES = ("captions.csv", "captions.jsonl")
TINY = {
    **{"model.width": 8, "model.embedding": 8, "model.heads": 2, "model.feed_forward": 8},
    **{"model.encoder_layers": 1, "model.decoder_layers": 1, "train.learning_rate": 0.02},
    **{"data.min_count": 1, "data.max_tokens": 16, "data.holdout": 0.25, "train.batch_size": 4},
}


def train(name):
    """The paper's LoopCAG reads imported features, and the others the grid's."""
    features = "imported" if name == "loopcag" else "grid"
    tracecap.train(run=name, preset=f"{name}-small", steps=100, features=features, settings=TINY)


def readings():
    """All that the project in the working folder holds, by the public interface."""
    found = {"narratives": made.as_json("status")["narratives"]}
    kinds = [("imported", "trace"), ("grid", "trace"), ("grid", "gradcam")]
    for features, targets in kinds:
        items = tracecap.StoreDataset(features=features, targets=targets)
        found[f"{features} {targets}"] = [
            {key: _summary(value) for key, value in items[i].items()} for i in range(len(items))
        ]
    item = tracecap.StoreDataset(features="imported")[0]
    imported = tracecap.Regions(item["boxes"].numpy(), item["features"].numpy())
    for name in RUNS:
        picture = imported if name == "loopcag" else "images/0.png"
        found[name] = tracecap.load(name).caption(picture, made.narrative(0)).text
    return found


def _summary(value):
    if isinstance(value, str | int):
        return value
    return [list(value.shape), round(value.double().sum().item(), 3)]


def build():
    weights = grids.write_resnet(Path("resnet")) / "model.safetensors"
    # Weights of two values compress to a bit each.
    save_file(
        {k: v.sign() / 16 if v.ndim > 1 else v for k, v in load_file(weights).items()}, weights
    )
    annotations = {"train": made.write_narratives(Path("train.jsonl"), IMAGES)}
    tracecap.import_features(made.write_features(Path("features.tsv"), IMAGES), workers=0)
    tracecap.build_supervision(annotations=annotations, workers=0)
    images = grids.write_photographs(Path("images"), IMAGES)
    tracecap.train_classifier(images=images, weights="resnet", head_only=True, workers=0)
    shutil.rmtree("resnet")
    for source in ("gradcam", "trace"):
        tracecap.build_supervision(source=source, workers=0)
    for name in RUNS:
        train(name)
    for output in CAPTION_FILES:  # each stopped after one photograph
        tracecap.caption_folder(tracecap.load("attention-penalty"), "images/0.png", output)
    Path("readings.json").write_text(json.dumps(readings()))


if __name__ == "__main__":
    archive = Path(__file__).absolute().with_name(f"format-{FORMAT}.tar.xz")
    Path(sys.argv[1]).mkdir()
    os.chdir(sys.argv[1])
    build()
    with tarfile.open(archive, "x:xz") as tar:
        tar.add(".")
