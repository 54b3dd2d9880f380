"""From settings to one exact detector, checked and fingerprinted before any work is sent out."""

from __future__ import annotations

from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tracecap.errors import TracecapError
from tracecap.files.digests import digest_of, file_digest
from tracecap.pipeline.extractors import detr_files
from tracecap.pipeline.extractors.settings import GRID_CELLS, GRID_PIXELS, DetectorSettings
from tracecap.store.reader import MANIFEST, Store
from tracecap.store.writer import CLASSIFIERS, WRITER_LOCK

VERSION = 1
"""Raise it whenever the same weights and settings would give other boxes or features."""


@dataclass(frozen=True)
class Extractor:
    """All that a worker needs to load the detector. Nothing is left to a default."""

    settings: DetectorSettings
    """As given, with local paths made absolute, so that they hold in any working folder."""
    checkpoint: Path
    checkpoint_digest: str
    architecture: str
    """The name of a zoo config, or else the config's fingerprint."""
    size: int
    proposals: int | None
    backbone_digest: str | None = None
    """grid only: a fingerprint of the weights without the head, which the features ignore."""

    @property
    def features(self) -> str:
        """The name of the feature set that it makes."""
        return f"{self.settings.detector}-{digest_of(VERSION, self.identity)[:12]}"

    @property
    def identity(self) -> dict[str, Any]:
        """What determines the boxes and features, as plain JSON and without paths."""
        return {
            "detector": self.settings.detector,
            "version": VERSION,
            "weights": self.backbone_digest or self.checkpoint_digest,
            "architecture": self.architecture,
            "regions": self.settings.regions,
            "size": self.size,
            "proposals": self.proposals,
        }


def resolve(settings: DetectorSettings) -> Extractor:
    """Check that the detector can run, and fetch its weights if they are not here yet."""
    settings = replace(
        settings, weights=_anchored(settings.weights), architecture=_anchored(settings.architecture)
    )
    resolvers = {"faster-rcnn": _resolve_rcnn, "detr": _resolve_detr, "grid": _resolve_grid}
    return resolvers[settings.detector](settings)


def _anchored(name: str | None) -> str | None:
    if name and (path := Path(name).expanduser()).exists():
        return str(path.absolute())
    return name


def _resolve_detr(settings: DetectorSettings) -> Extractor:
    checkpoint = detr_files.locate(settings.weights or detr_files.DEFAULT_MODEL)
    config = detr_files.read_config(checkpoint.parent)
    if settings.regions > (queries := config.get("num_queries", 100)):
        raise TracecapError(f"This DETR gives {queries} boxes: set regions to {queries} or fewer.")
    size = settings.size or detr_files.SHORTER_SIDE
    return Extractor(settings, checkpoint, file_digest(checkpoint), digest_of(config), size, None)


def _resolve_grid(settings: DetectorSettings) -> Extractor:
    from tracecap.pipeline.classifier.resnet import ResNet

    checkpoint = _locate_resnet(settings.weights)
    resnet, digest = ResNet.read(checkpoint), file_digest(checkpoint)
    settings = replace(settings, regions=GRID_CELLS, size=None, proposals=None)
    architecture = resnet.description.architecture
    return Extractor(settings, checkpoint, digest, architecture, GRID_PIXELS, None, resnet.digest())


def _locate_resnet(weights: str | None) -> Path:
    """A file, a store's classifier, the one in a folder of a store's, or published weights."""
    from tracecap.pipeline.classifier.resnet import locate_published

    if not weights:
        raise TracecapError("grid needs a classifier. Name its store or its file with --weights.")
    path = Path(weights)
    if path.is_file():
        return path
    if not path.exists() and (path.is_absolute() or path.suffix == ".safetensors"):
        raise TracecapError(f"{path} does not exist. Name a store or a classifier with --weights.")
    if (path / MANIFEST).is_file() or (path / WRITER_LOCK).is_file():
        store, features = Store(path), None
    elif path.parent.match(CLASSIFIERS) and path.is_dir():
        store, features = Store(path.parents[2]), path.name
    else:
        return locate_published(weights)
    return store.checked(store.classifier(features).shard, thorough=True)


def _resolve_rcnn(settings: DetectorSettings) -> Extractor:
    if find_spec("detectron2") is None:
        raise TracecapError(
            "The faster-rcnn detector needs detectron2, which is not on PyPI. Install it with "
            "`conda install -c conda-forge detectron2`, or pick `--detector detr`."
        )
    from tracecap.pipeline.extractors import faster_rcnn, zoo

    config = zoo.read_config(settings.architecture)
    proposals = settings.proposals or config.MODEL.RPN.POST_NMS_TOPK_TEST
    if settings.regions > proposals:
        raise TracecapError(
            f"{settings.regions} regions cannot come from {proposals} proposals. "
            "Raise proposals, or lower regions."
        )
    checkpoint = zoo.locate_weights(settings.weights, settings.architecture)
    faster_rcnn.load_model(config, checkpoint)  # refuses a checkpoint that does not fit
    name, size = zoo.name_of(settings.architecture), settings.size or config.INPUT.MIN_SIZE_TEST
    return Extractor(settings, checkpoint, file_digest(checkpoint), name, size, proposals)
