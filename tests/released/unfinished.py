"""Makes unfinished-N.tar.xz: a run of each family that a release stopped, and how it ended them.

Run it from `tests/` with that release installed, as `python -m released.unfinished /project`. The
folder's name is recorded in the archive. An archive that has been released is never made again.
"""

import os
import shutil
import signal
import sys
import tarfile
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import made

import tracecap
from tracecap.model.run import FORMAT, Run

RUNS = ("tracecap", "attention-penalty")
STEPS, STOP = 24, 15
SETTINGS = {
    **{"model.width": 8, "model.embedding": 8, "model.heads": 2, "model.feed_forward": 8},
    **{"model.encoder_layers": 1, "model.decoder_layers": 1, "model.dropout": 0.1},
    **{"data.min_count": 1, "data.max_tokens": 16, "data.holdout": 0.25, "train.batch_size": 4},
    **{"train.self_critical": 0.25, "train.learning_rate": 0.02, "train.device": "cpu"},
    **{"train.log_every": 1, "train.validate_every": 10, "train.checkpoint_every": STOP - 1},
}


def train(name, run):
    tracecap.train(run=run, preset=f"{name}-small", steps=STEPS, settings=SETTINGS)


def save_and_interrupt(run, name, model, progress, rest, save=Run.save):
    save(run, name, model, progress, rest)
    if progress.step == STOP - 1:
        signal.raise_signal(signal.SIGTERM)  # the run takes one more step


def build():
    made.write_features(Path("features.tsv"), range(4))
    made.write_narratives(Path("train.jsonl"), range(4))
    tracecap.import_features("features.tsv", workers=0)
    tracecap.build_supervision(annotations={"train": "train.jsonl"}, workers=0)
    for name in RUNS:
        with patch.object(Run, "save", save_and_interrupt), suppress(tracecap.TracecapError):
            train(name, name)
        train(name, shutil.copytree(name, f"{name}-ended"))


if __name__ == "__main__":
    archive = Path(__file__).absolute().with_name(f"unfinished-{FORMAT}.tar.xz")
    Path(sys.argv[1]).mkdir()
    os.chdir(sys.argv[1])
    build()
    with tarfile.open(archive, "x:xz") as tar:
        tar.add(".")
