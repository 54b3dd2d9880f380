"""The attention penalty (Li et al. 2019, eq. 6): a visual word should look where its target is."""

from torch import Tensor

_TINY = 1e-12


def attention_penalty(
    attention: Tensor, scores: Tensor, guided: Tensor, sharpness: float = 1
) -> Tensor:
    """Eq. 6, summed over each caption's words, (B,): the cross-entropy of target and attention.

    attention: (B, T, N + M). scores: (B, T, N), at any scale; all zero is no target.
    guided: (B, T). A transformer also attends to windows, so both are normalised over regions.

    The scores are first raised to the power `sharpness`, which in the paper is 1. A Grad-CAM map
    peaks on its object but spreads far around it, and cross-entropy teaches the spread too.
    """
    scores = scores.float()
    scores = (scores / scores.amax(-1, keepdim=True).clamp(min=_TINY)) ** sharpness
    predicted, target = (
        each / each.sum(-1, keepdim=True).clamp(min=_TINY)
        for each in (attention[..., : scores.shape[-1]], scores)
    )
    return -((target * (predicted + _TINY).log()).sum(-1) * guided).sum(-1)
