"""Training steps against a stock nn.Transformer; the loader alone; and the wait for data.

python benchmarks/training.py REPLAY
"""

import argparse
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import stock
import torch
from made_store import REGIONS, WIDTH, make_store
from measuring import matmul_rate, paper_job, seconds, useful_flops, verdict

from tracecap.model.data.batch import Batch
from tracecap.model.data.loader import stream
from tracecap.model.data.order import epoch_batches
from tracecap.model.devices import Compute
from tracecap.model.training.journal import Meter
from tracecap.model.training.preparation import Job
from tracecap.model.training.trainer import new_learner, training_batches

CPU = Compute.local("cpu")


def typical_steps(job: Job, count: int) -> list[int]:
    """Steps of the first epoch, evenly spaced by length: a few at random could all be short."""
    narratives, config = job.training.narratives, job.run.record.config.train
    batches = epoch_batches(narratives, config.batch_size, config.seed, 0)
    full = [step for step, batch in enumerate(batches) if len(batch) == config.batch_size]
    full.sort(key=lambda step: narratives["tokens"][batches[step]].mean())
    return [full[int((place + 0.5) * len(full) / count)] for place in range(count)]


def steps_against_stock(job: Job, steps: int) -> bool:
    """The two take turns on the same batches, so that both meet the same machine."""
    config, words = job.run.record.config, len(job.run.vocabulary)
    learner, peer = new_learner(job, CPU), stock.Stock(config, WIDTH, words)
    optimizer = torch.optim.AdamW(peer.parameters(), 7e-4, betas=(0.9, 0.99))

    def stock_step(batch: Batch) -> None:
        learner.criterion(peer(batch), batch)["total"].backward()
        torch.nn.utils.clip_grad_norm_(peer.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()

    def both(batch: Batch) -> list[float]:
        long = stock.padded(batch)
        times = [seconds(lambda: learner.step(batch, 0)), seconds(lambda: stock_step(long))]
        lengths = (batch.tokens > 0).sum(), batch.scene.window_mask.sum()
        return [*times, useful_flops(batch, config, words).item(), *lengths]

    chosen = typical_steps(job, steps)
    batches = stream(training_batches(job, CPU), [chosen[0], *chosen], CPU.device)  # one warms up
    ours, theirs, flops, tokens, windows = (
        torch.tensor([both(b) for b, _ in batches][1:]).sum(0).tolist()
    )
    samples, rate = steps * config.train.batch_size, matmul_rate(CPU)
    print(
        f"{tokens / samples:.1f} tokens and {windows / samples:.1f} windows each, {words:,} words"
    )
    print(f"samples a second: ours {samples / ours:.1f}, stock {samples / theirs:.1f}")
    print(f"useful FLOPs: {flops / ours / rate:.0%} of the matmul rate, {rate / 1e9:.0f} GFLOP/s")
    return verdict("steps", f"{theirs / ours:.2f} × stock", "2.5", theirs / ours >= 2.5)


def wait_for_data(job: Job, steps: int) -> bool:
    """From a cold start of the loader, as the trainer logs it."""
    learner, meter = new_learner(job, CPU), Meter(CPU)
    for batch, members in meter.timed(stream(training_batches(job, CPU), range(steps), CPU.device)):
        meter.add(learner.step(batch, 0), len(members))
    wait = meter.read()["data_wait"]
    return verdict("waiting for data", f"{wait:.2%}", "under 3%", wait < 0.03)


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
        job = paper_job(store, **{"train.batch_size": 16})
        met = [
            loader_alone(paper_job(store)),
            steps_against_stock(job, args.steps),
            wait_for_data(job, args.steps),
        ]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
