"""Evaluating a run: each trace's caption against that trace's own narrative."""

from __future__ import annotations

import logging
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from tracecap.errors import TracecapError
from tracecap.evaluation.bootstrap import interval
from tracecap.evaluation.control import grounding, order_following
from tracecap.evaluation.java import has_java
from tracecap.evaluation.metrics import Scores, score
from tracecap.evaluation.results import CONTROL, Conditions, Result, finite
from tracecap.evaluation.splits import open_split
from tracecap.model.config import Config
from tracecap.model.corpus import Corpus
from tracecap.model.devices import Compute
from tracecap.model.inference import each_batch, each_caption, references
from tracecap.model.loopcag import LoopCAG
from tracecap.model.matching import features_for
from tracecap.model.run import Run
from tracecap.store.digests import digest_of, file_digest
from tracecap.store.reader import Store
from tracecap.store.tau import milliseconds

VERSION = 1

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Evaluation:
    run: Run
    store: Store
    conditions: Conditions
    config: Config
    corpus: Corpus
    notes: list[str]
    tau_ms: int
    fingerprint: str
    """Of all that determines the result, so that none is computed twice."""

    @classmethod
    def prepare(cls, folder: Path, root: Path | None, conditions: Conditions) -> Evaluation:
        run = Run.open(folder)
        store = Store(root or run.store)
        features, config = (
            features_for(run, store),
            run.record.config.for_decoding(conditions.decode),
        )
        config = replace(config, data=replace(config.data, reverse=conditions.reverse))
        tau_ms = run.record.tau_ms if conditions.tau is None else milliseconds(conditions.tau)
        corpus, notes = open_split(run, store, features, conditions.split, tau_ms)
        data = store.manifest.inputs_of({"features": features.name})
        weights = file_digest(run.saved_checkpoint(conditions.checkpoint))
        fingerprint = digest_of(VERSION, weights, asdict(config.decode), tau_ms, data)
        return cls(run, store, conditions, config, corpus, notes, tau_ms, fingerprint)

    @property
    def folder(self) -> Path:
        return self.conditions.folder(self.run.folder)

    def saved(self, meteor: bool = True, spice: Path | None = None) -> Result | None:
        """The result of an earlier, identical evaluation that ran all that is now asked for."""
        result = Result.read(self.folder)
        if result is None or result.scores.get("fingerprint") != self.fingerprint:
            return None
        asked = {"METEOR": meteor and has_java(), "SPICE": spice}
        return None if any(asked.get(name) for name in result.scores["skipped"]) else result

    def result(self, meteor: bool = True, spice: Path | None = None) -> Result:
        if result := self.saved(meteor, spice):
            return result
        log.info(f"Evaluating {self.run.folder} on '{self.conditions.split}' of {self.store.root}.")
        compute = Compute.local()
        model = self.run.trained_model(self.conditions.checkpoint).to(compute.device)
        found = each_caption(model, self.corpus, self.config, compute)
        captions = [text for _, text in sorted(tqdm(found, "Captioning", len(self.corpus)))]
        spoken = references(self.store, self.corpus, self.conditions.reverse)
        keys = [f"{image}/{annotator}" for image, annotator in self.corpus.identities()]
        log.info("Scoring.")
        scores = score(
            dict(zip(keys, captions, strict=True)),
            {key: [text] for key, text in zip(keys, spoken, strict=True)},
            meteor=meteor,
            spice=spice,
        )
        control = [list(map(order_following, captions, spoken)), *self._grounding(model, compute)]
        per_item = scores.per_item | dict(zip(CONTROL, 100 * np.array(control), strict=True))
        result = Result(self._summary(scores, per_item), self._items(captions, spoken, per_item))
        try:
            result.write(self.folder)
            log.info(f"The captions are in {self.folder / 'predictions.jsonl'}.")
        except (OSError, TracecapError) as error:
            log.warning(f"The result is shown, but cannot be kept in {self.folder}: {error}")
        return result

    @torch.inference_mode()
    def _grounding(self, model: LoopCAG, compute: Compute) -> np.ndarray:
        values = np.empty((2, len(self.corpus)))
        for batch, members in each_batch(self.corpus, self.config, compute):
            with compute.autocast():
                attention = model(batch, attention=True).attention
            values[:, members] = torch.stack(grounding(attention, batch)).cpu().numpy()
        return values

    def _summary(self, scores: Scores, per_item: dict[str, np.ndarray]) -> dict[str, object]:
        images = [image for image, _ in self.corpus.identities()]
        values, skipped, intervals = dict(scores.values), dict(scores.skipped), {}
        for name, each in per_item.items():
            if np.isnan(each).all():
                values[name], skipped[name] = None, "no narrative has the words or trace for it"
            else:
                values[name] = float(np.nanmean(each))
                intervals[name] = [*map(finite, interval(each, images))]
        notes = scores.notes + self._caveats()
        return replace(scores, values=values, skipped=skipped, notes=notes).to_json() | {
            "intervals": intervals,
            "split": self.conditions.split,
            "tau": self.tau_ms / 1000,
            "reverse": self.conditions.reverse,
            "decode": asdict(self.config.decode),
            "step": self.run.progress(self.conditions.checkpoint).step,
            "fingerprint": self.fingerprint,
        }

    def _caveats(self) -> list[str]:
        notes, windows = list(self.notes), self.corpus.narratives["windows"]
        if self.config.model.trace and (untraced := np.sum(windows == 0)):
            notes.append(f"{untraced:,} narratives have no trace, which this model expects.")
        if self.config.model.trace and (cut := np.sum(windows > self.config.data.max_windows)):
            notes.append(f"{cut:,} traces are cut short by data.max_windows.")
        return notes

    def _items(
        self, captions: list[str], spoken: list[str], per_item: dict[str, np.ndarray]
    ) -> list[dict[str, object]]:
        return [
            {
                "image_id": image,
                "annotator_id": annotator,
                "caption": captions[i],
                "reference": spoken[i],
                "scores": {name: finite(values[i]) for name, values in per_item.items()},
            }
            for i, (image, annotator) in enumerate(self.corpus.identities())
        ]
