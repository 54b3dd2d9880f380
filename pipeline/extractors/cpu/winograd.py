"""Winograd's 3 × 3 convolution (Lavin and Gray, 2016): Y = Aᵀ[(G g Gᵀ) ⊙ (Bᵀ d B)]A.

An m × m tile of the output takes n² products for each pair of channels, where n = m + 2, in place
of 9m². That is 4 times fewer at m = 4, and 5.4 times fewer at m = 7. Here a tile is flattened, so
each transform is one matrix. B: images. T: tiles. C: channels.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad


class Winograd(nn.Module):
    """A convolution that keeps a map's sides and its number of channels, and the ReLU after it."""

    def __init__(self, conv: nn.Conv2d, tile: int) -> None:
        super().__init__()
        assert conv.bias is not None
        self.tile, self.bias = tile, conv.bias
        at, g, bt = _transforms(tile)
        self.at, g, self.bt, self.bt_inside = map(_for_both_sides, (at, g, bt, bt[:, 1:-1]))
        kernels = conv.weight.detach().permute(2, 3, 1, 0)
        self.weights = (g @ kernels.reshape(9, -1)).view(-1, *kernels.shape[2:])  # (n², C, C)

    def forward(self, x: Tensor) -> Tensor:
        (images, channels, height, width), m = x.shape, self.tile
        rows, columns = -(-height // m), -(-width // m)
        points = self._points(x, rows, columns)
        for point, weight in zip(points.unflatten(1, (-1, channels)), self.weights, strict=True):
            point.copy_(_product(point, weight))
        tiles = _product(self.at, points).view(m, m, images, rows, columns, channels)
        y = tiles.permute(2, 3, 0, 4, 1, 5).reshape(images, rows * m, columns * m, channels)
        y = y[:, :height, :width].contiguous()
        return y.add_(self.bias).relu_().permute(0, 3, 1, 2)

    def _points(self, x: Tensor, rows: int, columns: int) -> Tensor:
        """Bᵀ d B of every tile of `x` (B, C, H, W), as (n², T·C)."""
        (height, width), m, n = x.shape[2:], self.tile, self.tile + 2
        if height == width == m:  # one tile, whose border is all padding
            return _product(self.bt_inside, x.permute(2, 3, 0, 1).reshape(m * m, -1))
        x = pad(x, (1, columns * m - width + 1, 1, rows * m - height + 1))
        tiles = x.unfold(2, n, m).unfold(3, n, m).permute(4, 5, 0, 2, 3, 1)
        return _product(self.bt, tiles.reshape(n * n, -1))


def _product(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right`, on oneDNN."""
    return torch.ops.mkldnn._linear_pointwise(left, right.contiguous().T, None, "none", [], "")


def _transforms(tile: int) -> tuple[Tensor, Tensor, Tensor]:
    """Aᵀ (m, n), G (n, 3) and Bᵀ (n, n), by Toom-Cook: evaluate polynomials, and interpolate.

    The points are tangents of evenly spaced angles, which round less than the usual integers.
    """
    n = tile + 2
    angles = torch.arange(n, dtype=torch.float64)[:, None] * torch.pi / n

    def values(terms: int) -> Tensor:
        powers = torch.arange(terms)
        return angles.sin() ** powers * angles.cos() ** powers.flip(0)

    return values(tile).T, values(3), values(n).inverse().T


def _for_both_sides(matrix: Tensor) -> Tensor:
    """The matrix that makes M X Mᵀ of a flattened X."""
    return torch.kron(matrix.contiguous(), matrix.contiguous()).float()
