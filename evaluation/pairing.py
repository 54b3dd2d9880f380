"""Pairing a file of predictions with a file of references."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from operator import attrgetter
from pathlib import Path

from tracecap.errors import TracecapError, name_items
from tracecap.evaluation.caption_records import Caption, read_captions


def read_pairs(
    predictions: Path, references: Path
) -> tuple[dict[str, str], dict[str, list[str]], list[str]]:
    """Each prediction and its references, under "IMAGE" or "IMAGE/ANNOTATOR"; then notes.

    Where both files name annotators, a prediction has one reference: its own annotator's caption.
    Otherwise it has all of its image's.
    """
    said, wanted = read_captions(predictions), read_captions(references)
    _refuse_duplicates(predictions, said)
    _refuse_duplicates(references, (each for each in wanted if each.annotator is not None))

    by_image = _grouped(wanted, attrgetter("image"))
    matches = {each.key: _references_of(each, by_image.get(each.image, [])) for each in said}
    if orphans := [f"{each.key} ({each.place})" for each in said if not matches[each.key]]:
        raise TracecapError(
            f"{predictions}: {len(orphans):,} of {len(said):,} predictions have no reference in "
            f"{references}: {name_items(orphans)}. The ids there look like {wanted[0].key}. "
            "Check that both files are of the same split."
        )
    return (
        {each.key: each.text for each in said},
        {key: [each.text for each in group] for key, group in matches.items()},
        _unanswered(references, wanted, matches.values()),
    )


def _references_of(prediction: Caption, of_image: list[Caption]) -> list[Caption]:
    if prediction.annotator is None or all(each.annotator is None for each in of_image):
        return of_image
    return [each for each in of_image if each.annotator == prediction.annotator]


def _refuse_duplicates(path: Path, captions: Iterable[Caption]) -> None:
    repeated = [
        f"{key} ({name_items([each.place for each in group])})"
        for key, group in _grouped(captions, attrgetter("key")).items()
        if len(group) > 1
    ]
    if repeated:
        raise TracecapError(
            f"{path} has duplicate captions for {name_items(repeated)}. "
            "Keep one of each, or tell them apart by annotator_id."
        )


def _unanswered(path: Path, wanted: list[Caption], matches: Iterable[list[Caption]]) -> list[str]:
    keys = dict.fromkeys(each.key for each in wanted)
    used = {each.key for group in matches for each in group}
    if missing := [key for key in keys if key not in used]:
        return [
            f"{len(missing):,} of {len(keys):,} items in {path} have no prediction and are not "
            f"scored: {name_items(missing)}."
        ]
    return []


def _grouped(captions: Iterable[Caption], by: Callable[[Caption], str]) -> dict[str, list[Caption]]:
    groups = defaultdict(list)
    for caption in captions:
        groups[by(caption)].append(caption)
    return groups
