"""Pairing predictions, or photographs, with a file of references."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import TypeVar

from tracecap.errors import TracecapError, name_items
from tracecap.evaluation.caption_files import NAMESAKES, Caption, read_captions
from tracecap.evaluation.metrics.standard import Item, listing
from tracecap.pipeline.readers.annotations.options import ReadingOptions
from tracecap.store.image_ids import IMAGE_SUFFIXES

_T = TypeVar("_T")

log = logging.getLogger(__name__)


def read_pairs(
    predictions: Path, references: Path, options: tuple[ReadingOptions, ...], way: str | None
) -> tuple[list[Item], list[str]]:
    """Each prediction with its references; then notes. `options` has those of each file.

    Where both files name annotators, a prediction has one reference: its own annotator's caption.
    Otherwise it has all of its image's.
    """
    said = read_captions(predictions, options[0], predicted=True)
    wanted = read_captions(references, options[1])
    way = way or _way_that_fits(predictions, said, wanted)
    log.info(f"Images are matched by their {way}.")
    said, wanted = ([each.named_by(way) for each in side] for side in (said, wanted))
    _refuse_duplicates(predictions, said)
    _refuse_duplicates(references, (each for each in wanted if each.annotator and each.is_usable))

    known = grouped(wanted, lambda each: each.image)
    annotated = grouped((each for each in wanted if each.annotator), lambda each: each.key)
    told = {group[0].image for group in annotated.values()}
    known |= annotated
    matches = {c.key: known.get(c.key if c.image in told else c.image, []) for c in said}
    if orphans := [f"{each.key} ({each.place})" for each in said if not matches[each.key]]:
        raise TracecapError(
            f"{predictions}: {len(orphans):,} of {len(said):,} predictions have no reference in "
            f"{references}: {name_items(orphans)}. The ids there look like {wanted[0].key}. "
            "Check that both files are of the same split."
        )
    items = [Item(c.image, c.annotator, c.text, _texts(references, matches[c.key])) for c in said]
    notes = _skips(references, wanted) + _unscored(references, wanted, matches.values())
    return [item for item in items if item.references], notes


def references_in(
    path: Path, options: ReadingOptions, photographs: Collection[str]
) -> dict[str, list[str]]:
    """Each image's. If no file name there is a photograph's, these may be named by COCO's `id`."""
    wanted = read_captions(path, options)
    if not any(each.image in photographs for each in wanted):
        log.info(f"No file name in {path} is a photograph's, so their ids are tried.")
        wanted = [each.named_by("id") for each in wanted]
    for note in _skips(path, wanted):
        log.warning(note)
    usable = grouped((each for each in wanted if each.is_usable), lambda each: each.image)
    return {image: _texts(path, group) for image, group in usable.items()}


def grouped(values: Iterable[_T], by: Callable[[_T], str]) -> dict[str, list[_T]]:
    groups = defaultdict(list)
    for value in values:
        groups[by(value)].append(value)
    return dict(groups)


def _way_that_fits(path: Path, said: list[Caption], wanted: list[Caption]) -> str:
    """A small number could be a file's name, COCO's `id`, or Karpathy's `imgid` or `cocoid`."""
    found = {}
    for way in ("name", *(wanted[0].other_ids | said[0].other_ids)):
        names = {each.named_by(way).image: each.name for each in wanted}
        found[way] = [names.get(each.named_by(way).image) for each in said]
    best = min(found, key=lambda way: found[way].count(None))
    if best == "name" and all(
        c.name.lower().endswith(IMAGE_SUFFIXES) for c in (said[0], wanted[0])
    ):
        return best  # two files may each number the same photographs in their own way
    for way in (way for way in found if None not in found[way]):
        for each, one, other in zip(said, found[best], found[way], strict=True):
            if one != other:
                raise TracecapError(
                    f"{path}, {each.place}: the image {each.name} is {one} by its {best}, and "
                    f"{other} by its {way}. Say which with --match-by {best} or --match-by {way}."
                )
    return best


def _texts(path: Path, captions: list[Caption]) -> list[str]:
    """Those that can be used, of an image that no other picture is mistaken for."""
    if clash := next((each for each in captions if each.reason == NAMESAKES), None):
        raise TracecapError(f"{path}, {clash.place}: {clash.detail}")
    return [each.text for each in captions if each.is_usable]


def _refuse_duplicates(path: Path, captions: Iterable[Caption]) -> None:
    repeated = [
        f"{key} ({name_items([f'{each.name} at {each.place}' for each in group])})"
        for key, group in grouped(captions, lambda each: each.key).items()
        if len(group) > 1
    ]
    if repeated:
        raise TracecapError(
            f"{path} has duplicate captions for {name_items(repeated)}. "
            "Keep one of each, or tell them apart by file name or annotator_id."
        )


def _skips(path: Path, wanted: list[Caption]) -> list[str]:
    skipped = grouped((each for each in wanted if not each.is_usable), lambda each: each.reason)
    if not any(each.is_usable for each in wanted):
        raise TracecapError(f"{path} has no usable caption: each is {' or '.join(skipped)}.")
    return [
        f"References skipped as {reason} ({len(group):,}), first at {path}, {group[0].place}."
        for reason, group in skipped.items()
    ]


def _unscored(path: Path, wanted: list[Caption], matches: Iterable[list[Caption]]) -> list[str]:
    keys = dict.fromkeys(each.key for each in wanted)
    used = {each.key for group in matches for each in group if each.is_usable}
    missing = [key for key in keys if key not in used]
    return listing(f"Items of {path} with no prediction or no usable reference", missing, keys)
