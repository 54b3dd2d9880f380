"""A store's own classifiers: where they lie, and taking a copy of another's."""

from __future__ import annotations

import logging
import shutil
from dataclasses import replace
from pathlib import Path

from tracecap.errors import TracecapError
from tracecap.pipeline.classifier.checkpoint import read_description, read_head
from tracecap.pipeline.execution.tasks import shard_name
from tracecap.pipeline.extractors.extractor import Extractor, resolve
from tracecap.pipeline.extractors.settings import DetectorSettings
from tracecap.store.manifest import Classifier
from tracecap.store.shards import Tally, fault_of, read_receipt, write_shard
from tracecap.store.writer import Draft

log = logging.getLogger(__name__)


def classifier_file(features: str, *determinants: object) -> str:
    """A folder for each CNN. Runs record the folder, and so outlive a change of head."""
    return shard_name(f"classifier/{features}", *determinants, suffix=".safetensors")


def take_copy(draft: Draft, extractor: Extractor) -> None:
    """Make the extractor's file the store's classifier, if it is a classifier at all.

    One that was trained here on the same CNN stays: its features are the same.
    """
    source, features = extractor.checkpoint, extractor.features
    own = draft.manifest.classifier_of(features)
    if own and own.training and not fault_of(draft.root, own.shard):
        if own.shard.checksum != extractor.checkpoint_digest:
            log.info("The store's own classifier has the same CNN as these weights, and is kept.")
        draft.manifest.put_classifier(own)
    elif (description := read_description(source)) and description.lexicon:

        def copy(out: Path) -> Tally:
            shutil.copyfile(source, out)
            return Tally(len(read_head(source).bias))

        file = classifier_file(features, extractor.checkpoint_digest)
        shard = (read_receipt(draft.root, file) or write_shard(draft.root, file, copy)).shard
        if shard.checksum != extractor.checkpoint_digest:
            raise TracecapError(f"{source} changed after the command began. Run it again.")
        draft.manifest.put_classifier(Classifier(features, shard, description.lexicon))


def install(draft: Draft, classifier: Classifier) -> None:
    """Make it the store's latest, and what its features are to be extracted with from now on."""
    draft.manifest.put_classifier(classifier)
    if features := draft.manifest.feature_set(classifier.features):
        features.settings["weights"] = _folder(draft, classifier)


def at_home(draft: Draft, extractor: Extractor) -> Extractor:
    """The same extractor, recorded as the store's own classifier if it has one for that CNN."""
    if classifier := draft.manifest.classifier_of(extractor.features):
        settings = replace(extractor.settings, weights=_folder(draft, classifier))
        return replace(extractor, settings=settings)
    return extractor


def extractor_of(draft: Draft, classifier: Classifier) -> Extractor:
    """For a classifier that has been published."""
    return resolve(DetectorSettings("grid", _folder(draft, classifier)))


def _folder(draft: Draft, classifier: Classifier) -> str:
    return str((draft.root / classifier.shard.file).parent)
