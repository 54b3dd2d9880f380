"""`grid`: the cells of a classifier's last feature map, and that classifier's place in a store."""

from __future__ import annotations

import copy
import logging
import shutil
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tracecap.errors import TracecapError
from tracecap.pipeline.classifier.checkpoint import SIDE, Head, trained_head
from tracecap.pipeline.execution.tasks import shard_name
from tracecap.pipeline.extractors.extractor import Extractor, Found, Network
from tracecap.pipeline.extractors.settings import MIN_SIDE, DetectorSettings
from tracecap.store.manifest import Classifier
from tracecap.store.reader import MANIFEST, Store, no_classifier
from tracecap.store.shards import Tally, fault_of, read_receipt, write_shard
from tracecap.store.writer import CLASSIFIERS, WRITER_LOCK, Draft, peek

if TYPE_CHECKING:
    import torch

NAME = "grid"
_EDGES = [*pairwise(np.linspace(0, 1, SIDE // MIN_SIDE + 1))]
CELLS = [(x1, y1, x2, y2) for y1, y2 in _EDGES for x1, x2 in _EDGES]
"""Row by row, from the top left."""

log = logging.getLogger(__name__)


def is_grid(detector: str) -> bool:
    """Whether an extractor's regions are a classifier's cells. It need not be installed."""
    return detector == NAME


class Grid(Extractor):
    size, regions, unused = SIDE, len(CELLS), (*Extractor.unused, "regions", "size")

    def __init__(self, settings: DetectorSettings) -> None:
        from tracecap.pipeline.classifier.resnet import ResNet

        super().__init__(settings)
        self.settings = replace(self.settings, regions=self.regions, size=None, proposals=None)
        resnet = ResNet.read(self.checkpoint)
        self.architecture, self.weights_digest = resnet.description.architecture, resnet.digest()

    @classmethod
    def of(cls, weights: str, half: bool = DetectorSettings.half) -> Grid:
        return cls(DetectorSettings(NAME, weights, half=half))

    @classmethod
    def default_weights(cls, store: Path) -> str:
        if not peek(store).manifest.classifiers:
            raise no_classifier(store)
        return str(store)

    def locate(self, weights: str | None) -> Path:
        """A file, a store's classifier, the one in a folder of a store's, or published weights."""
        from tracecap.pipeline.classifier.resnet import locate_published

        if not weights:
            raise TracecapError("grid needs a classifier. Name its store or file with --weights.")
        if (path := Path(weights)).is_file():
            return path
        if not path.exists() and (path.is_absolute() or path.suffix == ".safetensors"):
            raise TracecapError(f"{path} does not exist. Give --weights a store or classifier.")
        if (path / MANIFEST).is_file() or (path / WRITER_LOCK).is_file():
            store, features = Store(path), None
        elif path.parent.match(CLASSIFIERS) and path.is_dir():
            store, features = Store(path.parents[2]), path.name
        else:
            return locate_published(weights)
        return store.checked(store.classifier(features).shard, thorough=True)

    def load(self, device: torch.device, half: bool) -> Network:
        import torch

        from tracecap.pipeline.classifier.resnet import ResNet
        from tracecap.pipeline.extractors.batch_norms import fold_batch_norms
        from tracecap.pipeline.extractors.cpu.blocks import rebuild_blocks
        from tracecap.pipeline.extractors.cpu.convolution import has_onednn

        resnet, boxes = ResNet.read(self.checkpoint), torch.tensor(CELLS, dtype=torch.float32)
        fold_batch_norms(resnet.backbone)
        resnet.backbone.to(device, memory_format=torch.channels_last)
        if has_onednn(device) and not half:
            rebuild_blocks(resnet.backbone)

        @torch.autocast(device.type, torch.float16, half)
        def network(pixels: torch.Tensor) -> list[Found]:
            maps = resnet.backbone.forward_features(resnet.normalised(pixels))
            return [(boxes, cells.contiguous()) for cells in maps.flatten(2).transpose(1, 2)]

        return network

    def resized(self, width: int, height: int) -> tuple[int, int]:
        return SIDE, SIDE

    def fine_tuned(self, digest: str) -> Grid:
        """What it would be with another CNN, for the name of that one's features."""
        other = copy.copy(self)
        other.weights_digest = digest
        return other

    def move_into(self, draft: Draft) -> None:
        """The store takes a copy of a classifier, unless it has trained a head on the same CNN."""
        own = draft.manifest.classifier_of(self.features)
        if own and own.training and not fault_of(draft.root, own.shard):
            if own.shard.checksum != self.checkpoint_digest:
                log.info("The store's own classifier has the CNN of these weights, and is kept.")
            draft.manifest.put_classifier(own)
        elif head := trained_head(self.checkpoint):
            draft.manifest.put_classifier(self._copy(draft.root, head))
        elif not own:
            log.warning(
                f"No classifier of the store's has the CNN of {self.settings.weights}, so these "
                "features give no Grad-CAM targets. Run `train-classifier --head-only` on the same "
                "weights or, for a classifier that the store has already, leave out --weights."
            )
        self.point_home(draft)

    def point_home(self, draft: Draft) -> None:
        """Record its weights as the store's own classifier, if there is one for that CNN."""
        if classifier := draft.manifest.classifier_of(self.features):
            self.settings = replace(self.settings, weights=classifier_folder(draft, classifier))

    def _copy(self, root: Path, head: Head) -> Classifier:
        def build(out: Path) -> Tally:
            shutil.copyfile(self.checkpoint, out)
            return Tally(len(head.bias))

        file = classifier_file(self.features, self.checkpoint_digest)
        shard = (read_receipt(root, file) or write_shard(root, file, build)).shard
        if shard.checksum != self.checkpoint_digest:
            raise TracecapError(f"{self.checkpoint} changed after the command began. Run it again.")
        return Classifier(self.features, shard, head.lexicon.text)


def classifier_file(features: str, *determinants: object) -> str:
    """A folder for each CNN. Runs record the folder, and so outlive a change of head."""
    return shard_name(f"classifier/{features}", *determinants, suffix=".safetensors")


def classifier_folder(draft: Draft, classifier: Classifier) -> str:
    return str((draft.root / classifier.shard.file).parent)
