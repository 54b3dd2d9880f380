"""`run --dry-run`: what each step would build, why, and how much disk that needs."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from tracecap.evaluation.request import EvaluateRequest
from tracecap.model.training.request import TrainRequest
from tracecap.pipeline.execution.tasks import Task
from tracecap.pipeline.extractors.grid import is_grid
from tracecap.pipeline.readers.fingerprints import Fingerprints
from tracecap.pipeline.requests import (
    ClassifierRequest,
    ExtractRequest,
    ImportRequest,
    SupervisionRequest,
)
from tracecap.pipeline.stages.features.extraction import plan_extraction
from tracecap.pipeline.stages.features.importing import plan_import
from tracecap.pipeline.stages.supervision import plan_supervision
from tracecap.recipes.steps import Command, Step
from tracecap.store.shards import fault_of, read_receipt
from tracecap.store.writer import peek


class Work(NamedTuple):
    what: str
    why: str
    size: float = 0


@dataclass
class Forecast:
    """Remembers what earlier steps would change, since later ones cannot see it on disk."""

    new_classifiers: set[Path] = field(default_factory=set)
    new_features: set[Path] = field(default_factory=set)
    new_supervision: set[Path] = field(default_factory=set)
    new_runs: set[Path] = field(default_factory=set)
    counted: set[Path] = field(default_factory=set)

    def of(self, step: Step) -> list[Work]:
        if not isinstance(step, Command):
            return [Work("the table", "it is always written afresh")]
        return getattr(self, step.name.replace("-", "_"))(step.request)

    def train_classifier(self, request: ClassifierRequest) -> list[Work]:
        from tracecap.pipeline.stages.classifier.training import plan_classifier

        store, whole = request.store, "a classifier and its features"
        awaited = (self.new_features, request.images), (self.new_supervision, request.annotations)
        if Path(request.weights).absolute() in map(Path.absolute, self.new_classifiers):
            works = [Work(whole, f"{request.weights} would be new")]
        elif any(store in changed and not named for changed, named in awaited):
            works = [Work(whole, "the store would change first")]
        else:
            tasks, why, size = plan_classifier(request)
            works = self._missing(store, tasks, self.new_supervision)
            if not why:
                return works
            works.append(Work("a classifier", why, size))
        for changed in (self.new_classifiers, self.new_features, self.new_supervision):
            changed.add(store)
        return works

    def extract_features(self, request: ExtractRequest) -> list[Work]:
        origin = Path(request.weights or request.store).absolute()
        if is_grid(request.detector) and origin in map(Path.absolute, self.new_classifiers):
            self.new_features.add(request.store)
            return [Work("any grid features still lacking", "the classifier would be new")]
        tasks = plan_extraction(request)
        return self._missing(request.store, tasks, self.new_features)

    def import_features(self, request: ImportRequest) -> list[Work]:
        tasks = plan_import(request, Fingerprints(request.store))
        return self._missing(request.store, tasks, self.new_features)

    def build_supervision(self, request: SupervisionRequest) -> list[Work]:
        store = request.store
        if not request.annotations and store in self.new_supervision:
            what = "targets, and windows" if store in self.new_features else "windows"
            return [Work(f"{what} for τ = {request.tau:g}", "the narratives would be new")]
        tasks = plan_supervision(request, boxes_pending=store in self.new_features)
        return self._missing(store, tasks, self.new_supervision)

    def train(self, request: TrainRequest) -> list[Work]:
        from tracecap.model.training.preparation import (
            checkpoint_bytes,
            configure,
            prepare,
            saved_run,
        )

        if (parent := request.init_from) in self.new_runs:
            self.new_runs.add(request.run)
            return [Work("a fine-tuning", f"{parent} would be trained first")]
        _, config = configure(request)
        saved, steps = saved_run(request.run), config.train.steps
        if request.store in self.new_features | self.new_supervision:
            caveat = "; it is refused if its training data changes" if saved else ""
        else:
            caveat, _ = "", prepare(request)
        done = saved.last_progress().step if saved else 0
        if saved and saved.last_progress().reaches(steps):
            return [Work("nothing", f"the run is finished{caveat}")] if caveat else []
        self.new_runs.add(request.run)
        why = f"the run stopped at step {done:,}{caveat}" if saved else "the run is new"
        return [Work(f"{steps - done:,} steps", why, 0 if saved else checkpoint_bytes(config))]

    def evaluate(self, request: EvaluateRequest) -> list[Work]:
        from tracecap.evaluation.evaluate import Evaluation

        if request.of_photographs:
            return [Work("captions and scores of the photographs", "those are not kept")]
        what = f"captions and scores of '{request.split}'"
        if request.folder in self.new_runs:
            return [Work(what, "the run would be trained first")]
        if self.new_features | self.new_supervision:
            return [Work(what, "the store would change first")]
        saved = Evaluation.prepare(request).saved()
        return [] if saved else [Work(what, "there are none for these weights and this data")]

    def _missing(self, root: Path, tasks: list[Task], changed: set[Path]) -> list[Work]:
        named = {shard.file: shard for shard in peek(root).manifest.shards()}
        groups: dict[tuple[str, str], list[Task]] = defaultdict(list)
        for task in tasks:
            whole = read_receipt(root, task.file) is not None
            if (whole and task.file in named) or root / task.file in self.counted:
                continue
            self.counted.add(root / task.file)
            changed.add(root)
            fault = fault_of(root, named[task.file]) if task.file in named else None
            why = f"a shard is {fault}" if fault else task.why
            why = "they are built, but the manifest does not list them" if whole else why
            groups[task.stage, why].append(replace(task, size=0) if whole else task)
        return [
            Work(f"{len(group):,} × {stage}", why, sum(task.size for task in group))
            for (stage, why), group in groups.items()
        ]
