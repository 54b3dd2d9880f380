"""What one finished run cost to train, against another.

Whole runs are minutes apart, and a machine's speed drifts. So the runs' steps are taken in turn, on
their trained weights, and each kind of step counts as often as its run took it.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from measuring import seconds, verdict

from tracecap.model.data.loader import stream
from tracecap.model.devices import Compute
from tracecap.model.run import Run
from tracecap.model.training.preparation import prepare
from tracecap.model.training.request import TrainRequest
from tracecap.model.training.trainer import new_learner, training_batches


def phases(folder: Path, count: int) -> Iterator[tuple[str, int, Iterator[object]]]:
    """Each kind of step, how many the run took, and the first `count` to be taken again."""
    run = Run.open(folder)
    name, settings = run.record.preset, run.record.config.flat()
    job = prepare(TrainRequest(store=run.store, run=folder, preset=name, settings=settings))
    learner = new_learner(job, compute := Compute.local())
    learner.restore(run.load(learner.model, "last"))
    turn, total = learner.schedule.likelihood_steps, learner.config.steps

    def steps(number: int) -> Iterator[object]:
        for batch, members in stream(training_batches(job, compute), range(count), compute.device):
            yield learner.step(batch, number, members)

    for kind, taken, last in (
        ("ordinary", turn, turn - 1),
        ("self-critical", total - turn, total - 1),
    ):
        if taken:
            yield kind, taken, steps(last)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=Path, help="a run")
    parser.add_argument("ours", type=Path, help="a run on the same store, with the same seed")
    parser.add_argument("--steps", type=int, default=60)
    args = parser.parse_args()
    kinds = [(run, *each) for run in (args.peer, args.ours) for each in phases(run, 1 + args.steps)]
    rounds = [[seconds(steps.__next__) for *_, steps in kinds] for _ in range(1 + args.steps)]
    cost = dict.fromkeys((args.peer, args.ours), 0.0)
    for (run, kind, taken, _), mean in zip(kinds, np.mean(rounds[1:], 0), strict=True):
        print(f"{run.name}: {taken:,} {kind} steps of {1000 * mean:.0f} ms")
        cost[run] += taken * mean
    ratio = cost[args.ours] / cost[args.peer]
    sys.exit(not verdict("training time", f"{ratio:.2f} × the peer's", "at most 2", ratio <= 2))


if __name__ == "__main__":
    main()
