"""The share of COCO's objects that one of DETR's 100 boxes covers. The target is 90%.

An object counts if its box is larger than 32 × 32 pixels and it is no crowd; covered is IoU 0.5.
"""

import argparse
import json
import sys
from collections import defaultdict
from pathlib import Path

import torch
from torchvision.ops import box_iou

from tracecap.errors import BadRecord
from tracecap.pipeline.extractors.batching import detect
from tracecap.pipeline.extractors.extractor import resolve
from tracecap.pipeline.extractors.settings import DetectorSettings
from tracecap.store.features import Location, read_boxes
from tracecap.store.image_ids import image_id
from tracecap.store.reader import Store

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


def detected(paths, size):
    for path, regions in detect(resolve(DetectorSettings("detr", size=size)), paths):
        if isinstance(regions, BadRecord):
            sys.exit(f"{path}: {regions}")
        yield path, regions.boxes


def stored(paths, root):
    store = Store(root)
    index = {row["image_id"]: row for row in store.index(store.features("detr")).to_pylist()}
    return ((path, read_boxes(root, Location.of(index[image_id(path.name)]))) for path in paths)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coco", type=Path, help="holds instances_val2017.json and val2017/")
    parser.add_argument("--images", type=int, help="use the first N by name (default: all)")
    parser.add_argument("--size", type=int, help="the shorter side (default: DETR's own, 800)")
    parser.add_argument("--store", type=Path, help="use the boxes that extract-features stored")
    args = parser.parse_args()
    objects = objects_by_photograph(args.coco)
    paths, covered = sorted(objects)[: args.images], []
    for path, boxes in stored(paths, args.store) if args.store else detected(paths, args.size):
        overlap = box_iou(torch.tensor(objects[path]), torch.from_numpy(boxes))
        covered += (overlap.amax(dim=1) >= 0.5).tolist()
    share = sum(covered) / len(covered)
    print(f"{len(paths)} photographs")
    print(f"Covered: {sum(covered)} of {len(covered)} objects, {share:.1%} (target {TARGET:.0%})")
    return 0 if share >= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
