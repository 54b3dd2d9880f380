"""The pretrained model against stock transformers, with the same weights, prompt and one tile.

python benchmarks/pretrained.py PHOTOGRAPHS [--references CAPTIONS] [--only folder]

The two take turns on the same photographs. The peer decodes greedily, stops at its first full stop,
and computes in float32 or bfloat16, whichever encodes faster here. Loading is not timed.
"""

import argparse
import http.client
import json
import math
import re
import statistics
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import psutil
import torch
from measuring import seconds, verdict
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

import tracecap
from tracecap.evaluation.metrics.standard import Item, score
from tracecap.evaluation.pairing import references_in
from tracecap.model.steering.describer import conversation
from tracecap.model.text.subwords import OPENING
from tracecap.pipeline.readers.annotations.options import ReadingOptions
from tracecap.store.image_ids import image_id
from tracecap.vlm.published import DEFAULT, model_files

BOXES = [(0.05, 0.1, 0.4, 0.6), (0.55, 0.05, 0.95, 0.45), (0.35, 0.55, 0.75, 0.95)]
BATCH = 12
COMMAND = [sys.executable, "-m", "tracecap.cli"]


class Stock:
    def __init__(self) -> None:
        folder = model_files(None).fetch()
        self.processor = AutoProcessor.from_pretrained(folder, do_image_splitting=False)
        self.model, taken = AutoModelForImageTextToText.from_pretrained(folder).eval(), {}
        for dtype in (torch.bfloat16, torch.float32):
            self.model.to(dtype)
            taken[dtype] = min(self.encoding_time(Image.new("RGB", (64, 64))) for _ in range(2))
        self.model.to(min(taken, key=taken.get))
        print(f"the peer computes in {self.model.dtype}")

    @torch.inference_mode()
    def encoding_time(self, crop: Image.Image) -> float:
        pixels = self.processor.image_processor([crop], return_tensors="pt")["pixel_values"][0]
        return seconds(lambda: self.model.model.vision_model(pixels.to(self.model.dtype)))

    def captions(self, pictures: list[Image.Image], of_box: bool) -> list[str]:
        processor, chat = self.processor, conversation(of_box=of_box)
        text = processor.apply_chat_template(chat, add_generation_prompt=True) + OPENING
        images = [[picture] for picture in pictures]
        inputs = processor(text=[text] * len(images), images=images, return_tensors="pt")
        ends = processor.tokenizer.convert_tokens_to_ids([".", "<end_of_utterance>"])
        tokens = self.model.generate(
            **inputs.to(self.model.dtype), max_new_tokens=11 if of_box else 22, eos_token_id=ends
        )
        said = tokens[:, inputs["input_ids"].shape[1] :]
        return [OPENING + each for each in processor.batch_decode(said, skip_special_tokens=True)]


stock, ours = cache(Stock), cache(tracecap.load)


def loops(count: int) -> list[list[dict[str, float]]]:
    def point(number: int, step: int) -> dict[str, float]:
        (x1, y1, x2, y2), angle = BOXES[number], math.tau * step / 60
        x, y = x1 + x2 + (x2 - x1) * math.cos(angle), y1 + y2 + (y2 - y1) * math.sin(angle)
        return {"x": x / 2, "y": y / 2, "t": 1.5 * number + step / 60}

    return [[point(number, step) for step in range(61)] for number in range(count)]


def crops(path: Path) -> list[Image.Image]:
    picture = Image.open(path).convert("RGB")
    return [
        picture.crop([a * b for a, b in zip(box, 2 * picture.size, strict=True)]) for box in BOXES
    ]


def ratio(name: str, mine: float, peer: float, target: float) -> bool:
    figure = f"{mine:.2f} s against {peer:.2f} s, {peer / mine:.2f} × as fast"
    return verdict(name, figure, f"{target:g} ×", peer / mine >= target)


def trace(paths: list[Path], args: argparse.Namespace) -> bool:
    """From the file to the text, with the encoder and the detector."""
    ours().caption(paths[-1], loops(1)), stock()
    times = [
        (
            seconds(lambda path=path: ours().caption(path, loops(3))),
            seconds(lambda path=path: stock().captions(crops(path), of_box=True)),
        )
        for path in paths[: args.traces]
    ]
    return ratio("three stretches", *map(statistics.mean, zip(*times, strict=True)), 3)


def folder(paths: list[Path], args: argparse.Namespace) -> bool:
    ours().caption(paths[-1]), stock()
    paths, said = paths[: args.photographs], ([], [])

    def peer(batch: list[Path]) -> list[str]:
        return stock().captions([Image.open(path).convert("RGB") for path in batch], of_box=False)

    def turn(batch: list[Path]) -> list[float]:
        """One at a time is so slow that it gets a third of the photographs."""
        mine = seconds(lambda: said[0].extend(each.text for each in ours().caption_many(batch)))
        batched = seconds(lambda: said[1].extend(peer(batch)))
        singly = statistics.mean(seconds(lambda p=path: peer([p])) for path in batch[::3])
        return [mine / len(batch), batched / len(batch), singly]

    times = [turn(paths[start : start + BATCH]) for start in range(0, len(paths), BATCH)]
    mine, batched, singly = map(statistics.mean, zip(*times, strict=True))
    met = ratio("a photograph, the peer's one at a time", mine, singly, args.target)
    met &= ratio(f"a photograph, the peer's in batches of {BATCH}", mine, batched, args.target)
    if not args.references:
        return met
    ids = [image_id(path.name) for path in paths]
    wanted = references_in(args.references, ReadingOptions(), ids)
    a, b = (
        score(items, meteor=False).values["CIDEr-D"]
        for items in (
            [Item(i, None, text, wanted[i]) for i, text in zip(ids, texts, strict=True)]
            for texts in said
        )
    )
    return verdict("CIDEr-D", f"{a:.1f} against {b:.1f}", "within 3", a > b - 3) and met


def stroke(paths: list[Path], args: argparse.Namespace) -> bool:
    """Over HTTP, from sending one more loop to its sentence. The peer only encodes the crop."""
    stock()
    command = [*COMMAND, "studio", "--model", DEFAULT, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as studio:
        try:
            port = int(re.search(r":(\d+)/", studio.stdout.readline())[1])
            times = _strokes(http.client.HTTPConnection("127.0.0.1", port), paths[: args.traces])
        finally:
            studio.terminate()
    return ratio("a new stroke", *map(statistics.mean, zip(*times, strict=True)), 3)


def _strokes(studio: http.client.HTTPConnection, paths: list[Path]) -> list[tuple[float, float]]:
    def ask(route: str, body: bytes | None = None) -> dict:
        studio.request("GET" if body is None else "POST", f"/api/{route}", body)
        reply = json.load(studio.getresponse())
        return sys.exit(reply["error"]) if "error" in reply else reply

    while ask("model")["stage"] != "ready":
        time.sleep(1)
    times = []
    for path in paths:
        picture = ask("picture", path.read_bytes())["picture"]
        ask(f"regions?picture={picture}")
        for count, crop in enumerate(crops(path), 1):
            body = json.dumps({"picture": picture, "traces": loops(count)}).encode()
            times.append((seconds(lambda b=body: ask("caption", b)), stock().encoding_time(crop)))
    return times


def memory(paths: list[Path], args: argparse.Namespace) -> bool:
    """Of the whole command, on two batches: whole photographs, and along a trace."""
    with tempfile.TemporaryDirectory() as scratch:
        (drawn := Path(scratch, "trace.json")).write_text(json.dumps(loops(3)))
        command = [*COMMAND, "caption", *paths[: 2 * BATCH], "--model", DEFAULT]
        whole, traced = _peak(command), _peak([*command, "--trace", drawn])
    figure = f"{whole:.2f} GB, and {traced:.2f} GB along a trace"
    return verdict("peak memory", figure, "3 GB", max(whole, traced) <= 3)


def _peak(command: list) -> float:
    process, peak = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL), 0
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.01)
    return sys.exit("`caption` failed.") if process.returncode else peak / 1e9


def main() -> None:
    parts = {each.__name__: each for each in (memory, trace, stroke, folder)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, help="a folder of JPEG files")
    parser.add_argument("--references", type=Path, help="to compare the folder's CIDEr-D too")
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--photographs", type=int, default=72, help="in the folder")
    parser.add_argument("--traces", type=int, default=6, help="photographs that are drawn on")
    parser.add_argument("--target", type=float, default=2.5, help="for the folder")
    args = parser.parse_args()
    paths = sorted(args.images.glob("*.jpg"))
    met = [parts[name](paths, args) for name in args.only or parts]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
