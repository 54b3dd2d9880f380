"""Our closed-form Grad-CAM against the grad-cam package, at three classes an image.

Both start from the same resized pixels, run the same ResNet in float32 on one thread, and end with
raw 7 × 7 maps. Our time includes the CNN, though `build-supervision` finds its features stored.

python benchmarks/gradcam.py STORE PHOTOGRAPHS
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import timm
import torch
from measuring import verdict
from pytorch_grad_cam import GradCAM
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget
from safetensors.torch import load_file

from tracecap.pipeline.classifier.checkpoint import read_head
from tracecap.pipeline.classifier.resnet import ResNet, squared
from tracecap.pipeline.extractors.extractor import resolve
from tracecap.pipeline.extractors.settings import DetectorSettings
from tracecap.pipeline.readers.images import find_images, load_image
from tracecap.pipeline.stages.gradcam import class_maps

CLASSES = 3


class RawGradCAM(GradCAM):
    """Without the package's upscaling and min-max scaling, which also spares it their time."""

    def compute_cam_per_layer(self, pixels, targets, eigen_smooth):
        [seen], [gradients] = (
            self.activations_and_grads.activations,
            self.activations_and_grads.gradients,
        )
        layer, seen, gradients = self.target_layers[0], seen.numpy(), gradients.numpy()
        return np.maximum(self.get_cam_image(pixels, layer, targets, seen, gradients), 0)

    def aggregate_multi_layers(self, maps):
        return maps.reshape(len(maps), -1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", help="a store that has a classifier")
    parser.add_argument("photographs", type=Path)
    parser.add_argument("--images", type=int, default=20)
    args = parser.parse_args()
    torch.set_num_threads(1)
    extractor = resolve(DetectorSettings("grid", args.store))
    grid, head = extractor.load(torch.device("cpu"), half=False), read_head(extractor.checkpoint)

    resnet = ResNet.read(extractor.checkpoint)

    def package(tuned: bool) -> RawGradCAM:
        model = timm.create_model(extractor.architecture, num_classes=len(head.bias))
        model.load_state_dict(load_file(extractor.checkpoint))
        if tuned:  # gradients then flow through the head alone
            model.requires_grad_(False).to(memory_format=torch.channels_last)
            model.layer4.register_forward_hook(lambda _, __, output: output.requires_grad_())
        return RawGradCAM(model, [model.layer4])

    stock, tuned = package(False), package(True)

    def one_by_one(cam: RawGradCAM, pixels: torch.Tensor, classes: np.ndarray) -> np.ndarray:
        image = resnet.normalised(pixels)
        image = image if cam is tuned else image.contiguous()
        return np.concatenate([cam(image, [ClassifierOutputTarget(c)]) for c in classes])

    def as_a_batch(pixels: torch.Tensor, classes: np.ndarray) -> np.ndarray:
        copies = resnet.normalised(pixels).repeat(len(classes), 1, 1, 1).contiguous()
        return stock(copies, [*map(ClassifierOutputTarget, classes)])

    @torch.inference_mode()
    def features_of(pixels: torch.Tensor) -> np.ndarray:
        return grid(pixels)[0][1].numpy()

    ways = {
        "tracecap": lambda pixels, classes: class_maps(features_of(pixels), head.weight[classes]),
        "grad-cam, a call for each class": lambda *given: one_by_one(stock, *given),
        "grad-cam, the classes as one batch": as_a_batch,
        "grad-cam, with the CNN frozen by hand": lambda *given: one_by_one(tuned, *given),
    }
    seconds: dict[str, list[float]] = {name: [] for name in ways}
    gaps = []
    for path in find_images([args.photographs])[: args.images + 1]:
        pixels = torch.tensor(squared(load_image(path)))[None].permute(0, 3, 1, 2).float()
        features = features_of(pixels)
        exact, stored = (class_maps(features.astype(t), head.weight) for t in ("f4", "f2"))
        classes = exact.sum(axis=1).argsort()[-CLASSES:]  # the strongest, so errors are largest
        for name, way in ways.items():
            began = time.process_time()
            maps = way(pixels, classes)
            seconds[name].append(time.process_time() - began)
            gaps.append([abs(maps - base).max() for base in (exact[classes], stored[classes], 0)])
    each = {name: np.median(times[1:]) for name, times in seconds.items()}  # the first warms up
    for name, spent in each.items():
        print(
            f"{name}: {1e3 * spent:.0f} CPU ms an image, {spent / each['tracecap']:.1f} × as long"
        )
    ratio = min([*each.values()][1:3]) / each["tracecap"]
    gap, rounded, highest = np.max(gaps, axis=0)
    met = [
        verdict("Against the faster stock call", f"{ratio:.1f} ×", "12 ×", ratio >= 12),
        verdict(
            "Largest difference", f"{gap:.1e}, on maps up to {highest:.2f}", "1e-4", gap <= 1e-4
        ),
    ]
    print(f"With features rounded to float16, as a store has them: {rounded:.1e}")
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
