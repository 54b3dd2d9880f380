"""The photographs of a collection."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from tracecap.errors import TracecapError
from tracecap.pipeline.readers.images import find_images

MAPS_MARK = ".tracecap-maps"
"""In a folder of figures. They may have been saved among the photographs, but are none."""


def find_photographs(paths: Sequence[Path]) -> list[Path]:
    """Files as they are, and the photographs in folders. Sorted, and each once."""

    @cache
    def holds_maps(folder: Path) -> bool:
        above = folder != folder.parent and holds_maps(folder.parent)
        return above or (folder / MAPS_MARK).exists()

    if not (found := [path for path in find_images(paths) if not holds_maps(path.parent)]):
        raise TracecapError(f"{paths[0]} holds only figures that --maps drew.")
    return found
