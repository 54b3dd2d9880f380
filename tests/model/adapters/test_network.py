"""The packed, adapted network against stock transformers and peft, a sentence at a time."""

import numpy as np
import pytest
import torch
from peft import LoraConfig, inject_adapter_in_model
from transformers import AutoModelForImageTextToText, AutoProcessor

from tracecap.model.adapters.network import cell_shares
from tracecap.model.adapters.packing import pointed_at, views_of
from tracecap.model.data.loader import stream
from tracecap.model.devices import Compute
from tracecap.model.steering.describer import around_picture
from tracecap.model.text.subwords import SHIFT
from tracecap.model.training.preparation import prepare
from tracecap.model.training.request import TrainRequest
from tracecap.model.training.trainer import training_batches
from tracecap.vlm.decoder import Decoder
from tracecap.vlm.linear import float_linear
from tracecap.vlm.weights import merged, open_weights

CPU = Compute.local("cpu")


def first_batch(adapted, **settings):
    settings |= {"train.batch_size": 6, "train.device": "cpu", "train.precision": "float32"}
    job = prepare(
        TrainRequest(store=adapted / "store", preset="pretrained-small", settings=settings)
    )
    [(batch, _)] = stream(training_batches(job, CPU), range(1), CPU.device)
    return job, batch.map(torch.clone)


def randomised(model):
    torch.manual_seed(0)
    for name, weight in model.named_parameters():
        if "lora_B" in name:
            torch.nn.init.normal_(weight, std=0.1)
    return model


@torch.no_grad()
@pytest.mark.parametrize("trained", [False, True])
def test_each_sentence_gets_the_logits_that_it_would_alone(adapted, tiny_vlm, trained):
    """Untrained, they are the frozen model's. Trained, they are peft's, and the merged weights'."""
    job, batch = first_batch(adapted, **{"model.trace": False})
    ours, stock = job.run.new_model(), AutoModelForImageTextToText.from_pretrained(tiny_vlm)
    adapters = (
        {f"model.{k}": v for k, v in randomised(ours).state_dict().items()} if trained else {}
    )
    if trained:
        names = {name.partition(".lora_")[0] for name in adapters if ".lora_" in name}
        inject_adapter_in_model(LoraConfig(r=8, lora_alpha=16, target_modules=names), stock)
        stock.load_state_dict(adapters, strict=False)
    weights = merged(open_weights(tiny_vlm, CPU.device, CPU.dtype), adapters)
    decoder = Decoder(weights, stock.config.text_config, float_linear)
    before, after = around_picture(AutoProcessor.from_pretrained(tiny_vlm), "", of_box=False)
    logits, views = ours(batch).logits[..., SHIFT:], views_of(batch, reads_trace=False)
    assert max(len(view.answers) for view in views) > 1

    for view in views:
        picture = stock.model.connector.modality_projection(
            batch.scene.features[view.scene].float()
        )
        for caption, _, places in view.answers:
            said = (batch.tokens[caption, places[:-1]] - SHIFT).tolist()
            first, last = (decoder.embed(torch.tensor(ids)) for ids in (before, after + said))
            inputs = torch.cat([first, picture, last])[None]
            expected = stock(inputs_embeds=inputs).logits[0, -len(places) :]
            close = {"atol": 2e-3, "rtol": 1e-3}
            torch.testing.assert_close(logits[caption, places], expected, **close)
            torch.testing.assert_close(decoder.prefill(inputs, 0)[0][0, 0], expected[-1], **close)


@torch.no_grad()
def test_a_traced_sentence_attends_only_to_the_cells_under_its_trace(adapted):
    job, batch = first_batch(adapted)
    attention = job.run.new_model()(batch).attention
    views = views_of(batch, reads_trace=True)
    assert all(view.box for view in views)
    for view in views:
        outside = cell_shares(view.box, 1, 16)[0] == 0
        for caption, _, places in view.answers:
            torch.testing.assert_close(attention[caption, places].sum(1), torch.ones(len(places)))
            assert outside.any()
            assert not attention[caption, places][:, outside].any()


def test_every_subword_of_a_noun_takes_its_target(adapted):
    """This tokenizer spells a capitalised word letter by letter."""
    job, _ = first_batch(adapted)
    vocabulary, narrative = job.run.vocabulary, job.training.narratives[0]
    spelt = vocabulary.spell(["tall", "cat", "."])
    assert [place for _, place in spelt] == [0] * 5 + [1, -1]
    sample = job.training.read_shard(narrative["shard"])[int(narrative["row"])]
    pieces = [vocabulary.tokens[token] for token in sample.tokens]
    assert pieces[:2] + pieces[3:4] == ["Ġ", "A", "."]
    assert sample.token_target[:4].tolist() == [-1, -1, 3, -1]  # of "There is a cat."


def test_the_way_to_a_thing_is_not_part_of_its_box():
    windows = np.array([[0, 0, 0.6, 0.6, 0], *[[0.5, 0.5, 0.8, 0.9, 0]] * 9])
    assert pointed_at(windows) == pytest.approx((0.5, 0.5, 0.8, 0.9))
    assert pointed_at(np.ones((1, 5))) == pytest.approx((0.88, 0.88, 1, 1))


def test_a_zoomed_token_is_spread_over_the_cells_that_it_lies_on():
    assert cell_shares((0.25, 0, 0.75, 0.5), 1, 4).tolist() == [[0.5, 0.5, 0, 0]]
