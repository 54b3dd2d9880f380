"""A store at the paper's size, made on the spot by the real stages, without Dask or a network.

The features and words are random. Lengths follow the replay corpus's, or are its own if given.
Having just been written, the store is in the page cache.
"""

import base64
import json
import logging
from pathlib import Path

import numpy as np

import tracecap

REGIONS, WIDTH, WORDS = 100, 2048, 10_000
SHARDS = 32  # two pools, so that shards are read again each epoch, as in a large store


def make_store(folder: Path, images: int, replay: Path | None = None) -> Path:
    rng, store = np.random.default_rng(0), folder / "store"
    lines = _replayed(replay, images) if replay else _invented(rng, images)
    for shard in range(SHARDS):
        (folder / f"train-{shard}.jsonl").write_text("".join(lines[shard::SHARDS]))
    arrays = folder / "features.tsv"
    with arrays.open("w") as file:
        for image in dict.fromkeys(json.loads(line)["image_id"] for line in lines):
            boxes = np.sort(rng.random((REGIONS, 2, 2), np.float32) * 500, axis=1)
            features = rng.random((REGIONS, WIDTH), np.float32)
            cells = [base64.b64encode(array.tobytes()).decode() for array in (boxes, features)]
            print(image, 500, 500, REGIONS, *cells, sep="\t", file=file)
    logging.getLogger("tracecap").setLevel(logging.ERROR)
    tracecap.import_features(arrays, store=store, workers=0)
    arrays.unlink()
    annotations = {"train": [str(folder / "train-*.jsonl")]}
    tracecap.build_supervision(store=store, annotations=annotations, workers=0)
    return store


def _replayed(replay: Path, images: int) -> list[str]:
    lines, seen = [], set()
    with (replay / "train.jsonl").open() as file:
        for line in file:
            seen.add(json.loads(line)["image_id"])
            if len(seen) > images:
                break
            lines.append(line)
    return lines


def _invented(rng: np.random.Generator, images: int, each: int = 8) -> list[str]:
    lines = []
    for number in range(images * each):
        length = int(np.clip(rng.lognormal(np.log(38), 0.42), 5, 200))
        words = [f"w{word}" for word in rng.integers(WORDS, size=length)]
        words[12::13] = [f"{word}." for word in words[12::13]]
        pace = rng.uniform(0.42, 0.54)
        times = np.arange(0, length * pace, 0.2)
        xy = rng.random((len(times), 2)).tolist()
        record = {
            "image_id": str(number // each),
            "annotator_id": number % each,
            "timed_caption": [
                {"utterance": word, "start_time": i * pace, "end_time": (i + 1) * pace}
                for i, word in enumerate(words)
            ],
            "traces": [[{"x": x, "y": y, "t": t} for (x, y), t in zip(xy, times, strict=True)]],
        }
        lines.append(json.dumps(record) + "\n")
    return lines
