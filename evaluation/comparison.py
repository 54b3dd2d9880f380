"""Comparing two captioners, each of which is a run or a file of its captions."""

import logging
from collections import Counter
from pathlib import Path

from tracecap.errors import TracecapError, name_items
from tracecap.evaluation.caption_files import read_captions
from tracecap.evaluation.metrics.standard import Item, listing, score
from tracecap.evaluation.pairing import grouped, read_pairs
from tracecap.evaluation.results import Result
from tracecap.pipeline.readers.annotations.options import ReadingOptions

log = logging.getLogger(__name__)


def two_files(
    a: Path, b: Path, references: Path, options: tuple[ReadingOptions, ...], way: str | None
) -> list[Result]:
    """Both, scored on the same items. `options` and `way` are those of `read_pairs`.

    One file may name an image by its id and the other by its file, so items meet at their
    references.
    """
    sides = []
    for path in (a, b):
        items, notes = read_pairs(path, references, options, way)
        sides.append(sorted(items, key=lambda item: (item.references, item.key)))
        _tell(path, notes)
    wanted = [Counter(tuple(item.references) for item in side) for side in sides]
    for path, side, own, other in zip((a, b), sides, wanted, wanted[::-1], strict=True):
        if lone := own - other:
            keys = [item.key for item in side if tuple(item.references) in lone]
            raise TracecapError(
                f"{a} and {b} do not caption the same items: {lone.total():,} are only in {path}, "
                f"among {name_items(keys)}. Both need the same images, and annotators or none."
            )
    renamed = [of_a._replace(caption=of_b.caption) for of_a, of_b in zip(*sides, strict=True)]
    return [_scored(a, sides[0]), _scored(b, renamed)]


def file_and_run(path: Path, options: ReadingOptions, run: Path, result: Result) -> list[Result]:
    """Both, scored on the items of the run's evaluation.

    The run's captions are scored again, since a kept result may be of another tokenizer. A file's
    one caption of an image stands for each of the image's narratives.
    """
    said = read_captions(path, options, predicted=True)
    by_key, by_image = grouped(said, lambda c: c.key), grouped(said, lambda c: c.image)
    items = result.captioned()
    found = [
        by_image.get(item.image, [])
        if item.annotator is None
        else by_key.get(item.key) or by_key.get(item.image, [])
        for item in items
    ]
    if missing := [item.key for item, each in zip(items, found, strict=True) if not each]:
        raise TracecapError(
            f"{path} has no caption for {len(missing):,} of the {len(items):,} {result.unit}s of "
            f"'{result.scores['split']}': {name_items(missing)}. Its images are matched by their "
            "file names. Check that it is of the same split, or name another with --split."
        )
    for item, each in zip(items, found, strict=True):
        if len(each) > 1:
            places = name_items([f"{caption.name} at {caption.place}" for caption in each])
            raise TracecapError(f"{path} has several captions for {item.key}: {places}. Keep one.")
    used = {each[0].key for each in found}
    spare = [key for key in by_key if key not in used]
    _tell(path, listing("Captions that are not of the split, and are left out", spare, by_key))
    theirs = [item._replace(caption=each[0].text) for item, each in zip(items, found, strict=True)]
    return [_scored(path, theirs), _scored(run, items)]


def _scored(name: Path, items: list[Item]) -> Result:
    result = Result.of(items, score(items, meteor=False))
    _tell(name, result.scores["notes"])
    return result


def _tell(name: Path, notes: list[str]) -> None:
    for note in notes:
        log.warning(f"{name}: {note}")
