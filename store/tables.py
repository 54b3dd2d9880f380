"""Parquet, a row at a time, with lists of numbers as numpy arrays. Memory is one row group."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tracecap.store.shards import noticing_damage

Row = dict[str, Any]
_ROW_GROUP = 4096
# Trace points are most of a store's Parquet, and every stage reads some. As plain, uncompressed
# values they cost next to nothing to encode and decode.
_RAW = {"x", "y", "t", "windows"}


def write_rows(path: Path, schema: pa.Schema, rows: Iterable[Row]) -> int:
    """Write the rows, and return how many there were."""
    leaves = {
        f"{field.name}.list.element" if pa.types.is_list(field.type) else field.name: field.name
        for field in schema
    }
    packed = [leaf for leaf, name in leaves.items() if name not in _RAW]
    written, remaining = 0, iter(rows)
    with pq.ParquetWriter(
        path,
        schema,
        use_dictionary=[leaf for leaf in packed if leaf != "scores"],
        compression={leaf: "lz4" if leaf in packed else "none" for leaf in leaves},
        write_statistics=False,
    ) as writer:
        while group := list(islice(remaining, _ROW_GROUP)):
            columns = [
                _to_arrow([row[field.name] for row in group], field.type) for field in schema
            ]
            writer.write_batch(pa.record_batch(columns, schema=schema))
            written += len(group)
    return written


def read_rows(path: Path, *columns: str) -> Iterator[Row]:
    """The named columns, or all, of each row. Arrays are read-only views."""
    with noticing_damage(path), pq.ParquetFile(path) as file:
        for group in file.iter_batches(_ROW_GROUP, columns=columns or None, use_threads=False):
            names = group.schema.names
            for values in zip(*map(from_arrow, group.columns), strict=True):
                yield dict(zip(names, values, strict=True))


def read_table(path: Path, *columns: str) -> pa.Table:
    with (
        noticing_damage(path),
        pq.ParquetFile(path) as file,
    ):  # pq.read_table would import pyarrow.dataset and pandas
        return file.read(columns or None, use_threads=False).combine_chunks()


def joined(*tables: Iterable[Row]) -> Iterator[Row]:
    """Rows of several stages' shards, joined by position."""
    for rows in zip(*tables, strict=True):
        yield {name: value for row in rows for name, value in row.items()}


def from_arrow(column: pa.Array) -> list[Any]:
    if not pa.types.is_list(column.type):
        return column.to_pylist()
    values = column.values
    flat = values.to_pylist() if pa.types.is_string(values.type) else values.to_numpy()
    return [flat[start:stop] for start, stop in pairwise(column.offsets.to_numpy().tolist())]


def _to_arrow(values: list[Any], kind: pa.DataType) -> pa.Array:
    if not pa.types.is_list(kind) or pa.types.is_string(kind.value_type):
        return pa.array(values, kind)
    offsets = np.cumsum([0, *(array.size for array in values)], dtype=np.int32)
    return pa.ListArray.from_arrays(
        offsets, pa.array(np.concatenate(values, None), kind.value_type)
    )
