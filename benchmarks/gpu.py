"""The paper's training on one GPU: speed, share of peak, memory, and the time for 150,000 steps.

It makes its own full-width store, and needs neither Dask nor a network. "Peak" is the rate of a
large matrix product, measured in the same run. On a GPU, it then runs adapters.py.

python benchmarks/gpu.py [--set train.compile=true] [--set train.features_on_device=true]
"""

import argparse
import sys
import tempfile
from itertools import islice
from pathlib import Path

import adapters
import torch
from made_store import make_store
from measuring import matmul_rate, paper_job, useful_flops

from tracecap.model.data.loader import stream
from tracecap.model.devices import Compute
from tracecap.model.training.journal import Meter
from tracecap.model.training.preparation import Job
from tracecap.model.training.trainer import new_learner, training_batches


def measure(job: Job, warmup: int, steps: int) -> None:
    config, words = job.run.record.config, len(job.run.vocabulary)
    compute = Compute.local(config.train.device, config.train.precision)
    on_gpu, peak = compute.device.type == "cuda", matmul_rate(compute)
    learner, batches = new_learner(job, compute), training_batches(job, compute)
    running, meter = stream(batches, range(warmup + steps), compute.device), Meter(compute)
    for number, (batch, members) in enumerate(islice(running, warmup)):
        meter.add(learner.step(batch, number), len(members))
    meter.read()  # waits for the device
    meter.restart()
    for number, (batch, members) in enumerate(meter.timed(running), warmup):
        meter.add(learner.step(batch, number), len(members))
    reading = meter.read()

    again = stream(batches, range(warmup, warmup + steps), compute.device)
    counted = [
        (useful_flops(batch, config, words).item(), len(members)) for batch, members in again
    ]
    flops, samples = map(sum, zip(*counted, strict=True))
    speed = reading["samples_per_second"]
    print(f"{torch.cuda.get_device_name() if on_gpu else 'CPU'}, {compute.dtype}, {words:,} words")
    print(f"{speed:,.0f} samples a second, waiting for data {reading['data_wait']:.1%} of the time")
    print(f"useful FLOPs: {flops / samples * speed / peak:.0%} of {peak / 1e12:.2f} TFLOP/s")
    if on_gpu:
        print(f"memory: {torch.cuda.max_memory_reserved() / 1e9:.1f} GB")
    hours = 150_000 * config.train.batch_size / speed / 3600
    print(f"150,000 steps of {config.train.batch_size}: {hours:.2f} hours")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--images", type=int, default=2000)
    parser.add_argument("--warmup", type=int, default=50)
    parser.add_argument("--steps", type=int, default=300)
    args = parser.parse_args()
    settings = dict(setting.split("=", 1) for setting in args.set)
    if not torch.cuda.is_available() and settings.get("train.device") != "cpu":
        sys.exit("PyTorch sees no GPU. To try the benchmark itself, add --set train.device=cpu.")
    with tempfile.TemporaryDirectory() as folder:
        measure(
            paper_job(make_store(Path(folder), args.images), **settings), args.warmup, args.steps
        )
    if torch.cuda.is_available():
        adapters.measure(None, captions=5, steps=10)


if __name__ == "__main__":
    main()
