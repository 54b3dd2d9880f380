"""Faster R-CNN checkpoints made on the spot: untrained, but with activations of a sane size."""

import os
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest
import yaml

from tracecap.pipeline.extractors.settings import DetectorSettings

TINY = {
    "RESNETS": {"STEM_OUT_CHANNELS": 8, "RES2_OUT_CHANNELS": 8, "WIDTH_PER_GROUP": 4},
    "ANCHOR_GENERATOR": {"SIZES": [[12, 16, 24, 32, 64]]},
    "ROI_HEADS": {"NUM_CLASSES": 5},
    "ROI_BOX_HEAD": {"POOLER_RESOLUTION": 4},
}


def require_detectron2():
    """Skip without detectron2, except in a CI that could have installed it."""
    if find_spec("detectron2") is None and os.environ.get("CI"):
        assert not any(map(shutil.which, ["micromamba", "mamba", "conda"])), "needs detectron2"
    pytest.importorskip("detectron2", reason="needs detectron2, from conda-forge")


def tiny_faster_rcnn(folder, base="Base-RCNN-C4.yaml", model=TINY) -> DetectorSettings:
    """A C4 with 64-wide features that sees images at 96 pixels, or `model` on another `base`."""
    require_detectron2()
    import detectron2

    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    architecture, weights = folder / "tiny.yaml", folder / "tiny.pth"
    config = {
        "_BASE_": str(Path(detectron2.__file__).parent / "model_zoo" / "configs" / base),
        "MODEL": model,
        "INPUT": {"MIN_SIZE_TEST": 96, "MAX_SIZE_TEST": 160},
    }
    architecture.write_text(yaml.safe_dump(config))
    make_checkpoint(str(architecture), weights)
    return DetectorSettings(weights=str(weights), architecture=str(architecture))


def make_checkpoint(architecture, path):
    """Save seeded random weights whose batch norms are fitted to one picture."""
    import torch
    from detectron2.layers import FrozenBatchNorm2d
    from detectron2.modeling import build_model

    from tracecap.pipeline.extractors import detectron2_zoo as zoo

    def fit(norm, inputs):
        norm.running_var, norm.running_mean = torch.var_mean(inputs[0], dim=(0, 2, 3))
        norm.running_var += 0.01

    config = zoo.read_config(architecture)
    config.MODEL.RPN.POST_NMS_TOPK_TEST = 16
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        model = build_model(config).eval()
        for name, norm in model.named_modules():
            if isinstance(norm, FrozenBatchNorm2d):
                # Weak residual branches keep a deep stack from amplifying rounding errors.
                norm.weight.uniform_(0.5, 1.5).mul_(0.1 if "conv3" in name else 1)
                norm.bias.normal_(std=0.05)
                norm.register_forward_pre_hook(fit)
        blobs = torch.nn.functional.interpolate(torch.rand(1, 3, 24, 24), size=192, mode="bilinear")
        model([{"image": 255 * blobs[0]}])
    torch.save({"model": model.state_dict()}, path)
