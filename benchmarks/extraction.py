"""faster-rcnn extraction against detectron2's DefaultPredictor, with as many proposals each.

Both run R101-C4 on one checkpoint, at one image size, in one process, from file to result.

python benchmarks/extraction.py
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import skimage.data
import torch
from detectron2.engine import DefaultPredictor
from measuring import verdict
from PIL import Image
from torch.nn.functional import cosine_similarity
from torchvision.ops import box_iou

from tracecap.pipeline.extractors import detectron2_zoo as zoo
from tracecap.pipeline.extractors.batching import detect, load_detector
from tracecap.pipeline.extractors.extractor import resolve
from tracecap.pipeline.extractors.settings import DetectorSettings

TARGET, COSINE = 2.5, 0.99


def made_checkpoint(folder):
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))
    from checkpoints import make_checkpoint

    make_checkpoint(zoo.DEFAULT_ARCHITECTURE, folder / "made.pth")
    return str(folder / "made.pth")


def photographs(folder, count):
    """At 640 × 480, COCO's commonest size."""
    sources = [skimage.data.coffee, skimage.data.astronaut, skimage.data.chelsea]
    paths = [folder / f"{i}.jpg" for i in range(count)]
    for i, path in enumerate(paths):
        Image.fromarray(sources[i % len(sources)]()).resize((640, 480)).save(path)
    return paths


def timed(name, work, count):
    if torch.cuda.is_available():
        work()  # CUDA's start-up is neither side's cost
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    wall, cpu = (time.perf_counter() - wall) / count, (time.process_time() - cpu) / count
    print(f"{name:34} {wall:7.2f} s an image ({cpu:.2f} s of CPU)", flush=True)
    return wall, result


def time_stock(settings, paths):
    """Also each image's proposals, as shares of its sides, and what the classifier saw of them."""
    config = zoo.read_config(zoo.DEFAULT_ARCHITECTURE)
    config.MODEL.WEIGHTS = settings.weights
    config.MODEL.DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
    config.MODEL.RPN.POST_NMS_TOPK_TEST = settings.proposals
    predictor, seen = DefaultPredictor(config), {}
    heads = predictor.model.roi_heads
    heads.register_forward_pre_hook(lambda _, inputs: seen.update(proposals=inputs[2][0]))
    heads.box_predictor.register_forward_pre_hook(lambda _, x: seen.update(features=x[0]))

    def described(path):
        predictor(np.asarray(Image.open(path))[:, :, ::-1])
        sides = torch.tensor(seen["proposals"].image_size[::-1] * 2)
        return seen["proposals"].proposal_boxes.tensor.cpu() / sides, seen["features"].cpu()

    name = f"DefaultPredictor, {settings.proposals} proposals"
    return timed(name, lambda: {path: described(path) for path in paths}, len(paths))


def time_ours(settings, paths):
    load_detector(extractor := resolve(settings))
    name = f"tracecap, {settings.proposals} proposals"
    return timed(name, lambda: dict(detect(extractor, paths)), len(paths))


def cosines(regions, boxes, features):
    """Of each of our regions, to the features of the nearest stock proposal."""
    nearest = box_iou(torch.from_numpy(regions.boxes), boxes).argmax(dim=1)
    return cosine_similarity(torch.from_numpy(regions.features).float(), features[nearest])


def compare(settings, paths):
    (theirs, stock), (ours, found) = time_stock(settings, paths), time_ours(settings, paths)
    counts = [len(boxes) for boxes, _ in stock.values()]
    print(f"  {min(counts)} to {max(counts)} proposals went through res5")
    least = min(cosines(found[path], *stock[path]).min() for path in paths)
    return [
        verdict("  speed", f"{theirs / ours:.2f} ×", f"{TARGET} ×", theirs / ours >= TARGET),
        verdict("  lowest cosine to stock", f"{least:.6f}", f"above {COSINE}", least > COSINE),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=2, help="how many to time")
    parser.add_argument("--proposals", type=int, nargs="+", default=[300, 1000])
    parser.add_argument("--weights", help="a trained R101-C4, instead of an untrained one")
    args, met = parser.parse_args(), []
    print(f"torch {torch.__version__}, {torch.get_num_threads()} threads")
    with tempfile.TemporaryDirectory() as folder:
        paths = photographs(Path(folder), args.images)
        weights = args.weights or made_checkpoint(Path(folder))
        for proposals in args.proposals:
            met += compare(DetectorSettings(weights=weights, proposals=proposals), paths)
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
