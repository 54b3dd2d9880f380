"""Which data a run may be given. Whatever does not match it is refused, by name."""

import numpy as np

from tracecap.errors import TracecapError
from tracecap.files.digests import digest_of
from tracecap.model.config import ADJUSTABLE
from tracecap.model.data.corpus import Corpus
from tracecap.model.run import FeatureIdentity, Run
from tracecap.store.manifest import FeatureSet
from tracecap.store.reader import Store

_PROBES = 16


def identify(store: Store, features: FeatureSet, corpus: Corpus) -> tuple[FeatureIdentity, str]:
    """The identity of the features, and a fingerprint of all that `corpus` would teach."""
    sources = _sources(store, features)
    images = [corpus.image_ids[image] for image in np.unique(corpus.narratives["image"])]
    probes = {image: sources[image] for image in images[:: max(1, len(images) // _PROBES)]}
    annotations = [source.digests for source in store.manifest.sources if source.split == "train"]
    data = digest_of(annotations, corpus.identities(), [sources[image] for image in images])
    made = features.extractor, features.settings
    return FeatureIdentity(features.name, features.width, *made, probes), data


def features_for(run: Run, store: Store) -> FeatureSet:
    """The store's features that were made as the run's were."""
    wanted = run.record.features
    features = store.manifest.feature_set(wanted.name)
    if features is None:
        others = ", ".join(each.name for each in store.manifest.features) or "none"
        mend = (
            f" Another encoder made those. Extract them with {run.base.name}." if run.base else ""
        )
        raise TracecapError(
            f"{run.folder} was trained on the features {wanted.name}; {store.root} has {others}."
            + mend
        )
    sources = _sources(store, features) if features.imported else {}
    for image, digest in wanted.probes.items():
        if sources.get(image, digest) != digest:
            raise TracecapError(
                f"The features {wanted.name} in {store.root} are not those that {run.folder} was "
                f"trained on: image {image} differs. Import the original features."
            )
    return features


def check_resumable(saved: Run, asked: Run) -> None:
    """A folder holds one run. It can go on, but nothing else can be trained into it."""
    old, new = saved.record, asked.record
    before, now = old.config.flat(), new.config.flat()
    differences = [
        f"{name} was {before[name]} and is now {now[name]}"
        for name in before
        if before[name] != now[name] and not name.startswith(ADJUSTABLE)
    ]
    if old.parent != new.parent:
        differences.append("it did not start from the same weights (--init-from)")
    if old.tau_ms != new.tau_ms:
        differences.append(f"τ (--tau) was {old.tau_ms / 1000:g} and is now {new.tau_ms / 1000:g}")
    if old.features.name != new.features.name:
        differences.append(f"the features were {old.features.name} and are now {new.features.name}")
    if saved.words and asked.words and saved.words.tokens != asked.words.tokens:
        sizes = f"{len(saved.vocabulary):,} tokens then, {len(asked.vocabulary):,} now"
        differences.append(f"the vocabulary has changed ({sizes})")
    if old.data != new.data and not differences:
        differences.append("the training narratives or their features have changed in the store")
    if differences:
        raise TracecapError(
            f"{saved.folder} holds another run: {'; '.join(differences)}. "
            "Name a new folder with --run, or remove this one."
        )


def _sources(store: Store, features: FeatureSet) -> dict[str, str]:
    index = store.index(features, "image_id", "source_digest")
    return dict(zip(index[0].to_pylist(), index[1].to_pylist(), strict=True))
