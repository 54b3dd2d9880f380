"""Fine-tuning the ResNet with its head, as the paper does (§4.2), resumably."""

import logging
import math
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor, nn
from tqdm import tqdm

from tracecap.errors import BadRecord, TracecapError
from tracecap.files.atomic import write_bytes
from tracecap.files.gpus import uses_gpu
from tracecap.pipeline.classifier.checkpoint import Head
from tracecap.pipeline.classifier.head import label_loss
from tracecap.pipeline.classifier.resnet import ResNet, squared
from tracecap.pipeline.readers.images import load_image

HEAD_RATE, BACKBONE_RATE = 1e-4, 1e-5
TUNED = ("layer3", "layer4")
"""The stem and the first two blocks are frozen."""
SAVE_SECONDS = 120

log = logging.getLogger(__name__)


def fine_tune(
    resnet: ResNet,
    start: Head,
    photographs: Sequence[Path],
    labels: np.ndarray,
    epochs: int,
    batch_size: int,
    progress: Path,
    half: bool = True,
) -> Head:
    """Change `resnet` in place, and return its head. A rerun goes on from the file `progress`."""
    learner = _Learner(resnet, start, labels, half)
    each = math.ceil(len(photographs) / batch_size)
    done, steps, saved = learner.resume(progress), epochs * each, time.monotonic()
    batches = _decoded(photographs, _schedule(len(photographs), epochs, batch_size, done))
    bar = tqdm(batches, "Fine-tuning", steps, initial=done, mininterval=1, unit=" steps")
    with bar, torch.backends.cudnn.flags(enabled=True, deterministic=True):
        for step, (rows, pixels) in enumerate(bar, done + 1):
            loss = learner.step(pixels, labels[rows])
            if step % each == 0 or time.monotonic() - saved > SAVE_SECONDS:
                if not loss.isfinite():
                    raise TracecapError("The loss is not finite. Check the file of --weights.")
                learner.save(progress, step)
                bar.set_postfix(epoch=math.ceil(step / each), loss=loss.item(), refresh=False)
                saved = time.monotonic()
    weight, bias = (each.detach().cpu().numpy() for each in learner.head.parameters())
    return replace(start, weight=weight, bias=bias)


class _Learner:
    """Batch norms keep their first statistics, which small batches would only make noisy."""

    def __init__(self, resnet: ResNet, start: Head, labels: np.ndarray, half: bool) -> None:
        self.device = torch.device("cuda" if uses_gpu() else "cpu")
        self.half = half and self.device.type == "cuda" and torch.cuda.is_bf16_supported(False)
        self.resnet, self.taught = resnet, torch.tensor(labels.any(axis=0), device=self.device)
        self.head = nn.Linear(resnet.width, len(start.bias), device=self.device)
        self.head.load_state_dict(
            {"weight": torch.tensor(start.weight), "bias": torch.tensor(start.bias)}
        )
        resnet.backbone.to(self.device, memory_format=torch.channels_last)
        for name, parameter in resnet.backbone.named_parameters():
            parameter.requires_grad_(name.startswith(TUNED))
        tuned = [each for each in resnet.backbone.parameters() if each.requires_grad]
        self.parameters = [*self.head.parameters(), *tuned]
        self.optimiser = torch.optim.Adam(self.head.parameters(), HEAD_RATE)
        self.optimiser.add_param_group({"params": tuned, "lr": BACKBONE_RATE})

    def step(self, images: np.ndarray, labels: np.ndarray) -> Tensor:
        try:
            pixels = torch.from_numpy(images).to(self.device).permute(0, 3, 1, 2).float()
            with torch.autocast(self.device.type, torch.bfloat16, enabled=self.half):
                pooled = self.resnet.backbone(self.resnet.normalised(pixels))
            truth = torch.from_numpy(labels).to(self.device)
            loss = label_loss(self.head(pooled.float()), truth, self.taught) / len(labels)
            self.optimiser.zero_grad()
            loss.backward()
            self.optimiser.step()
        except torch.OutOfMemoryError:
            raise TracecapError("The GPU has too little free memory. Lower --batch-size.") from None
        return loss.detach()

    def save(self, path: Path, step: int) -> None:
        """One atomic file, so that weights, optimiser and step can never disagree."""
        tensors = {"step": torch.tensor(step)}
        for number, parameter in enumerate(self.parameters):
            state = {"value": parameter.detach(), **self.optimiser.state[parameter]}
            tensors |= {f"{number}.{name}": value.contiguous() for name, value in state.items()}
        write_bytes(path, safetensors.torch.save(tensors))

    @torch.no_grad()
    def resume(self, path: Path) -> int:
        """The number of steps that are done."""
        if not path.exists():
            return 0
        try:
            saved = safetensors.torch.load(path.read_bytes())
        except SafetensorError as error:
            raise TracecapError(f"{path} is damaged ({error}). Delete it to start anew.") from None
        for number, parameter in enumerate(self.parameters):
            parameter.copy_(saved[f"{number}.value"])
            self.optimiser.state[parameter] = {"step": saved[f"{number}.step"]} | {
                name: torch.empty_like(parameter).copy_(saved[f"{number}.{name}"])
                for name in ("exp_avg", "exp_avg_sq")
            }
        log.info(f"Going on from step {int(saved['step']):,}.")
        return int(saved["step"])


Batch = tuple[np.ndarray, np.ndarray]


def _schedule(images: int, epochs: int, batch_size: int, done: int) -> Iterator[Batch]:
    """Each later step's images, and which of them to mirror: a function of the step alone."""
    starts = range(0, images, batch_size)
    for epoch in range(done // len(starts), epochs):
        random = np.random.default_rng(epoch)
        order, mirrored = random.permutation(images), random.random(images) < 0.5
        for start in starts[max(0, done - epoch * len(starts)) :]:
            rows = order[start : start + batch_size]
            yield rows, mirrored[rows]


def _decoded(photographs: Sequence[Path], schedule: Iterator[Batch]) -> Iterator[Batch]:
    """Each step's rows and pixels. The next step's are decoded while this one's are trained on."""

    def decode(row: int, mirrored: bool) -> np.ndarray:
        try:
            pixels = squared(load_image(photographs[row]))
        except BadRecord as bad:
            raise TracecapError(f"{photographs[row]} changed during training: {bad}") from None
        return pixels[:, ::-1] if mirrored else pixels

    with ThreadPoolExecutor(thread_name_prefix="decode") as pool:
        begun = ((rows, pool.map(decode, rows, mirrored)) for rows, mirrored in schedule)
        following = next(begun, None)
        while following:
            (rows, images), following = following, next(begun, None)
            yield rows, np.stack([*images])
