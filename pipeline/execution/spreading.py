"""Work that returns small results and writes no shard, such as captions, spread over workers."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from tracecap.pipeline.execution.workers import Workers

J = TypeVar("J")
R = TypeVar("R")


def spread(
    work: Callable[[J], R], jobs: Sequence[J], where: Workers, *, for_model: bool
) -> Iterator[tuple[J, R]]:
    """Each job with its result, as they finish. The caller keeps them, and so can resume.

    `work` is a module's function, or a `partial` of one, and its paths are absolute. A model's
    workers are pinned to the GPUs, and are no more than the memory allows.
    """
    if not jobs or (where.workers == 0 and not where.scheduler):
        yield from ((job, work(job)) for job in jobs)
        return
    from tracecap.pipeline.execution import clusters, dispatch  # Dask is slow to import

    calls = {str(n): dispatch.Call("work", partial(work, job)) for n, job in enumerate(jobs)}
    with clusters.connect(where, for_model) as client:
        for name, result in dispatch.dispatch(client, where, calls):
            yield jobs[int(name)], result
