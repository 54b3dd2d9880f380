"""How a photograph's row is spelt in JSON Lines and in CSV, and how it is read back."""

import codecs
import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO, NamedTuple

import regex

_LONGEST_ROW = 1 << 20  # bytes
_MOST_LINES = 100  # in a row
# A spreadsheet that is set to semicolons starts a cell after one, even within our quotes.
_FORMULA = re.compile(r"(?:^|(?<=;))(?=[\s\"]*[=+\-@＝＋－＠])")
_OPEN_CELL = re.compile(rb'(?:(?:"(?:[^"]|"")*+"|(?!")[^,]*+),)*+"(?:[^"]|"")*+')
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")


class Row(NamedTuple):
    image: str
    run: str
    line: bytes
    """All of it as `caption` spells it, whatever quotes or spaces it was saved with."""


class JsonLines:
    header, row_end = b"", b"\n"
    layout = r'\{"image": S, "caption": S, "labels": \[(S(, S)*)?\], "run": "RUN"\}'.replace(
        "S", r'"([^"\\\n]|\\.)*"'
    )

    def encode(self, image: str, caption: str, labels: list[str], run: str) -> bytes:
        return self._line({"image": image, "caption": caption, "labels": labels, "run": run})

    def decode(self, line: bytes) -> Row:
        match record := json.loads(line.decode("utf-8-sig")):
            case {"image": str(image), "caption": _, "labels": _, "run": str(run)}:
                return Row(image, run, self._line(record))
        raise ValueError

    def lines(self, file: BinaryIO) -> Iterator[bytes]:
        return iter(lambda: file.readline(_LONGEST_ROW), b"")

    def written(self, name: str) -> str:
        return name

    def _line(self, record: dict[str, Any]) -> bytes:
        # A byte of a file name that is not UTF-8 becomes an escape, which JSON reads back.
        return f"{json.dumps(record, ensure_ascii=False)}\n".encode(errors="backslashreplace")


class Csv:
    # Without the byte-order mark, Excel reads UTF-8 as the local code page.
    header, row_end = codecs.BOM_UTF8 + b"image,caption,labels,run\r\n", b"\r\n"
    layout = r'("([^"\r\n]|"")*",){3}"RUN"'

    def encode(self, image: str, caption: str, labels: list[str], run: str) -> bytes:
        return self._line([image, _cell(caption), _cell(", ".join(labels)), run])

    def decode(self, line: bytes) -> Row:
        [[image, caption, labels, run, *added]] = csv.reader([line.decode()], strict=True)
        if any(added):
            raise ValueError
        return Row(image, run, self._line([image, caption, labels, run]))

    def lines(self, file: BinaryIO) -> Iterator[bytes]:
        """A correction may go on for several lines, within its quotes."""
        while row := file.readline(_LONGEST_ROW):
            for _ in range(_MOST_LINES - 1):
                if not _OPEN_CELL.fullmatch(row):
                    break
                row += file.readline(_LONGEST_ROW - len(row))
            yield row

    def written(self, name: str) -> str:
        return _cell(f"./{name}" if _FORMULA.match(name) else name)  # still the file's path

    def _line(self, cells: Sequence[str]) -> bytes:
        csv.writer(line := io.StringIO(), quoting=csv.QUOTE_ALL).writerow(cells)
        return line.getvalue().encode()


FORMATS: dict[str, JsonLines | Csv] = {".jsonl": JsonLines(), ".csv": Csv()}


def is_cut_short(line: bytes, layout: str, run: str) -> bool:
    """Whether it could be the start of a row of `run`, at the end of the file."""
    whole = layout.replace("RUN", run).encode()
    return len(line) < _LONGEST_ROW and bool(regex.fullmatch(whole, line, partial=True))


def _cell(text: str) -> str:
    """Text on one line that no spreadsheet takes for a formula."""
    text = text.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return _FORMULA.sub("'", _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text))
