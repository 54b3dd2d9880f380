"""The default model, with its real weights, on photographs that ship inside scikit-image."""

import copy
import os
import subprocess
import sys
from importlib.resources import files

from vlms import loops

import tracecap

PHOTOS = files("skimage.data")
FLAG, FACE, HELMET = [0, 0.01, 0.2, 0.7], [0.3, 0.03, 0.6, 0.4], [0.55, 0.67, 0.99, 0.99]


def test_it_says_what_is_there_and_then_needs_no_network():
    captioner = tracecap.load()
    astronaut = captioner.regions(PHOTOS / "astronaut.png")
    said = captioner.caption(astronaut, loops(HELMET, FLAG, FACE, FLAG)).sentences
    names = ("helmet", "flag", "woman")
    assert [[name for name in names if name in each][:1] for each in said] == [[n] for n in names]
    assert captioner.caption(copy.deepcopy(astronaut), boxes=[HELMET]).text == said[0]
    cat, motorcycle = captioner.caption_many(
        [PHOTOS / "chelsea.png", PHOTOS / "motorcycle_left.png"]
    )
    assert "cat" in captioner.labels(cat)
    assert "motorcycle" in captioner.labels(motorcycle)
    del captioner

    command = [sys.executable, "-m", "tracecap.cli", "caption", PHOTOS / "astronaut.png"]
    command += ["--box", ",".join(map(str, HELMET))]
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    done = subprocess.run(command, env=offline, capture_output=True, text=True)
    assert (done.stdout.strip(), done.stderr.count("\n")) == (said[0], 1), done.stderr
