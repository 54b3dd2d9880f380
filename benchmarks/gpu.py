"""The paper's training on one GPU: speed, share of peak, memory, and the time for 150,000 steps.

It makes its own full-width store, and needs neither Dask nor a network. "Peak" is the rate of a
large matrix product, measured in the same run. It then weighs a self-critical step against an
ordinary one, and runs adapters.py. offline.py runs it where tracecap is not installed.

python benchmarks/gpu.py [--set train.compile=true] [--set train.features_on_device=true]
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import adapters
import torch
from made_store import make_store
from measuring import matmul_rate, paper_job, useful_flops

from tracecap.model.data.batch import Batch
from tracecap.model.data.loader import stream
from tracecap.model.devices import Compute
from tracecap.model.training.journal import Meter
from tracecap.model.training.preparation import Job, prepare
from tracecap.model.training.request import TrainRequest
from tracecap.model.training.trainer import new_learner, training_batches

EVERY_WORD = {"data.min_count": 1}
TINY = {"train.device": "cpu", "train.batch_size": 4, "model.width": 32, "model.feed_forward": 32}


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


def weigh(job: Job) -> None:
    """The most memory that each kind of step takes, on the largest batches."""
    config = job.run.record.config.train
    compute = Compute.local(config.device, config.precision)
    learner, batches = new_learner(job, compute), training_batches(job, compute)

    def gigabytes(work: Callable[[Batch], object]) -> str:
        on_gpu = compute.device.type == "cuda"
        if on_gpu:
            torch.cuda.reset_peak_memory_stats()
        for batch, _ in stream(batches, batches.order.largest(), compute.device):
            work(batch)
        return f"{torch.cuda.max_memory_allocated() / 1e9:.1f} GB" if on_gpu else "not measured"

    print(f"the largest ordinary step: {gigabytes(lambda batch: learner.step(batch, 0))}")
    print(f"the largest self-critical step: {gigabytes(learner.rehearse)}")


def _tiny_model(folder: Path) -> str:
    sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
    from vlms import tiny_smolvlm

    return str(tiny_smolvlm(folder))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--images", type=int, default=2000)
    parser.add_argument("--warmup", type=int, default=50)
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--rehearse", action="store_true", help="on the CPU, at a tiny size")
    args = parser.parse_args()
    settings = dict(setting.split("=", 1) for setting in args.set)
    if args.rehearse:
        settings, args.images, args.warmup, args.steps = TINY | settings, 8, 1, 2
    elif not torch.cuda.is_available():
        sys.exit("PyTorch sees no GPU. To try the benchmark itself, add --rehearse.")
    with tempfile.TemporaryDirectory() as folder:
        store = make_store(Path(folder), args.images)
        measure(paper_job(store, **settings), args.warmup, args.steps)
        ours = TrainRequest(store=store, run=store.parent / "run", settings=EVERY_WORD | settings)
        weigh(prepare(ours))
        model = _tiny_model(Path(folder, "model")) if args.rehearse else None
        adapters.measure(model, captions=5, steps=1 if args.rehearse else 10)


if __name__ == "__main__":
    main()
