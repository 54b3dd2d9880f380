"""The share of COCO's objects that one of DETR's 100 boxes covers. The target is 90%.

An object counts if its box is larger than 32 × 32 pixels and it is no crowd; covered is IoU 0.5.
"""

import argparse
import json
import sys
import time
from collections import defaultdict
from pathlib import Path

import torch
from torchvision.ops import box_iou

from tracecap.errors import BadRecord
from tracecap.pipeline.detectors.detection import detect
from tracecap.pipeline.detectors.extractor import resolve
from tracecap.pipeline.detectors.settings import DetectorSettings

TARGET = 0.9


def objects_by_photograph(coco):
    """Boxes as shares of the image, for the validation photographs that are there."""
    instances = json.loads((coco / "instances_val2017.json").read_bytes())
    images = {image["id"]: image for image in instances["images"]}
    objects = defaultdict(list)
    for annotation in instances["annotations"]:
        image, (x, y, w, h) = images[annotation["image_id"]], annotation["bbox"]
        path, width, height = coco / "val2017" / image["file_name"], image["width"], image["height"]
        if w * h > 32 * 32 and not annotation["iscrowd"] and path.exists():
            objects[path].append([x / width, y / height, (x + w) / width, (y + h) / height])
    return objects


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coco", type=Path, help="holds instances_val2017.json and val2017/")
    parser.add_argument("--images", type=int, help="use the first N by name (default: all)")
    parser.add_argument("--size", type=int, help="the shorter side (default: DETR's own, 800)")
    args = parser.parse_args()
    objects = objects_by_photograph(args.coco)
    paths = sorted(objects)[: args.images]
    extractor = resolve(DetectorSettings("detr", size=args.size))
    covered, start = [], time.perf_counter()
    for path, regions in detect(extractor, paths):
        if isinstance(regions, BadRecord):
            sys.exit(f"{path}: {regions}")
        overlap = box_iou(torch.tensor(objects[path]), torch.from_numpy(regions.boxes))
        covered += (overlap.amax(dim=1) >= 0.5).tolist()
    share, seconds = sum(covered) / len(covered), time.perf_counter() - start
    print(f"{len(paths)} images at size {extractor.size}, in {seconds:.0f} s with loading")
    print(f"Covered: {sum(covered)} of {len(covered)} objects, {share:.1%} (target {TARGET:.0%})")
    return 0 if share >= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
