"""Matrix products for inference: in floats, or on an x86 CPU in 8-bit integers.

Integers are about three times as fast there, in a quarter of the memory. Each token and each
output has a scale of its own, so a caption does not depend on what else is in its batch. A few
channels are far larger than the rest, and would use up the 8 bits. So both sides are first turned
by one Hadamard matrix, which spreads those channels out and leaves the product as it was.
"""

import platform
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
_TOP, _ZERO = 127, 128  # inputs are unsigned
_TINY = torch.tensor(1e-20)


def float_linear(weight: Tensor, bias: Tensor | None) -> Linear:
    return partial(F.linear, weight=weight, bias=bias)


def fastest_linear(device: torch.device, *, few_rows: bool) -> MakeLinear:
    if device.type == "cpu" and _has_vnni() and not few_rows:
        return OneDnnLinear
    if device.type == "cpu" and "fbgemm" in torch.backends.quantized.supported_engines:
        return FbgemmLinear
    return float_linear


class _Int8Linear(ABC):
    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        block = min(_BLOCK, weight.shape[1] & -weight.shape[1])  # a power of two that divides it
        self._turn, self._bias = _hadamard(block), bias
        rows, scales = self._scaled(weight, self._weight_sizes)
        self._keep(rows.round_(), scales.flatten())

    def __call__(self, x: Tensor) -> Tensor:
        rows, scales = self._scaled(x, torch.abs)
        y = self._product(rows)
        y = y.mul_(scales) if self._bias is None else torch.addcmul(self._bias, y, scales, out=y)
        return y.view(*x.shape[:-1], -1)

    def _scaled(self, x: Tensor, sizes: Callable[[Tensor], Tensor]) -> tuple[Tensor, Tensor]:
        """Its rows, turned and stretched until `sizes` reach 127, and (rows, 1) to undo that."""
        rows = (x.reshape(-1, len(self._turn)) @ self._turn).view(-1, x.shape[-1])
        scales = torch.add(_TINY, sizes(rows).amax(1, True), alpha=1 / _TOP)
        return rows.div_(scales), scales

    def _weight_sizes(self, rows: Tensor) -> Tensor:
        return rows.abs()

    @abstractmethod
    def _keep(self, weight: Tensor, scales: Tensor) -> None:
        """`weight` holds whole numbers, which `scales` brings back to size."""

    @abstractmethod
    def _product(self, rows: Tensor) -> Tensor:
        """Of the weight and `rows`, once they are rounded."""


class OneDnnLinear(_Int8Linear):
    """The faster kernel on many rows, for processors with VNNI."""

    def _keep(self, weight: Tensor, scales: Tensor) -> None:
        packed = torch.ops.onednn.qlinear_prepack(weight.to(torch.int8), None)
        self._weight = packed, scales, torch.zeros(len(scales), dtype=torch.long)

    def _product(self, rows: Tensor) -> Tensor:
        # By way of int16, which torch converts to in vectors. The half makes the cast round.
        unsigned = rows.add_(_ZERO + 0.5).to(torch.int16).to(torch.uint8)
        return torch.ops.onednn.qlinear_pointwise(
            unsigned, 1.0, _ZERO, *self._weight, None, 1.0, 0, torch.float32, "none", [], ""
        )


class FbgemmLinear(_Int8Linear):
    """For any processor with AVX2."""

    def _weight_sizes(self, rows: Tensor) -> Tensor:
        """Without VNNI it adds each pair of products in 16 bits, so a pair's sum must fit in 8."""
        sizes, pair_sums = rows.abs(), rows[:, :-1:2] + rows[:, 1::2]
        sizes[:, 1::2].clamp_(min=pair_sums.abs_())
        return sizes

    def _keep(self, weight: Tensor, scales: Tensor) -> None:
        zeros = torch.zeros(len(scales), dtype=torch.long)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of deprecation
            weight = torch._make_per_channel_quantized_tensor(
                weight.to(torch.int8), scales.double(), zeros, 0
            )
            self._packed = torch.ops.quantized.linear_prepack(weight, None)
        self._kernel = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32.default

    def _product(self, rows: Tensor) -> Tensor:
        return self._kernel(rows, 1.0, _ZERO, self._packed)


@cache
def _has_vnni() -> bool:
    """Without those instructions, oneDNN's sums overflow and it does not say so. So try one."""
    if not (torch.backends.mkldnn.is_available() and platform.machine() in ("x86_64", "AMD64")):
        return False
    full = torch.ones(64, _BLOCK) @ _hadamard(_BLOCK).T  # all at the top, once they are turned
    return torch.allclose(OneDnnLinear(full, None)(full), full @ full.T, rtol=0.01)


@cache
def _hadamard(size: int) -> Tensor:
    """(size, size) and orthogonal. The signs keep a constant input from becoming one channel."""
    pair = torch.tensor([[1.0, 1.0], [1.0, -1.0]])
    matrix = reduce(torch.kron, [pair] * (size.bit_length() - 1), torch.ones(1, 1))
    signs = 2 * torch.randint(2, (size, 1), generator=torch.Generator().manual_seed(0)) - 1
    return signs * matrix / size**0.5
