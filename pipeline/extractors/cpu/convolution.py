"""A frozen convolution on oneDNN, the library that PyTorch's own mostly use.

PyTorch lays the weights out anew for each call, makes another pass over the map for a shortcut,
and on one thread leaves 1 × 1 kernels to MKL, which is slow on AMD's processors.
"""

import torch
from torch import Tensor, nn


def has_onednn(device: torch.device) -> bool:
    """Only builds for x86 have MKL."""
    x86 = torch.backends.mkl.is_available()
    return device.type == "cpu" and x86 and torch.backends.mkldnn.is_available()


class Convolution(nn.Module):
    def __init__(self, conv: nn.Conv2d, relu: bool = False) -> None:
        super().__init__()
        self.weight, self.bias, self.relu = conv.weight, conv.bias, relu
        self.geometry = conv.padding, conv.stride, conv.dilation, conv.groups
        self._shape, self._packed = torch.Size(), self.weight.detach()

    def forward(self, x: Tensor, shortcut: Tensor | None = None) -> Tensor:
        """A shortcut is added before the ReLU, and the result takes its place in memory."""
        onednn = torch.ops.mkldnn
        if x.shape != self._shape:  # the best layout depends on it
            packed = onednn._reorder_convolution_weight(self.weight, *self.geometry, x.shape)
            self._shape, self._packed = x.shape, packed
        given = x, self._packed, self.bias, *self.geometry
        if shortcut is None:
            y = onednn._convolution_pointwise(*given, "none", [], "")
        else:
            y = onednn._convolution_pointwise_.binary(shortcut, *given, "add", 1, None, [], "")
        # oneDNN's own ReLU turns NaN into 0, which would hide a diverged checkpoint.
        return y.relu_() if self.relu else y
