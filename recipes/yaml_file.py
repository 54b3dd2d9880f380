"""Reading YAML without YAML 1.1's surprises."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import yaml

from tracecap.errors import TracecapError

_MAX_BYTES = 1 << 20
_MAX_VALUES = 100_000


class _Loader(yaml.SafeLoader):
    """`12:00:00` is not 43,200, `010` is not 8, `no` is not false, and a key is given once."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                problem = f"'{key.value}' is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(key.value if isinstance(key, yaml.ScalarNode) else None)
        return super().construct_mapping(node, deep)


for _kind, _pattern in {
    "null": "~|null|",
    "bool": "[Tt]rue|[Ff]alse",
    "int": "-?(?:0|[1-9][0-9]*)",
    "float": r"-?[0-9]*\.[0-9]+",
    "merge": "<<",
}.items():
    _Loader.add_implicit_resolver(
        f"tag:yaml.org,2002:{_kind}", re.compile(rf"(?:{_pattern})\Z"), None
    )


def read_yaml(file: Path) -> object:
    if file.stat().st_size > _MAX_BYTES:
        raise TracecapError(f"{file} is over 1 MiB, the limit for a file of settings.")
    data = file.read_bytes()
    if pasted := re.search(rb":\xc2\xa0|^ *\xc2\xa0", data, re.MULTILINE):
        line = data.count(b"\n", 0, pasted.start()) + 1
        raise TracecapError(f"{file}, line {line}: a no-break space. Type an ordinary one there.")
    try:
        document = yaml.load(data, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise TracecapError(f"{file}, line {line}: not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, RecursionError, ValueError):
        raise TracecapError(f"{file} is not YAML in UTF-8, or nests too deeply.") from None
    values = [document]
    for value in values:  # aliases can make a small file stand for an endless one
        values += (
            value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        )
        if len(values) > _MAX_VALUES:
            raise TracecapError(f"{file} holds over {_MAX_VALUES:,} values, the limit.")
    return document
