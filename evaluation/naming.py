"""Naming the items that a message is about, however many there are."""

from __future__ import annotations

from collections.abc import Sequence

_SHOWN = 10


def name_items(names: Sequence[str]) -> str:
    rest = f" and {len(names) - _SHOWN:,} more" if len(names) > _SHOWN else ""
    return ", ".join(names[:_SHOWN]) + rest
