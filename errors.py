"""The ways in which work ends early without being a bug."""

import difflib
from collections.abc import Iterable, Sequence


class TracecapError(Exception):
    """A problem that the user can mend. The message names the file, the place and the cause."""


class BadRecord(TracecapError):
    """One record or image that cannot be used. A stage reports it, counts it and goes on."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason = reason
        """A few fixed words to count by, such as "unreadable image"."""
        self.detail = detail
        """What is wrong with this record, and how to mend it."""

    def __str__(self) -> str:
        return f"{self.reason}: {self.detail}"


class Stopped(TracecapError):
    """A signal asked for a stop, and the work so far was saved."""

    def __init__(self, message: str, signal: int) -> None:
        super().__init__(message)
        self.signal = signal


def nearest(name: str, valid: Iterable[str]) -> str:
    """The end of a message about an unknown name: the closest valid one, or all of them."""
    names = sorted(valid)
    close = difflib.get_close_matches(name, names, n=1, cutoff=0.5)
    return f"Did you mean '{close[0]}'?" if close else f"Choose from: {', '.join(names)}."


def name_items(names: Sequence[str], shown: int = 10) -> str:
    """The items that a message is about, however many there are."""
    rest = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(names[:shown]) + rest
