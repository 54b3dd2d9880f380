"""A linear layer whose large float32 products go to oneDNN on an x86 CPU.

PyTorch gives them to MKL, which is half as fast on those of AMD's processors that have AVX-512.
"""

from typing import Any

import torch
from torch import Tensor, nn

_LARGE = 1 << 27  # multiplications. oneDNN compiles a kernel for each shape, which takes a while
_ONEDNN = torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()


class Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        if _suits_onednn(x) and x.numel() * self.out_features >= _LARGE:
            rows = _Product.apply(x.flatten(0, -2), self.weight, self.bias)
            return rows.unflatten(0, x.shape[:-1])
        return super().forward(x)


def _suits_onednn(x: Tensor) -> bool:
    """Autocast and the compiler choose kernels of their own."""
    chosen = torch.is_autocast_enabled("cpu") or torch.compiler.is_compiling()
    return _ONEDNN and x.is_cpu and x.dtype == torch.float32 and not chosen


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        context.save_for_backward(x, weight)
        return _linear(x, weight, bias)

    @staticmethod
    def backward(context: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = context.saved_tensors
        of_x, of_weight, of_bias = context.needs_input_grad
        return (
            _linear(grad, weight.T) if of_x else None,
            _linear(grad.T, x.T) if of_weight else None,
            grad.sum(0) if of_bias else None,
        )


def _linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
