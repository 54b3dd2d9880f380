"""What the trainer's benchmarks share: a job at the paper's size, and counting its arithmetic."""

import time
from collections.abc import Callable
from pathlib import Path

import torch

from tracecap.model.config import Config
from tracecap.model.data.batch import Batch
from tracecap.model.devices import Compute
from tracecap.model.training.preparation import Job, prepare
from tracecap.model.training.request import TrainRequest


def paper_job(store: Path, **settings: object) -> Job:
    changes = {"data.holdout": 0, "data.min_count": 1} | settings
    return prepare(
        TrainRequest(store=store, run=store.parent / "run", preset="loopcag", settings=changes)
    )


def seconds(work: Callable[[], object]) -> float:
    settle = torch.cuda.synchronize if torch.cuda.is_available() else lambda: None
    settle()
    began = time.perf_counter()
    work()
    settle()
    return time.perf_counter() - began


def matmul_rate(compute: Compute) -> float:
    """FLOP/s of the best of several large, square products."""
    side = 8192 if compute.device.type == "cuda" else 2048
    a, b, out = torch.randn(3, side, side, device=compute.device, dtype=compute.dtype)
    return 2 * side**3 / min(seconds(lambda: torch.mm(a, b, out=out)) for _ in range(8))


def useful_flops(batch: Batch, config: Config, words: int) -> torch.Tensor:
    """Of the matrix products of one step, forward and backward, without padding."""
    model, regions = config.model, batch.scene.region_mask.sum(1).double()
    width, inner = model.width, model.feed_forward
    seen, tokens = regions + batch.scene.window_mask.sum(1), (batch.tokens > 0).sum(1).double()
    encoder = seen * width * (4 * width + 2 * inner + 2 * seen)
    decoder = tokens * width * (6 * width + 2 * inner + tokens + 2 * seen) + 2 * seen * width**2
    products = (
        model.encoder_layers * encoder + model.decoder_layers * decoder + tokens * width * words
    )
    features = regions * batch.scene.features.shape[2] * width  # their gradient is not needed
    return (6 * products + 4 * features).sum()


def verdict(name: str, figure: str, target: str, met: bool) -> bool:
    print(f"{name}: {figure} (target: {target}){'' if met else '  MISSED'}", flush=True)
    return met
