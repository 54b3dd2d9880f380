"""The text in a word list's file."""

from __future__ import annotations

import logging
from pathlib import Path

import charset_normalizer

from tracecap.errors import TracecapError

_MAX_BYTES = 1 << 20
# On a few accents, detection prefers cp1250 to the far commoner cp1252, so it is not offered.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252", "cp1251", "cp932"]

log = logging.getLogger(__name__)


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise TracecapError(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > _MAX_BYTES:
        raise TracecapError(f"{path} is over the limit of {_MAX_BYTES >> 20} MiB for a word list.")
    # No threshold: a list of odd words and signs must not be taken for noise.
    best = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=10).best()
    if best is None or "\0" in str(best):
        raise TracecapError(f"{path} is not text. Save it as CSV UTF-8.")
    if best.encoding.startswith("cp"):
        line = next((line for line in str(best).splitlines() if not line.isascii()), "")
        log.warning(
            f"{path} is not UTF-8, and is read as {best.encoding}: '{line[:60]}'. If that is "
            "wrong, save it as CSV UTF-8."
        )
    return str(best)
