"""Evaluating a run: a caption for each trace, or for each image of a split without traces."""

from __future__ import annotations

import logging
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from tracecap.concepts.lexicon import Lexicon
from tracecap.errors import TracecapError
from tracecap.evaluation.measures.attention import TeacherForced
from tracecap.evaluation.measures.circling import NO_TRACE, Circling, Trial, trials_of
from tracecap.evaluation.measures.control import order_following
from tracecap.evaluation.measures.facts import invented_facts
from tracecap.evaluation.measures.flaws import flaws
from tracecap.evaluation.measures.instances import read_instances
from tracecap.evaluation.measures.measure import CONTROL, Measure
from tracecap.evaluation.measures.objects import Objects, chair, coverage_notes
from tracecap.evaluation.metrics.java import has_java
from tracecap.evaluation.metrics.standard import UNFIT, Item, score
from tracecap.evaluation.photographs import Describe
from tracecap.evaluation.request import EvaluateRequest
from tracecap.evaluation.results import Result
from tracecap.evaluation.splits import Split, traces_of
from tracecap.files.digests import digest_of, file_digest
from tracecap.files.text import naming_failures
from tracecap.model.config import Config
from tracecap.model.data.corpus import Corpus
from tracecap.model.decoding.captioning import caption_batch
from tracecap.model.decoding.inference import caption_groups, each_caption, references
from tracecap.model.devices import Compute
from tracecap.model.networks.network import Network
from tracecap.model.run import Run
from tracecap.model.training.compatibility import features_for
from tracecap.pipeline.stages.windows import cut_windows
from tracecap.store.features import Location, read_boxes, read_features
from tracecap.store.reader import Store
from tracecap.store.regions import Regions
from tracecap.store.tables import read_table
from tracecap.store.tau import milliseconds
from tracecap.vlm.published import SEEN

VERSION = 6
_TRIALS = 32  # in a batch
_UNTRACED = "the split has no traces"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Evaluation:
    run: Run
    store: Store
    request: EvaluateRequest
    config: Config
    split: Split
    fingerprint: str
    """Of all that determines the result, so that none is computed twice."""
    describe: Describe | None = None
    """For a run with a base, whose captions come from the photographs, as they do for its users."""

    @classmethod
    def prepare(cls, request: EvaluateRequest) -> Evaluation:
        run = Run.open(request.folder)
        store = Store(request.store or run.store)
        features = features_for(run, store)
        if run.base and request.reverse:
            raise TracecapError(
                f"--reverse is for runs that read windows. {run.folder} says a sentence for each "
                "thing that a trace points at, in whichever order."
            )
        if run.base and not Path(run.followed(run.base.name)).exists():
            run = replace(run, weights=features.settings["weights"])  # which may be a copy
        config = run.record.config.for_decoding(request.decode)
        config = replace(config, data=replace(config.data, reverse=request.reverse))
        tau_ms = run.record.tau_ms if request.tau is None else milliseconds(request.tau)
        split = Split(run, store, features, request.split, tau_ms)
        targets = [split.has_targets(source) for source in ("trace", config.data.source)]
        data = store.manifest.inputs_of({"features": features.name}), len(split.corpus), targets
        weights = file_digest(run.saved_checkpoint(request.checkpoint))
        truth = _truth_digests(request.instances, split) if request.instances else []
        fingerprint = digest_of(VERSION, weights, asdict(config.decode), tau_ms, data, truth)
        return cls(run, store, request, config, split, fingerprint)

    @property
    def folder(self) -> Path:
        own = None if self.run.exported else self.run.store
        # If its own is gone, this store has taken its place.
        is_other = not own or (own.exists() and not own.samefile(self.store.root))
        return self.request.results_folder(self.store.root if is_other else None)

    def saved(self) -> Result | None:
        """The result of an earlier, identical evaluation that ran all that is now asked for."""
        result = Result.read(self.folder)
        if result is None or result.scores.get("fingerprint") != self.fingerprint:
            return None
        asked = {"METEOR": self.request.meteor and has_java(), "SPICE": self.request.spice}
        left = (name for name, why in result.scores["skipped"].items() if not why.startswith(UNFIT))
        return None if any(map(asked.get, left)) else result

    def result(self) -> Result:
        if result := self.saved():
            return result
        log.info(f"Evaluating {self.run.folder} on '{self.request.split}' of {self.store.root}.")
        result = self._compute()
        try:
            result.write(self.folder)
            log.info(f"The captions are in {self.folder / 'predictions.jsonl'}.")
        except (OSError, TracecapError) as error:
            log.warning(f"The result is shown, but cannot be kept in {self.folder}: {error}")
        return result

    @property
    def _has_traces(self) -> bool:
        return bool(self.split.corpus.narratives["windows"].any())

    @property
    def _reads_trace(self) -> bool:
        return self.config.model.trace or bool(self.run.base)

    def _compute(self) -> Result:
        compute, groups = Compute.local(), caption_groups(self.split.corpus)
        model = self.run.trained_model(self.request.checkpoint).to(compute.device)
        forced = TeacherForced(model, self.split, self.config, compute)
        objects = self._objects()
        # Before the captions, which take longest, so that a bad mask is found early.
        on_objects = forced.correctness(objects, groups) if objects else {}

        firsts = self.split.corpus.subset(np.array([group[0] for group in groups]))
        pictures = sorted(objects.pictures) if objects and self._reads_trace else []
        trials = [each for image in pictures if objects for each in trials_of(objects, image)]
        if self.describe:
            said = self.describe([*traces_of(firsts), *((t.image, t.loop) for t in trials)])
            captions, circled = said[: len(firsts)], said[len(firsts) :]
        else:
            found = each_caption(model, firsts, self.config, compute)
            captions = [text for _, text in sorted(tqdm(found, "Captioning", len(firsts)))]
            circled = self._circle(model, compute, trials)
        circling = Circling({}, NO_TRACE if objects else None)
        if objects and self._reads_trace:
            circling = Circling.judge(objects, dict(zip(trials, circled, strict=True)))
        spoken = references(self.store, self.split.corpus, self.request.reverse)
        wanted = [[spoken[member] for member in group] for group in groups]
        items = [
            Item(image, n if self._has_traces else None, captions[index], wanted[index])
            for index, (image, n) in enumerate(firsts.identities())
        ]
        scores = score(items, meteor=self.request.meteor, spice=self.request.spice)
        measures = self._control(forced, captions, spoken)
        measures |= flaws(captions, wanted, self.config.data.max_tokens - 1)
        columns = (read_table(path, "caption")[0] for path in self.store.paths("narratives"))
        measures |= invented_facts(captions, (t for each in columns for t in each.to_pylist()))
        scores.notes.extend(self._caveats())
        if objects:
            measures |= on_objects | chair(objects, items)
            scores.notes.extend(coverage_notes(objects, items, measures))
        result = Result.of(items, scores, measures, circling)
        return replace(result, scores=result.scores | self._provenance())

    def _objects(self) -> Objects | None:
        if not self.request.instances:
            return None
        images = {image for image, _ in self.split.corpus.identities()}
        return Objects.of(read_instances(self.request.instances, images), _lexicon(self.split))

    def _control(
        self, forced: TeacherForced, captions: list[str], spoken: list[str]
    ) -> dict[str, Measure]:
        if not self._has_traces:
            return dict.fromkeys(CONTROL, Measure(np.full(len(captions), np.nan), _UNTRACED))
        order = 100 * np.array(list(map(order_following, captions, spoken)))
        needs = "no caption shares two content words with its reference"
        return {CONTROL[0]: Measure(order, needs)} | forced.grounding()

    def _circle(self, model: Network, compute: Compute, trials: list[Trial]) -> list[str]:
        places = dict(zip(self.split.corpus.image_ids, self.split.corpus.locations, strict=True))
        captions = []
        for start in tqdm(range(0, len(trials), _TRIALS), "Circling", delay=2, unit=" batches"):
            batch = trials[start : start + _TRIALS]
            regions = [_regions(self.split.corpus, places[trial.image]) for trial in batch]
            loops = (trial.loop for trial in batch)
            windows = [cut_windows(each.x, each.y, each.t, self.split.tau_ms) for each in loops]
            with compute.autocast():
                captions += caption_batch(
                    model, self.run.vocabulary, self.config, regions, windows, compute.device
                )
        return [caption.text for caption in captions]

    def _provenance(self) -> dict[str, object]:
        return {
            "split": self.request.split,
            "tau": self.split.tau_ms / 1000,
            "reverse": self.request.reverse,
            "decode": asdict(self.config.decode),
            "step": self.run.progress(self.request.checkpoint).step,
            "fingerprint": self.fingerprint,
        }

    def _caveats(self) -> list[str]:
        notes, windows = self.split.caveats(), self.split.corpus.narratives["windows"]
        if self.run.base:
            return [*notes, SEEN]
        if self.config.needs_trace and (untraced := np.sum(windows == 0)):
            notes.append(f"{untraced:,} narratives have no trace, which this model expects.")
        if self.config.model.trace and (cut := np.sum(windows > self.config.data.max_windows)):
            notes.append(f"{cut:,} traces are cut short by data.max_windows.")
        return notes


def _regions(corpus: Corpus, where: Location) -> Regions:
    features = np.empty((where.regions, corpus.feature_width), np.float16)
    read_features(corpus.root, where, features)
    return Regions(read_boxes(corpus.root, where), features)


def _lexicon(split: Split) -> Lexicon:
    """The word list of the classifier behind the features, or else ours."""
    text = split.store.lexicon_text(split.features)
    return Lexicon.coco() if text is None else Lexicon.parse(text)


def _truth_digests(instances: tuple[Path, ...], split: Split) -> list[str]:
    digests = set()
    for path in instances:
        with naming_failures(path):
            digests.add(file_digest(path))
    # A new head keeps the features and perhaps the word list, and yet gives other targets.
    classifier = split.store.manifest.classifier_of(split.features.name)
    return [*sorted(digests), classifier.shard.checksum if classifier else Lexicon.coco().text]
