"""What teaches the clock: a token should take as long as it took the narrator."""

import torch
from torch import Tensor


def duration_loss(log_durations: Tensor, durations: Tensor) -> Tensor:
    """(B,): the Poisson deviance, summed over the tokens whose duration (B, T) is not NaN.

    Its minimum is at the mean, which is what adds up, and a long pause does not swamp it. A
    duration may be negative, where a clock has run ahead.
    """
    true = durations.nan_to_num()
    deviance = log_durations.exp() - true - true * log_durations + torch.xlogy(true, true.abs())
    return (deviance * durations.isfinite()).sum(1)
