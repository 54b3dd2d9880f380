"""A fast path for traces that are spelt as Localized Narratives publishes them.

    "traces": [[{"x": 0.2117, "y": -0.05, "t": 14.688}, {"x": ...}], [{"x": ...}]]

Points are nine tenths of a line, and a JSON parser makes four Python objects of each. Here numpy
reads the bytes on both sides of every colon instead. Each byte is checked, so the numbers are those
that a parser would find. Any other spelling, valid or not, is left to the parser.

P points. A word is eight bytes as a little-endian integer, so its first byte is its lowest.
"""

import re
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from tracecap.store.ragged import Ragged

_WORD = 8
_OPENING = re.compile(rb'"traces": \[\[(?=\{"x": [^,]{1,7},)')
_KEYS = (b'}, {"x":', b', "y":', b', "t":')


class Located(NamedTuple):
    """`line[start:stop]` looks like the value of a key `traces`, perhaps the record's own."""

    start: int
    stop: int
    points: bytes
    """What its segments hold, as if it were one list."""


def locate(line: bytes) -> Located | None:
    if not (opening := _OPENING.match(line, line.find(b'"traces"'))):
        return None
    segments, start = [], opening.end()
    while (stop := line.find(b"]", start)) > 0:
        if stop > start:
            segments.append(line[start:stop])
        if not line.startswith(b"], [", stop):
            break
        start = stop + len(b"], [")
    if not line.startswith(b"]]", stop) or not all(each.endswith(b"}") for each in segments):
        return None
    return Located(opening.end() - len(b"[["), stop + len(b"]]"), b", ".join(segments))


def read_points(traces: Sequence[Located]) -> Ragged | None:
    """For each trace, (P, 3) float64: x, y and t. None unless all are spelt just as above."""
    # With these around them, the first and the last point look like all the others.
    text = b", ".join([b"}", *(trace.points for trace in traces), b'{"x":' + b" " * _WORD])
    # Each key fills the end of the word that starts at one of these. Its number is in the next.
    starts = (np.frombuffer(text, np.uint8)[_WORD - 1 :] == ord(":")).nonzero()[0]
    if len(starts) % 3 != 1 or b"\0" in text or (values := _numbers(text, starts)) is None:
        return None
    ends = np.cumsum([0, *(len(trace.points) + len(b", ") for trace in traces)])
    return Ragged(values.reshape(-1, 3), starts.searchsorted(ends) // 3)


def _numbers(text: bytes, starts: np.ndarray) -> np.ndarray | None:
    pairs = np.ndarray(len(text) - 2 * _WORD + 1, f"V{2 * _WORD}", text, strides=1)
    keys, numbers = pairs[starts[:-1]].view("<u8").reshape(-1, 2).T
    spare = starts[:-1] - starts[1:]  # will be how many bytes of its word a number leaves over
    for at, key in enumerate(_KEYS):
        if np.count_nonzero(keys[at::3] >> 8 * (_WORD - len(key)) != _word(key)):
            return None
        spare[(at - 1) % 3 :: 3] += _WORD + len(key)
    if np.count_nonzero(numbers & _word(b"\0\xff\xf0") == _word(b"\x0000")):
        return None  # JSON allows no zero before another digit
    spare *= 8
    return _values(numbers << spare.view(np.uint64))


def _values(words: np.ndarray) -> np.ndarray | None:
    """The numbers that the words end in, after zero bytes and a space."""
    digits = words.view(np.uint8) - np.uint8(ord("0"))
    is_digit = digits < 10
    digits *= is_digit.view(np.uint8)
    digits = digits.view("<u8")
    spelling = np.packbits(is_digit | (words.view(np.uint8) == ord(" "))).astype(np.intp)
    if np.count_nonzero(words - digits != _AS_ZEROS[spelling]):
        return None
    digits += (digits & _BEFORE_POINT[spelling]) * 255  # these move up a byte, over the point
    # One division of two exact numbers rounds just as a parser does.
    return _as_integers(digits) / _DIVISORS[spelling]


def _as_integers(digits: np.ndarray) -> np.ndarray:
    """Words of eight digits as numbers: neighbours join into pairs, fours and then one."""
    for width, lanes in ((1, "<u2"), (2, "<u4"), (4, "<u8")):
        pairs = digits.view(lanes)
        pairs *= (10**width << 8 * width) + 1
        pairs >>= 8 * width
    return digits.view("<i8")


def _word(text: bytes) -> int:
    return int.from_bytes(text, "little")


def _spellings() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Three tables. An index has a bit for each byte of a word, set for a digit or a space."""
    as_zeros, before_point = np.ones(256, "<u8"), np.zeros(256, "<u8")
    divisors = np.ones(256)
    wholes = [b"-0", *(b"0" * count for count in range(1, _WORD))]
    for whole, places in product(wholes, range(1, _WORD)):
        text = b" %s.%s" % (whole, b"0" * places)
        if len(text := text.rjust(_WORD, b"\0")) == _WORD:
            spelling = np.packbits([byte in b"0 " for byte in text])
            as_zeros[spelling] = _word(text)
            before_point[spelling] = _word(b"\xff" * text.index(b"."))
            divisors[spelling] = 10**places * (-1 if b"-" in text else 1)
    return as_zeros, before_point, divisors


_AS_ZEROS, _BEFORE_POINT, _DIVISORS = _spellings()
