"""A tiny ResNet, and photographs in which each thing is a patch of its own colour."""

import json
from functools import cache

import made
import numpy as np
import timm
import torch
from PIL import Image
from safetensors.torch import save_file

COLOURS = {"cat": (255, 0, 0), "hot dog": (0, 255, 0), "boat": (0, 0, 255)}
WORDS = "cat, kitten\nhot dog\nboat\nzebra\n"
"""No caption mentions the zebra."""


@cache
def _state(architecture):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = timm.create_model(architecture, zero_init_last=False)
        for module in model.modules():
            if isinstance(module, torch.nn.BatchNorm2d):  # or folding one would change nothing
                module.running_mean.normal_(0, 0.1)
                module.running_var.uniform_(0.5, 1.5)
        return model.state_dict()


def write_resnet(folder, architecture="test_resnet"):
    """Untrained weights, laid out as on the hub."""
    folder.mkdir(parents=True)
    save_file(_state(architecture), folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps({"architecture": architecture}))
    return folder


def corners_of(image):
    """The corner of each of one or two things."""
    rng = np.random.default_rng(image)
    things = rng.permutation([*COLOURS])[: 1 + image % 2].tolist()
    return dict(zip(things, rng.permutation(4).tolist(), strict=False))


def write_photographs(folder, images, corners_of=corners_of):
    folder.mkdir(parents=True, exist_ok=True)
    for image in images:
        picture = Image.new("RGB", (64, 48), (124, 116, 104))
        for thing, corner in corners_of(image).items():
            picture.paste(COLOURS[thing], [*map(int, made.CORNERS[corner] * [64, 48, 64, 48])])
        picture.save(folder / f"{image}.png")
    return folder


def write_captions(path, images):
    """A caption for each thing, so that only their union gives an image's labels."""
    rows = [f'{i}.png,"A {thing}, again."' for i in images for thing in corners_of(i)]
    return made.write_lines(path, ["image,caption", *rows])


def write_project(folder, train=range(24), val=range(24, 32)):
    """Returns the arguments of a `train-classifier` that reads it."""
    (folder / "words.txt").write_text(WORDS)
    return [
        "train-classifier",
        f"--store={folder / 'store'}",
        f"--images={write_photographs(folder / 'images', [*train, *val])}",
        f"--weights={write_resnet(folder / 'resnet')}",
        f"--concepts={folder / 'words.txt'}",
        f"--annotations=train={write_captions(folder / 'train.csv', train)}",
        *([f"--annotations=val={write_captions(folder / 'val.csv', val)}"] if val else []),
    ]
