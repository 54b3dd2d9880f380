"""DETR's boxes (Carion et al. 2020), with features from its own ResNet's last block, or labels.

Q: queries. K: classes. C: feature width.
"""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torchvision.ops import box_convert, roi_align
from transformers import DetrForObjectDetection

from tracecap.files.quiet import loading
from tracecap.files.tensors import finite, refuse_misfits
from tracecap.pipeline.extractors.batch_norms import fold_batch_norms
from tracecap.pipeline.extractors.extractor import Extractor, Found
from tracecap.pipeline.extractors.settings import MIN_SIDE

_IMAGENET_MEAN, _IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_SHORTER, _LONGER = 416, 640  # half its usual size: what a hand circles is large
_CONFIDENT = 0.3


class DetrNetwork:
    def __init__(self, extractor: Extractor, device: torch.device, half: bool) -> None:
        self.autocast = torch.autocast(device.type, torch.float16, half)
        self.model = load_model(extractor.checkpoint).to(device, memory_format=torch.channels_last)
        self.mean = 255 * torch.tensor(_IMAGENET_MEAN, device=device).view(3, 1, 1)
        self.std = 255 * torch.tensor(_IMAGENET_STD, device=device).view(3, 1, 1)
        self.regions = extractor.settings.regions

    def __call__(self, pixels: Tensor) -> list[Found]:
        # The model does not return the ResNet's map, so catch it on its way to the transformer.
        maps: list[Tensor] = []
        projection = self.model.model.input_projection
        with projection.register_forward_pre_hook(lambda _, x: maps.extend(x)), self.autocast:
            output = self.model(pixel_values=(pixels - self.mean) / self.std)
        images = zip(maps[0].float(), output.logits.float(), output.pred_boxes.float(), strict=True)
        return [self._best(*image) for image in images]

    def _best(self, feature_map: Tensor, logits: Tensor, boxes: Tensor) -> Found:
        """One image's map (C, H, W), logits (Q, K + 1) and boxes (Q, 4) by centre and size."""
        scores = logits.softmax(dim=1)[:, :-1].amax(dim=1)
        best = scores.argsort(descending=True, stable=True)[: self.regions]
        boxes = box_convert(finite(boxes)[best], "cxcywh", "xyxy").clamp(0, 1)
        height, width = feature_map.shape[1:]
        cells = boxes * boxes.new_tensor([width, height, width, height])
        # One bin, sampled about once per cell: the mean of the map under the box.
        return boxes, roi_align(feature_map[None], [cells], 1, aligned=True).flatten(1)


class ObjectDetector:
    """DETR's own labels: which of COCO's things are in a photograph, and where."""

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
        pixels = torch.tensor((levels - _IMAGENET_MEAN) / _IMAGENET_STD, dtype=torch.float32)
        found = self._model(pixel_values=pixels[None].permute(0, 3, 1, 2).to(self._model.device))
        scores, labels = found.logits[0].softmax(1)[:, :-1].max(1)
        boxes = box_convert(found.pred_boxes[0], "cxcywh", "xyxy").clamp(0, 1)
        rows = zip(labels.tolist(), scores.tolist(), boxes.tolist(), strict=True)
        names = self._model.config.id2label
        return [
            (names[label], score, tuple(box)) for label, score, box in rows if score > _CONFIDENT
        ]


def load_model(checkpoint: Path) -> DetrForObjectDetection:
    with loading(str(checkpoint)):
        model, report = DetrForObjectDetection.from_pretrained(
            checkpoint.parent,
            output_loading_info=True,
            ignore_mismatched_sizes=True,  # to be refused below, by name
        )
    refuse_misfits(
        checkpoint,
        "Give a whole DETR for object detection, with its heads for classes and boxes.",
        missing=report["missing_keys"],
        misshapen=[name for name, *_shapes in report["mismatched_keys"]],
    )
    return model.float().eval()
