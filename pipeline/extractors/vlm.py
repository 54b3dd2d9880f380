"""`vlm`: what a SmolVLM's encoder makes of a photograph, as one region for each of its tokens."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image

from tracecap.errors import TracecapError
from tracecap.pipeline.extractors.extractor import Extractor, Found, Network
from tracecap.pipeline.extractors.settings import DetectorSettings
from tracecap.vlm import published

if TYPE_CHECKING:
    import torch


class Vlm(Extractor):
    """A region holds its square's patches side by side, so a box can still be zoomed into."""

    unused = (*Extractor.unused, "regions", "size")
    resampling = Image.Resampling.LANCZOS

    def __init__(self, settings: DetectorSettings) -> None:
        self._files = files = published.model_files(settings.weights)
        if not published.is_smolvlm(config := published.read_config(files)):
            raise TracecapError(
                f"{files.name} is not a SmolVLM, and only those can be trained. "
                f"Leave out --weights for {published.DEFAULT}."
            )
        vision, factor = config.vision_config, config.scale_factor
        self.regions = (vision.image_size // vision.patch_size // factor) ** 2
        self.size, self.width = vision.image_size, vision.hidden_size * factor**2
        digest = published.weights_digest(files)
        self._files = replace(files, folder=files.folder.absolute())
        super().__init__(settings)
        self.weights_digest, weights = digest, self.settings.weights or files.name
        self.settings = replace(
            self.settings, weights=weights, regions=self.regions, size=None, proposals=None
        )

    def locate(self, weights: str | None) -> Path:
        return self._files.weights[0]

    def resized(self, width: int, height: int) -> tuple[int, int]:
        return self.size, self.size

    @property
    def identity(self) -> dict[str, Any]:
        return super().identity | {"base": self.weights_digest}

    def load(self, device: torch.device, half: bool) -> Network:
        import torch

        from tracecap.vlm.encoder import Encoder, grid_boxes, normalised, to_cells
        from tracecap.vlm.linear import fastest_linear
        from tracecap.vlm.weights import open_weights

        config, processor = (
            read(self._files) for read in (published.read_config, published.read_processor)
        )
        dtype = torch.float32
        if half:  # as in captioning
            native = torch.cuda.get_device_capability(device) >= (8, 0)
            dtype = torch.bfloat16 if native else torch.float16
        weights = open_weights(self._files.folder, device, dtype)
        encoder = Encoder(weights, config.vision_config, fastest_linear(device, few_rows=False))
        side, factor = self.size // config.vision_config.patch_size, config.scale_factor
        boxes = torch.from_numpy(grid_boxes(side // factor))

        def encode(pixels: torch.Tensor) -> Found:
            halfway = encoder.first_half(normalised(pixels, processor).to(dtype))
            return boxes, to_cells(encoder.second_half(halfway).view(side, side, -1), factor)

        return lambda batch: [*map(encode, batch)]
