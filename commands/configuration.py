"""Files of settings, as the defaults of a command's flags."""

from functools import partial
from pathlib import Path

import click

from tracecap.recipes.settings import FLAGS_ONLY, Key, Keys, flag_form, layered, project_files


def load_settings(ctx: click.Context, parameter: click.Parameter, file: Path | None) -> None:
    keys, name = all_keys(ctx), ctx.command.name or ""
    files = project_files(ctx.find_root().params.get("config"), file)
    ctx.default_map = layered(keys[name], [p for f in files for p in f.for_command(keys, name)])


def all_keys(ctx: click.Context) -> dict[str, Keys]:
    root = ctx.find_root().command
    assert isinstance(root, click.Group)
    return {name: _keys_of(command) for name, command in root.commands.items()}


def _keys_of(command: click.Command) -> Keys:
    return {
        key: Key(
            name=each.name or "",
            path=isinstance(each.type, click.Path),
            many=each.multiple or each.nargs == -1,
            convert=partial(_converted, each.type),
        )
        for each in command.params
        if (key := flag_form(each.opts[0].lstrip("-"))) not in FLAGS_ONLY
    }


def _converted(kind: click.ParamType, text: str) -> object:
    try:
        return kind.convert(text, None, None)
    except click.BadParameter as error:
        raise ValueError(error.message) from None
