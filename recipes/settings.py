"""Settings from YAML. A key is a flag's name, at the top level or in one command's section."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from tracecap.errors import TracecapError, nearest
from tracecap.files.text import open_text

PROJECT_FILE = Path("tracecap.yaml")
_PAIRS = ("annotations", "changes")  # a mapping in YAML, and KEY=VALUE as a flag
# Consent to destroy something is never a standing setting, nor is what one command works on.
_CONSENTS = {"yes", "overwrite", "drop-tau", "drop-features", "drop-split"}
FLAGS_ONLY = _CONSENTS | {"config", "dry-run", "var"}
FLAGS_ONLY |= {
    "recipe",
    "folder",
    "image",
    "names",
    "a",
    "b",
    "box",
    "query",
    "queries",
    "caption",
    "file",
}
_NAME_OR_PATH = ("weights", "architecture", "model", "encoder")
_TRAINING = ("model", "loss", "data", "train")  # the sections of `set` that shape a new run
# At the top these would be taken for settings of `train`, which they never reach.
_SECTIONS_ONLY = {
    "batch-size": "train.batch_size",
    "min-count": "data.min_count",
    "epochs": "train.steps",
}


class Key(NamedTuple):
    """What a key of a file sets."""

    name: str
    path: bool
    many: bool
    convert: Callable[[str], object]
    """Raises ValueError."""


Keys = Mapping[str, Key]


@dataclass(frozen=True)
class Settings:
    """Some keys of a YAML file."""

    file: Path
    values: Mapping[str, Any]
    base: Path = Path()
    """What relative paths are relative to."""

    @classmethod
    def read(cls, file: Path) -> Settings:
        from tracecap.recipes.yaml_file import read_yaml

        return cls(file, {}, file.parent).part("the file", read_yaml(file))

    def part(self, name: str, values: object) -> Settings:
        if not isinstance(values or {}, dict):
            raise self.error(name, f"{name} must hold `key: value` lines.")
        return Settings(self.file, values if isinstance(values, dict) else {}, self.base)

    def error(self, key: object, message: str) -> TracecapError:
        with open_text(self.file) as file:
            lines = file.readlines()
        pattern = re.compile(rf"^[^#]*(?<![\w.-]){re.escape(str(key))}\s*:")
        found = next((f", line {n}" for n, line in enumerate(lines, 1) if pattern.match(line)), "")
        return TracecapError(f"{self.file}{found}: {message}")

    def check_keys(self, valid: set[str]) -> None:
        for key in self.values:
            if flag_form(key) in _CONSENTS:
                raise self.error(key, f"'{key}' is not a setting. Give it as a flag, each time.")
            if flag_form(key) not in valid:
                raise self.error(key, f"'{key}' is not a setting. {nearest(str(key), valid)}")

    def for_command(self, commands: Mapping[str, Keys], name: str) -> list[Settings]:
        """The top-level keys, then the command's own section. Every key of the file is checked."""
        self.check_keys({key for each in commands.values() for key in each} | {*commands})
        for key in self.values:
            if setting := _SECTIONS_ONLY.get(flag_form(key)):
                advice = f"For `train`, put {setting} under `set:`."
                raise self.error(key, f"'{key}' belongs in its command's section. {advice}")
        # `run` names both a flag and a command, which has no settings.
        sections = {
            k: self.part(k, v) for k, v in self.values.items() if k in commands and k != "run"
        }
        for command, section in sections.items():
            section.check_keys(set(commands[command]))
        shared = dict(self.values)
        if name != "train" and isinstance(shared.get("set"), dict):
            changes = shared["set"].items()
            shared["set"] = {k: v for k, v in changes if str(k).partition(".")[0] not in _TRAINING}
        return [self.part(name, shared), *([sections[name]] if name in sections else [])]

    def defaults(self, keys: Keys) -> dict[str, Any]:
        """The values of those keys that these settings have, by their parameters' names."""
        defaults = {}
        for typed, value in self.values.items():
            if (key := keys.get(flag_form(typed))) and value is not None:
                try:
                    defaults[key.name] = self._value(key, value)
                except ValueError as error:
                    raise self.error(typed, f"{typed}: {error}") from None
        # These two are short for settings, and so take their place among the layers of `set`.
        for name in ("steps", "seed"):
            if name in defaults:
                change = f"train.{name}={defaults.pop(name)}"
                defaults["changes"] = [*defaults.get("changes", []), change]
        return defaults

    def _value(self, key: Key, value: Any) -> Any:
        if key.name == "cluster":
            return self.part(key.name, value).values
        listed = value if isinstance(value, list) else [value]
        if key.name in _PAIRS:
            pairs = _flattened(value) if isinstance(value, dict) else map(_pair, listed)
            return [f"{k}={self._path(v) if key.name == 'annotations' else v}" for k, v in pairs]
        return [self._one(key, each) for each in listed] if key.many else self._one(key, value)

    def _path(self, value: object) -> str:
        return str(self.base / os.path.expanduser(str(value)))  # noqa: PTH111 (it never raises)

    def _one(self, key: Key, value: object) -> Any:
        if isinstance(value, list | dict):
            raise ValueError("it takes a single value.")
        text = str(value).lower() if isinstance(value, bool) else str(value)
        is_file = key.name in _NAME_OR_PATH and Path(self._path(text)).exists()
        return key.convert(self._path(text) if key.path or is_file else text)


def layered(keys: Keys, layers: list[Settings]) -> dict[str, Any]:
    """Later layers win, and their `set:` keys add to those of earlier ones."""
    defaults: dict[str, Any] = {}
    for layer in layers:
        new = layer.defaults(keys)
        if "changes" in new:
            new["changes"] = [*defaults.get("changes", []), *new["changes"]]
        defaults |= new
    return defaults


def project_files(*named: str | Path | None) -> list[Settings]:
    """./tracecap.yaml, and then those that win over it."""
    files = (PROJECT_FILE if PROJECT_FILE.is_file() else None, *named)
    return [Settings.read(Path(file)) for file in files if file]


def splits_of(pairs: Iterable[Sequence[str]]) -> dict[str, list[str]]:
    splits: dict[str, list[str]] = {}
    for split, pattern in pairs:
        splits.setdefault(split.strip(), []).append(pattern)
    return splits


def flag_form(key: object) -> str:
    return str(key).replace("_", "-")


def _pair(text: object) -> tuple[str, object]:
    key, equals, value = str(text).partition("=")
    if not (key.strip() and equals):
        raise ValueError("it takes `key: value` lines.")
    return key, value


def _flattened(values: dict[Any, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in values.items():
        if isinstance(value, dict) and not prefix:
            yield from _flattened(value, f"{key}.")
            continue
        for each in value if isinstance(value, list) else [value]:
            if each is None or isinstance(each, list | dict):
                raise ValueError(f"{prefix}{key} needs a value.")
            yield f"{prefix}{key}", str(each).lower() if isinstance(each, bool) else each
