"""What an export does to one sidecar, and what it leaves undone."""

from dataclasses import dataclass, field
from typing import TypedDict


class Change(TypedDict):
    field: str
    old: str | None
    new: str | None


@dataclass
class Outcome:
    existed: bool
    changes: list[Change] = field(default_factory=list)
    """Without any, the sidecar is not written."""
    kept: list[Change] = field(default_factory=list)
    """Changes that were not made, since they would undo a person's work."""
