"""Residual blocks of timm and detectron2, rebuilt from faster convolutions."""

from collections.abc import Sequence

from torch import Tensor, nn

from tracecap.pipeline.extractors.cpu.convolution import Convolution
from tracecap.pipeline.extractors.cpu.winograd import Winograd

WINOGRAD_CHANNELS = range(128, 1025)
"""With fewer, its transforms cost what it saves. With more, its weights take too much memory."""
_BLOCKS = ("BasicBlock", "Bottleneck", "BottleneckBlock")
_PLAIN_PARTS = ("Conv2d", "Identity", "ReLU", "Sequential")


class Block(nn.Module):
    """Without a projection on its shortcut, it overwrites its input."""

    def __init__(self, convs: Sequence[nn.Conv2d], shortcut: nn.Module, tile: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(*(with_relu(conv, tile) for conv in convs[:-1]))
        self.last, self.shortcut = Convolution(convs[-1], relu=True), shortcut

    def forward(self, x: Tensor) -> Tensor:
        return self.last(self.branch(x), self.shortcut(x))


def rebuild_blocks(model: nn.Module, tile: int = 0) -> None:
    """Once its batch norms are folded. Blocks that have other parts stay as they are.

    `tile` is Winograd's, which pays only on large maps, or on many at once. 0 does without it.
    """
    for name, block in list(model.named_modules()):
        if is_plain_block(block):
            convs = [part for own, part in block.named_children() if own.startswith("conv")]
            projections = [part for part in block.modules() if isinstance(part, nn.Conv2d)]
            shortcut = [Convolution(part) for part in projections if part not in convs]
            model.set_submodule(name, Block(convs, nn.Sequential(*shortcut), tile))


def is_plain_block(module: nn.Module) -> bool:
    own, *parts = (type(each).__name__ for each in module.modules())
    return own in _BLOCKS and all(part in _PLAIN_PARTS for part in parts)


def with_relu(conv: nn.Conv2d, tile: int) -> nn.Module:
    geometry = *conv.kernel_size, *conv.stride, *conv.dilation, conv.groups
    wide = conv.in_channels == conv.out_channels and conv.in_channels in WINOGRAD_CHANNELS
    suits = wide and geometry == (3, 3, 1, 1, 1, 1, 1)
    return Winograd(conv, tile) if tile and suits else Convolution(conv, relu=True)
