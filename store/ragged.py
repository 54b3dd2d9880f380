"""Many short arrays as one, so that a step of numpy serves many narratives."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa


@dataclass(frozen=True)
class Ragged:
    """Row i is `values[offsets[i]:offsets[i + 1]]`. The offsets run from 0 to the values' end."""

    values: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, rows: Sequence[np.ndarray]) -> Ragged:
        return cls.cut(np.concatenate(rows), [len(row) for row in rows])

    @classmethod
    def of_arrow(cls, column: pa.ListArray) -> Ragged:
        return cls(column.values.to_numpy(), column.offsets.to_numpy())[:]

    @classmethod
    def cut(cls, values: np.ndarray, lengths: Sequence[int] | np.ndarray) -> Ragged:
        offsets = np.zeros(len(lengths) + 1, np.int64)
        offsets[1:] = lengths
        return cls(values, offsets.cumsum())

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, rows: slice) -> Ragged:
        start, stop, _ = rows.indices(len(self))
        offsets = self.offsets[start : stop + 1]
        return Ragged(self.values[offsets[0] : offsets[-1]], offsets - offsets[0])

    @property
    def lengths(self) -> np.ndarray:
        return self.offsets[1:] - self.offsets[:-1]

    @cached_property
    def _bounds(self) -> list[int]:
        return self.offsets.tolist()  # numpy's own integers are slow to slice by

    def row(self, number: int) -> np.ndarray:
        return self.values[self._bounds[number] : self._bounds[number + 1]]

    def rows(self) -> list[np.ndarray]:
        return [self.values[start:stop] for start, stop in pairwise(self._bounds)]

    def holding(self, values: np.ndarray) -> Ragged:
        """Other values, in rows of the same lengths."""
        return Ragged(values, self.offsets)

    def spread(self, per_row: np.ndarray) -> np.ndarray:
        """For each value, its row's entry."""
        return per_row.repeat(self.lengths)

    def places(self) -> np.ndarray:
        """For each value, its place within its row."""
        return np.arange(len(self.values)) - self.spread(self.offsets[:-1])

    def in_sequence(self) -> np.ndarray:
        """int32 values as int64, those of each row above all those of the rows before.

        One sort or search of the result then does for all rows what it would do for each.
        """
        keys = self.spread(np.arange(len(self)) << 32)
        keys += self.values
        return keys
