"""Our SmolVLM against transformers' own, and the 8-bit products against floats."""

import os
import subprocess
import sys

import pytest
import torch
from transformers import AutoConfig, AutoModelForImageTextToText

from tracecap.model.devices import Compute
from tracecap.vlm.decoder import Decoder
from tracecap.vlm.encoder import Connector, Encoder
from tracecap.vlm.linear import fastest_linear, float_linear
from tracecap.vlm.weights import open_weights

CPU = Compute(torch.device("cpu"), torch.float32)
KERNELS = pytest.mark.parametrize("few_rows", [False, True])


@pytest.fixture(scope="module")
def stock(tiny_vlm):
    config = AutoConfig.from_pretrained(tiny_vlm)
    config.vision_config.hidden_act = "gelu"  # the form that we compute
    model = AutoModelForImageTextToText.from_pretrained(tiny_vlm, config=config)
    return model.eval().requires_grad_(False)


@pytest.fixture(scope="module")
def decoder(tiny_vlm, stock):
    return Decoder(
        open_weights(tiny_vlm, CPU.device, CPU.dtype), stock.config.text_config, float_linear
    )


def random(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(sum(shape)))


def close(ours, theirs):
    torch.testing.assert_close(ours, theirs, atol=2e-4, rtol=1e-4)


def test_the_encoder_and_connector_are_transformers_own(tiny_vlm, stock):
    weights, pixels = open_weights(tiny_vlm, CPU.device, CPU.dtype), random(3, 64, 64)
    encoder = Encoder(weights, stock.config.vision_config, float_linear)
    patches = encoder.second_half(encoder.first_half(pixels))
    expected = stock.model.vision_model(pixel_values=pixels[None]).last_hidden_state
    close(patches, expected[0])
    tokens = Connector(weights, 4, float_linear)(patches.view(16, 16, -1))
    close(tokens, stock.model.connector(expected)[0])


def test_beams_that_share_a_cache_each_see_only_their_own_past(stock, decoder):
    prompts = torch.tensor([[5, 6, 7, 8], [9, 10, 11, 12], [13, 14, 15, 16]])

    def uncached(*rows):
        return stock(input_ids=torch.tensor(rows)).logits[:, -1]

    logits, cache = decoder.prefill(decoder.embed(prompts), room=6)
    close(logits[:, 0], uncached(*prompts.tolist()))
    cache = cache.kept(None, torch.tensor([0, 0, 1, 1, 2, 2]))
    _, cache = decoder.step(torch.tensor([[20, 21], [22, 23], [24, 25]]), cache)
    # The second picture is done. The first one's beams swap, and the third's both go on from 25.
    cache = cache.kept(torch.tensor([0, 2]), torch.tensor([1, 0, 5, 5]))
    logits, _ = decoder.step(torch.tensor([[30, 31], [32, 33]]), cache)
    first, _, third = prompts.tolist()
    rows = [*first, 21, 30], [*first, 20, 31], [*third, 25, 32], [*third, 25, 33]
    close(logits.flatten(0, 1), uncached(*rows))


@KERNELS
def test_products_survive_channels_that_dwarf_the_rest(few_rows):
    weight, bias, x = random(48, 96), random(48), random(2, 5, 96)
    weight[:, 3], x[..., 3] = 0, 40
    x[0, 0] *= 1000
    exact, got = x @ weight.T + bias, fastest_linear(CPU.device, few_rows=few_rows)(weight, bias)(x)
    step = x.abs().amax(-1, keepdim=True) / 127
    unturned = (x / step).round() * step @ weight.T + bias
    assert ((got - exact).norm(dim=-1) < 0.6 * (unturned - exact).norm(dim=-1)).all()


@KERNELS
def test_a_row_does_not_depend_on_its_batch(few_rows):
    linear = fastest_linear(CPU.device, few_rows=few_rows)(random(48, 96), None)
    x = random(7, 96) * torch.logspace(-2, 4, 7)[:, None]
    torch.testing.assert_close(linear(x), torch.cat([linear(row[None]) for row in x]))
    assert not linear(torch.zeros(1, 96)).any()


def test_products_are_right_on_a_processor_with_only_avx2():
    """A row times itself pairs the largest weights with the largest inputs, which can overflow."""
    script = """
import torch
from tracecap.vlm.linear import fastest_linear
torch.manual_seed(0)
make = fastest_linear(torch.device("cpu"), few_rows=False)
weight, x = torch.randn(256, 960), torch.randn(64, 960)
print(float((make(weight, None)(x) - x @ weight.T).norm() / (x @ weight.T).norm()))
for rows in torch.randn(512, 32), torch.randn(512, 33):
    print(float((make(rows, None)(rows).diag() / rows.square().sum(1) - 1).abs().max()))
"""
    limits = {"ONEDNN_MAX_CPU_ISA": "AVX2", "FBGEMM_ENABLE_INSTRUCTIONS": "AVX2"}
    errors = subprocess.check_output([sys.executable, "-c", script], env=os.environ | limits)
    assert [*map(float, errors.split())] == pytest.approx([0, 0, 0], abs=0.015)
