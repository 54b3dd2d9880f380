"""Reading a file of settings, as YAML 1.2."""

import re
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, ScalarNode, SequenceNode
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from tracecap.errors import TracecapError
from tracecap.files.text import open_text

_MAX_CHARACTERS = 1 << 20
_MAX_VALUES = 100_000


class _AsTyped(SafeConstructor):
    """A number is one only if it reads back as typed. `2024.10` and `007` may be folders."""

    def number(self, node: ScalarNode) -> Any:
        value = SafeConstructor.yaml_constructors[node.tag](self, node)
        return value if str(value) == node.value else node.value


for _tag in ("int", "float"):
    _AsTyped.add_constructor(f"tag:yaml.org,2002:{_tag}", _AsTyped.number)
for _tag in ("timestamp", "value"):
    _AsTyped.add_constructor(f"tag:yaml.org,2002:{_tag}", _AsTyped.construct_scalar)


def read_yaml(file: Path) -> object:
    with open_text(file) as opened:
        text = opened.read(_MAX_CHARACTERS + 1)
    if len(text) > _MAX_CHARACTERS:
        raise TracecapError(f"{file} is over 1 MiB, the limit for a file of settings.")
    if pasted := re.search(r":\xa0|^ *\xa0", text, re.MULTILINE):
        line = text.count("\n", 0, pasted.start()) + 1
        raise TracecapError(f"{file}, line {line}: a no-break space. Type an ordinary one there.")
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _AsTyped
    try:
        _check_size(file, yaml.compose(text))
        return yaml.load(text)
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise TracecapError(f"{file}, line {line}: not valid YAML: {error.problem}.") from None
    except (YAMLError, RecursionError, ValueError, TypeError):
        raise TracecapError(f"{file} is not YAML, or nests too deeply.") from None


def _check_size(file: Path, root: object) -> None:
    """Before anything is built: aliases and merges can make a small file an endless one."""
    nodes = [root]
    for node in nodes:
        if isinstance(node, MappingNode):
            nodes += [part for pair in node.value for part in pair]
        elif isinstance(node, SequenceNode):
            nodes += node.value
        if len(nodes) > _MAX_VALUES:
            raise TracecapError(f"{file} holds over {_MAX_VALUES:,} values, the limit.")
