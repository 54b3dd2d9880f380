"""The gradients of two batches. Under torchrun, each rank saves its own."""

import sys
from pathlib import Path

from safetensors.torch import save_file

from tracecap.model.data.loader import stream
from tracecap.model.data.order import epoch_batches
from tracecap.model.devices import joined_compute
from tracecap.model.families.registry import preset
from tracecap.model.training.preparation import prepare
from tracecap.model.training.request import TrainRequest
from tracecap.model.training.trainer import new_learner, training_batches


def gradients(store, accumulate):
    """The batches are the fullest and the emptiest, and neither divides evenly among the ranks."""
    settings = {"model.width": 32, "train.batch_size": 13, "train.accumulate": accumulate}
    config = preset("loopcag-small").changed(
        settings | {"data.shuffle_sentences": 0.5, "train.device": "cpu"}
    )
    with joined_compute(config.train) as compute:
        job = prepare(
            TrainRequest(store=Path(store), preset="loopcag-small", settings=config.flat())
        )
        learner = new_learner(job, compute)
        sizes = [len(batch) for batch in epoch_batches(job.training.narratives, 13, 0, 0)]
        steps, found = [sizes.index(max(sizes)), sizes.index(min(sizes))], {}
        for step, (batch, _) in enumerate(
            stream(training_batches(job, compute), steps, compute.device)
        ):
            learner.backward(batch)
            found |= {f"{step} {name}": p.grad.clone() for name, p in learner.parameters.items()}
            learner.optimizer.zero_grad()
        return found, compute.rank


if __name__ == "__main__":
    found, rank = gradients(sys.argv[1], accumulate=2)
    save_file(found, f"rank-{rank}.safetensors")
