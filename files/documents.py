"""Reading the JSON documents that carry a format version."""

from pathlib import Path
from typing import TypeVar

import msgspec

from tracecap.errors import TracecapError

T = TypeVar("T")


class _Versioned(msgspec.Struct):
    format: int


def read_document(path: Path, kind: type[T], newest: int) -> T:
    """The document at `path`, unless it is damaged or in a format later than `newest`."""
    data = path.read_bytes()
    try:
        version = msgspec.json.decode(data, type=_Versioned).format
        if version > newest:
            raise TracecapError(
                f"{path} has format {version}, and this tracecap reads up to {newest}. "
                "Upgrade tracecap."
            )
        return msgspec.json.decode(data, type=kind)
    except msgspec.DecodeError as error:
        raise TracecapError(f"{path} is damaged, or is not tracecap's: {error}.") from None
