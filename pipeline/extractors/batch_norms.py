"""Folding batch norms into convolutions, which saves a pass over every feature map."""

from itertools import pairwise
from typing import Any

from torch import nn
from torch.nn.utils import fuse_conv_bn_weights


def fold_batch_norms(model: nn.Module) -> None:
    """A norm that is listed straight after a convolution is applied to it: as the next child of
    their parent in timm and transformers, and as the convolution's own child in detectron2."""
    norm: Any
    for (first, conv), (second, norm) in pairwise(list(model.named_modules())):
        adjacent = second.rpartition(".")[0] in (first, first.rpartition(".")[0])
        plain = getattr(norm, "running_var", None) is not None and not any(norm.children())
        if isinstance(conv, nn.Conv2d) and adjacent and plain:
            statistics = norm.running_mean, norm.running_var, getattr(norm, "eps", 1e-5)
            conv.weight, conv.bias = fuse_conv_bn_weights(
                conv.weight, conv.bias, *statistics, norm.weight, norm.bias
            )
            model.set_submodule(second, nn.Identity())
