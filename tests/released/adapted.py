"""Makes run-2.tar.xz: adapters on a tiny random model, stopped halfway, ended, and exported.

Run it from `tests/`, as `python -m released.adapted /project`. The folder's name is recorded in the
archive. An archive that has been released is never made again.
"""

import os
import shutil
import sys
import tarfile
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import vlms
from released.unfinished import STOP, save_and_interrupt
from safetensors.torch import load_file, save_file

import tracecap
from tracecap.model.run import FORMAT, Run

SETTINGS = {
    **{"model.rank": 1, "loss.contrastive": 0, "data.holdout": 0.25, "train.batch_size": 4},
    **{"train.learning_rate": 0.005, "train.device": "cpu", "train.precision": "float32"},
    **{"train.log_every": 1, "train.checkpoint_every": STOP - 1},
}


def train(run):
    tracecap.train(run=run, preset="pretrained-small", steps=STOP + 4, settings=SETTINGS)


def build():
    weights = vlms.tiny_smolvlm(Path("base")) / "model.safetensors"
    # Weights of two values compress to a bit each.
    tensors = load_file(weights)
    save_file({k: v.sign() / 8 if v.ndim > 1 else v for k, v in tensors.items()}, weights)
    vlms.encoded_store(Path(), "base", images=4)
    with patch.object(Run, "save", save_and_interrupt), suppress(tracecap.TracecapError):
        train("stopped")
    train(shutil.copytree("stopped", "ended"))
    tracecap.export_run("exported", run="ended")


if __name__ == "__main__":
    archive = Path(__file__).absolute().with_name(f"run-{FORMAT}.tar.xz")
    Path(sys.argv[1]).mkdir()
    os.chdir(sys.argv[1])
    build()
    with tarfile.open(archive, "x:xz") as tar:
        tar.add(".")
