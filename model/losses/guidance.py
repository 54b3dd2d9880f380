"""Attention guidance (LoopCAG §3.2, eq. 6): a word should look where the pointer was."""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits


class AttentionMix(nn.Module):
    """Reduces cross-attention over layers and heads.

    The paper uses linear maps, each followed by a LayerNorm, but a LayerNorm over an axis of size
    one passes no gradient. And free weights can turn negative, teaching the heads to look away.
    So the weights are softmaxes, and `guidance_loss` standardises over regions.
    """

    def __init__(self, layers: int, heads: int) -> None:
        super().__init__()
        self.layers = nn.Parameter(torch.zeros(layers))
        self.heads = nn.Parameter(torch.zeros(heads))

    def forward(self, weights: list[Tensor]) -> Tensor:
        """L tensors of (B, H, T, N + M) to one of (B, T, N + M)."""
        shares = torch.outer(self.layers.softmax(0), self.heads.softmax(0))[..., None, None]
        mixed = [(layer * share).sum(1) for layer, share in zip(weights, shares, strict=True)]
        return torch.stack(mixed).sum(0)


def guidance_loss(attention: Tensor, scores: Tensor, guided: Tensor, regions: Tensor) -> Tensor:
    """Eq. 6 for each narrative, (B,): the mean of s · BCE(a, s) over guided words and regions.

    attention: (B, T, N + M). scores: (B, T, N), eq. 4. guided: (B, T). regions: (B, N), the mask.
    """
    valid = regions[:, None].float()
    count = valid.sum(-1, keepdim=True)
    scaled = attention[..., : regions.shape[1]] * count
    centred = (scaled - (scaled * valid).sum(-1, keepdim=True) / count) * valid
    logits = centred * (centred.square().sum(-1, keepdim=True) / count + 1e-5).rsqrt()
    s = scores.float()
    per_word = (s * binary_cross_entropy_with_logits(logits, s, reduction="none") * valid).sum(-1)
    return (per_word * guided).sum(-1) / (guided.sum(-1).clamp(min=1) * count.flatten())
