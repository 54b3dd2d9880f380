"""The catalog: every usable narrative and where it is. Faults between records are found here."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

import pyarrow.compute as pc

from tracecap.store.manifest import Source
from tracecap.store.schemas import CATALOG
from tracecap.store.shards import Skip, Tally
from tracecap.store.tables import Row, read_rows, read_table, write_rows

VERSION = 1


class Origin(NamedTuple):
    """Where a shard of narratives came from."""

    source: Source
    first_line: int

    def place(self, line: int) -> str:
        return f"{self.source.path}, {self.source.unit} {self.first_line + line}"


def origins_of(sources: Sequence[Source]) -> list[Origin]:
    """One for each shard of narratives, in order."""
    return [Origin(source, line) for source in sources for line in source.first_lines]


def build(out: Path, *shards: Path, origins: list[Origin]) -> Tally:
    """`shards` are those of the narratives, then those of their sentences."""
    narratives, sentences = shards[: len(origins)], shards[len(origins) :]
    tally = Tally()
    keys = (read_rows(path, "image_id", "annotator_id") for path in narratives)
    taken = {(row["image_id"], row["annotator_id"]) for shard in keys for row in shard}

    def rows() -> Iterator[Row]:
        split_of: dict[str, str] = {}
        numbers: dict[str, Iterator[int]] = defaultdict(count)
        seen: dict[tuple[str, int], tuple[int, int]] = {}
        captions: set[tuple[str, int]] = set()
        # Training comes last, so that of an image in two splits it is the training copy that goes.
        for shard in sorted(range(len(origins)), key=lambda i: origins[i].source.split == "train"):
            origin, split = origins[shard], origins[shard].source.split
            for row in _rows_of(narratives[shard], sentences[shard]):
                image = row["image_id"]
                said, before = (
                    (image, hash(row.pop("caption"))),
                    seen.get((image, row["annotator_id"])),
                )
                # Each table and each folder of sidecars numbers an image's captions from 0.
                elsewhere = before and origins[before[0]].source != origin.source
                renumber = elsewhere and origin.source.unit != "line" and said not in captions
                if row["annotator_id"] is None or renumber:
                    row["annotator_id"] = next(n for n in numbers[image] if (image, n) not in taken)
                key = (image, row["annotator_id"])
                if split_of.setdefault(image, split) != split:
                    fault = "image in two splits", f"image {image} is also in '{split_of[image]}'"
                elif key in seen:
                    first = origins[seen[key][0]].place(seen[key][1])
                    fault = "duplicate key", f"image {image}, annotator {key[1]} is also at {first}"
                else:
                    seen[key] = (shard, row["line"])
                    captions.add(said)
                    tally.count(split)
                    yield row | {"split": split, "shard": shard}
                    continue
                tally.skip(Skip(*fault, origin.source.path, origin.first_line + row["line"]))

    tally.rows = write_rows(out, CATALOG, rows())
    return tally


def _rows_of(narratives: Path, sentences: Path) -> Iterator[Row]:
    lengths = pc.list_value_length(read_table(sentences, "token_utterance")[0]).to_pylist()
    rows = read_rows(narratives, "image_id", "annotator_id", "line", "caption")
    for number, row in enumerate(rows):
        yield row | {"row": number, "token_count": lengths[number]}
