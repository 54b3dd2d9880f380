"""The demo's settings, once. The calls, the commands shown and tracecap.yaml all come from them."""

from typing import Any

import yaml

from tracecap.demo.project import IMAGES, NARRATIVES

STORE, RUN = "store", "run"
SETTINGS: dict[str, dict[str, Any]] = {
    # The four objects are among DETR's most confident boxes, and more regions only slow training.
    "extract-features": {"images": IMAGES, "detector": "detr", "size": 256, "regions": 6},
    "build-supervision": {"annotations": NARRATIVES, "tau": 0.4},
    "train": {
        "preset": "loopcag-small",
        "set": {
            "model.width": 64,
            "model.feed_forward": 128,
            # Every collage holds the same objects, so the words' loss alone barely hints that the
            # trace picks a region. Strong guidance teaches that within a few hundred steps.
            "loss.guidance": 10,
            "train.batch_size": 32,
            "train.learning_rate": 0.003,
            "train.steps": 1500,
        },
    },
    "evaluate": {"split": "val", "meteor": False},
}


def flags(command: str) -> list[str]:
    shown = []
    for key, value in SETTINGS[command].items():
        if isinstance(value, dict):
            shown += [f"--{key} {name}={each}" for name, each in value.items()]
        else:
            shown.append(f"--no-{key}" if value is False else f"--{key} {value}")
    return shown


def keywords(command: str) -> dict[str, Any]:
    return {"settings" if key == "set" else key: value for key, value in SETTINGS[command].items()}


def project_file() -> bytes:
    heading = "# The demo's settings. With them, each command works in this folder without flags.\n"
    settings = {"store": STORE, "run": RUN} | SETTINGS
    return (heading + yaml.safe_dump(settings, sort_keys=False)).encode()
