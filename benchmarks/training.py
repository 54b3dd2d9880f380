"""The steps of `tracecap train` against a stock nn.Transformer; its wait for data; the loader.

python benchmarks/training.py REPLAY
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import stock
import torch
from made_store import REGIONS, WIDTH, make_store
from measuring import matmul_rate, paper_job, seconds, useful_flops, verdict

from tracecap.model.data.batch import Batch
from tracecap.model.data.loader import stream
from tracecap.model.data.order import epoch_batches
from tracecap.model.devices import Compute
from tracecap.model.training.journal import read_log
from tracecap.model.training.preparation import Job
from tracecap.model.training.trainer import new_learner, training_batches

CPU = Compute.local("cpu")
BATCH, TARGET = 16, 3.2


def typical_seed(narratives: np.ndarray, steps: int) -> int:
    """The seed whose timed steps are nearest the corpus's lengths. Short ones would favour us."""

    def distance(seed: int) -> float:
        timed = narratives[np.concatenate(epoch_batches(narratives, BATCH, seed, 0)[1 : 1 + steps])]
        return sum(abs(timed[key].mean() - narratives[key].mean()) for key in ("tokens", "windows"))

    return min(range(100), key=distance)


def through_the_command(job: Job, steps: int) -> list[dict[str, float]]:
    """What `tracecap train` logs of each step."""
    changes = {"data.holdout": 0, "data.min_count": 1, "train.log_every": 1, "train.device": "cpu"}
    changes |= {"train.batch_size": BATCH, "train.steps": steps}
    changes["train.seed"] = job.run.record.config.train.seed
    places = [f"--store={job.store.root}", f"--run={job.run.folder}"]
    command = [sys.executable, "-m", "tracecap.cli", "train", "--preset=loopcag", *places]
    settings = [f"--set={name}={value}" for name, value in changes.items()]
    done = subprocess.run([*command, *settings], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return [entry for entry in read_log(job.run.folder) if entry["kind"] == "training"]


def stock_steps(job: Job, steps: int) -> Iterator[list[float]]:
    """For each of the same batches: the peer's seconds, useful FLOPs, samples, tokens, windows."""
    config, words = job.run.record.config, len(job.run.vocabulary)
    criterion, peer = new_learner(job, CPU).criterion, stock.Stock(config, WIDTH, words)
    optimizer = torch.optim.AdamW(peer.parameters(), 7e-4, betas=(0.9, 0.99))

    def step(batch: Batch) -> None:
        criterion(peer(batch), batch)["total"].backward()
        torch.nn.utils.clip_grad_norm_(peer.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()

    for batch, members in stream(training_batches(job, CPU), range(steps), CPU.device):
        spent, flops = (
            seconds(partial(step, stock.padded(batch))),
            useful_flops(batch, config, words),
        )
        yield [spent, flops, len(members), (batch.tokens > 0).sum(), batch.scene.window_mask.sum()]


def steps_against_stock(job: Job, steps: int) -> list[bool]:
    """Each side's first step warms it up, and is left out."""
    logged = through_the_command(job, 1 + steps)[1:]
    table = torch.tensor([*stock_steps(job, 1 + steps)][1:], dtype=torch.float64)
    theirs, flops, samples, tokens, windows = table.sum(0).tolist()
    speeds, waits = (
        torch.tensor([e[key] for e in logged]) for key in ("samples_per_second", "data_wait")
    )
    spent = table[:, 2] / speeds
    ours, wait = spent.sum().item(), (spent * waits).sum() / spent.sum()
    words, rate = len(job.run.vocabulary), matmul_rate(CPU)
    print(
        f"{tokens / samples:.1f} tokens and {windows / samples:.1f} windows each, {words:,} words"
    )
    print(f"samples a second: ours {samples / ours:.1f}, stock {samples / theirs:.1f}")
    print(f"useful GFLOP/s: {flops / ours / 1e9:.0f}, and torch.mm's best is {rate / 1e9:.0f}")
    return [
        verdict("steps", f"{theirs / ours:.2f} × stock", f"{TARGET}", theirs / ours >= TARGET),
        verdict("waiting for data", f"{wait:.2%}", "under 3%", wait < 0.03),
    ]


def loader_alone(job: Job, steps: int = 100) -> bool:
    """Whole batches of 256, against reading the same files from start to end."""
    sizes: list[int] = []
    with closing(stream(training_batches(job, CPU), range(steps), CPU.device)) as batches:
        spent = seconds(lambda: sizes.extend(len(members) for _, members in batches))
    rate = sum(sizes) * REGIONS * WIDTH * 2 / spent / 1e9
    shards, buffer = job.store.features().shards, bytearray(1 << 27)

    def read_plainly() -> None:
        for shard in shards:
            with (job.store.root / shard.file).open("rb", buffering=0) as file:
                file.readinto(buffer)

    plain = sum(shard.size for shard in shards) / min(seconds(read_plainly) for _ in range(3)) / 1e9
    figure = f"{rate:.1f} GB/s, {rate / plain:.2f} × one thread's plain reads"
    return verdict("loader", figure, "1.5 GB/s", rate >= 1.5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("replay", type=Path, help="the replay corpus's folder")
    parser.add_argument("--steps", type=int, default=12)
    parser.add_argument("--images", type=int, default=1500)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        store = make_store(Path(folder), args.images, args.replay)
        whole = paper_job(store)
        seed = typical_seed(whole.training.narratives, args.steps)
        job = paper_job(store, **{"train.batch_size": BATCH, "train.seed": seed})
        met = [loader_alone(whole), *steps_against_stock(job, args.steps)]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
