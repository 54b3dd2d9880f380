"""What changes as training goes on: the learning rate, scheduled sampling, and the objective."""

import math
from dataclasses import dataclass

from tracecap.model.config import TrainConfig

# Neural Baby Talk's, which the attention-penalty paper builds on and leaves unstated.
_DECAY, _DECAY_EPOCHS = 0.8, 3
_SAMPLING_RISE, _SAMPLING_RISE_EPOCHS = 0.05, 5


@dataclass(frozen=True)
class Schedule:
    """Steps count from 0."""

    config: TrainConfig
    captions: int

    @property
    def likelihood_steps(self) -> int:
        """The steps before self-critical training begins."""
        return round(self.config.steps * (1 - self.config.self_critical))

    def learning_rate(self, step: int) -> float:
        """A linear warm-up, then half a cosine down to zero, or a fall every few epochs."""
        peak, steps = self.config.learning_rate, self.likelihood_steps
        if step >= steps:
            peak = self.config.self_critical_learning_rate
            step, steps = step - steps, self.config.steps - steps
        warmup = round(self.config.warmup * steps)
        if step < warmup:
            return peak * (step + 1) / warmup
        if self.config.decay == "epochs":
            return peak * _DECAY ** (self._epoch(step) // _DECAY_EPOCHS)
        return peak * (1 + math.cos(math.pi * ((step - warmup) / (steps - warmup + 1)))) / 2

    def sampling_rate(self, step: int) -> float:
        """The share of inputs that scheduled sampling replaces with the model's own words."""
        if step >= self.likelihood_steps:
            return 0.0  # a sample's probability has to be that of its own words
        rises = self._epoch(step) // _SAMPLING_RISE_EPOCHS
        return min(self.config.scheduled_sampling, _SAMPLING_RISE * rises)

    def _epoch(self, step: int) -> int:
        return step // math.ceil(self.captions / self.config.batch_size)
