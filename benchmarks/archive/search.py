"""How often a title finds its photograph, and how long a query takes, beside the stock model.

    python benchmarks/archive/search.py ../shared/data/archive

The folder has photos/, and catalogue.csv with the columns File and Title. The large collection
is simulated: empty files, whose rows in the index have random vectors. The queries are real.
Its index takes 3.9 GB in the temporary folder.
"""

import argparse
import csv
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModel, AutoProcessor

from tracecap import Index
from tracecap.pipeline.readers.images import load_image
from tracecap.pipeline.search.indexing import identity_of, index_folder, places_of
from tracecap.pipeline.search.models import encoder_named
from tracecap.pipeline.search.shards import Row, Shards

FIRST, FIVE, SECONDS = 0.76, 0.92, 0.3


class Stock:
    """As its model card has it."""

    def __init__(self) -> None:
        folder = encoder_named(None).fetch()
        self.model = AutoModel.from_pretrained(folder)
        self.processor = AutoProcessor.from_pretrained(folder)

    @torch.inference_mode()
    def pictures(self, paths):
        inputs = self.processor(images=[*map(load_image, paths)], return_tensors="pt")
        return torch.nn.functional.normalize(self.model.get_image_features(**inputs).pooler_output)

    @torch.inference_mode()
    def search(self, query, vectors):
        padded = {"padding": "max_length", "max_length": 64, "truncation": True}
        inputs = self.processor(text=[query.lower()], return_tensors="pt", **padded)
        return (vectors @ self.model.get_text_features(**inputs).pooler_output[0]).topk(5).indices


def timed(work, *arguments, **keywords):
    began = time.perf_counter()
    return work(*arguments, **keywords), time.perf_counter() - began


def shares(name, found, wanted, seconds):
    first, five = (
        np.mean([w in f[:n] for f, w in zip(found, wanted, strict=True)]) for n in (1, 5)
    )
    print(f"{name}: first {first:.2f}, in five {five:.2f}, {seconds / len(wanted):.2f} s a photo")
    return first >= FIRST and five >= FIVE


def accuracy(paths, titles, stock, scratch):
    index, seconds = timed(Index, paths, index=scratch, workers=0)
    found = [[Path(each["image"]) for each in index.search(title, 5)] for title in titles]
    met = shares("tracecap", found, paths, seconds)
    vectors, seconds = timed(stock.pictures, paths)
    shares("stock", [[paths[n] for n in stock.search(t, vectors)] for t in titles], paths, seconds)
    return met


def simulate(folder, count, titles, width):
    paths = [folder / "photos" / f"{n // 1000}" / f"{n}.jpg" for n in range(count)]
    with (folder / "catalogue.csv").open("w", newline="") as file:
        (writer := csv.writer(file)).writerow(["image", "caption"])
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
            writer.writerow([path.relative_to(folder), random.choice(titles)])
    vectors = torch.nn.functional.normalize(torch.randn(count, width))
    pairs = zip(places_of(paths), vectors.half().numpy(), strict=True)
    windows = np.random.randint(-8, 9, (49, width), np.int8)
    rows = [Row(*identity_of(place), "", vector, windows) for place, vector in pairs]
    Shards(index_folder(folder, encoder_named(None))).add(rows)
    return vectors


def speed(count, titles, stock, scratch):
    def median(name, search):
        times = [timed(search, title)[1] for title in titles[:15]]
        print(f"{name}: median {statistics.median(times):.3f} s, slowest {max(times):.3f} s")
        return statistics.median(times) < SECONDS

    vectors, met = simulate(scratch, count, titles, stock.model.config.text_config.hidden_size), []
    for name, catalogue in (("pictures", None), ("and words", scratch / "catalogue.csv")):
        index, seconds = timed(Index, scratch / "photos", catalogue=catalogue, index=scratch)
        assert not index.encoded and not index.skipped
        met.append(median(f"tracecap, {count:,} {name} (open in {seconds:.1f} s)", index.search))
    median(f"stock, {count:,} pictures", lambda title: stock.search(title, vectors))
    return all(met)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path)
    parser.add_argument("--count", type=int, default=100_000, help="of simulated photographs")
    given = parser.parse_args()
    with (given.archive / "catalogue.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    paths, titles = [given.archive / "photos" / r["File"] for r in rows], [r["Title"] for r in rows]
    with tempfile.TemporaryDirectory() as folder:
        stock, scratch = Stock(), Path(folder)
        return all(
            [accuracy(paths, titles, stock, scratch), speed(given.count, titles, stock, scratch)]
        )


if __name__ == "__main__":
    sys.exit(not main())
