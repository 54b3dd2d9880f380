"""Batching, recovery and settings, with a detector that only reports each image's brightness."""

import subprocess
import sys
import threading

import numpy as np
import pytest
import torch
from PIL import Image

from tracecap.errors import TracecapError
from tracecap.pipeline.extractors import Extractor, batching, extractor
from tracecap.pipeline.extractors.settings import DetectorSettings


class Brightness(Extractor):
    size, longest = 32, 200

    def load(self, device, half):
        return Fake()


SMALL = Brightness(DetectorSettings())


class Fake:
    def __init__(self):
        self.fits, self.gain, self.boxes, self.batches = 8, 1.0, 1, []

    def __call__(self, pixels):
        assert pixels.is_contiguous(memory_format=torch.channels_last)
        self.batches.append(tuple(pixels.shape))
        if len(pixels) > self.fits:
            raise torch.OutOfMemoryError
        boxes = torch.tensor([[0.0, 0.0, 1.0, 1.0]])[: self.boxes]
        return [(boxes, self.gain * image.mean().expand(len(boxes), 1)) for image in pixels]


@pytest.fixture
def fake(monkeypatch):
    batching.load_detector.cache_clear()
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    (loaded := batching.load_detector(SMALL)).batch_size = 8
    return loaded.network


def pictures(folder, sizes):
    """Picture i is named i, and is that bright."""
    paths = [folder / f"{i}.png" for i in range(len(sizes))]
    for i, size in enumerate(sizes):
        Image.new("L", size, i).save(paths[i])
    return paths


def assert_each_has_its_own(outcomes, paths):
    found = sorted((int(path.stem), regions.features.item()) for path, regions in outcomes)
    assert found == [(i, i) for i in range(len(paths))]


def test_images_are_batched_by_shape_and_never_padded(fake, tmp_path):
    paths = pictures(tmp_path, [(64, 32), (32, 48), (128, 64)] * 5)
    assert_each_has_its_own(batching.detect(SMALL, paths), paths)
    assert sorted(fake.batches) == [(2, 3, 32, 64), (5, 3, 48, 32), (8, 3, 32, 64)]


def test_few_images_are_held_however_many_shapes_there_are(fake, tmp_path, monkeypatch):
    paths, decoded, outcomes = pictures(tmp_path, [(32 + i, 32) for i in range(150)]), [], []
    monkeypatch.setattr(
        batching, "load_image", lambda p: decoded.append(p) or Image.open(p).convert("RGB")
    )
    for outcome in batching.detect(SMALL, paths):
        assert len(decoded) - len(outcomes) <= batching.MAX_WAITING + batching.DECODE_AHEAD
        outcomes.append(outcome)
    assert_each_has_its_own(outcomes, paths)


def test_a_gpu_is_fed_by_all_the_cores_of_its_job(fake, tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "4")
    assert batching.Loaded(SMALL).decoders == 1
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    batching.load_detector(SMALL).decoders = batching.Loaded(SMALL).decoders
    together, load = threading.Barrier(4, timeout=60), batching.load_image
    monkeypatch.setattr(batching, "load_image", lambda path: (together.wait(), load(path))[1])
    paths = pictures(tmp_path, [(32, 32)] * 12)
    assert_each_has_its_own(batching.detect(SMALL, paths), paths)


def test_a_worker_that_cannot_use_its_gpu_stops(fake, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    with pytest.raises(TracecapError, match="was given a GPU"):
        batching.Loaded(SMALL)


def test_a_full_gpu_halves_the_batch_for_good(fake, tmp_path):
    fake.fits, paths = 3, pictures(tmp_path, [(32, 32)] * 13)
    assert_each_has_its_own(batching.detect(SMALL, paths), paths)
    assert [shape[0] for shape in fake.batches] == [8, 4, 2, 2, 2, 2, 2, 2, 1]


def test_a_gpu_too_full_for_one_image_is_an_error(fake, tmp_path):
    fake.fits = 0
    with pytest.raises(TracecapError, match=r"too little free memory for .*0\.png"):
        list(batching.detect(SMALL, pictures(tmp_path, [(32, 32)] * 3)))


def test_a_bad_image_is_reported_and_the_rest_go_on(fake, tmp_path):
    paths, bad = pictures(tmp_path, [(32, 32)] * 3), tmp_path / "bad.jpg"
    bad.write_text("not a picture")
    outcomes = dict(batching.detect(SMALL, [paths[0], bad, *paths[1:]]))
    assert outcomes.pop(bad).reason == "unreadable image"
    assert_each_has_its_own(outcomes.items(), paths)


def test_an_image_without_boxes_is_reported(fake, tmp_path):
    fake.boxes = 0
    [(_, outcome)] = batching.detect(SMALL, pictures(tmp_path, [(32, 32)]))
    assert outcome.reason == "no regions"


@pytest.mark.parametrize("gain", [7e4, np.nan])
def test_features_that_float16_cannot_hold_are_an_error(fake, tmp_path, gain):
    fake.gain = gain
    with pytest.raises(TracecapError, match=r"1\.png are not finite, or overflow float16"):
        list(batching.detect(SMALL, pictures(tmp_path, [(32, 32)] * 2)[1:]))


@pytest.mark.parametrize(
    ("size", "shape"), [((1, 1), (32, 32)), ((5000, 1), (200, 32)), ((2, 900), (32, 200))]
)
def test_specks_and_slivers_get_a_size_that_a_network_can_take(size, shape):
    assert SMALL.resized(*size) == shape


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"detector": "faster_rcnn"}, "Did you mean 'faster-rcnn'"),
        ({"regions": 0}, "regions must be a whole number, 1 or more, not 0"),
        ({"size": 8}, "size must be a whole number, 32 or more"),
        ({"proposals": "300"}, "proposals must be a whole number"),
        ({"detector": "detr", "architecture": "x"}, "Leave out architecture, which detr"),
        ({"detector": "grid", "regions": 36}, "Leave out regions, which grid"),
    ],
)
def test_wrong_settings_are_explained(fields, message):
    with pytest.raises(TracecapError, match=message):
        extractor.resolve(DetectorSettings(**fields))


def test_without_detectron2_the_user_is_told_both_ways_out(monkeypatch):
    for name in ("detectron2", "detectron2.config"):
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.delitem(sys.modules, "tracecap.pipeline.extractors.faster_rcnn", raising=False)
    with pytest.raises(TracecapError, match=r"conda-forge detectron2.*--detector detr"):
        extractor.resolve(DetectorSettings())


def test_the_driver_resolves_detr_without_torch(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "detr"}')
    (tmp_path / "model.safetensors").touch()
    script = """
import sys
from tracecap.pipeline.extractors.extractor import DetectorSettings, resolve
print(resolve(DetectorSettings("detr", sys.argv[1])).size, "torch" in sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True)
    assert printed == "800 False\n"
