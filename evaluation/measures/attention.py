"""The measures of a model's attention. It is fed the references, whose words have a truth."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from tracecap.evaluation.measures.control import grounding
from tracecap.evaluation.measures.correctness import correctness
from tracecap.evaluation.measures.measure import CONTROL, CORRECTNESS, Measure
from tracecap.evaluation.measures.objects import Objects
from tracecap.evaluation.splits import Split
from tracecap.model.config import Config
from tracecap.model.data.corpus import Corpus
from tracecap.model.data.dataset import Prepared
from tracecap.model.decoding.inference import each_batch
from tracecap.model.devices import Compute
from tracecap.model.networks.network import Network


@dataclass(frozen=True)
class TeacherForced:
    model: Network
    split: Split
    config: Config
    compute: Compute

    @torch.inference_mode()
    def grounding(self) -> dict[str, Measure]:
        """For each narrative."""
        values = np.full((2, len(self.split.corpus)), np.nan)
        needs = "the store has no trace targets; `build-supervision --source trace` makes them"
        if self.split.has_targets("trace"):
            needs = "no word was spoken while a region was pointed at"
            for (batch, members), attention in self._attended(self.split.with_targets("trace")):
                values[:, members] = torch.stack(grounding(attention, batch)).cpu().numpy()
        return {name: Measure(100 * v, needs) for name, v in zip(CONTROL[1:], values, strict=True)}

    @torch.inference_mode()
    def correctness(self, objects: Objects, groups: list[list[int]]) -> dict[str, Measure]:
        """For each group of narratives, over all their mentions."""
        source = self.config.data.source
        whole = self.split.with_targets(source)
        annotated = np.array([image in objects.pictures for image, _ in whole.identities()])
        corpus = whole.subset(annotated)
        attended = ((each, seen.float().cpu().numpy()) for each, seen in self._attended(corpus))
        totals = np.zeros((2, len(CORRECTNESS), len(whole)))
        totals[..., annotated] = correctness(objects, corpus, attended, self.config.data.reverse)
        sums, counts = np.stack([totals[..., group].sum(-1) for group in groups], -1)
        unnamed = "no reference names an object that is annotated in its image"
        no_targets = f"the store has no {source} targets for these mentions"
        measures = map(Measure.over_mentions, sums, counts, [unnamed] * 3 + [no_targets])
        return dict(zip(CORRECTNESS, measures, strict=True))

    def _attended(self, corpus: Corpus) -> Iterator[tuple[Prepared, Tensor]]:
        for prepared in each_batch(corpus, self.config, self.compute):
            with self.compute.autocast():
                attention = self.model(prepared.batch, attention=True).attention
            yield prepared, attention
