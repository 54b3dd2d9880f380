"""The demo's folder: collages, narratives and settings, laid out as a user's project would be."""

from collections.abc import Sequence
from pathlib import Path
from random import Random

import msgspec

from tracecap import TracecapError
from tracecap.demo.collages import CREDITS, Collage, as_jpeg, make_collages
from tracecap.demo.narration import narrate, random_route
from tracecap.files.atomic import write_bytes

MARKER = ".tracecap-demo"
IMAGES = "images"
NARRATIVES = {"train": "narratives/train.jsonl", "val": "narratives/val.jsonl"}
PICTURE = "unseen.jpg"
TRACES = ("trace-1.json", "trace-2.json")

TRAIN_COLLAGES, VAL_COLLAGES = 200, 50
# Only collages cost time, in the detector, so each is narrated many times.
_TRAIN_NARRATORS, _VAL_NARRATORS = 30, 10


def claim(folder: Path) -> None:
    """Mark a new or empty folder as the demo's. Any other must have been marked already."""
    if (folder / MARKER).exists():
        return
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise TracecapError(
            f"{folder} already holds something that the demo did not make, and is left as it is. "
            "Name a new or empty folder: tracecap demo FOLDER."
        )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MARKER).touch()


def write_data(folder: Path) -> None:
    """The same bytes every time, so that later stages find their work done."""
    random = Random(0)
    unseen, *collages = make_collages(1 + TRAIN_COLLAGES + VAL_COLLAGES, random)
    train, val = collages[:TRAIN_COLLAGES], collages[TRAIN_COLLAGES:]
    write_bytes(folder / "CREDITS.txt", CREDITS.encode())
    for collage in collages:
        write_bytes(folder / IMAGES / f"{collage.image_id}.jpg", as_jpeg(collage))
    write_bytes(folder / NARRATIVES["train"], _narratives(train, _TRAIN_NARRATORS, random))
    write_bytes(folder / NARRATIVES["val"], _narratives(val, _VAL_NARRATORS, random))
    _write_unseen(folder, unseen, random)


def _narratives(collages: Sequence[Collage], narrators: int, random: Random) -> bytes:
    return msgspec.json.Encoder().encode_lines(
        narrate(collage.image_id, narrator, random_route(collage, random), random)
        for collage in collages
        for narrator in range(narrators)
    )


def _write_unseen(folder: Path, collage: Collage, random: Random) -> None:
    """A picture outside the store, and two traces over it without their words. One lingers."""
    write_bytes(folder / PICTURE, as_jpeg(collage))
    route = random.sample(collage.tiles, len(collage.tiles))
    for name, tiles, pace_ms in zip(TRACES, (route, route[:0:-1]), (1300, 2800), strict=True):
        record = narrate(collage.image_id, 0, tiles, random, pace_ms)
        write_bytes(folder / name, msgspec.json.encode(record["traces"]) + b"\n")
