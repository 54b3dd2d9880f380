"""Copy a corpus of narratives, with each told at its own pace.

The replay corpus's narrators all speak at one mean pace, which flatters a model that keeps time.
Here each narrative's words and trace are stretched together, by a log-normal factor.
"""

import argparse
import json
from pathlib import Path

import numpy as np

SPREAD = 0.25  # a third of the narrators are over 28% slower or 22% faster than the usual one


def stretched(record: dict, factor: float) -> dict:
    for utterance in record["timed_caption"]:
        for key in ("start_time", "end_time"):
            utterance[key] = round(utterance[key] * factor, 3)
    for point in (point for segment in record["traces"] for point in segment):
        point["t"] = round(point["t"] * factor, 3)
    return record


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="holds train.jsonl, val.jsonl and features.tsv")
    parser.add_argument("out", type=Path, help="a new folder")
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    arguments.out.mkdir(parents=True)
    (arguments.out / "features.tsv").symlink_to((arguments.corpus / "features.tsv").resolve())
    for name in ("train.jsonl", "val.jsonl"):
        with (arguments.corpus / name).open() as lines, (arguments.out / name).open("w") as out:
            for record in map(json.loads, lines):
                print(json.dumps(stretched(record, rng.lognormal(0, SPREAD))), file=out)
