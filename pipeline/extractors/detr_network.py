"""DETR's boxes (Carion et al. 2020), each described by the last block of DETR's own ResNet.

Q: queries. K: classes. C: feature width.
"""

from pathlib import Path

import torch
from torch import Tensor
from torchvision.ops import box_convert, roi_align
from transformers import DetrConfig, DetrForObjectDetection

from tracecap.files.quiet import loading
from tracecap.files.tensors import finite, refuse_misfits
from tracecap.pipeline.extractors.extractor import Extractor, Found

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class DetrNetwork:
    def __init__(self, extractor: Extractor, device: torch.device, half: bool) -> None:
        self.autocast = torch.autocast(device.type, torch.float16, half)
        self.model = load_model(extractor.checkpoint).to(device, memory_format=torch.channels_last)
        self.mean = 255 * torch.tensor(IMAGENET_MEAN, device=device).view(3, 1, 1)
        self.std = 255 * torch.tensor(IMAGENET_STD, device=device).view(3, 1, 1)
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


def load_model(checkpoint: Path) -> DetrForObjectDetection:
    with loading(str(checkpoint)):
        config = DetrConfig.from_pretrained(checkpoint.parent)
        config.use_pretrained_backbone = False  # or transformers 4 downloads a second ResNet
        model, report = DetrForObjectDetection.from_pretrained(
            checkpoint.parent,
            config=config,
            output_loading_info=True,
            ignore_mismatched_sizes=True,  # to be refused below, by name
        )
    refuse_misfits(
        checkpoint,
        "Give a whole DETR for object detection, with its heads for classes and boxes.",
        missing=report["missing_keys"],
        misshapen=[key if isinstance(key, str) else key[0] for key in report["mismatched_keys"]],
    )
    return model.float().eval()
