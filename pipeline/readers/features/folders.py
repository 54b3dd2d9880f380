"""Telling folders of features from folders of boxes, by the shapes of what they hold."""

import os
from collections.abc import Sequence
from pathlib import Path

from tracecap.errors import BadRecord, TracecapError
from tracecap.files.folders import files_under
from tracecap.pipeline.readers.features.arrays import id_of, load_arrays

_FILES_TO_TRY = 8


def has_array_suffix(path: Path) -> bool:
    return path.suffix.lower() in (".npy", ".npz")


def with_boxes(files: Sequence[Path], boxes: Path | None) -> list[tuple[Path, Path | None]]:
    """The feature files among `files`, each with its box file if it needs and has one."""
    folders: dict[Path, list[Path]] = {}
    for file in files:
        folders.setdefault(file.parent, []).append(file)
    kinds = {folder: _kind(members) for folder, members in folders.items()}
    given = _box_files(boxes) if boxes else {}
    pairs: list[tuple[Path, Path | None]] = []
    for folder in _feature_folders(kinds, boxes):
        members, found = folders[folder], given
        if boxes is None and kinds[folder] == "features":
            found = _box_files(_sibling_with_boxes(folder, members))
        if boxes and not any(id_of(file) in found for file in members):
            raise TracecapError(f"No file in {boxes} is named like the features in {folder}.")
        pairs += [(file, found.get(id_of(file))) for file in members]
    return pairs


def _kind(files: Sequence[Path]) -> str:
    for file in files[:_FILES_TO_TRY]:
        try:
            arrays = load_arrays(file)
        except BadRecord:
            continue
        if "boxes" in arrays:
            return "both" if "features" in arrays else "boxes"
        array = arrays.get("features", arrays.get("unnamed"))
        if array is not None and array.ndim == 2:
            return "boxes" if array.shape[1] == 4 and "features" not in arrays else "features"
        if array is not None and array.size:
            return "other"  # one vector or a grid for each image, as in cocobu_fc
    return "unreadable"


def _feature_folders(kinds: dict[Path, str], boxes: Path | None) -> list[Path]:
    rest = {
        folder: kind for folder, kind in kinds.items() if not (boxes and folder.samefile(boxes))
    }
    # Failing all else, and with the boxes named, an array of four columns is features after all.
    for wanted in (("features", "both", "unreadable"), ("boxes",) if boxes else ()):
        if chosen := [folder for folder, kind in rest.items() if kind in wanted]:
            return chosen
    raise TracecapError(
        f"The arrays in {', '.join(map(str, list(kinds)[:4]))} are not region features, of shape "
        "(regions, width). Give the folder of those (such as cocobu_att), and --boxes DIR."
    )


def _box_files(folder: Path) -> dict[str, Path]:
    if not folder.is_dir():
        raise TracecapError(f"{folder} is not a folder. Give --boxes a folder of .npy files.")
    found: dict[str, Path] = {}
    for file in filter(has_array_suffix, files_under(folder)):
        if (first := found.setdefault(id_of(file), file)) != file:
            raise TracecapError(f"Two files claim the boxes of one image: {first} and {file}.")
    return found


def _sibling_with_boxes(folder: Path, members: Sequence[Path]) -> Path:
    here = Path(os.path.abspath(folder))  # noqa: PTH100 (a linked folder keeps its neighbours)
    names = [file.stem + suffix for file in members[:_FILES_TO_TRY] for suffix in (".npy", ".npz")]
    found = [
        sibling
        for sibling in sorted(here.parent.iterdir())
        if sibling != here and os.access(sibling, os.X_OK)
        if _kind([sibling / name for name in names if (sibling / name).is_file()]) == "boxes"
    ]
    if len(found) == 1:
        return found[0]
    problem = f"could be in {' or '.join(map(str, found))}" if found else "are not beside them"
    raise TracecapError(
        f"The boxes for the features in {folder} {problem}. Name their folder with --boxes DIR."
    )
