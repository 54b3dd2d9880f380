"""Whether to compute on a GPU, and the refusal to leave idle one that a job was given."""

import os

from tracecap.errors import TracecapError

VISIBLE = "CUDA_VISIBLE_DEVICES"
_NONE = ("", "-1", "NoDevFiles")  # the last is Slurm's


def given_gpus() -> list[str] | None:
    """Those that a queue, or the user, has named for this process. None if nobody has said."""
    if (visible := os.environ.get(VISIBLE)) is None:
        return None
    return [gpu.strip() for gpu in visible.split(",") if gpu.strip() not in _NONE]


def uses_gpu() -> bool:
    import torch

    if torch.cuda.is_available():
        return True
    if not given_gpus():
        return False
    cause = (
        f"is built for CUDA {torch.version.cuda}, and cannot start it. Compare that with the "
        "version that `nvidia-smi` shows"
        if torch.version.cuda
        else "is built for CPUs only. Install one for GPUs, as `make install CUDA=12.9` does"
    )
    raise TracecapError(
        f"This process on {os.uname().nodename} was given a GPU ({VISIBLE}={os.environ[VISIBLE]}), "
        f"but its PyTorch {torch.__version__} {cause}. To use the CPU, leave {VISIBLE} empty."
    )
