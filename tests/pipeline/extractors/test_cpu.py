"""The CPU's rebuilt convolutions against PyTorch's own. test_faster_rcnn.py has whole detectors."""

import pytest
import timm
import torch
from torch import nn

from tracecap.pipeline.extractors.batch_norms import fold_batch_norms
from tracecap.pipeline.extractors.cpu.blocks import Block, rebuild_blocks
from tracecap.pipeline.extractors.cpu.convolution import Convolution, has_onednn
from tracecap.pipeline.extractors.cpu.winograd import Winograd

pytestmark = pytest.mark.skipif(not has_onednn(torch.device("cpu")), reason="needs an x86 CPU")


@pytest.fixture(autouse=True)
def frozen():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def maps(*shape):
    return torch.randn(shape).contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize(
    ("tile", "shape"),
    [(7, (20, 7, 7)), (7, (2, 14, 9)), (4, (1, 21, 18)), (4, (3, 4, 4)), (4, (1, 1, 2))],
)
def test_winograd_is_a_convolution_to_well_within_a_stores_rounding(tile, shape):
    conv, x = nn.Conv2d(256, 256, 3, padding=1), maps(shape[0], 256, *shape[1:])
    plain = conv(x).relu()
    error, stored = (Winograd(conv, tile)(x) - plain).abs(), (plain.half() - plain).abs()
    assert error.max() < stored.max() and error.mean() < stored.mean() / 5


def test_a_convolution_gives_the_same_bits_whatever_shapes_it_met_before():
    conv, x = nn.Conv2d(128, 256, 1), maps(1, 128, 30, 40)
    used = Convolution(conv)
    used(maps(4, 128, 2, 2))
    assert torch.equal(used(x), Convolution(conv)(x))
    torch.testing.assert_close(used(x), conv(x))


@pytest.mark.parametrize(
    ("block", "settings", "rebuilt"),
    [
        ("BasicBlock", {}, 5),
        ("Bottleneck", {}, 5),
        ("Bottleneck", {"cardinality": 4, "base_width": 32, "output_stride": 16}, 5),
        ("Bottleneck", {"avg_down": True}, 2),
        ("Bottleneck", {"act_layer": nn.SiLU}, 0),
        ("BasicBlock", {"block_args": {"attn_layer": "se"}}, 0),
    ],
)
def test_a_resnet_is_the_same_with_its_plain_blocks_rebuilt(block, settings, rebuilt):
    shape = {"layers": (1, 2, 1, 1), "channels": (16, 16, 32, 32), "zero_init_last": False}
    model = timm.models.ResNet(getattr(timm.models.resnet, block), **shape, **settings).eval()
    for norm in model.modules():
        if isinstance(norm, nn.BatchNorm2d):
            norm.running_mean.normal_(0, 0.1)
    plain = model.forward_features(x := maps(2, 3, 64, 48))
    fold_batch_norms(model)
    rebuild_blocks(model)
    assert sum(isinstance(module, Block) for module in model.modules()) == rebuilt
    torch.testing.assert_close(model.forward_features(x), plain, rtol=1e-4, atol=1e-4)
