"""The default keywords' precision and recall, against COCO's objects that cover 2% or more.

    python benchmarks/archive/keywords.py ../shared/data/coco-mini

Precision is strict: a keyword is wrong if its object is smaller, or if COCO has no such class.
"""

import argparse
import json
import sys
import time
from collections import defaultdict
from pathlib import Path

from tracecap.api.archive.keywords import Tagger

PRECISION, RECALL, LARGE = 0.9, 0.6, 0.02


def objects_in(coco, split):
    """For each photograph, the share of it that the largest object of each class covers."""
    instances = json.loads((coco / f"instances_{split}.json").read_bytes())
    names = {each["id"]: each["name"] for each in instances["categories"]}
    images = {each["id"]: each for each in instances["images"]}
    objects = defaultdict(dict)
    for each in sorted(instances["annotations"], key=lambda each: each["area"]):
        image = images[each["image_id"]]
        share = each["area"] / image["width"] / image["height"]
        objects[coco / split / image["file_name"]][names[each["category_id"]]] = share
    return dict(sorted(objects.items())), set(names.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coco", type=Path)
    parser.add_argument("--split", default="val2017")
    parser.add_argument("--limit", type=int, help="of photographs")
    given = parser.parse_args()
    objects, classes = objects_in(given.coco, given.split)
    paths, tagger = [*objects][: given.limit], Tagger()
    tagger.fetch()
    began = time.perf_counter()
    found = zip(paths, tagger.keywords(paths), strict=True)
    print(f"{len(paths)} photographs, {(time.perf_counter() - began) / len(paths):.2f} s each")
    said = [(word, objects[path].get(word, 0)) for path, words in found for word in words]
    right, there = sum(share >= LARGE for _, share in said), sum(share > 0 for _, share in said)
    wanted = sum(share >= LARGE for path in paths for share in objects[path].values())
    judged = sum(word in classes for word, _ in said)
    print(
        f"precision {right / len(said):.3f} of {len(said)}, recall {right / wanted:.3f} of {wanted}"
    )
    print(f"of COCO's classes alone {right / judged:.3f}, and at any size {there / judged:.3f}")
    print("others:", ", ".join(word for word, _ in said if word not in classes))
    return right / len(said) >= PRECISION and right / wanted >= RECALL


if __name__ == "__main__":
    sys.exit(not main())
