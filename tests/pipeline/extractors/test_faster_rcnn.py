import json
import os
import pickle
import shutil
import subprocess
import sys
from collections import OrderedDict
from dataclasses import replace
from pathlib import Path
from unittest import mock
from urllib.error import URLError

import numpy as np
import pytest
import skimage.data
import torch
from checkpoints import TINY, require_detectron2, tiny_faster_rcnn
from PIL import Image
from safetensors.torch import save_file
from torchvision.ops import nms

from tracecap.errors import TracecapError
from tracecap.pipeline.extractors.batching import detect, load_detector
from tracecap.pipeline.extractors.cpu import blocks
from tracecap.pipeline.extractors.extractor import resolve
from tracecap.pipeline.extractors.settings import DetectorSettings

require_detectron2()

from detectron2.config import get_cfg  # noqa: E402
from detectron2.engine import DefaultPredictor  # noqa: E402
from detectron2.structures import Boxes  # noqa: E402

from tracecap.pipeline.extractors import detectron2_zoo as zoo  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:torch.meshgrid")

NARROW = {**TINY, "ROI_BOX_HEAD": {"FC_DIM": 48}}
PYRAMID = {**NARROW, "ANCHOR_GENERATOR": {}, "FPN": {"OUT_CHANNELS": 16}}


def c4(part, **settings):
    return "Base-RCNN-C4.yaml", {**TINY, part: {**TINY[part], **settings}}


FAMILIES = {
    "C4": ("Base-RCNN-C4.yaml", TINY),
    "C4 with the zoo's bins": c4("ROI_BOX_HEAD", POOLER_RESOLUTION=14),
    "C4 as Detectron 1 pooled": c4("ROI_BOX_HEAD", POOLER_TYPE="ROIAlign", POOLER_SAMPLING_RATIO=2),
    "C4 of a ResNeXt": c4("RESNETS", NUM_GROUPS=2, STRIDE_IN_1X1=False),
    "DC5": ("Base-RCNN-DilatedC5.yaml", NARROW),
    "FPN": ("Base-RCNN-FPN.yaml", PYRAMID),
    "cascade": ("Misc/cascade_mask_rcnn_R_50_FPN_1x.yaml", PYRAMID),
}


@pytest.fixture(scope="module", autouse=True)
def on_the_cpu():
    """A GPU rounds more coarsely than these comparisons allow."""
    with mock.patch("tracecap.pipeline.extractors.batching.uses_gpu", return_value=False):
        yield


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return tiny_faster_rcnn(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="module")
def photo(tmp_path_factory):
    path = tmp_path_factory.mktemp("photo") / "coffee.png"
    Image.fromarray(skimage.data.coffee()).save(path)
    return path


def regions_of(settings, path):
    [(_, regions)] = detect(resolve(settings), [path])
    return regions


def tensors_of(settings):
    return torch.load(settings.weights)["model"]


def stock_run(settings, path):
    """Run detectron2's own predictor, and note what passes between its modules."""
    config = get_cfg()
    config.merge_from_file(settings.architecture)
    config.merge_from_list(["MODEL.WEIGHTS", settings.weights, "MODEL.DEVICE", "cpu"])
    config.MODEL.MASK_ON = False
    config.MODEL.RPN.POST_NMS_TOPK_TEST = settings.proposals or 1000
    predictor, seen = DefaultPredictor(config), {}
    heads = predictor.model.roi_heads
    last = heads.box_predictor
    last = last[0] if isinstance(last, torch.nn.ModuleList) else last
    heads.register_forward_pre_hook(lambda _, x: seen.update(maps=x[1], proposals=x[2][0]))
    last.register_forward_hook(lambda _, x, y: seen.update(features=x[0], predictions=y))
    predictor(np.asarray(Image.open(path))[:, :, ::-1])
    return {**seen, "heads": heads, "predictor": last}


def ranked_by_plain_loops(predictor, predictions, proposals):
    scores = predictor.predict_probs(predictions, [proposals])[0]
    refined = predictor.predict_boxes(predictions, [proposals])[0].split(4, dim=1)
    best = [0.0] * len(proposals)
    for k in range(scores.shape[1] - 1):
        boxes = Boxes(refined[k % len(refined)].clone())
        boxes.clip(proposals.image_size)
        for i in nms(boxes.tensor, scores[:, k], 0.5).tolist():
            best[i] = max(best[i], scores[i, k].item())
    return sorted(range(len(best)), key=lambda i: -best[i])


def sides(proposals):
    return torch.tensor(proposals.image_size[::-1] * 2)


@pytest.mark.parametrize(("family", "proposals"), [("C4", None), *((f, 150) for f in FAMILIES)])
def test_boxes_and_features_equal_those_of_detectron2(
    tmp_path, photo, family, proposals, monkeypatch
):
    monkeypatch.setattr(blocks, "WINOGRAD_CHANNELS", range(8, 1025))
    settings = replace(tiny_faster_rcnn(tmp_path, *FAMILIES[family]), proposals=proposals)
    regions, stock = regions_of(settings, photo), stock_run(settings, photo)
    best = ranked_by_plain_loops(stock["predictor"], stock["predictions"], stock["proposals"])[:100]
    boxes = stock["proposals"].proposal_boxes.tensor / sides(stock["proposals"])
    assert len(stock["proposals"]) > 100 and len(np.unique(regions.boxes, axis=0)) == 100
    assert (regions.boxes.dtype, regions.features.dtype) == (np.float32, np.float16)
    np.testing.assert_allclose(regions.boxes, boxes[best], atol=1e-5)
    np.testing.assert_allclose(regions.features, stock["features"][best], rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("pooler", ["ROIAlignV2", "ROIPool"])
def test_row_i_of_the_features_is_pooled_from_box_i(tmp_path, photo, pooler):
    settings = tiny_faster_rcnn(tmp_path, *c4("ROI_BOX_HEAD", POOLER_TYPE=pooler))
    regions, stock = regions_of(settings, photo), stock_run(settings, photo)
    boxes = Boxes(torch.from_numpy(regions.boxes) * sides(stock["proposals"]))
    with torch.no_grad():
        pooled = stock["heads"].res5(stock["heads"].pooler([stock["maps"]["res4"]], [boxes]))
    features = pooled.mean(dim=(2, 3))
    np.testing.assert_allclose(regions.features, features, rtol=1e-3, atol=1e-4)
    assert not np.allclose(regions.features, features.roll(1, 0), rtol=0.1, atol=0.01)


def test_batch_mates_change_nothing(tiny, photo, tmp_path, monkeypatch):
    Image.open(photo).rotate(180).save(tmp_path / "same shape.png")
    Image.open(photo).resize((200, 300)).save(tmp_path / "other shape.png")
    paths, extractor = [*tmp_path.iterdir(), photo], resolve(tiny)
    alone = {path: regions_of(tiny, path) for path in paths}
    monkeypatch.setattr(load_detector(extractor), "batch_size", 4)
    for path, regions in detect(extractor, paths):
        np.testing.assert_allclose(regions.boxes, alone[path].boxes, atol=1e-5)
        np.testing.assert_allclose(regions.features, alone[path].features, rtol=2e-3, atol=1e-4)


def test_half_precision_leaves_the_boxes_in_float32(tiny):
    pixels = torch.from_numpy(skimage.data.coffee()[::4, ::4]).permute(2, 0, 1)[None].float()
    with torch.inference_mode():
        [(boxes, features)], [(exact_boxes, exact)] = (
            resolve(tiny).load(torch.device("cpu"), half)(pixels) for half in (True, False)
        )
    distance, nearest = torch.cdist(boxes, exact_boxes).min(dim=1)
    same = distance < 2e-3
    assert boxes.dtype == torch.float32 and same.sum() >= 80
    assert 0 < (features - exact[nearest])[same].abs().max() < 0.05 * exact.max()


@pytest.mark.parametrize("size", [(1, 1), (4000, 3), (2, 900)])
def test_specks_and_slivers_get_boxes(tiny, tmp_path, size):
    Image.new("RGB", size, "teal").save(tmp_path / "a.png")
    regions = regions_of(tiny, tmp_path / "a.png")
    assert len(regions.boxes) == len(regions.features) > 0
    assert regions.boxes.min() >= 0 and regions.boxes.max() <= 1
    assert (regions.boxes[:, 2:] > regions.boxes[:, :2]).all()


def save_as_the_zoo_does(tensors, path):
    arrays = OrderedDict((name, tensor.numpy()) for name, tensor in tensors.items())
    data = pickle.dumps({"model": arrays, "__author__": "Detectron2 Model Zoo"}, protocol=2)
    path.write_bytes(data.replace(b"numpy._core.", b"numpy.core."))


@pytest.mark.parametrize(
    ("name", "save"),
    [("a.safetensors", save_file), ("a.pkl", save_as_the_zoo_does), ("a.pth", torch.save)],
)
def test_each_format_gives_the_same_features_and_is_refused_when_cut(
    tiny, photo, tmp_path, name, save
):
    path = tmp_path / name
    save(tensors_of(tiny), path)
    settings = replace(tiny, weights=str(path))
    assert np.array_equal(regions_of(settings, photo).features, regions_of(tiny, photo).features)
    path.write_bytes(path.read_bytes()[:50_000])
    with pytest.raises(TracecapError, match="Download it again"):
        resolve(settings)


@pytest.mark.parametrize("name", ["a.pkl", "a.pth"])
def test_code_in_a_checkpoint_is_not_run(tiny, tmp_path, name):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with (tmp_path / name).open("wb") as file:
        (pickle.dump if name == "a.pkl" else torch.save)({"model": MakesAFolder()}, file)
    with pytest.raises(TracecapError, match="objects other than tensors"):
        resolve(replace(tiny, weights=str(tmp_path / name)))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("name", "value", "misfit"),
    [
        ("roi_heads.res5.0.conv1.norm.running_var", None, "missing"),
        ("roi_heads.box_predictor.cls_score.bias", torch.zeros(81), "misshapen"),
        ("backbone.res4.22.conv1.weight", torch.zeros(1), "surplus"),
    ],
)
def test_a_checkpoint_of_another_network_is_refused(tiny, tmp_path, name, value, misfit):
    torch.save({**tensors_of(tiny), name: value}, tmp_path / "a.pth")
    with pytest.raises(TracecapError, match=rf"1 {misfit} \(first {name}\)"):
        resolve(replace(tiny, weights=str(tmp_path / "a.pth")))


@pytest.mark.parametrize("name", ["backbone.stem.conv1.weight", "roi_heads.res5.2.conv3.weight"])
def test_diverged_weights_are_an_error(tiny, photo, tmp_path, name):
    tensors = tensors_of(tiny)
    tensors[name].fill_(torch.nan)
    torch.save(tensors, tmp_path / "a.pth")
    with pytest.raises(TracecapError, match="not finite"):
        regions_of(replace(tiny, weights=str(tmp_path / "a.pth")), photo)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"architecture": "retinanet_R_50_FPN_1x"}, "Faster or Mask R-CNN"),
        ({"architecture": "rpn_R_50_C4_1x"}, "lacks a proposal network or a box head"),
        ({"architecture": "fast_rcnn_R_50_FPN_1x"}, "lacks a proposal network or a box head"),
        ({"architecture": "COCO-Detection/fcos_R_50_FPN_1x.py"}, "config in Python"),
        ({"architecture": "faster_rcnn_R_101_C4"}, "mean 'COCO-Detection/faster_rcnn_R_101_C4_3x'"),
        ({"weights": "absent.pkl"}, "absent.pkl is not a file"),
        ({"weights": None}, "publishes no weights for .*--detector detr"),
        ({"regions": 400}, "400 regions cannot come from 300 proposals"),
    ],
)
def test_what_cannot_run_is_explained(tiny, fields, message):
    with pytest.raises(TracecapError, match=message):
        resolve(replace(tiny, **fields))


def test_a_failed_download_says_what_to_fetch(monkeypatch):
    def offline(url):
        raise URLError("no network")

    monkeypatch.setattr(zoo.PathManager, "get_local_path", offline)
    with pytest.raises(TracecapError, match=r"R_101_C4_3x/\d+/model_final.*--detector detr"):
        resolve(DetectorSettings())


def test_the_identity_follows_contents_and_not_places(tiny, tmp_path, monkeypatch):
    original = resolve(tiny)
    shutil.copytree(Path(tiny.weights).parent, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    moved = resolve(DetectorSettings(weights="tiny.pth", architecture="tiny.yaml", size=96))
    assert json.loads(json.dumps(moved.identity)) == original.identity
    assert moved.settings.weights == str(tmp_path / "tiny.pth")
    for change in [{"size": 64}, {"regions": 36}, {"proposals": None}]:
        assert resolve(replace(tiny, **change)).identity != original.identity

    config = tmp_path / "tiny.yaml"
    config.write_text(config.read_text().replace("POOLER_RESOLUTION: 4", "POOLER_RESOLUTION: 6"))
    torch.save(tensors_of(tiny), tmp_path / "tiny.pth")
    changed = resolve(moved.settings).identity.items() - original.identity.items()
    assert dict(changed).keys() == {"architecture", "weights"}
    with pytest.raises(TracecapError, match="changed after the command began"):
        load_detector(moved)


def test_a_process_loads_the_model_once(tiny):
    extractor = resolve(tiny)
    assert load_detector(pickle.loads(pickle.dumps(extractor))) is load_detector(extractor)


def test_the_zoo_is_used_in_silence(tiny, photo):
    script = """
import sys
from pathlib import Path
from tracecap.pipeline.extractors import batching, extractor, detectron2_zoo as zoo
zoo._published_url(None)
settings = extractor.DetectorSettings(weights=sys.argv[1], architecture=sys.argv[2])
[(_, regions)] = batching.detect(extractor.resolve(settings), [Path(sys.argv[3])])
print(regions.features.shape)
"""
    command = [sys.executable, "-c", script, tiny.weights, tiny.architecture, photo]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("(100, 64)\n", "")
