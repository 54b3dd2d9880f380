"""From what a user types for a set of files to the files."""

import glob
import os
import re
from pathlib import Path

from tracecap.errors import TracecapError

_COUNTED = re.compile(r"(.*)@(\d{1,5})((?:\.\w+)*)")
_BRACES = re.compile(r"\{(?:(\d{1,5})\.\.(\d{1,5})|([^{}]*,[^{}]*))\}")
_SHARD = re.compile(r"(.*-)(\d+)(-of-(\d{1,5})(?!\d).*)")


def typed_path(name: str | os.PathLike[str]) -> Path:
    """`~` is a home folder. `Path.expanduser` would raise for a file such as `~notes.csv`."""
    return Path(os.path.expanduser(name))  # noqa: PTH111


def expand(pattern: str) -> list[Path]:
    """The files that a path, a glob, `name@4.jsonl` or `name-{0..3}.jsonl` stands for, sorted."""
    path = typed_path(pattern)
    if path.is_file() or path.is_dir():  # a folder of sidecars is read as one file
        return [path]
    if path.exists():
        raise TracecapError(f"{path} is a pipe or a device. Workers need a file: save it as one.")
    if names := _spelled_out(pattern):
        return sorted({file for name in names for file in expand(name)})
    if not (files := _matches(path)):
        raise TracecapError(f"No file matches {pattern}. Check the name and the current folder.")
    _check_shards(pattern, files)
    return files


def _spelled_out(pattern: str) -> list[str]:
    if counted := _COUNTED.fullmatch(pattern):
        stem, total, suffix = counted[1], int(counted[2]), counted[3]
        return [f"{stem}-{shard:05}-of-{total:05}{suffix}" for shard in range(total)]
    if not (braces := _BRACES.search(pattern)):
        return []
    first, last, listed = braces.groups()
    if listed:
        choices = listed.split(",")
    else:
        choices = [str(number).zfill(len(first)) for number in range(int(first), int(last) + 1)]
    return [pattern[: braces.start()] + choice + pattern[braces.end() :] for choice in choices]


def _matches(path: Path) -> list[Path]:
    """Brackets are first taken as part of a name, and then as a set of characters."""
    root = next(folder for folder in path.parents if folder.is_dir())
    rest = str(path.relative_to(root))
    for pattern in (rest.replace("[", "[[]"), rest):
        # Unlike Path.glob, this leaves out hidden files, such as macOS's `._*`.
        names = glob.glob(pattern, root_dir=root, recursive=True)  # noqa: PTH207
        if files := sorted(root / name for name in names if (root / name).is_file()):
            return files
    return []


def _check_shards(pattern: str, files: list[Path]) -> None:
    """A download that stopped halfway must not pass for the whole set."""
    sets = {
        (file.parent, shard[1], len(shard[2]), shard[3], int(shard[4]))
        for file in files
        if (shard := _SHARD.fullmatch(file.name))
    }
    for folder, stem, digits, ending, total in sorted(sets):
        names = [f"{stem}{number:0{digits}}{ending}" for number in range(total + 1)]
        counts_from_one = (folder / names[-1]).exists()
        expected = names[1:] if counts_from_one else names[:-1]
        if missing := [name for name in expected if not (folder / name).exists()]:
            raise TracecapError(
                f"{pattern} matches a set of {total} shards that lacks {len(missing)}: "
                f"{', '.join(missing[:4])}. Download the rest, or name each file that you want."
            )
