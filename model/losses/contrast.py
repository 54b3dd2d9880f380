"""Contrastive constraints (LoopCAG §3.3, eq. 7–8): a stretch of trace should match its sentence."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from tracecap.model.data.batch import Batch


class SentenceContrast(nn.Module):
    def __init__(self, width: int, shared_width: int | None = None) -> None:
        super().__init__()
        self.segment, self.sentence = (nn.Linear(width, shared_width or width) for _ in range(2))

    def forward(self, trace_states: Tensor, token_states: Tensor, batch: Batch) -> Tensor:
        """s(h_ts, h_cs), (B, S, S): each trace segment against each sentence of its narrative."""
        sentences = batch.paired.shape[1]
        segment = self.segment(_means(trace_states, batch.window_sentence, sentences))
        sentence = self.sentence(_means(token_states, batch.token_sentence, sentences))
        return normalize(segment, dim=-1) @ normalize(sentence, dim=-1).transpose(1, 2)


def _means(states: Tensor, sentence_of: Tensor, sentences: int) -> Tensor:
    """(B, S, D): the mean of `states` (B, n, D) by `sentence_of` (B, n), in which -1 is none."""
    member = sentence_of[:, None] == torch.arange(sentences, device=states.device)[:, None]
    return (member / member.sum(-1, keepdim=True).clamp(min=1)).to(states.dtype) @ states


def contrastive_loss(similarity: Tensor, paired: Tensor) -> Tensor:
    """Eq. 7 for each narrative, (B,). paired: (B, S), the sentences with both words and windows.

    A narrative with one such sentence has no negatives, and its loss is zero.
    """
    logits = similarity.float().masked_fill(~paired[:, None], -1e4)
    losses = -logits.log_softmax(-1).diagonal(dim1=1, dim2=2)
    return (losses * paired).sum(-1) / paired.sum(-1).clamp(min=1)
