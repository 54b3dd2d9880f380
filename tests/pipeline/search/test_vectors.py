import numpy as np
import pytest
import torch
from PIL import Image
from transformers import AutoTokenizer, SiglipModel

from tracecap.pipeline.search import towers, vectors
from tracecap.pipeline.search.vectors import query_vector, visible_part
from tracecap.vlm.linear import float_linear


@pytest.mark.parametrize("side", [4, 6])
def test_the_towers_agree_with_transformers(search_models, monkeypatch, side):
    monkeypatch.setattr(towers, "fastest_linear", lambda *_, **__: float_linear)
    folder, text = search_models[0], "a barn"
    levels = np.random.default_rng(0).integers(0, 256, (8 * side, 8 * side, 3), np.uint8)
    padded = {"padding": "max_length", "max_length": 32, "return_tensors": "pt"}
    with torch.no_grad():
        stock = SiglipModel.from_pretrained(folder)(
            AutoTokenizer.from_pretrained(folder)(text, **padded).input_ids,
            torch.tensor(levels).permute(2, 0, 1)[None] / 127.5 - 1,
            interpolate_pos_encoding=True,
        )
    seen = towers.PictureTower(folder)(Image.fromarray(levels), (side, side))
    read = (tower := towers.TextTower(folder))(text.upper())
    np.testing.assert_allclose(seen, stock.image_embeds[0], atol=2e-3)
    np.testing.assert_allclose(read, stock.text_embeds[0], atol=2e-3)
    assert tower.log_odds(seen @ read) == pytest.approx(stock.logits_per_text.item(), abs=0.05)


def test_a_window_pools_its_own_four_patches(search_models):
    tower, picture = towers.PictureTower(search_models[0]), Image.radial_gradient("L")
    picture = picture.crop((0, 0, 200, 150)).convert("RGB")
    whole, *windows = tower.windows(picture)
    np.testing.assert_allclose(whole, tower(picture), atol=1e-5)
    top_right = tower._pooled(tower.patches(picture)[[2, 3, 6, 7]])
    assert len(windows) == 4
    np.testing.assert_allclose(windows[1], top_right[0], atol=1e-5)


@pytest.mark.parametrize(
    ("query", "visible"),
    [
        ("Market day, Santa Fe, New Mexico, 1938", "Market day"),
        ("Leeds, England. Cows (dairy) in a yard", "Cows in a yard"),
        ("Old mill near Fond du Lac", "Old mill"),
        ("Barns, cows and pigs", "Barns, cows and pigs"),
        ("Tourists at the Eiffel Tower", "Tourists at the Eiffel Tower"),
        ("Children On A Porch", ""),
    ],
)
def test_names_and_dates_are_told_from_what_is_seen(query, visible):
    assert visible_part(query) == visible


@pytest.mark.parametrize("query", ["Barn", "caf\udce9", "()", "A " * 100_000], ids=range(4))
def test_any_query_has_a_vector(search_models, query):
    vector = query_vector(towers.TextTower(search_models[0]), query)
    assert np.linalg.norm(vector) == pytest.approx(1)


def test_the_best_window_counts_for_a_quarter_within_the_shortlist(monkeypatch):
    monkeypatch.setattr(vectors, "_SHORTLIST", 2)
    wholes = np.array([[0.4, 0], [0.0, 0], [0.3, 0]])
    windows = np.array([[[0, 0], [0, 127]], [[127, 0], [0, 0]], [[0, 0], [127, 0]]], np.int8)
    assert vectors.fits(np.array([1.0, 0]), wholes, windows) == pytest.approx([0.3, 0, 0.475])
