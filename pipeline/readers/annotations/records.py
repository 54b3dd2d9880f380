"""One JSON value into typed fields, or a BadRecord that says why not."""

import json
import re
from typing import Any, TypeVar

import msgspec
import numpy as np

from tracecap.errors import BadRecord

MAX_LINE_BYTES = 8 << 20
MAX_NESTING = 64

_T = TypeVar("_T")
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_STEP = np.zeros(256, np.int8)
_STEP[list(b"[{")], _STEP[list(b"]}")] = 1, -1
_NO_BRACKET = bytes(set(range(256)) - set(b"[]{}"))


def too_long() -> BadRecord:
    return BadRecord(
        "line too long",
        f"it is over the limit of {MAX_LINE_BYTES >> 20} MiB. Put one record on each line.",
    )


def too_deep() -> BadRecord:
    return BadRecord(
        "nested too deeply", f"the limit is {MAX_NESTING} levels, and a narrative needs four."
    )


def depths(marks: bytes) -> np.ndarray:
    """From 0, how many brackets are open after each one, in JSON without its strings."""
    return np.cumsum(_STEP[np.frombuffer(b" " + marks.translate(None, _NO_BRACKET), np.uint8)])


def load(data: bytes) -> Any:
    """Parse JSON as Python and pandas write it: a byte-order mark is skipped, and NaN is null."""
    may_be_deep = data.count(b"[") + data.count(b"{") > MAX_NESTING
    if may_be_deep and depths(_STRING.sub(b"", data)).max() > MAX_NESTING:
        raise too_deep()
    try:
        return json.loads(data.decode("utf-8-sig"), parse_constant=lambda _: None, strict=False)
    except UnicodeDecodeError as error:
        raise BadRecord(
            "not UTF-8", f"byte {error.start + 1} is not valid. Save the file as UTF-8."
        ) from None
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if b"\n" in data.strip() else ""
        place = f"{line}column {error.colno}" if error.pos < len(error.doc) else "the end"
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        raise BadRecord("not JSON", f"{cause} at {place}. Is the record cut off?") from None
    except ValueError:
        raise BadRecord("not JSON", "a number has thousands of digits.") from None


def convert(value: object, kind: type[_T]) -> _T:
    """Check plain lists and dicts against `kind`. Numbers may be written as strings."""
    try:
        return msgspec.convert(value, kind, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise BadRecord("wrong field", f"{error}.".replace("`$.", "`")) from None
