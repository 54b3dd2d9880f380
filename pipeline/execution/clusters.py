"""Where tasks run: processes on this machine, a scheduler that exists, or a batch queue."""

import atexit
import gc
import logging
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import cycle
from multiprocessing import resource_tracker

import dask
from dask.system import CPU_COUNT
from distributed import Client, Nanny, Scheduler, SpecCluster
from distributed.system import MEMORY_LIMIT

from tracecap.errors import TracecapError
from tracecap.files.gpus import VISIBLE, given_gpus
from tracecap.pipeline.execution.workers import Workers

_DASK_CONFIG = {
    "distributed.worker.profile.enabled": False,
    "distributed.scheduler.allowed-failures": 10,  # wall-time limits kill workers routinely
    "distributed.scheduler.worker-saturation": 1.0,
    "distributed.admin.system-monitor.gil.enabled": False,
    # Each of these wakes a worker's event loop, which takes the GIL from its task.
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "5s",
    "logging.distributed": "critical",
}
_NOISY_LOGGERS = (
    *("distributed", "tornado", "dask_jobqueue", "asyncio"),
    *("distributed.client", "distributed.gc", "tornado.application"),  # these have their own levels
)
_DETECTOR_BYTES = 3 << 30
_USES_CUDA = "import torch; assert torch.cuda.is_available()"

log = logging.getLogger(__name__)


@contextmanager
def connect(where: Workers, for_detector: bool) -> Iterator[Client]:
    atexit.register(gc.freeze)  # or Python ends by searching all of Dask's objects for cycles
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(_DASK_CONFIG))
        for noisy in _NOISY_LOGGERS:
            # Stopping midway is "critical" to Dask. What matters comes back as an error.
            logging.getLogger(noisy).setLevel(logging.CRITICAL + 1)
        if where.scheduler:
            target = where.scheduler
        elif where.cluster:
            from tracecap.pipeline.execution.queues import queued_cluster

            target = stack.enter_context(queued_cluster(where.cluster, where.workers))
        else:
            scratch = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
            with _interrupts_held():
                target = stack.enter_context(_local_cluster(where.workers, for_detector, scratch))
        try:
            client = Client(target, set_as_default=False, timeout=min(where.patience, 30))
        except (OSError, ValueError) as error:
            raise TracecapError(f"No Dask scheduler answers at {target}: {error}") from None
        yield stack.enter_context(client)


def _visible_gpus() -> list[str]:
    """Found without importing torch here, which would take seconds and claim memory on one."""
    if (given := given_gpus()) is not None:
        return given
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    try:
        gpus = subprocess.check_output(query, text=True, timeout=30).split()
    except (OSError, subprocess.SubprocessError):
        return []
    if gpus and subprocess.run([sys.executable, "-c", _USES_CUDA], capture_output=True).returncode:
        log.warning("This PyTorch cannot use this machine's GPU, so the work goes to its CPU.")
        return []
    return gpus


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Workers started within inherit a blocked SIGINT, and leave Ctrl-C to this process."""
    resource_tracker.ensure_running()  # starting it later would unblock the signal
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _local_cluster(count: int | None, for_detector: bool, scratch: str) -> SpecCluster:
    """A worker for each GPU and pinned to it, or else one for each core."""
    loopback = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    # One thread each, however many workers there are: sums then add up in one order.
    worker = loopback | {"nthreads": 1, "memory_limit": 0, "local_directory": scratch}
    worker |= {"silence_logs": logging.CRITICAL}
    most = min(CPU_COUNT, max(1, MEMORY_LIMIT // _DETECTOR_BYTES)) if for_detector else CPU_COUNT
    gpus = _visible_gpus() if for_detector else []
    pins = cycle([{VISIBLE: gpu} for gpu in gpus] or [{}])
    return SpecCluster(
        scheduler={"cls": Scheduler, "options": loopback | {"port": 0}},
        workers={
            number: {"cls": Nanny, "options": worker | {"env": dict(next(pins))}}
            for number in range(count or len(gpus) or most)
        },
    )
