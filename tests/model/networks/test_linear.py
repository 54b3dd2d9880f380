"""Products on oneDNN against PyTorch's own."""

from unittest import mock

import pytest
import torch
from models import FAMILIES, batch_of, criterion_of, random_model, random_samples

from tracecap.model.networks import linear

pytestmark = pytest.mark.skipif(not linear._ONEDNN, reason="needs an x86 CPU")


@pytest.fixture
def products():
    with mock.patch.object(linear, "_linear", wraps=linear._linear) as spy:
        yield spy


@pytest.mark.parametrize("family", ["loopcag", "tracecap"])
def test_a_models_losses_and_gradients_are_the_same(family, products, monkeypatch):
    def learnt():
        config = FAMILIES[family].changed({"model.dropout": 0.1})
        model, batch = random_model(config).train(), batch_of(random_samples(5, proper=True))
        losses = criterion_of(config)(model(batch), batch)
        losses["total"].backward()
        return losses | {name: weight.grad for name, weight in model.named_parameters()}

    plain = learnt()
    assert not products.called
    monkeypatch.setattr(linear, "_LARGE", 0)
    torch.testing.assert_close(learnt(), plain, rtol=1e-4, atol=1e-5)
    assert products.called


def test_a_large_product_repeats_to_the_bit_as_a_resumed_run_needs(products):
    layer, x = linear.Linear(768, 768), torch.randn(2, 150, 768, requires_grad=True)
    first, second = (torch.autograd.grad(layer(x).square().sum(), [x, layer.weight]) for _ in "12")
    assert products.call_count == 6 and all(map(torch.equal, first, second))


def test_a_large_product_in_inference_and_under_autocast():
    layer, x = linear.Linear(768, 768), torch.randn(300, 768)
    with torch.inference_mode():
        torch.testing.assert_close(layer(x), x @ layer.weight.T + layer.bias)
        with torch.autocast("cpu", torch.bfloat16):
            assert layer(x).dtype == torch.bfloat16
