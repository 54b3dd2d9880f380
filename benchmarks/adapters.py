"""A step of the pretrained presets, against stock transformers and peft from pixels.

python benchmarks/adapters.py [--model NAME|FOLDER] [--captions 5] [--steps 2]

It makes its own photographs and captions, and by default a model of SmolVLM-500M's shape with
random weights, so it needs no network. On a GPU it takes the preset `pretrained`. Both sides adapt
the same weights at the same rank, on the same batches, in the same precision. Ours also computes
the Grad-CAM penalty. The peer's photographs are decoded and resized before it is timed.
"""

import argparse
import logging
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from measuring import seconds, verdict
from peft import LoraConfig, get_peft_model
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

import tracecap
from tracecap.model.data.loader import stream
from tracecap.model.decoding.inference import references
from tracecap.model.devices import Compute
from tracecap.model.families.registry import preset
from tracecap.model.steering.describer import conversation
from tracecap.model.training.preparation import Job, prepare
from tracecap.model.training.request import TrainRequest
from tracecap.model.training.trainer import new_learner, training_batches

ADAPTED = r".*(text_model.*\.[qkvo]_proj|modality_projection\.proj)"
THINGS = ["cat", "dog", "boat", "horse", "man", "woman"]


def made_job(folder: Path, model: str | None, name: str, captions: int, steps: int) -> Job:
    if model is None:
        sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
        from vlms import full_size_smolvlm

        model = str(full_size_smolvlm(folder / "model"))
    rng, store, rows = np.random.default_rng(0), folder / "store", ["image,caption"]
    for image in range(-(-steps * preset(name).train.batch_size // captions)):
        Image.fromarray(rng.integers(256, size=(480, 640, 3), dtype=np.uint8)).save(
            folder / f"{image}.jpg"
        )
        for one, other in rng.choice(THINGS, (captions, 2)):  # as long as COCO's
            rows.append(f"{image},A small {one} near a white {other} on a street.")
    (folder / "captions.csv").write_text("\n".join(rows))
    tracecap.extract_features(store=store, images=folder, detector="vlm", weights=model, workers=0)
    tracecap.build_supervision(
        store=store, annotations={"train": folder / "captions.csv"}, workers=0
    )
    settings = {"data.holdout": 0}
    return prepare(TrainRequest(store=store, run=folder / "run", preset=name, settings=settings))


class Stock:
    def __init__(self, job: Job, device: torch.device, dtype: torch.dtype) -> None:
        folder, rank = job.run.base_files.folder, job.run.record.config.model.rank
        self.processor = AutoProcessor.from_pretrained(folder)
        self.whole = AutoModelForImageTextToText.from_pretrained(folder, dtype=dtype).to(device)
        lora = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=ADAPTED)
        self.model = get_peft_model(self.whole, lora).train()
        self.trained = [each for each in self.model.parameters() if each.requires_grad]
        self.optimizer = torch.optim.AdamW(self.trained, 5e-4)

    def batch(self, photographs: list[Path], captions: list[str]) -> dict[str, torch.Tensor]:
        ask = self.processor.apply_chat_template(
            conversation(of_box=False), add_generation_prompt=True
        )
        inputs = self.processor(
            text=[f"{ask} {caption}" for caption in captions],
            images=[[Image.open(path)] for path in photographs],
            do_image_splitting=False,
            padding=True,
            return_tensors="pt",
        ).to(self.whole.device, self.whole.dtype)
        ids = inputs["input_ids"]
        untaught = (ids == self.processor.image_token_id) | (inputs["attention_mask"] == 0)
        return {**inputs, "labels": ids.masked_fill(untaught, -100)}

    def step(self, batch: dict[str, torch.Tensor], owners: np.ndarray | None = None) -> None:
        """Given each caption's image, it encodes each photograph of the batch only once."""
        if owners is not None:
            _, firsts, rows = np.unique(owners, return_index=True, return_inverse=True)
            pixels, inner = batch["pixel_values"][firsts, 0], self.whole.model
            states = inner.connector(inner.vision_model(pixels).last_hidden_state)[rows]
            batch = {k: v for k, v in batch.items() if not k.startswith("pixel")}
            batch["image_hidden_states"] = states
        self.model(**batch, use_cache=False).loss.backward()
        torch.nn.utils.clip_grad_norm_(self.trained, 1.0)
        self.optimizer.step()
        self.optimizer.zero_grad()


def measure(model: str | None, captions: int, steps: int) -> bool:
    logging.getLogger("tracecap").setLevel(logging.ERROR)
    compute = Compute.local()
    on_gpu = compute.device.type == "cuda"
    warmup = 2 * on_gpu
    with tempfile.TemporaryDirectory() as scratch:
        folder, name = Path(scratch), "pretrained" if on_gpu else "pretrained-small"
        job = made_job(folder, model, name, captions, warmup + steps)
        learner, said = new_learner(job, compute), references(job.store, job.training)
        peer = Stock(job, compute.device, learner.model.head.weight.dtype)
        images = [image for image, _ in job.training.identities()]

        def each_way(batch, members) -> list[float]:
            owners = np.array([images[member] for member in members])
            given = peer.batch([folder / f"{n}.jpg" for n in owners], [said[m] for m in members])
            return [
                seconds(lambda: learner.step(batch, 0)),
                seconds(lambda: peer.step(given)),
                seconds(lambda: peer.step(given, owners)),
            ]

        batches = stream(training_batches(job, compute), range(warmup + steps), compute.device)
        times = [each_way(batch, members) for batch, members in batches]
    ours, stock, shared = np.mean(times[warmup:], axis=0)
    size = job.run.record.config.train.batch_size
    print(f"{name} on {compute.device.type}, {peer.whole.dtype}: {size} captions in {ours:.2f} s")
    print(f"the peer, encoding a batch's photographs once: {shared:.2f} s, {shared / ours:.1f} ×")
    return verdict("the peer", f"{stock:.2f} s, {stock / ours:.1f} ×", "3 ×", stock >= 3 * ours)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--model", help="a SmolVLM, in place of the random one")
    parser.add_argument("--captions", type=int, default=5, help="for each photograph")
    parser.add_argument("--steps", type=int, default=2)
    sys.exit(not measure(**vars(parser.parse_args())))
