"""A store of three narratives over a picture of two colours, to draw figures from."""

import base64
import json

import made
import numpy as np
from PIL import Image

from tracecap.figures.sheet import COLUMN
from tracecap.store.reader import Store

LEFT, RIGHT = (0.0, 0.0, 0.5, 1.0), (0.5, 0.0, 1.0, 1.0)
RED, GREEN, WHITE = (255, 0, 0), (0, 255, 0), (255, 255, 255)


def photograph():
    """Red on the left and green on the right, at the size of a column."""
    image = Image.new("RGB", (COLUMN, COLUMN // 2), RED)
    image.paste(GREEN, (COLUMN // 2, 0, COLUMN, COLUMN // 2))
    return image


def narrative(image, traced=True):
    words = [("Cat.", 0, 1), ("Um", 1, 1), ("dog.", 1, 2)]
    points = [{"x": 0.11 + 0.02 * i, "y": 0.5, "t": i / 20} for i in range(40)]
    return {
        "image_id": image,
        "annotator_id": 1,
        "caption": "Cat. Um dog.",
        "timed_caption": [{"utterance": u, "start_time": a, "end_time": b} for u, a, b in words],
        "traces": [points] if traced else [],
    }


def small_store(root):
    """Image 1 has a photograph; 2 has none; 3 has a damaged one and no trace."""
    (photos := root / "photos").mkdir()
    photograph().save(photos / "000000000001.png")
    (photos / "3.jpg").write_bytes(b"damaged")
    arrays = (100 * np.float32([LEFT, RIGHT]), np.ones((2, 8), np.float32))
    encoded = "\t".join(base64.b64encode(array.tobytes()).decode() for array in arrays)
    (root / "f.tsv").write_text("".join(f"{i}\t100\t100\t2\t{encoded}\n" for i in (1, 2, 3)))
    records = [narrative(image, traced=image != "3") for image in "123"]
    (root / "n.jsonl").write_text("\n".join(map(json.dumps, records)))
    common = ("--store", root / "store", "--workers", 0)
    made.tracecap("import-features", root / "f.tsv", "--images", photos, *common)
    made.tracecap("build-supervision", "--annotations", f"train={root / 'n.jsonl'}", *common)
    return Store(root / "store")
