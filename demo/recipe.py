"""The demo's settings, in each form that they take: objects, command lines and tracecap.yaml."""

from __future__ import annotations

import yaml

from tracecap.demo.project import IMAGES, NARRATIVES
from tracecap.pipeline.extractors.settings import DetectorSettings

STORE, RUN = "store", "run"
# The four objects are among DETR's most confident boxes, and more regions only slow training.
DETECTOR = DetectorSettings("detr", size=256, regions=6)
TAU = 0.4
PRESET = "loopcag-small"
CHANGES = {
    "model.width": 64,
    "model.feed_forward": 128,
    # Every collage holds the same objects, so the words' loss alone barely hints that the trace
    # picks a region. Strong guidance teaches that within a few hundred steps.
    "loss.guidance": 10,
    "train.batch_size": 32,
    "train.learning_rate": 0.003,
    "train.steps": 1500,
}

EXTRACT = [
    "extract-features",
    f"--images {IMAGES}",
    f"--detector {DETECTOR.detector}",
    f"--size {DETECTOR.size}",
    f"--regions {DETECTOR.regions}",
]
SUPERVISE = [
    "build-supervision",
    *(f"--annotations {split}={file}" for split, file in NARRATIVES.items()),
    f"--tau {TAU}",
]
TRAIN = ["train", f"--preset {PRESET}", *(f"--set {key}={value}" for key, value in CHANGES.items())]
EVALUATE = ["evaluate", "--split val", "--no-meteor"]


def project_file() -> bytes:
    settings = {
        "store": STORE,
        "run": RUN,
        "extract-features": {
            "images": [IMAGES],
            "detector": DETECTOR.detector,
            "size": DETECTOR.size,
            "regions": DETECTOR.regions,
        },
        "build-supervision": {"annotations": NARRATIVES, "tau": TAU},
        "train": {"preset": PRESET, "set": CHANGES},
        "evaluate": {"meteor": False},
    }
    heading = "# The demo's settings. With them, each command works in this folder without flags.\n"
    return (heading + yaml.safe_dump(settings, sort_keys=False)).encode()
