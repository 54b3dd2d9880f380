"""How much of the time the predicted pointer is on the thing that is being named.

    python benchmarks/narratives/locating.py coco PHOTOS captions.json instances.json [--most N]
    python benchmarks/narratives/locating.py archive PHOTOS [--most N]

A mention's score is the share of the trace's points, during its words, that lie on the thing. One
without points scores 0. In COCO, a mention is a word for a class that has masks in the photograph.
The archive's captions and boxes are in archive_boxes.txt.
"""

import argparse
import contextlib
import re
import time
from pathlib import Path

import numpy as np
from pycocotools.coco import COCO
from tqdm import tqdm

from tracecap.concepts.lexicon import Lexicon
from tracecap.evaluation.bootstrap import interval
from tracecap.pipeline.locating.models import Models, locator
from tracecap.pipeline.readers.images import load_image
from tracecap.store.tokens import tokenize

LEXICON = Lexicon.coco().without_stand_ins()
MARKED = re.compile(r"\{(.*?): (.*?)\}")


def coco(photos, captions, instances):
    """Each photograph, and for each caption its words and its mentions: start, stop and mask."""
    with contextlib.redirect_stdout(None):
        said, shown = COCO(captions), COCO(instances)
    for number in sorted(shown.imgToAnns):
        masks = {}
        for each in shown.imgToAnns[number]:
            name = shown.cats[each["category_id"]]["name"]
            masks[name] = masks.get(name, 0) | shown.annToMask(each)
        texts = [each["caption"].split() for each in said.imgToAnns[number]]
        told = [(words, list(mentions(words, masks))) for words in texts]
        yield photos / shown.imgs[number]["file_name"], told


def mentions(words, masks):
    owners = [at for at, word in enumerate(words) for _ in tokenize(word)]
    for start, stop, concept in LEXICON.mentions([t for word in words for t in tokenize(word)]):
        if (name := LEXICON.classes[concept]) in masks:
            yield owners[start], owners[stop - 1] + 1, masks[name]


def archive(photos):
    for line in Path(__file__).with_name("archive_boxes.txt").read_text().splitlines():
        name, use, text = line.split(" ", 2)
        if use != "test":
            continue
        named = []
        for found in MARKED.finditer(text):
            mask = np.zeros((100, 100), bool)
            for box in found[2].split(","):
                x1, y1, x2, y2 = map(int, box.split())
                mask[y1:y2, x1:x2] = True
            start = len(MARKED.sub(r"\1", text[: found.start()]).split())
            named.append((start, start + len(found[1].split()), mask))
        yield next(photos.glob(f"{name}*")), [(MARKED.sub(r"\1", text).split(), named)]


def scores(telling, start, stop, mask):
    """The pointer's and the centre's share of the time on it, and whether it was not found."""
    points, (height, width) = np.vstack(telling.strokes), mask.shape
    x, y, t = points.T
    said = (telling.times[start, 0] <= t) & (t < telling.times[stop - 1, 1])
    rows, columns = (
        (v[said] * n).astype(int).clip(max=n - 1) for v, n in ((y, height), (x, width))
    )
    on = mask[rows, columns].mean() if said.any() else 0
    return on, mask[height // 2, width // 2], not said.any()


def measure(cases):
    model, rows, owners, began = locator(Models.named()), [], [], time.process_time()
    for photograph, captions in tqdm(cases, unit="photograph", mininterval=10):
        cells = model.look(load_image(photograph))
        for words, named in captions:
            if named:
                telling = model.tell(cells, words)
                rows += [scores(telling, *mention) for mention in named]
                owners += [photograph.name] * len(named)
    print(f"{len(rows):,} mentions in {len(set(owners))} photographs.")
    for name, column in zip(
        ("pointer", "centre", "not found"), np.array(rows, float).T, strict=True
    ):
        low, high = interval(column, owners)
        print(f"{name}: {column.mean():.3f} (95%: {low:.3f} to {high:.3f})")
    print(f"{(time.process_time() - began) / len(cases):.2f} s of CPU time a photograph.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", choices=("coco", "archive"))
    parser.add_argument("paths", type=Path, nargs="+")
    parser.add_argument("--most", type=int, help="photographs")
    args = parser.parse_args()
    measure(list({"coco": coco, "archive": archive}[args.corpus](*args.paths))[: args.most])
