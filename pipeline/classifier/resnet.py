"""A timm ResNet, from a classifier's file or from published weights, and the way it sees images."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import timm
import torch
from PIL import Image
from torch import Tensor, nn

from tracecap.errors import TracecapError
from tracecap.files import hub
from tracecap.files.digests import bytes_digest, digest_of
from tracecap.files.tensors import misfits, read_tensors, refuse_misfits
from tracecap.pipeline.classifier.checkpoint import (
    BIAS,
    SIDE,
    WEIGHT,
    Description,
    read_description,
)

_PLAIN = ("resnet18", "resnet34", "resnet50", "resnet101", "resnet152")
_USE_RESNET = "Give one of timm's ResNets, such as resnet50."


@dataclass(frozen=True)
class ResNet:
    description: Description
    backbone: timm.models.ResNet
    """Without a head: it returns the mean of its last block's map."""

    @classmethod
    def read(cls, path: Path) -> ResNet:
        tensors = {k: v for k, v in read_tensors(path).items() if k not in (WEIGHT, BIAS)}
        description = read_description(path) or _describe(path, tensors)
        backbone = _empty(description.architecture, path)
        mend = f"Give the whole of a {description.architecture}."
        refuse_misfits(path, mend, **misfits(backbone, tensors))
        # Batch norms never update here, so their counters, which old files lack, mean nothing.
        state = {
            name: tensors[name].float() if like.is_floating_point() else torch.tensor(0)
            for name, like in backbone.state_dict().items()
        }
        backbone.load_state_dict(state, assign=True)
        return cls(description, backbone.eval())

    @property
    def width(self) -> int:
        return self.backbone.num_features

    def tensors(self) -> dict[str, np.ndarray]:
        return {name: value.cpu().numpy() for name, value in self.backbone.state_dict().items()}

    def digest(self) -> str:
        """A fingerprint of all that determines the features, which the head does not."""
        digests = {name: bytes_digest(value.tobytes()) for name, value in self.tensors().items()}
        return digest_of(digests, self.description.mean, self.description.std)

    def normalised(self, pixels: Tensor) -> Tensor:
        """`pixels` is (B, 3, H, W), RGB from 0 to 255."""
        colours = [self.description.mean, self.description.std]
        mean, std = 255 * torch.tensor(colours, device=pixels.device)[..., None, None]
        return (pixels - mean) / std


def squared(image: Image.Image) -> np.ndarray:
    """(224, 224, 3) bytes of the whole image: a crop would lose things that the caption names."""
    return np.asarray(image.resize((SIDE, SIDE), Image.Resampling.BILINEAR))


def locate_published(weights: str) -> Path:
    """The file of a timm name, a hub id, or a folder as the hub has it."""
    name = weights.removeprefix("hf-hub:").removeprefix("hf_hub:")
    if "/" not in name and not Path(name).exists():
        try:
            name = timm.get_pretrained_cfg(name, allow_unregistered=False).hf_hub_id or name
        except RuntimeError:
            raise TracecapError(
                f"'{weights}' is neither a file, a store nor a model of timm's. {_USE_RESNET}"
            ) from None
    files = hub.find_model(name, needs=(), forms=hub.ONE_FILE)
    if files.missing:
        _from_config(files.folder)  # before fetching gigabytes of another kind of model
    files.fetch()
    return files.weights[0]


def _describe(path: Path, tensors: dict[str, Tensor]) -> Description:
    """By the config beside the file or, without one, by the shapes of its tensors."""
    if path.name in hub.ONE_FILE and (path.parent / hub.CONFIG).is_file():
        return _from_config(path.parent)
    for architecture in _PLAIN:
        if not any(misfits(_empty(architecture, path), tensors).values()):
            return Description(architecture)
    raise TracecapError(
        f"{path} holds none of {', '.join(_PLAIN)}. For another of timm's ResNets, give a folder "
        f"with its {hub.CONFIG} and {hub.WEIGHTS}."
    )


def _from_config(folder: Path) -> Description:
    config = hub.read_json(path := folder / hub.CONFIG)
    try:
        stated = dict(config.get("pretrained_cfg", config), architecture=config["architecture"])
        description = msgspec.convert(stated, Description)
    except (KeyError, TypeError, ValueError):
        raise TracecapError(f"{path} does not describe a model of timm's. {_USE_RESNET}") from None
    _empty(description.architecture, path)
    return description


def _empty(architecture: str, path: Path) -> nn.Module:
    """Grad-CAM's closed form holds for average pooling and a linear head, as ResNets have."""
    if not timm.models.is_model_in_modules(architecture, ["resnet"]):
        raise TracecapError(f"{path} is of a {architecture}. {_USE_RESNET}")
    with torch.device("meta"):
        return timm.create_model(architecture, num_classes=0)
