"""Which device computes, at what precision, and among how many processes."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
import torch.distributed as dist

from tracecap.errors import Stopped, TracecapError
from tracecap.files.gpus import uses_gpu
from tracecap.model.config import TrainConfig


@dataclass(frozen=True)
class Compute:
    device: torch.device
    dtype: torch.dtype
    rank: int = 0
    ranks: int = 1

    @classmethod
    def local(cls, device: str = "auto", precision: str = "auto") -> Compute:
        gpu = device != "cpu" and uses_gpu()
        if device == "cuda" and not gpu:
            raise TracecapError("train.device is cuda, but PyTorch sees no GPU.")
        if not gpu:
            name = "float32" if precision == "auto" else precision
            return cls(torch.device("cpu"), getattr(torch, name))
        chosen = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        if chosen.index >= (gpus := torch.cuda.device_count()):
            raise TracecapError(f"There are more processes on this node than its {gpus} GPUs.")
        # cuDNN's attention plans anew for every shape, and batches here seldom repeat one.
        torch.backends.cuda.enable_cudnn_sdp(False)
        if precision == "auto":
            native = torch.cuda.get_device_capability(chosen) >= (8, 0)
            precision = "bfloat16" if native else "float16"
        return cls(chosen, getattr(torch, precision))

    def autocast(self) -> torch.autocast:
        if self.dtype == torch.float32:
            return torch.autocast(self.device.type, enabled=False)
        return torch.autocast(self.device.type, self.dtype)

    def highest(self, value: int) -> int:
        """The highest of every rank's value. It goes over the CPU, so no GPU is kept waiting."""
        if self.ranks == 1:
            return value
        values = torch.tensor(value)
        dist.all_reduce(values, dist.ReduceOp.MAX)
        return int(values)

    def summed(self, values: torch.Tensor) -> torch.Tensor:
        if self.ranks > 1:
            dist.all_reduce(values)
        return values


@contextmanager
def joined_compute(config: TrainConfig) -> Iterator[Compute]:
    """This process's place among those that `torchrun` started, if it did."""
    compute = Compute.local(config.device, config.precision)
    on_gpu = compute.device.type == "cuda"
    if on_gpu:
        torch.cuda.set_device(compute.device)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield compute
        return
    _join("cpu:gloo,cuda:nccl" if on_gpu else "gloo")
    # Only ranks that end together may take the group down. After a failure the others are waiting
    # in a collective, and NCCL would wait for them in turn, with the error still unprinted.
    try:
        yield Compute(compute.device, compute.dtype, dist.get_rank(), dist.get_world_size())
    except Stopped:
        dist.destroy_process_group()
        raise
    dist.destroy_process_group()


def _join(backends: str) -> None:
    try:
        dist.init_process_group(backends)
    except RuntimeError as error:
        if "gloo" not in str(error).lower():
            raise
        raise TracecapError(
            f"The process on {os.uname().nodename} cannot reach the others. Set "
            "GLOO_SOCKET_IFNAME to a network interface that all the nodes share, such as ib0 or "
            f"eth0: `ip address` lists them. Gloo said: {error}"
        ) from None
