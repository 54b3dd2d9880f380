"""Evaluating any captioner on photographs, with no store's features between them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from tracecap.concepts.lexicon import Lexicon
from tracecap.errors import TracecapError
from tracecap.evaluation.measures.circling import NO_PAIR, NO_TRACE, Circling, Trial, trials_of
from tracecap.evaluation.measures.facts import invented_facts
from tracecap.evaluation.measures.instances import read_instances
from tracecap.evaluation.measures.objects import Objects, chair, coverage_notes
from tracecap.evaluation.metrics.standard import METRICS, Item, Scores, listing, score
from tracecap.evaluation.results import Result
from tracecap.pipeline.readers.annotations.traces import Trace

BATCH = 8  # photographs, which are held encoded until their captions are made

Describe = Callable[[list[tuple[str, Trace | None]]], list[str]]
"""A caption for each pair of an image's id and a loop, or None for the whole photograph."""


@dataclass(frozen=True)
class Benchmark:
    """What is asked of a captioner. It is settled before any model is loaded."""

    images: list[str]
    references: Mapping[str, list[str]] | None
    objects: Objects | None
    trials: dict[str, list[Trial]]
    notes: list[str]

    @classmethod
    def of(
        cls, found: Sequence[str], references: Mapping[str, list[str]] | None, files: Sequence[Path]
    ) -> Benchmark:
        """The images that have references. Without any, those in which the files give a pair."""
        images, notes = (list(found), []) if references is None else _match(found, references)
        objects = Objects.of(read_instances(files, set(images)), Lexicon.coco()) if files else None
        trials = {image: trials_of(objects, image) if objects else [] for image in images}
        if references is None and not (images := [image for image in images if trials[image]]):
            raise TracecapError(f"There is nothing to measure, as {NO_PAIR}. Add --references.")
        return cls(images, references, objects, trials, notes)

    def result(
        self, describe: Describe, reads_trace: bool, meteor: bool, spice: Path | None
    ) -> Result:
        captions, circled = self._caption(describe, reads_trace)
        wanted = self.references or {}
        items = [Item(i, None, captions.get(i), wanted.get(i, [])) for i in self.images]
        scores = score(items, meteor=meteor, spice=spice) if self.references else _unscored()
        scores.notes.extend(self.notes)
        measures = {}
        if self.references:
            by_people = (text for texts in self.references.values() for text in texts)
            measures = invented_facts([captions[image] for image in self.images], by_people)
        if self.objects and self.references:
            measures |= chair(self.objects, items)
            scores.notes.extend(coverage_notes(self.objects, items, measures))
        circling = Circling({}, NO_TRACE if self.objects else None)
        if self.objects and reads_trace:
            circling = Circling.judge(self.objects, circled)
        return Result.of(items, scores, measures, circling)

    def _caption(
        self, describe: Describe, reads_trace: bool
    ) -> tuple[dict[str, str], dict[Trial, str]]:
        """Of each whole photograph, and for each trial."""
        captions: dict[str, str] = {}
        circled: dict[Trial, str] = {}
        with tqdm(None, "Captioning", len(self.images), unit="photo", smoothing=0) as bar:
            for start in range(0, len(self.images), BATCH):
                batch = self.images[start : start + BATCH]
                whole = batch if self.references else []
                trials = [trial for image in batch for trial in self.trials[image] if reads_trace]
                said = describe([*((i, None) for i in whole), *((t.image, t.loop) for t in trials)])
                captions.update(zip(whole, said[: len(whole)], strict=True))
                circled.update(zip(trials, said[len(whole) :], strict=True))
                bar.update(len(batch))
        return captions, circled


def _unscored() -> Scores:
    skipped = dict.fromkeys(METRICS, "it needs --references")
    return Scores(dict.fromkeys(METRICS), skipped, None, [], {})


def _match(
    found: Sequence[str], references: Mapping[str, list[str]]
) -> tuple[list[str], list[str]]:
    """The images that have both a photograph and references, and notes on the rest."""
    if not (images := [image for image in found if image in references]):
        raise TracecapError(
            f"None of the {len(found):,} photographs, such as {found[0]}, has a reference. The ids "
            f"there look like {next(iter(references))}, and are matched by file name. Check that "
            "both are of the same split."
        )
    lone = [image for image in found if image not in references]
    notes = listing("Photographs that have no reference, and are left out", lone, found)
    lone = sorted(references.keys() - set(found))
    return images, notes + listing("Images with references but no photograph", lone, references)
