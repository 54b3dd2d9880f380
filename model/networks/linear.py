"""Matrix products for inference: in floats, or on an x86 CPU in 8-bit integers.

Integers are about three times as fast there, in a quarter of the memory. Each token and each
output has a scale of its own, so a caption does not depend on what else is in its batch. A few
channels are far larger than the rest, and would use up the 8 bits. So both sides are first turned
by one Hadamard matrix, which spreads those channels out and leaves the product as it was.
"""

from __future__ import annotations

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache, partial, reduce

import torch
import torch.nn.functional as F
from torch import Tensor

Linear = Callable[[Tensor], Tensor]
"""(..., inputs) to a new tensor of (..., outputs)."""
MakeLinear = Callable[[Tensor, Tensor | None], Linear]
"""From a weight, (outputs, inputs), and perhaps a bias."""

_BLOCK = 32  # channels that are turned together
_TOP = 127


def float_linear(weight: Tensor, bias: Tensor | None) -> Linear:
    return partial(F.linear, weight=weight, bias=bias)


def fastest_linear(device: torch.device, *, few_rows: bool) -> MakeLinear:
    if device.type == "cpu" and _has_vnni() and not few_rows:
        return OneDnnLinear
    if device.type == "cpu" and "fbgemm" in torch.backends.quantized.supported_engines:
        return FbgemmLinear
    return float_linear


class _Int8Linear(ABC):
    _weight_top = _TOP

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        block = min(_BLOCK, weight.shape[1] & -weight.shape[1])  # a power of two that divides it
        self._turn, self._bias = _hadamard(block), bias
        rows, scales = self._scaled(weight, self._weight_top)
        self._keep(rows.round_(), scales.flatten())

    def __call__(self, x: Tensor) -> Tensor:
        rows, scales = self._scaled(x, _TOP)
        y = self._product(rows)
        y = y.mul_(scales) if self._bias is None else torch.addcmul(self._bias, y, scales, out=y)
        return y.view(*x.shape[:-1], -1)

    def _scaled(self, x: Tensor, top: int) -> tuple[Tensor, Tensor]:
        """Its rows, turned and stretched to ±`top`, and the (rows, 1) factors that undo that."""
        rows = (x.reshape(-1, len(self._turn)) @ self._turn).view(-1, x.shape[-1])
        scales = torch.maximum(rows.amax(1, True), rows.amin(1, True).neg_())
        return rows.div_(scales.clamp_min_(1e-12).div_(top)), scales

    @abstractmethod
    def _keep(self, weight: Tensor, scales: Tensor) -> None:
        """`weight` holds whole numbers, which `scales` brings back to size."""

    @abstractmethod
    def _product(self, rows: Tensor) -> Tensor:
        """Of the weight and `rows`, once they are rounded."""


class OneDnnLinear(_Int8Linear):
    """The faster kernel, for processors with AVX-512 VNNI."""

    def _keep(self, weight: Tensor, scales: Tensor) -> None:
        self._weight, self._scales = weight.to(torch.int8).T, scales

    def _product(self, rows: Tensor) -> Tensor:
        sums = torch._int_mm(rows.round_().to(torch.int8), self._weight)
        return sums.view(torch.float32).copy_(sums).mul_(self._scales)  # in place: it is large


class FbgemmLinear(_Int8Linear):
    """For any processor with AVX2."""

    _weight_top = 96  # it adds pairs of products in 16 bits, which larger weights often overflow

    def _keep(self, weight: Tensor, scales: Tensor) -> None:
        zeros = torch.zeros(len(scales), dtype=torch.long)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of deprecation
            weight = torch._make_per_channel_quantized_tensor(
                weight.to(torch.int8), scales.double(), zeros, 0
            )
            self._packed = torch.ops.quantized.linear_prepack(weight, None)

    def _product(self, rows: Tensor) -> Tensor:
        product = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32
        return product(rows, 1.0, _TOP + 1, self._packed)


def _has_vnni() -> bool:
    """If oneDNN is told to do without, its sums overflow with no warning. So try one."""
    full = torch.full((32, 64), _TOP, dtype=torch.int8)
    is_vnni = torch.cpu._is_vnni_supported()
    return is_vnni and bool((torch._int_mm(full, full.T) == 64 * _TOP**2).all())


@cache
def _hadamard(size: int) -> Tensor:
    """(size, size) and orthogonal. The signs keep a constant input from becoming one channel."""
    pair = torch.tensor([[1.0, 1.0], [1.0, -1.0]])
    matrix = reduce(torch.kron, [pair] * (size.bit_length() - 1), torch.ones(1, 1))
    signs = 2 * torch.randint(2, (size, 1), generator=torch.Generator().manual_seed(0)) - 1
    return signs * matrix / size**0.5
