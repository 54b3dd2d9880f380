"""Cutting a file of lines into byte ranges, so that one large file spreads over all workers."""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import msgspec
import numpy as np
import xxhash

from tracecap.errors import TracecapError

_BLOCK = 1 << 20


class Piece(msgspec.Struct, frozen=True):
    """Whole lines, from byte `start` up to byte `stop`, and the fingerprint of those bytes."""

    start: int
    stop: int
    digest: str
    first_line: int
    """The number, from 1, of the line at `start`."""


def cut(path: Path, size: int) -> list[Piece]:
    """Pieces of about `size` bytes. They depend on the file's contents alone."""
    pieces: list[Piece] = []
    line = 1
    with path.open("rb") as file:
        while file.peek(1):
            start, first_line, digest = file.tell(), line, xxhash.xxh3_128()
            while (left := start + size - file.tell()) and (block := file.read(min(left, _BLOCK))):
                digest.update(block)
                line += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            for block in _rest_of_line(file):
                digest.update(block)
            line += 1
            pieces.append(Piece(start, file.tell(), digest.hexdigest(), first_line))
    return pieces


def lines_of(path: Path, piece: Piece, limit: int) -> Iterator[bytes | None]:
    """Each line of a piece, blank ones too. A line over `limit` bytes is None, and is not held."""
    digest = xxhash.xxh3_128()
    with path.open("rb", buffering=_BLOCK) as file:
        file.seek(piece.start)
        while (left := piece.stop - file.tell()) > 0 and (line := file.readline(min(left, limit))):
            digest.update(line)
            if len(line) < limit or line.endswith(b"\n"):
                yield line
                continue
            for block in _rest_of_line(file):
                digest.update(block)
            yield None
    if digest.hexdigest() != piece.digest:
        raise TracecapError(f"{path} changed while it was being read. Run the command again.")


def _rest_of_line(file: BinaryIO) -> Iterator[bytes]:
    while block := file.readline(_BLOCK):
        yield block
        if block.endswith(b"\n"):
            return
