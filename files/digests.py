"""Fingerprints: 128-bit XXH3, as 32 hex digits. They detect change, not tampering."""

import hashlib
import json
from pathlib import Path

import xxhash


def digest_of(*values: object) -> str:
    """The fingerprint of plain JSON values."""
    return xxhash.xxh3_128_hexdigest(json.dumps(values, sort_keys=True).encode())


def bytes_digest(data: bytes) -> str:
    return xxhash.xxh3_128_hexdigest(data)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()  # type: ignore[arg-type]
