"""The losses, and the one place where they are weighted (LoopCAG eq. 9; the penalty's eq. 7)."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from tracecap.model.config import LossConfig
from tracecap.model.data.batch import Batch, Outputs
from tracecap.model.losses.guidance import guidance_loss
from tracecap.model.losses.penalty import attention_penalty
from tracecap.model.text.vocabulary import PAD

Losses = Callable[[Outputs, Batch, float], dict[str, Tensor]]
"""Named losses, each (B,), given the mean number of tokens in a caption."""


@dataclass(frozen=True)
class Criterion:
    """Each loss is a weighted sum over narratives, never a mean over what a batch happens to hold.

    So a bucket of short captions counts for no more per token than one of long captions, and the
    parts of a batch, on one device or many, add up to exactly the whole.
    """

    weights: LossConfig
    mean_tokens: float
    family_losses: Losses | None = None
    policy: bool = False
    """Whether batches may hold sampled captions."""

    def __call__(self, outputs: Outputs, batch: Batch) -> dict[str, Tensor]:
        tokens = cross_entropy(
            outputs.logits.flatten(0, 1), batch.tokens.flatten(), ignore_index=PAD, reduction="none"
        )
        each = {"generation": tokens.view_as(batch.tokens).sum(1) / self.mean_tokens}
        if self.weights.guidance and outputs.attention is not None:
            regions = batch.for_each_caption(batch.scene.region_mask)
            each["guidance"] = guidance_loss(outputs.attention, batch.scores, batch.guided, regions)
        if self.weights.penalty and outputs.attention is not None:
            penalty = attention_penalty(
                outputs.attention, batch.scores, batch.guided, self.weights.sharpness
            )
            each["penalty"] = penalty / self.mean_tokens  # as generation is, so λ is the paper's
        if self.family_losses:
            each |= self.family_losses(outputs, batch, self.mean_tokens)
        losses = {name: (loss * batch.weight).sum() for name, loss in each.items()}
        if self.policy:
            losses["policy"] = (each["generation"] * batch.advantage).sum()
        weighted = [getattr(self.weights, name, 1.0) * loss for name, loss in losses.items()]
        return losses | {"total": torch.stack(weighted).sum()}
