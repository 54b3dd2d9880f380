"""The command and the function."""

import json
from importlib.resources import files
from pathlib import Path

import made
import numpy as np
import pytest
import torch
import transformers as hf
from locating import all_inside, pointer_during
from PIL import ExifTags, Image

import tracecap
from tracecap.pipeline.locating.dino import Dino
from tracecap.vlm.linear import float_linear

CAPTION = "A  dog <b>by</b> a fence,\nand a café."


@pytest.fixture
def photo():
    return made.write_photographs(Path("photos"), [7]) / "000000000007.jpg"


def test_dino_gives_what_transformers_does(locating_models):
    folder, levels = locating_models["dino"], np.random.default_rng(0).integers(0, 256, (14, 14, 3))
    pixels = (levels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    stock = hf.Dinov2Model.from_pretrained(folder)(
        torch.tensor(pixels).float().permute(2, 0, 1)[None]
    )
    ours = Dino(folder, 7, torch.device("cpu"), float_linear)(Image.fromarray(levels.astype("u1")))
    torch.testing.assert_close(ours, stock.last_hidden_state[0, 1:], atol=1e-4, rtol=1e-4)


def test_the_record_is_taken_by_caption_and_by_build_supervision(photo, locating_models, tiny_vlm):
    flags = [f"--{name}={folder}" for name, folder in locating_models.items()]
    record = made.as_json("locate", photo, "--caption", CAPTION, "--png=trace.png", *flags)
    assert record == tracecap.locate(photo, CAPTION, **locating_models)
    assert (record["image_id"], record["caption"]) == ("7", CAPTION)
    assert [each["utterance"] for each in record["timed_caption"]] == CAPTION.split()
    assert Image.open("trace.png").width > 300

    Path("told.json").write_text(json.dumps(record))
    [said] = made.as_json("caption", photo, "--trace=told.json", "--model", tiny_vlm)
    assert said["stretches"]
    made.stage("build-supervision", "--annotations=train=told.json")
    assert made.as_json("inspect", "--image-id=7")["windows"]


@pytest.mark.parametrize(
    ("image", "caption", "cause"),
    [
        (None, " ... ", "it has no words"),
        (None, "dog " * 201, "at most 200 words"),
        (None, "caf\udce9", "another encoding"),
        ("absent.jpg", "A dog.", "absent.jpg does not exist"),
        ("photos", "A dog.", "is a folder"),
        (__file__, "A dog.", "unreadable image"),
    ],
)
def test_bad_input_is_refused_before_a_model_is_sought(photo, image, caption, cause):
    refused = made.tracecap("locate", image or photo, "--caption", caption, "--dino=/", code=1)
    assert cause in refused.stderr


def test_the_real_models_find_any_noun_in_a_photograph_that_lies_on_its_side():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    upright = Image.open(files("skimage.data") / "astronaut.png")
    upright.rotate(90).save("turned.jpg", exif=exif, quality=95)
    record = tracecap.locate("turned.jpg", "A flag, her hair, a rocket, a helmet and a giraffe.")
    boxes = {
        "flag": (0, 0, 0.2, 0.75),
        "hair": (0.29, 0.02, 0.6, 0.36),
        "rocket": (0.68, 0, 0.92, 0.57),
        "helmet": (0.54, 0.66, 1, 1),
    }
    assert [
        word for word in boxes if not all_inside(pointer_during(record, word), boxes[word])
    ] == []
    assert pointer_during(record, "giraffe") == []
