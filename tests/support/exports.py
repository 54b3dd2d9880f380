"""Photographs and catalogues to export, and ExifTool to write and read their metadata."""

import atexit
import json
from functools import cache
from itertools import takewhile
from pathlib import Path
from subprocess import PIPE, STDOUT, Popen

from made import as_json
from PIL import Image

CAT, DOG = "A cat on a porch.", "A dog on a porch."


def photograph(name="a.jpg", **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (48, 32), "teal").save(name, **options)
    return Path(name)


def catalogue(*images, **cells):
    """A row for each image, or for a.jpg. An image may be a dictionary of its own cells."""
    rows = [each if isinstance(each, dict) else {"image": each} for each in images or ["a.jpg"]]
    lines = [json.dumps({"image": "", "caption": CAT} | cells | row) for row in rows]
    Path("catalogue.jsonl").write_text("\n".join(lines) + "\n")


def export(*flags, code=0):
    return as_json("export", "catalogue.jsonl", *flags, code=code)


def region(text="A hat.", box=(0.1, 0.2, 0.4, 0.8)):
    return {"box": box, "text": text}


def exiftool(path, *arguments):
    """One process serves every test, since it takes ten times longer to start than to answer."""
    process = _exiftool()
    print(*arguments, Path(path).absolute(), "-execute", sep="\n", file=process.stdin, flush=True)
    return "".join(takewhile(lambda line: line != "{ready}\n", process.stdout))


@cache
def _exiftool():
    command = ["exiftool", "-stay_open", "True", "-@", "-"]
    process = Popen(command, stdin=PIPE, stdout=PIPE, stderr=STDOUT, encoding="utf-8", cwd="/")
    atexit.register(process.communicate, "-stay_open\nFalse\n")
    return process


def set_tags(path, *assignments):
    said = exiftool(path, "-overwrite_original", *(f"-{each}" for each in assignments))
    assert " 1 image files" in said and "unchanged" not in said, said


def tags(path="a.jpg.xmp"):
    [found] = json.loads(exiftool(path, "-json", "-n", "-struct", "-xmp:all", "-warning", "-error"))
    assert not {"Warning", "Error"} & found.keys(), found
    return {name: value for name, value in found.items() if name not in ("SourceFile", "Written")}


def everything():
    """What a rewrite of any file would change."""
    files = [path for path in Path().rglob("*") if path.is_file()]
    return {
        path: (path.read_bytes(), path.stat().st_ino, path.stat().st_mtime_ns) for path in files
    }
