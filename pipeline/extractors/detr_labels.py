"""DETR's own labels: which of COCO's things are in a photograph, and where."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torchvision.ops import box_convert

from tracecap.pipeline.extractors.batch_norms import fold_batch_norms
from tracecap.pipeline.extractors.detr_network import IMAGENET_MEAN, IMAGENET_STD, load_model
from tracecap.pipeline.extractors.settings import MIN_SIDE

_SHORTER, _LONGER = 416, 640  # half its usual size: what a hand circles is large
_CONFIDENT = 0.3


class ObjectDetector:
    def __init__(self, checkpoint: Path, device: torch.device) -> None:
        fold_batch_norms(model := load_model(checkpoint))
        self._model = model.to(device, memory_format=torch.channels_last)

    @torch.inference_mode()
    def __call__(
        self, picture: Image.Image
    ) -> list[tuple[str, float, tuple[float, float, float, float]]]:
        """Each thing's class, the confidence in it, and its box."""
        scale = min(_SHORTER / min(picture.size), _LONGER / max(picture.size))
        width, height = (max(MIN_SIDE, round(side * scale)) for side in picture.size)
        levels = np.asarray(picture.resize((width, height), Image.Resampling.BILINEAR)) / 255
        pixels = torch.tensor((levels - IMAGENET_MEAN) / IMAGENET_STD, dtype=torch.float32)
        found = self._model(pixel_values=pixels[None].permute(0, 3, 1, 2).to(self._model.device))
        scores, labels = found.logits[0].softmax(1)[:, :-1].max(1)
        boxes = box_convert(found.pred_boxes[0], "cxcywh", "xyxy").clamp(0, 1)
        rows = zip(labels.tolist(), scores.tolist(), boxes.tolist(), strict=True)
        names = self._model.config.id2label
        return [
            (names[label], score, tuple(box)) for label, score, box in rows if score > _CONFIDENT
        ]
