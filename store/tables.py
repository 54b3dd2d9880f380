"""Parquet, by row or by batch, with lists of numbers as numpy arrays. Memory is one row group."""

from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import ArrayLike

from tracecap.store.ragged import Ragged
from tracecap.store.shards import noticing_damage

T = TypeVar("T")
Row = dict[str, Any]
Batch = dict[str, Any]
"""Columns of some rows. One of lists of numbers is a `Ragged`, and any other a Python list."""
_ROW_GROUP = 4096
_BATCH = 128  # narratives: enough to spread the cost of a numpy call
# Trace points are most of a store's Parquet, and every stage reads some. As plain, uncompressed
# values they cost next to nothing to encode and decode.
_RAW = {"x", "y", "t", "windows"}
_PLAIN = {"scores", "point_utterance"}  # compressed, but too many or too varied for a dictionary


def write_rows(path: Path, schema: pa.Schema, rows: Iterable[Row]) -> int:
    """Write the rows, and return how many there were."""
    groups = grouped(rows, _ROW_GROUP)
    return write_groups(path, schema, ([_column(group, f) for f in schema] for group in groups))


def write_batches(path: Path, schema: pa.Schema, batches: Iterable[Batch]) -> int:
    """Write batches of the sizes that `read_batches` gives, and return the number of rows."""

    def chained(group: list[Batch], field: pa.Field) -> pa.Array:
        parts = [batch[field.name] for batch in group]
        if not isinstance(parts[0], Ragged):
            return pa.array([value for part in parts for value in part], field.type)
        lengths = np.concatenate([part.lengths for part in parts])
        return _lists([part.values for part in parts], lengths, field.type)

    groups = grouped(batches, _ROW_GROUP // _BATCH)
    return write_groups(path, schema, ([chained(group, f) for f in schema] for group in groups))


def write_groups(path: Path, schema: pa.Schema, groups: Iterable[list[pa.Array]]) -> int:
    """Write the columns of each row group, and return the number of rows."""
    leaves = {
        f"{field.name}.list.element" if pa.types.is_list(field.type) else field.name: field.name
        for field in schema
    }
    packed = [leaf for leaf, name in leaves.items() if name not in _RAW]
    written = 0
    with pq.ParquetWriter(
        path,
        schema,
        use_dictionary=[leaf for leaf in packed if leaves[leaf] not in _PLAIN],
        compression={leaf: "lz4" if leaf in packed else "none" for leaf in leaves},
        write_statistics=False,
    ) as writer:
        for columns in groups:
            writer.write_batch(pa.record_batch(columns, schema=schema))
            written += len(columns[0])
    return written


def read_rows(path: Path, *columns: str) -> Iterator[Row]:
    """The named columns, or all, of each row. Arrays are read-only views."""
    with noticing_damage(path):
        for group in read_groups(path, *columns):
            names, read = group.schema.names, map(_as_column, group.columns)
            listed = [each.rows() if isinstance(each, Ragged) else each for each in read]
            for values in zip(*listed, strict=True):
                yield dict(zip(names, values, strict=True))


def read_batches(path: Path, *columns: str) -> Iterator[Batch]:
    with noticing_damage(path):
        for group in read_groups(path, *columns):
            whole = {name: _as_column(group[name]) for name in group.schema.names}
            for start in range(0, len(group), _BATCH):
                yield {name: column[start : start + _BATCH] for name, column in whole.items()}


def read_groups(path: Path, *columns: str) -> Iterator[pa.RecordBatch]:
    with noticing_damage(path), pq.ParquetFile(path) as file:
        yield from file.iter_batches(_ROW_GROUP, columns=columns or None, use_threads=False)


def read_table(path: Path, *columns: str) -> pa.Table:
    # pq.read_table would import pyarrow.dataset and pandas.
    with noticing_damage(path), pq.ParquetFile(path) as file:
        return file.read(columns or None, use_threads=False).combine_chunks()


def joined(*tables: Iterable[Row]) -> Iterator[Row]:
    """Rows or batches of several stages' shards, joined by position."""
    for rows in zip(*tables, strict=True):
        yield {name: value for row in rows for name, value in row.items()}


def grouped(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    while group := list(islice(remaining, size)):
        yield group


def _as_column(column: pa.Array) -> Ragged | list[Any]:
    if not pa.types.is_list(column.type):
        return column.to_pylist()
    if not pa.types.is_string(column.type.value_type):
        return Ragged.of_arrow(column)
    texts = column.values.to_pylist()
    return [texts[start:stop] for start, stop in pairwise(column.offsets.to_numpy().tolist())]


def _column(rows: list[Row], field: pa.Field) -> pa.Array:
    values, kind = [row[field.name] for row in rows], field.type
    if not pa.types.is_list(kind) or pa.types.is_string(kind.value_type):
        return pa.array(values, kind)
    return _lists(values, [array.size for array in values], kind)


def _lists(parts: list[np.ndarray], lengths: ArrayLike, kind: pa.DataType) -> pa.Array:
    offsets, values = np.append(0, lengths).cumsum(dtype=np.int32), np.concatenate(parts, None)
    return pa.ListArray.from_arrays(offsets, pa.array(values, kind.value_type))
