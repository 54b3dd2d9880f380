"""Reading a store. A reader trusts only the manifest, as it stood when the store was opened."""

from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from tracecap.errors import TracecapError, nearest
from tracecap.files.documents import read_document
from tracecap.files.locks import HeldFile, wait_for_lock
from tracecap.store.features import close_files
from tracecap.store.manifest import FORMAT, Classifier, FeatureSet, Manifest, Output
from tracecap.store.shards import Shard, fault_of
from tracecap.store.tables import read_table

MANIFEST = "manifest.json"
READERS_LOCK = ".readers"


def read_manifest(root: Path) -> Manifest:
    if not (root / MANIFEST).is_file():
        raise TracecapError(
            f"{root} is not a store: it has no {MANIFEST}. "
            "Name one with --store, or make it with `extract-features`, `import-features` or "
            "`train-classifier`."
        )
    manifest = read_document(root / MANIFEST, Manifest, FORMAT)
    manifest.move_to(root)
    return manifest


def no_classifier(root: Path, features: str | None = None) -> TracecapError:
    which = f" for the features {features}" if features else ""
    return TracecapError(
        f"{root} has no classifier{which}. Run `tracecap train-classifier`, or take another "
        "store's with `tracecap extract-features --detector grid --weights STORE`."
    )


class Store:
    """An open store. While it is open, `prune` removes nothing."""

    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        with suppress(OSError):
            self._hold = HeldFile(root / READERS_LOCK)
            wait_for_lock(self._hold, shared=True)
        self.manifest = read_manifest(root)
        close_files()

    def features(self, name: str | None = None) -> FeatureSet:
        """The feature set built last, of those whose name starts with `name`."""
        sets = self.manifest.features
        if not sets:
            raise TracecapError(
                f"{self.root} has no features. Run `extract-features` or `import-features`."
            )
        for features in reversed(sets):
            if features.name.startswith(name or ""):
                return features
        hint = nearest(name or "", (features.name for features in sets))
        raise TracecapError(f"{self.root} has no feature set '{name}'. {hint}")

    def classifier(self, features: str | None = None) -> Classifier:
        """The classifier behind a feature set, or else the one that the store got last."""
        for classifier in reversed(self.manifest.classifiers):
            if features in (None, classifier.features):
                return classifier
        raise no_classifier(self.root, features)

    def lexicon_text(self, features: FeatureSet) -> str | None:
        """The word list of the classifier behind a feature set, if there is one."""
        classifier = self.manifest.classifier_of(features.name)
        return classifier.lexicon if classifier else None

    def paths(self, stage: str, **params: object) -> list[Path]:
        """The shards of a stage, provided that they are up to date and look whole."""
        return [self.checked(shard) for shard in self.output(stage, **params).shards]

    def traced(self) -> Output:
        """The narratives, with whatever traces and times have been predicted for them."""
        return self.output("traces" if self.manifest.predicted else "narratives")

    def output(self, stage: str, **params: object) -> Output:
        output = self.manifest.find(stage, **params)
        if output and not self.manifest.is_stale(output):
            return output
        known = output.params if output else params
        what, mend = stage, "build-supervision"
        if isinstance(tau := known.get("tau_ms"), int):
            what, mend = f"{stage} for τ = {tau / 1000:g}", f"{mend} --tau {tau / 1000:g}"
        if source := known.get("source"):
            predicted = source == "trace" and self.manifest.predicted
            mend = f"{mend} --source {'locate' if predicted else source}"
        if name := known.get("features"):
            what, mend = f"{what} for the features {name}", f"{mend} --features {name}"
        state = "stale" if output else "no"
        raise TracecapError(f"{self.root} has {state} {what}. Run `tracecap {mend}`.")

    def checked(self, shard: Shard, *, thorough: bool = False) -> Path:
        if fault := fault_of(self.root, shard, thorough=thorough):
            raise TracecapError(
                f"{self.root / shard.file} is {fault}. `tracecap verify` says how to mend it."
            )
        return self.root / shard.file

    def index(self, features: FeatureSet, *columns: str) -> pa.Table:
        return read_table(self.checked(features.index), *columns)

    def catalog(self, split: str | None = None) -> pa.Table:
        """The usable narratives, of one split or of all."""
        catalog = read_table(self.paths("catalog")[0])
        if split is None:
            return catalog
        splits = {source.split for source in self.manifest.sources}
        if split not in splits:
            raise TracecapError(
                f"{self.root} has no split '{split}', only {', '.join(sorted(splits))}. "
                f"Add it with `build-supervision --annotations {split}=FILE`."
            )
        return catalog.filter(pc.equal(catalog["split"], split))
