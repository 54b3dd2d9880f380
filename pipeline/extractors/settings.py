"""The flags that choose an extractor and set it up. Stores and runs record them."""

from dataclasses import dataclass

from tracecap.errors import TracecapError
from tracecap.files.plugins import Registry

EXTRACTORS = Registry(
    "tracecap.extractors",
    "detector",
    {
        "faster-rcnn": "tracecap.pipeline.extractors.faster_rcnn:FasterRcnn",
        "detr": "tracecap.pipeline.extractors.detr:Detr",
        "grid": "tracecap.pipeline.extractors.grid:Grid",
        "vlm": "tracecap.pipeline.extractors.vlm:Vlm",
    },
)
MIN_SIDE = 32
"""One cell of a ResNet's last feature map."""


@dataclass(frozen=True)
class DetectorSettings:
    detector: str = "faster-rcnn"
    """One of `EXTRACTORS`."""
    weights: str | None = None
    """A checkpoint file (faster-rcnn), a hub id or folder (detr, vlm), or a store or classifier
    (grid). None: the published ones, or for grid the store's own."""
    architecture: str | None = None
    """faster-rcnn only: a config of detectron2's zoo, or the path of a YAML. None: R101-C4."""
    regions: int = 100
    """How many boxes to keep of each image."""
    size: int | None = None
    """The shorter side, in pixels, at which the detector sees an image. None: its own."""
    proposals: int | None = 300
    """faster-rcnn only: how many go through the box head. None: the config's, 1000 in the zoo."""
    half: bool = True
    """Compute in half precision. It has no effect without a GPU."""

    def __post_init__(self) -> None:
        if self.detector not in EXTRACTORS.names():
            EXTRACTORS[self.detector]  # says why not
        _check_count("regions", self.regions, least=1)
        if self.size is not None:
            _check_count("size", self.size, least=MIN_SIDE)
        if self.proposals is not None:
            _check_count("proposals", self.proposals, least=1)


def _check_count(name: str, value: object, least: int) -> None:
    if type(value) is not int or value < least:
        raise TracecapError(f"{name} must be a whole number, {least} or more, not {value!r}.")
