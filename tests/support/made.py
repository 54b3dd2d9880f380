"""Small inputs that the tests make for themselves, and ways to run the command line on them."""

import base64
import json
import os
import signal
import socket
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from click.testing import CliRunner
from PIL import Image

from tracecap.commands.group import tracecap as command_line
from tracecap.files.digests import file_digest
from tracecap.store.reader import read_manifest

THINGS = ["cat", "dog", "tree", "boat", "lamp", "horse"]
CORNERS = np.array([[0, 0, 0.5, 0.5], [0.5, 0, 1, 0.5], [0, 0.5, 0.5, 1], [0.5, 0.5, 1, 1]])
TINY = [
    *("--preset", "loopcag-small"),
    *("--set", "model.width=32"),
    *("--set", "model.feed_forward=32"),
    *("--set", "model.dropout=0.1"),
    *("--set", "train.batch_size=8"),
    *("--set", "data.max_tokens=24"),
    *("--set", "data.holdout=0.1"),
    *("--set", "data.min_count=1"),
]


def things_in(image):
    """Three or four things, one to a corner."""
    return np.random.default_rng(image).permutation(len(THINGS))[: 3 + image % 2]


def narrative(image, annotator=0):
    """A sentence for each of one to three things, with the pointer on it."""
    rng, things = np.random.default_rng([image, annotator]), things_in(image)
    utterances, points = [], []
    for corner in rng.permutation(len(things))[: rng.integers(1, 4)]:
        for word in ("There", "is", "a", f"{THINGS[things[corner]]}."):
            start = len(utterances) * 0.3
            utterances.append({"utterance": word, "start_time": start, "end_time": start + 0.3})
            for t in start + np.arange(3) * 0.1:
                x, y = (CORNERS[corner, :2] + rng.uniform(0.1, 0.4, 2)).round(4)
                points.append({"x": x, "y": y, "t": round(t, 3)})
    caption = " ".join(each["utterance"] for each in utterances)
    key = {"image_id": str(image), "annotator_id": annotator}
    return key | {"caption": caption, "timed_caption": utterances, "traces": [points]}


def write_lines(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{r if isinstance(r, str) else json.dumps(r)}\n" for r in records))
    return path


def write_narratives(path, images, each=2):
    return write_lines(path, (narrative(image, n) for image in images for n in range(each)))


def features_of(image, width=8):
    return np.eye(width, dtype="<f4")[things_in(image)] + image / 1024


def write_features(path, images, width=8, shrink=1.0):
    def row(image):
        features = features_of(image, width)
        boxes = (CORNERS[: len(features)] * [640, 480, 640, 480] * shrink).astype("<f4")
        encoded = (base64.b64encode(array.tobytes()).decode() for array in (boxes, features))
        return "\t".join([str(image), "640", "480", str(len(features)), *encoded])

    return write_lines(path, map(row, images))


def write_photographs(folder, images):
    folder.mkdir(parents=True, exist_ok=True)
    for image in images:
        blocks = np.random.default_rng(image).integers(0, 256, (6, 8, 3), np.uint8)
        Image.fromarray(blocks).resize((128, 96)).save(folder / f"{image:012d}.jpg")
    return folder


def detector_flags(settings):
    chosen = {name: getattr(settings, name) for name in ("weights", "architecture", "size")}
    return [f"--{name}={value}" for name, value in chosen.items() if value is not None]


def tracecap(*arguments, code=0):
    """Run a command in this process."""
    result = CliRunner().invoke(command_line, [*map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def stage(*arguments, code=0):
    """Run a stage without a cluster, and return what it said."""
    return tracecap(*arguments, "--workers", 0, code=code).stderr


def as_json(*arguments, code=0):
    return json.loads(tracecap(*arguments, "--json", code=code).stdout)


def start(*arguments, **options):
    """Start a command in a process group of its own, as a shell would."""
    # A shell's background job ignores Ctrl-C, and its children would inherit that.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "preexec_fn": heed} | options
    command = [sys.executable, "-m", "tracecap.cli", *map(str, arguments)]
    return subprocess.Popen(command, text=True, start_new_session=True, **options)


def finish(process, code=0):
    output, _ = process.communicate(timeout=240)
    assert process.returncode == code, output
    assert "Traceback" not in output, output
    return output


def torchrun(*arguments):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        place = ["--master-addr=127.0.0.1", f"--master-port={probe.getsockname()[1]}"]
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", *place]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    subprocess.run([*command, *map(str, arguments)], check=True, timeout=240, env=environment)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
    return found


def contents(store):
    """The checksum of every shard that the manifest names, as it is on disk."""
    return {shard.file: file_digest(store / shard.file) for shard in read_manifest(store).shards()}


def written(store):
    """When each shard was written."""
    shards = (p for p in Path(store, "shards").rglob("*") if p.suffix in (".h5", ".parquet"))
    return {path.relative_to(store): path.stat().st_mtime_ns for path in shards}


def rebuilt(store, before):
    """How many shards of each stage were written since `before`."""
    stages = [path.parts[1] for path, when in written(store).items() if before.get(path) != when]
    return {name: stages.count(name) for name in stages}
