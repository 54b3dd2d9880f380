"""Bottom-up features (Anderson et al. 2018) from a detectron2 R-CNN.

Its own inference returns fewer boxes than asked for, repeats proposals and forgets their
features, so this calls its modules one by one. P: proposals. K: classes. C: feature width.
"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import torch
import yaml
from torch import Tensor, nn
from torchvision.ops import batched_nms

from tracecap.errors import TracecapError
from tracecap.files.tensors import finite, misfits, read_tensors, refuse_misfits
from tracecap.pipeline.extractors.batch_norms import fold_batch_norms
from tracecap.pipeline.extractors.cpu.blocks import rebuild_blocks, with_relu
from tracecap.pipeline.extractors.cpu.convolution import has_onednn
from tracecap.pipeline.extractors.extractor import Extractor, Found
from tracecap.pipeline.extractors.settings import DetectorSettings

try:
    from detectron2.config import CfgNode
    from detectron2.modeling import GeneralizedRCNN, build_model
    from detectron2.modeling.roi_heads import FastRCNNOutputLayers, Res5ROIHeads, ROIHeads
    from detectron2.structures import Boxes, ImageList, Instances

    from tracecap.pipeline.extractors.cpu.res5 import Res5
    from tracecap.pipeline.extractors.detectron2_zoo import name_of, published_weights, read_config
except ModuleNotFoundError as error:
    raise TracecapError(
        f"The faster-rcnn detector needs detectron2, which is not on PyPI ({error}). Install it "
        "with `conda install -c conda-forge detectron2`, or pick `--detector detr`."
    ) from error

_TILE = 4  # Winograd's, on whole maps


class FasterRcnn(Extractor):
    unused = ()

    def __init__(self, settings: DetectorSettings) -> None:
        config = read_config(settings.architecture)
        self.architecture = name_of(settings.architecture)
        self.size, self.longest = config.INPUT.MIN_SIZE_TEST, config.INPUT.MAX_SIZE_TEST
        self.proposals = proposals = settings.proposals or config.MODEL.RPN.POST_NMS_TOPK_TEST
        if settings.regions > proposals:
            raise TracecapError(
                f"{settings.regions} regions cannot come from {proposals} proposals. "
                "Raise proposals, or lower regions."
            )
        super().__init__(settings)
        load_model(config, self.checkpoint)  # refuses a checkpoint that does not fit

    def locate(self, weights: str | None) -> Path:
        return super().locate(weights) or published_weights(self.settings.architecture)

    def export(self, folder: Path) -> dict[str, str]:
        copied, architecture = super().export(folder), self.settings.architecture
        if architecture and Path(architecture).is_absolute():
            stated = CfgNode.load_yaml_with_base(architecture)
            stated.get("MODEL", {}).pop("WEIGHTS", None)
            (folder / "architecture.yaml").write_text(yaml.safe_dump(stated), "utf-8")
            copied["architecture"] = "architecture.yaml"
        return copied

    def load(self, device: torch.device, half: bool) -> _Network:
        return _Network(self, device, half)


class _Network:
    def __init__(self, extractor: Extractor, device: torch.device, half: bool) -> None:
        config = read_config(extractor.settings.architecture)
        config.MODEL.RPN.POST_NMS_TOPK_TEST = extractor.proposals
        self.device, self.autocast = device, torch.autocast(device.type, torch.float16, half)
        self.model = load_model(config, extractor.checkpoint)
        fold_batch_norms(self.model)
        self.model.to(device, memory_format=torch.channels_last)
        self.pooler, self.head, self.predictor = _box_branch(self.model.roi_heads)
        self.bgr = config.INPUT.FORMAT == "BGR"
        self.regions = extractor.settings.regions
        # On a CPU, the activations of a few proposals stay in cache.
        self.chunk = 512 if device.type == "cuda" else 32
        self.describe: Callable[[list[Tensor], Tensor], Tensor] = self._describe
        if has_onednn(device) and not half:
            self._rebuild_for_the_cpu()

    def _rebuild_for_the_cpu(self) -> None:
        rebuild_blocks(self.model.backbone, _TILE)
        proposer = self.model.proposal_generator.rpn_head
        if isinstance(proposer.conv, nn.Conv2d):  # and not several
            proposer.conv = with_relu(proposer.conv, _TILE)
        if Res5.suits(self.model.roi_heads):
            self.describe = Res5(self.model.roi_heads)

    def __call__(self, pixels: Tensor) -> list[Found]:
        pixels = pixels.flip(1) if self.bgr else pixels
        pixels = (pixels - self.model.pixel_mean) / self.model.pixel_std
        images = ImageList.from_tensors(list(pixels), self.model.backbone.size_divisibility)
        maps = self._feature_maps(images.tensor)
        proposals, _ = self.model.proposal_generator(images, maps)
        levels = [maps[name] for name in self.model.roi_heads.in_features]
        return [
            self._best([level[i : i + 1] for level in levels], proposed)
            for i, proposed in enumerate(proposals)
        ]

    def _feature_maps(self, pixels: Tensor) -> dict[str, Tensor]:
        with self.autocast:
            maps = self.model.backbone(pixels.contiguous(memory_format=torch.channels_last))
        # The proposal network would drop what is not finite in silence. And float32, because
        # detectron2 casts boxes to the maps' type, and float16 cannot tell 1024 from 1024.5.
        return {name: finite(level).float() for name, level in maps.items()}

    def _best(self, levels: list[Tensor], proposals: Instances) -> Found:
        """One image's best proposals. Each is the very box that its features were pooled from."""
        boxes = proposals.proposal_boxes.tensor
        features = self.describe(levels, boxes)
        scores = self._scores_after_nms(features, proposals)
        best = scores.argsort(descending=True, stable=True)[: self.regions]
        height, width = proposals.image_size
        return boxes[best] / boxes.new_tensor([width, height, width, height]), features[best]

    def _describe(self, levels: list[Tensor], boxes: Tensor) -> Tensor:
        """(P, C): what the classifier sees of each box."""
        levels = [level.contiguous() for level in levels]  # or ROIAlign would, for every chunk
        return torch.cat([self._through_head(levels, part) for part in boxes.split(self.chunk)])

    def _through_head(self, levels: list[Tensor], boxes: Tensor) -> Tensor:
        pooled = self.pooler(levels, [Boxes(boxes)]).contiguous(memory_format=torch.channels_last)
        with self.autocast:
            features = self.head(pooled).float()
        return features.mean(dim=(2, 3)) if features.ndim == 4 else features

    def _scores_after_nms(self, features: Tensor, proposals: Instances) -> Tensor:
        """(P,): each proposal's best foreground probability, of the classes where NMS spares it."""
        if len(proposals) == 0:
            return features.new_zeros(0)
        predictions = tuple(map(finite, self.predictor(features)))
        scores = self.predictor.predict_probs(predictions, [proposals])[0][:, :-1]  # (P, K)
        refined = Boxes(self.predictor.predict_boxes(predictions, [proposals])[0].reshape(-1, 4))
        refined.clip(proposals.image_size)
        # A class-agnostic head refines one box for all classes.
        boxes = refined.tensor.view(len(scores), -1, 4).expand(*scores.shape, 4).reshape(-1, 4)
        classes = torch.arange(scores.shape[1], device=self.device).repeat(len(scores))
        flat = scores.flatten()
        spared = batched_nms(boxes, flat, classes, self.predictor.test_nms_thresh)
        return torch.zeros_like(flat).index_copy(0, spared, flat[spared]).view_as(scores).amax(1)


def load_model(config: CfgNode, checkpoint: Path) -> GeneralizedRCNN:
    """detectron2's own loader only warns of a tensor that does not fit, and leaves it random."""
    saved = read_tensors(checkpoint)
    model = build_model(config).eval().requires_grad_(False)
    found = misfits(model, saved)
    # A ResNet-101 holds every tensor of a ResNet-50. Heads that are left out here are no surplus.
    found["surplus"] = [name for name in found["surplus"] if name.startswith("backbone")]
    mend = "Set architecture to the config that the checkpoint was trained with."
    refuse_misfits(checkpoint, mend, **found)
    model.load_state_dict(saved, strict=False)
    return model


def _box_branch(heads: ROIHeads) -> tuple[nn.Module, nn.Module, FastRCNNOutputLayers]:
    """The pooler, head and predictor. Of a cascade, the first stage: it sees the proposals."""
    if isinstance(heads, Res5ROIHeads):
        return heads.pooler, heads.res5, heads.box_predictor
    if isinstance(heads.box_head, nn.ModuleList):
        return heads.box_pooler, heads.box_head[0], heads.box_predictor[0]
    return heads.box_pooler, heads.box_head, heads.box_predictor
