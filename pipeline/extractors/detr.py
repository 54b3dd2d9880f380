"""`detr`: a DETR in a folder or on the Hugging Face Hub, found without importing torch."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from tracecap.errors import TracecapError
from tracecap.files import hub
from tracecap.files.digests import digest_of
from tracecap.pipeline.extractors.extractor import Extractor, Network

if TYPE_CHECKING:
    import torch

DEFAULT_MODEL = "facebook/detr-resnet-50"


class Detr(Extractor):
    def locate(self, weights: str | None) -> Path:
        files = hub.find_model(weights or DEFAULT_MODEL, needs=(), forms=hub.ONE_FILE)
        checkpoint = fetch_detr(files)[0]
        if self.settings.regions > (most := files.config.get("num_queries", 100)):
            raise TracecapError(f"This DETR gives {most} boxes: set regions to {most} or fewer.")
        self.architecture = digest_of(files.config)
        return checkpoint

    def load(self, device: torch.device, half: bool) -> Network:
        from tracecap.pipeline.extractors.detr_network import DetrNetwork

        return DetrNetwork(self, device, half)


def fetch_detr(files: hub.ModelFiles) -> list[Path]:
    """Its weights. Another kind of model is refused before gigabytes of it are fetched."""
    if files.config.get("model_type") != "detr":
        raise TracecapError(f"{files.name} is not a DETR, as {DEFAULT_MODEL} is. Check --weights.")
    files.fetch()
    return files.weights
