"""Bad records: written to a report, counted in the summary, and fatal past a share."""

import logging
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from tracecap.errors import TracecapError
from tracecap.files.atomic import write_bytes
from tracecap.store.shards import Skip, Tally, total

NOT_DESCRIBED = "not described"
HARMLESS = (NOT_DESCRIBED, "placeholder", "flagged")
"""No faults: a file may list every photograph, and say itself which captions it lacks."""

log = logging.getLogger(__name__)


@dataclass
class Report:
    root: Path
    command: str
    units: dict[str, str] = field(default_factory=dict)
    """What a place is called, in files where it is not a line."""
    skips: list[Skip] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)

    def add(self, skip: Skip) -> None:
        self.merge(Tally(skips=[skip], skipped={skip.reason: 1}))

    def merge(self, tally: Tally) -> None:
        self.skips += tally.skips
        self.counts = total([self.counts, tally.skipped])

    def close(self, records: int, noun: str, max_bad: float) -> None:
        """Write the report, name the first of each kind of fault, and fail past `max_bad`."""
        path = self.root / "reports" / f"{self.command}.jsonl"
        if not self.counts:
            path.unlink(missing_ok=True)
            return
        lines = [{"unit": self._unit(skip)} | msgspec.structs.asdict(skip) for skip in self.skips]
        write_bytes(path, msgspec.json.Encoder().encode_lines(lines))
        bad, first = sum(self.counts.values()), {skip.reason: skip for skip in self.skips[::-1]}
        message = [f"Skipped {bad:,} of {records:,} {noun}, listed in {path}:"]
        for reason, skip in sorted(first.items()):
            place = (
                skip.file if skip.line is None else f"{skip.file}, {self._unit(skip)} {skip.line}"
            )
            message.append(f"  {reason} ({self.counts[reason]:,}), first at {place}: {skip.detail}")
        harmless = sum(self.counts.get(reason, 0) for reason in HARMLESS)
        if bad - harmless > max_bad * (records - harmless):
            limit = f"That is more than {max_bad * 100:g}%."
            raise TracecapError("\n".join([*message, f"{limit} Mend them, or raise --max-bad."]))
        log.warning("\n".join(message))

    def _unit(self, skip: Skip) -> str:
        return self.units.get(skip.file, "line")
