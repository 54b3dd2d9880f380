"""faster-rcnn extraction against detectron2's DefaultPredictor. The target is 3 times as fast.

Both run R101-C4 on one checkpoint, at one image size, in one process, from file to result.
"""

import argparse
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import skimage.data
import torch
from detectron2.engine import DefaultPredictor
from PIL import Image
from torchvision.ops import box_iou

from tracecap.pipeline.extractors import detectron2_zoo as zoo
from tracecap.pipeline.extractors.batching import detect, load_detector
from tracecap.pipeline.extractors.extractor import resolve
from tracecap.pipeline.extractors.settings import DetectorSettings

TARGET = 3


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
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    wall, cpu = (time.perf_counter() - wall) / count, (time.process_time() - cpu) / count
    print(f"{name:32} {wall:7.2f} s an image ({cpu:.2f} s of CPU)", flush=True)
    return wall, result


def time_stock(weights, paths):
    config = zoo.read_config(zoo.DEFAULT_ARCHITECTURE)
    config.MODEL.WEIGHTS = weights
    config.MODEL.DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
    predictor, counts = DefaultPredictor(config), []
    predictor.model.proposal_generator.register_forward_hook(
        lambda module, inputs, output: counts.append(len(output[0][0]))
    )

    def work():
        return [predictor(np.asarray(Image.open(path))[:, :, ::-1]) for path in paths]

    if torch.cuda.is_available():
        work()  # CUDA's start-up is neither side's cost
    seconds, _ = timed("DefaultPredictor", work, len(paths))
    print(f"  it sent {min(counts)} to {max(counts)} proposals through res5")
    return seconds


def time_ours(settings, paths):
    extractor = resolve(settings)
    load_detector(extractor)

    def work():
        return dict(detect(extractor, paths))

    if torch.cuda.is_available():
        work()
    return timed(f"tracecap, {extractor.proposals} proposals", work, len(paths))


def compare_boxes(ours, stock):
    overlap = box_iou(torch.from_numpy(stock.boxes), torch.from_numpy(ours.boxes)).amax(dim=1)
    print(
        f"Of the first image's {len(overlap)} boxes from the stock number of proposals, the "
        f"default keeps {(overlap > 0.999).sum()} and covers {(overlap >= 0.5).sum()} at IoU 0.5."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=2, help="how many to time")
    parser.add_argument("--weights", help="a trained R101-C4, instead of an untrained one")
    args = parser.parse_args()
    print(f"torch {torch.__version__}, {torch.get_num_threads()} threads")
    with tempfile.TemporaryDirectory() as folder:
        paths = photographs(Path(folder), args.images)
        settings = DetectorSettings(weights=args.weights or made_checkpoint(Path(folder)))
        stock = time_stock(settings.weights, paths)
        ours, regions = time_ours(settings, paths)
        _, stock_regions = time_ours(replace(settings, proposals=None), paths[:1])
    compare_boxes(regions[paths[0]], stock_regions[paths[0]])
    if not args.weights:
        print("  The weights are untrained, so that overlap says little of a trained detector's.")
    print(f"Ratio: {stock / ours:.2f} (target {TARGET})")
    return 0 if stock / ours >= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
