"""The manifest: the one file that says what a store holds. It is written last, and whole."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from tracecap.files.digests import digest_of
from tracecap.files.relocation import relocated
from tracecap.store.shards import Receipt, Shard, total

FORMAT = 1


class Source(msgspec.Struct, frozen=True, omit_defaults=True):
    """An annotation file, and the pieces that it was cut into: one per narratives shard."""

    split: str
    path: str
    unit: str
    """What a place in the file is called: "line", "row", "record"..."""
    digests: list[str]
    first_lines: list[int]
    options: dict[str, Any] = {}
    """The encoding and the columns, where the user named them."""
    moved_to: str = ""
    """A file that lies where this one would, had it moved with the store. It may be another."""


class Import(msgspec.Struct, frozen=True):
    """The arguments of one `import-features`, and a fingerprint of what they then held."""

    paths: list[str]
    boxes: str | None
    images: list[str]
    digest: str


class FeatureSet(msgspec.Struct, frozen=True):
    """The features that one detector made, or all imported features of one width."""

    name: str
    extractor: dict[str, Any]
    """All that determines the features. `{"detector": "imported", ...}` for imported ones."""
    settings: dict[str, Any]
    """How to load the extractor again."""
    width: int
    index: Shard
    shards: list[Shard]
    content: str
    """A fingerprint of every image's id, source and boxes, however they are sharded."""
    skipped: dict[str, int]
    folders: list[str]
    """Where the photographs were found, the latest last."""
    imports: list[Import]

    @property
    def imported(self) -> bool:
        return self.extractor["detector"] == "imported"

    @property
    def base(self) -> str | None:
        """A fingerprint of the vision-language model whose encoder made them, if one did."""
        return self.extractor.get("base")


class Training(msgspec.Struct, frozen=True):
    """How `train-classifier` made a classifier, and how well that went."""

    job: dict[str, Any]
    """The settings, and fingerprints of the first weights and of the word list."""
    key: str
    """A fingerprint of those, the training images and their labels."""
    images: int
    mean_ap: dict[str, float] = {}
    """Times 100, for each split that it was not trained on."""
    inputs: str = ""
    """`Manifest.inputs_of` its features, when it was scored."""


class Classifier(msgspec.Struct, frozen=True):
    """The CNN of one set of grid features, and the head that gives its Grad-CAM maps."""

    features: str
    """That set's name. It follows from the CNN alone, so a new head keeps the features."""
    shard: Shard
    lexicon: str
    training: Training | None = None
    """None for a copy of another store's classifier."""


class Output(msgspec.Struct, frozen=True):
    """What one stage of `build-supervision` made, for one choice of its parameters."""

    stage: str
    params: dict[str, Any]
    inputs: str
    """`Manifest.inputs_of` when it was built. If that has changed since, the output is stale."""
    shards: list[Shard]
    counts: dict[str, int]
    skipped: dict[str, int]


class Manifest(msgspec.Struct):
    """In `classifiers`, `features` and `outputs`, what was built last comes last."""

    format: int = FORMAT
    home: str = ""
    """Where the store was when the paths below were recorded."""
    sources: list[Source] = []
    globs: dict[str, list[str]] = {}
    """Each split's patterns, so that a file which comes to match one is noticed."""
    classifiers: list[Classifier] = []
    features: list[FeatureSet] = []
    outputs: list[Output] = []

    def move_to(self, root: Path) -> None:
        """Follow the project's files, if they were moved or copied along with the store."""

        def moved(paths: list[str]) -> list[str]:
            return [relocated(path, self.home, root) for path in paths]

        def moved_source(old: Source) -> Source:
            [there] = moved([old.moved_to or old.path])
            return replace(old, moved_to="" if there == old.path else there)

        def moved_import(old: Import) -> Import:
            boxes = moved([old.boxes])[0] if old.boxes else None
            return Import(moved(old.paths), boxes, moved(old.images), old.digest)

        def moved_features(old: FeatureSet) -> FeatureSet:
            settings, imports = dict(old.settings), [*map(moved_import, old.imports)]
            if Path(settings.get("weights") or "").is_absolute():
                settings["weights"] = moved([settings["weights"]])[0]
            return replace(old, settings=settings, folders=moved(old.folders), imports=imports)

        self.sources = [*map(moved_source, self.sources)]
        self.globs = {split: moved(patterns) for split, patterns in self.globs.items()}
        self.features = [*map(moved_features, self.features)]
        self.home = str(root.absolute())

    def find(self, stage: str, **params: object) -> Output | None:
        """The newest output of a stage that has these parameters."""
        matching = (
            output
            for output in reversed(self.outputs)
            if output.stage == stage and params.items() <= output.params.items()
        )
        return next(matching, None)

    @property
    def predicted(self) -> Output | None:
        """The narratives with predicted traces, if windows and targets are made from those."""
        return self.find("traces")

    def feature_set(self, name: str) -> FeatureSet | None:
        return next((features for features in self.features if features.name == name), None)

    def classifier_of(self, features: str) -> Classifier | None:
        return next((each for each in self.classifiers if each.features == features), None)

    def put(self, stage: str, params: dict[str, Any], receipts: list[Receipt]) -> None:
        counts = total([each.tally.counts for each in receipts])
        skipped = total([each.tally.skipped for each in receipts])
        shards = [each.shard for each in receipts]
        new = Output(stage, params, self.inputs_of(params), shards, counts, skipped)
        if self.find(stage) != new:
            others = [old for old in self.outputs if (old.stage, old.params) != (stage, params)]
            self.outputs = [*others, new]

    def put_features(self, new: FeatureSet) -> None:
        self.features = [*(old for old in self.features if old.name != new.name), new]

    def put_classifier(self, new: Classifier) -> None:
        self.classifiers = [*(old for old in self.classifiers if old.features != new.features), new]

    def inputs_of(self, params: dict[str, Any]) -> str:
        """A fingerprint of what an output with these parameters would be built from now."""
        features = self.feature_set(params.get("features", ""))
        annotations = [(source.split, source.digests) for source in self.sources]
        inputs = [annotations, features.content if features else None]
        if params.get("source") == "gradcam":
            classifier = self.classifier_of(params["features"])
            inputs.append(classifier.shard.checksum if classifier else None)
        if self.predicted and ("tau_ms" in params or params.get("source") == "trace"):
            inputs.append(digest_of([shard.checksum for shard in self.predicted.shards]))
        return digest_of(*inputs)

    def is_stale(self, output: Output) -> bool:
        return output.inputs != self.inputs_of(output.params)

    def is_outdated(self, classifier: Classifier) -> bool:
        """Whether the captions or images have changed since it was trained. It stays usable."""
        now = self.inputs_of({"features": classifier.features})
        return classifier.training is not None and classifier.training.inputs != now

    def shards(self) -> list[Shard]:
        """Every shard that the manifest names, once."""
        named = [shard for each in self.features for shard in (*each.shards, each.index)]
        named += [classifier.shard for classifier in self.classifiers]
        named += [shard for output in self.outputs for shard in output.shards]
        return list(dict.fromkeys(named))
