"""Make a stand-in for a family archive: sepia copies of COCO photographs, and two spreadsheets.

    python benchmarks/sepia_archive.py coco-mini/train2017 coco-mini/captions_train2017.json OUT

OUT/archive/ holds the photographs, in albums. OUT/known.csv has two captions for each of 70% of
them, to fine-tune on, and OUT/check.csv has all the captions of the rest, to score against.
"""

import csv
import json
from collections import defaultdict
from pathlib import Path

import click
import numpy as np
from PIL import Image, ImageFilter, ImageOps

ALBUM, KNOWN, CAPTIONS = 25, 0.7, 2


def aged(photograph, rng):
    """Soft, grainy, faded and brown."""
    grey = np.asarray(photograph.convert("L").filter(ImageFilter.GaussianBlur(1)), float)
    grainy = Image.fromarray((grey + rng.normal(0, 6, grey.shape)).clip(0, 255).astype(np.uint8))
    return ImageOps.colorize(grainy, black="#2e1c10", mid="#9c7a52", white="#f2e6cc")


@click.command(help=__doc__)
@click.argument("images", type=click.Path(exists=True, path_type=Path))
@click.argument("captions", type=click.Path(exists=True, path_type=Path))
@click.argument("out", type=click.Path(path_type=Path))
def main(images, captions, out):
    coco, said, rng = json.loads(captions.read_bytes()), defaultdict(list), np.random.default_rng(0)
    for annotation in coco["annotations"]:
        said[annotation["image_id"]].append(annotation["caption"].strip())
    chosen, rows = rng.permutation(coco["images"]), {"known": [], "check": []}
    for number, image in enumerate(chosen):
        path = out / "archive" / f"album-{number // ALBUM + 1}" / f"scan-{number + 1:04d}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        with Image.open(images / image["file_name"]) as photograph:
            aged(photograph, rng).save(path, quality=90)
        sheet, most = ("known", CAPTIONS) if number < KNOWN * len(chosen) else ("check", None)
        rows[sheet] += [(path.name, caption) for caption in said[image["id"]][:most]]
    for sheet, lines in rows.items():
        with (out / f"{sheet}.csv").open("w", encoding="utf-8-sig", newline="") as file:
            csv.writer(file).writerows([("file_name", "caption"), *lines])
        print(f"{sheet}.csv: {len(lines)} captions of {len(dict(lines))} photographs")


if __name__ == "__main__":
    main()
