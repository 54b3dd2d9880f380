"""A store's images, to page through, search and open."""

from __future__ import annotations

import os
import threading
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tracecap import Regions, TracecapError
from tracecap.api.report import photographs_by_id
from tracecap.store.features import Location, read_boxes, read_features
from tracecap.store.image_ids import image_id
from tracecap.store.manifest import FeatureSet
from tracecap.store.reader import Store
from tracecap.store.tables import Row
from tracecap.studio.drawing import rounded
from tracecap.studio.guards import Refused

if TYPE_CHECKING:
    from tracecap.model.run import Run

PAGE = 12
_SKETCHED = 12  # boxes, in the tile of an image that has no photograph


class Library:
    """Its tables stay in Arrow, so that a store of any size opens at once."""

    def __init__(self, store: Store, run: Run | None) -> None:
        self.store = store
        self.features, self.mismatch = _features(store, run)
        index = store.index(self.features, "image_id", "source", *Location._fields)
        self._catalog = store.catalog() if store.manifest.find("catalog") else None
        self._images = _with_splits(index, self._catalog)
        self._folders = [Path(os.path.normpath(folder)) for folder in self.features.folders]
        # For imported features, and for a project that has moved.
        self._by_id = cache(lambda: photographs_by_id(self._folders))
        self._walking = threading.Lock()

    @property
    def splits(self) -> list[str]:
        return pc.unique(self._images["split"].drop_null()).to_pylist()

    def page(self, search: str, split: str, start: int) -> dict[str, Any]:
        """The images whose id holds `search`, which may be a file's name. The shortest lead."""
        images = self._images
        if split:
            images = images.filter(pc.equal(images["split"], split))
        if wanted := image_id(search):
            images = images.filter(pc.match_substring(images["image_id"], wanted, ignore_case=True))
            images = images.take(pc.sort_indices(pc.utf8_length(images["image_id"])))
        rows = images.slice(min(start, len(images)), PAGE).to_pylist()
        return {"total": len(images), "size": PAGE, "images": [self._tile(row) for row in rows]}

    def photograph(self, image: str) -> Path | None:
        return self._photograph(self._row(image))

    def regions(self, image: str) -> Regions | None:
        """As the trainer read them. None if they do not suit the model."""
        where = Location.of(self._row(image))
        if self.mismatch:
            return None
        features = np.empty((where.regions, self.features.width), "<f2")
        read_features(self.store.root, where, features)
        return Regions(read_boxes(self.store.root, where), features)

    def annotators(self, image: str) -> list[int]:
        if self._catalog is None:
            return []
        return _of_image(self._catalog, image)["annotator_id"].to_pylist()

    def _row(self, image: str) -> Row:
        for row in _of_image(self._images, image).to_pylist():
            return row
        raise Refused(404, f"The store has no image {image}.")

    def _tile(self, row: Row) -> dict[str, Any]:
        tile = {"id": row["image_id"], "split": row["split"]}
        if self._photograph(row):
            return tile
        boxes = read_boxes(self.store.root, Location.of(row))[:_SKETCHED]
        return tile | {"sketch": rounded(boxes)}

    def _photograph(self, row: Row) -> Path | None:
        """Only ever from the store's image folders, whatever path the index holds."""
        source = Path(os.path.normpath(row["source"]))
        inside = not self.features.imported and any(map(source.is_relative_to, self._folders))
        if inside and source.is_file():
            return source
        with self._walking:
            return self._by_id().get(row["image_id"])


def opened(library: Library | None) -> Library:
    if library is None:
        raise Refused(404, "No store is open. Name one with --store.")
    return library


def _features(store: Store, run: Run | None) -> tuple[FeatureSet, str | None]:
    """The features to show, and why the model cannot read them, if it cannot."""
    if run is None or run.base:
        return store.features(), "The store has no photograph of it for the model to look at."
    from tracecap.model.training.compatibility import features_for  # with torch

    try:
        return features_for(run, store), None
    except TracecapError as error:
        return store.features(), str(error)


def _of_image(table: pa.Table, image: str) -> pa.Table:
    return table.filter(pc.equal(table["image_id"], image))


def _with_splits(index: pa.Table, catalog: pa.Table | None) -> pa.Table:
    """In the catalog's order, which puts first the images that training never saw."""
    if catalog is None:
        return index.append_column("split", pa.nulls(len(index), pa.string()))
    places = pc.index_in(index["image_id"], catalog["image_id"])
    return index.append_column("split", catalog["split"].take(places)).take(pc.sort_indices(places))
