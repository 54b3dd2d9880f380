"""With the trained facebook/detr-resnet-50, which is downloaded once."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from unittest import mock

import huggingface_hub
import numpy as np
import pytest
import skimage.data
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from torchvision.ops import box_convert, box_iou
from torchvision.transforms.functional import normalize, to_tensor

from tracecap.errors import TracecapError
from tracecap.pipeline.extractors.batching import detect, load_detector
from tracecap.pipeline.extractors.extractor import resolve
from tracecap.pipeline.extractors.settings import DetectorSettings

SMALL = DetectorSettings("detr", size=320)
CAT = [0.5, 0.5, 1.0, 1.0]


@pytest.fixture(scope="module", autouse=True)
def on_the_cpu():
    """A GPU rounds more coarsely than these comparisons allow."""
    with mock.patch("tracecap.pipeline.extractors.batching.uses_gpu", return_value=False):
        yield


@pytest.fixture(scope="module")
def extractor():
    try:
        return resolve(SMALL)
    except TracecapError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))


@pytest.fixture(scope="module")
def photo(tmp_path_factory):
    """A cat in the lower right quarter, at the size that the detector sees."""
    path = tmp_path_factory.mktemp("photo") / "cat.png"
    picture = Image.new("RGB", (480, 320), "white")
    picture.paste(Image.fromarray(skimage.data.chelsea()).resize((240, 160)), (240, 160))
    picture.save(path)
    return path


@pytest.fixture(scope="module")
def regions(extractor, photo):
    return dict(detect(extractor, [photo]))[photo]


def test_the_best_box_is_the_cat(regions):
    assert (regions.boxes.shape, regions.features.shape) == ((100, 4), (100, 2048))
    assert box_iou(torch.from_numpy(regions.boxes[:1]), torch.tensor([CAT])) > 0.8


def test_boxes_are_the_models_own_and_row_i_is_the_mean_under_box_i(extractor, photo, regions):
    model = load_detector(extractor).network.model
    pixels = normalize(to_tensor(Image.open(photo)), [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    with torch.no_grad():
        output = model(pixels[None])
        feature_map = model.model.backbone.model(pixels[None])[-1]
    order = output.logits[0].softmax(1)[:, :-1].amax(1).argsort(descending=True)
    boxes = box_convert(output.pred_boxes[0, order], "cxcywh", "xyxy").clamp(0, 1)
    np.testing.assert_allclose(regions.boxes, boxes, atol=1e-4)
    for box, features in zip(regions.boxes, regions.features, strict=True):
        np.testing.assert_allclose(features, mean_under(feature_map, box), rtol=2e-3, atol=2e-3)


def mean_under(feature_map, box):
    """The mean of evenly spread bilinear samples, about one to a cell."""
    axes = []
    for start, stop, cells in zip(box[:2], box[2:], feature_map.shape[:1:-1], strict=True):
        samples = int(np.ceil((stop - start) * cells))
        axes.append(start + (torch.arange(samples) + 0.5) * (stop - start) / samples)
    grid = 2 * torch.cartesian_prod(*axes)[None, None] - 1
    sampled = torch.nn.functional.grid_sample(
        feature_map, grid, padding_mode="border", align_corners=False
    )
    return sampled.mean(dim=(0, 2, 3))


def test_batch_mates_change_nothing(extractor, photo, regions, tmp_path, monkeypatch):
    Image.open(photo).rotate(180).save(tmp_path / "mate.png")
    monkeypatch.setattr(load_detector(extractor), "batch_size", 2)
    together = dict(detect(extractor, [tmp_path / "mate.png", photo]))[photo]
    np.testing.assert_allclose(together.boxes, regions.boxes, atol=1e-4)
    np.testing.assert_allclose(together.features, regions.features, rtol=2e-3, atol=2e-3)


@pytest.mark.parametrize("size", [(1, 1), (4000, 3)])
def test_specks_and_slivers_get_all_their_boxes(extractor, tmp_path, size):
    Image.new("RGB", size, "teal").save(tmp_path / "a.png")
    [(_, found)] = detect(extractor, [tmp_path / "a.png"])
    assert found.boxes.shape == (100, 4) and found.boxes.min() >= 0 and found.boxes.max() <= 1


def test_fewer_regions_are_the_best_ones_and_more_are_refused(extractor, photo, regions):
    [(_, few)] = detect(resolve(replace(SMALL, regions=10)), [photo])
    assert np.array_equal(few.features, regions.features[:10])
    with pytest.raises(TracecapError, match="gives 100 boxes"):
        resolve(replace(SMALL, regions=101))


def test_cached_weights_need_no_network_and_a_failed_download_is_explained(extractor, monkeypatch):
    def offline(*args, **keywords):
        raise ConnectionError("no network")

    monkeypatch.setattr(huggingface_hub, "model_info", offline)
    assert vars(resolve(SMALL)) == vars(extractor)
    with pytest.raises(TracecapError, match=r"not download .*\(no network\).*give its folder"):
        resolve(replace(SMALL, weights="someone/another-detr"))


def test_a_folder_is_all_that_it_needs_and_it_loads_in_silence(extractor, photo, tmp_path):
    folder = tmp_path / "detr"
    folder.mkdir()
    for name in ["config.json", "model.safetensors"]:
        (folder / name).symlink_to(extractor.checkpoint.with_name(name))
    assert resolve(replace(SMALL, weights=str(folder))).identity == extractor.identity
    script = """
import os, sys
from pathlib import Path
# Offline mode would hide a request whose failure is ignored. On a compute node, that can hang.
sys.addaudithook(lambda event, _: event in ("socket.getaddrinfo", "socket.connect") and os._exit(1))
from tracecap.pipeline.extractors import batching, extractor
settings = extractor.DetectorSettings("detr", sys.argv[1], size=64)
[(_, regions)] = batching.detect(extractor.resolve(settings), [Path(sys.argv[2])])
print(regions.features.shape)
"""
    no_hub = {**os.environ, "HF_HUB_OFFLINE": "0", "HF_HUB_CACHE": str(tmp_path / "empty")}
    command = [sys.executable, "-c", script, folder, photo]
    done = subprocess.run(command, capture_output=True, text=True, env=no_hub)
    assert (done.stdout, done.stderr) == ("(100, 2048)\n", "")


def test_weights_that_do_not_fit_are_refused(extractor, photo, tmp_path):
    tensors = load_file(extractor.checkpoint)
    del tensors["bbox_predictor.layers.0.bias"]
    tensors["class_labels_classifier.bias"] = torch.zeros(3)
    save_file(tensors, tmp_path / "model.safetensors")
    shutil.copy(extractor.checkpoint.with_name("config.json"), tmp_path)
    settings = replace(SMALL, weights=str(tmp_path))
    with pytest.raises(TracecapError, match=r"1 missing \(first bbox.*1 misshapen \(first class"):
        list(detect(resolve(settings), [photo]))
    os.truncate(tmp_path / "model.safetensors", 1000)
    with pytest.raises(TracecapError, match="download it again"):
        list(detect(resolve(settings), [photo]))


def test_a_folder_of_something_else_is_refused(tmp_path):
    settings = replace(SMALL, weights=str(tmp_path))
    with pytest.raises(TracecapError, match=r"has no config\.json"):
        resolve(settings)
    (tmp_path / "model.safetensors").touch()
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(TracecapError, match="is not a DETR"):
        resolve(settings)
