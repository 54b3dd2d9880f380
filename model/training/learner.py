"""One optimiser step. Nothing in it waits for the device."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from tracecap.model.data.batch import Batch
from tracecap.model.devices import Compute
from tracecap.model.losses.criterion import Criterion
from tracecap.model.networks.network import Network
from tracecap.model.training.schedule import Schedule
from tracecap.model.training.self_critical import SelfCriticalSampler


class Objective(nn.Module):
    """The model with its losses, so that `torch.compile` can fuse the two."""

    def __init__(self, model: Network, criterion: Criterion) -> None:
        super().__init__()
        self.model, self.criterion = model, criterion

    def forward(self, batch: Batch, sampling: float) -> dict[str, Tensor]:
        return self.criterion(self.model(batch, sampling=sampling), batch)


class Learner:
    def __init__(
        self,
        model: Network,
        criterion: Criterion,
        schedule: Schedule,
        compute: Compute,
        sampler: SelfCriticalSampler | None = None,
    ) -> None:
        self.model, self.criterion, self.sampler, self.compute = model, criterion, sampler, compute
        self.schedule, self.config = schedule, (config := schedule.config)
        self.objective: nn.Module = Objective(model.to(compute.device), criterion)
        if compute.ranks > 1:
            self.objective = DistributedDataParallel(self.objective, gradient_as_bucket_view=True)
        if config.compile:
            self.objective.compile(dynamic=True)
        self.parameters = {name: p for name, p in model.named_parameters() if p.requires_grad}
        groups: list[dict[str, Any]] = [
            {"params": [p for p in self.parameters.values() if p.ndim > 1]},
            {"params": [p for p in self.parameters.values() if p.ndim <= 1], "weight_decay": 0.0},
        ]
        self.optimizer = torch.optim.AdamW(
            groups, betas=(config.beta1, config.beta2), weight_decay=config.weight_decay, fused=True
        )
        scaled = compute.dtype == torch.float16
        # From the usual 2 ** 16, a run's first steps overflow and are skipped. Adapters take few.
        self.scaler = torch.amp.GradScaler(compute.device.type, 2.0**13, enabled=scaled)

    def step(self, batch: Batch, number: int, members: Sequence[int] = ()) -> dict[str, Tensor]:
        """Learn from a batch, and return this rank's share of each loss."""
        self._seed_dropout(number)
        earned, parts = {}, self.config.accumulate
        if self.sampler and number >= self.schedule.likelihood_steps:
            with self.compute.autocast():
                batch, earned["reward"] = self.sampler.with_samples(self.model, batch, members)
            batch, parts = self._in_smaller_parts(batch)
        losses = self.backward(batch, self.schedule.sampling_rate(number), parts) | earned
        self.scaler.unscale_(self.optimizer)
        nn.utils.clip_grad_norm_(self.parameters.values(), self.config.clip, foreach=True)
        for group in self.optimizer.param_groups:
            group["lr"] = self.schedule.learning_rate(number)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()
        return losses

    def rehearse(self, batch: Batch) -> None:
        """Take the memory that a self-critical step on this batch could, and learn nothing."""
        assert self.sampler
        with self.compute.autocast():
            batch, parts = self._in_smaller_parts(
                self.sampler.with_longest_samples(self.model, batch)
            )
        self.backward(batch, parts=parts)
        self.optimizer.zero_grad()

    def backward(self, batch: Batch, sampling: float = 0, parts: int = 0) -> dict[str, Tensor]:
        """Add the gradients of the whole batch, over all ranks. `parts` replaces `accumulate`."""
        parts, summed = parts or self.config.accumulate, dict[str, Tensor]()
        for part in range(parts):
            last = part == parts - 1 or self.compute.ranks == 1
            with nullcontext() if last else self.objective.no_sync():  # type: ignore[operator]
                with self.compute.autocast():
                    losses = self.objective(batch.part(part, parts), sampling)
                # DDP averages over ranks, but each rank's loss is already only its share.
                self.scaler.scale(losses["total"] * self.compute.ranks).backward()
            summed = {name: loss.detach() + summed.get(name, 0) for name, loss in losses.items()}
        return summed

    def state(self) -> dict[str, Tensor]:
        """What a checkpoint needs besides the weights."""
        state = {
            f"optimizer.{key}.{name}": value
            for name, parameter in self.parameters.items()
            for key, value in self.optimizer.state[parameter].items()
        }
        scaler = self.scaler.state_dict().items()
        return state | {f"scaler.{key}": torch.tensor(value) for key, value in scaler}

    def restore(self, state: dict[str, Tensor]) -> None:
        scaler = {}
        for full_name, value in state.items():
            owner, key, *name = full_name.split(".", 2)
            if owner == "optimizer":
                parameter = self.parameters[name[0]]
                self.optimizer.state[parameter][key] = value.to(parameter.device, copy=True)
            elif owner == "scaler":
                scaler[key] = value.item()
        if scaler:
            self.scaler.load_state_dict(scaler)

    def _in_smaller_parts(self, batch: Batch) -> tuple[Batch, int]:
        """A batch that holds samples, and the number of parts to compute it in."""
        parts = min(self.config.accumulate * self.config.self_critical_parts, len(batch.tokens))
        return batch.by_scene() if parts > 1 else batch, parts

    def _seed_dropout(self, number: int) -> None:
        """Seeded afresh at each step, so a checkpoint needs no generator's state."""
        entropy = np.random.SeedSequence([self.config.seed, number, self.compute.rank])
        on_gpu = self.compute.device.type == "cuda"
        seed = torch.cuda.manual_seed if on_gpu else torch.default_generator.manual_seed
        seed(int(entropy.generate_state(1)[0]))
