"""Options that several commands share."""

import signal
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import click
from click.core import ParameterSource

from tracecap.commands.configuration import load_settings
from tracecap.errors import TracecapError
from tracecap.model.training.request import TrainRequest
from tracecap.pipeline.execution.workers import Workers
from tracecap.pipeline.requests import StageRequest
from tracecap.recipes.settings import flag_form

F = TypeVar("F", bound=Callable[..., Any])
PATH = click.Path(path_type=Path)
Help = str | tuple[str, click.ParamType]
"""A flag's help, with its type if that is narrower than its field's."""

READING = {
    "encoding": "Of files of captions, such as cp1250.  [default: detected]",
    "image_column": "The header, key or number of the column that names the photograph.",
    "caption_column": "Likewise, a caption. Repeatable.",
}
LOCATING = {
    "encoder": "The SigLIP that locates things: a hub id or a folder.  [default: SigLIP 2, base]",
    "dino": "The DINOv2 that outlines them: a hub id or a folder.  [default: DINOv2, small]",
}
BUILT = {
    "tau": "A τ that the store has.  [default: the latest]",
    "features": "A feature set's name, or its start.  [default: the latest]",
}
_METAVARS = dict.fromkeys(("features", "image_column", "caption_column"), "NAME")
_METAVARS |= {"annotations": "SPLIT=FILE", "model": "NAME|FOLDER", "init_from": "RUN"}
_METAVARS |= {"max_bad": "SHARE", "scheduler": "ADDRESS", "worker_timeout": "SECONDS"}


def stacked(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def flags_of(request: type, **helps: Help) -> Callable[[F], F]:
    """Flags for some fields of a request, which alone states their types and defaults."""
    kinds = get_type_hints(request)

    def flag(name: str, help: str, narrower: click.ParamType | None = None) -> Callable[[F], F]:
        kind, default, key = kinds[name], getattr(request, name, None), flag_form(name)
        if kind is bool:
            spelt = f"--{key}/--no-{key}" if default else f"--{key}"
            return click.option(spelt, is_flag=True, default=default, help=help)
        each = (*get_args(kind), kind)[0]  # of `X | None`, and of `tuple[X, ...]`
        return click.option(
            f"--{key}",
            type=narrower or (PATH if each is Path else each),
            multiple=get_origin(kind) in (tuple, dict),
            default=None if default == () else default,
            metavar=_METAVARS.get(name),
            help=help,
        )

    return stacked(*(flag(n, h) if isinstance(h, str) else flag(n, *h) for n, h in helps.items()))


def typed(name: str) -> bool:
    """Whether a parameter comes from the command line, and not from settings or a default."""
    return click.get_current_context().get_parameter_source(name) == ParameterSource.COMMANDLINE


def pairs(values: tuple[str, ...], shape: str, *, blank: bool = False) -> list[tuple[str, str]]:
    split = [value.partition("=") for value in values]
    for key, equals, value in split:
        if not (key.strip() and equals and (value or blank)):
            raise click.BadParameter(f"'{key}{equals}{value}' is not of the form {shape}.")
    return [(key.strip(), value) for key, _, value in split]


def annotation_pairs(values: tuple[str, ...]) -> list[tuple[str, str]]:
    return pairs(values, "--annotations SPLIT=FILE")


def stop_at_sigterm() -> None:
    """A wall-time limit then ends a command as Ctrl-C does, which cancels its cluster's jobs."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def _merge_changes(
    ctx: click.Context, parameter: click.Parameter, values: tuple[str, ...]
) -> dict[str, str]:
    return dict(pairs((*(ctx.default_map or {}).get("changes", ()), *values), "KEY=VALUE"))


config = click.option(
    "--config",
    type=PATH,
    is_eager=True,
    expose_value=False,
    callback=load_settings,
    help="Settings, over those of ./tracecap.yaml.",
)
store = flags_of(StageRequest, store="The store's folder.")
run_or_model = stacked(
    click.option("--run", type=PATH, help="A trained run's folder.  [default: run, if it is here]"),
    click.option(
        "--model",
        metavar="NAME|FOLDER",
        help="A pretrained model, in place of a run.  [default: SmolVLM-500M-Instruct]",
    ),
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")


def workers(default: str) -> Callable[[F], F]:
    """The fields of `Workers`."""
    flags = flags_of(
        Workers,
        workers=(
            f"Processes or cluster jobs; 0 works in this process.  [default: {default}]",
            click.IntRange(0),
        ),
        scheduler="Use this Dask scheduler's workers.",
        worker_timeout=(
            "How long to wait without a worker.  [default: 60, or 3600 in a queue]",
            click.FloatRange(0, min_open=True),
        ),
    )
    cluster = click.option("--cluster", type=click.UNPROCESSED, hidden=True)  # a settings block
    return stacked(flags, cluster)


def with_workers(flags: dict[str, Any]) -> dict[str, Any]:
    """Flags with those of `workers` among them, as a function takes them."""
    if not isinstance(flags["cluster"] or {}, dict):
        raise click.BadParameter("`cluster:` is a block of a settings file, not a flag.")
    stop_at_sigterm()
    if typed("workers") and not typed("scheduler"):
        flags["scheduler"] = None
    return flags


def choose_model(run: Path | None, model: str | None) -> tuple[Path | None, str | None]:
    """What `run_or_model` asks for. Without a run it is a model, and None is the default one."""
    if run and model is not None:
        if typed("run") and typed("model"):
            raise click.UsageError("Give --run or --model, and not both.")
        if not (typed("run") or typed("model")):
            raise click.UsageError("The settings name a run and a model. Give --run or --model.")
        return (run, None) if typed("run") else (None, model)
    if run or model is not None:
        return run, model
    from tracecap.vlm.published import DEFAULT

    if (usual := TrainRequest.run).is_dir() or usual.is_symlink():
        if not (usual / "run.json").exists():
            raise TracecapError(
                f"{usual} is not a run: it has no run.json. `train` makes one. Or name a "
                f"pretrained model, with --model {DEFAULT}."
            )
        return usual, None
    click.echo(f"There is no run here, so the default model is used: {DEFAULT}.", err=True)
    return None, None


def for_loading(run: Path | None, weights: str | None, changes: dict[str, str]) -> dict[str, Any]:
    """`load`'s keywords. Settings that only a run or another command can use are passed over."""
    from tracecap.api.backends.pretrained import SETTINGS

    if run:
        from tracecap.model.run import RECORD, Run

        if not ((run / RECORD).exists() and Run.open(run).base):
            return {"weights": weights, "decode": changes}
    ctx = click.get_current_context()
    standing = pairs(tuple((ctx.default_map or {}).get("changes", ())), "KEY=VALUE")
    decode = {k: v for k, v in changes.items() if k in SETTINGS or (k, v) not in standing}
    return {"weights": weights if typed("weights") else None, "decode": decode}


def changes(help: str) -> Callable[[F], F]:
    return click.option(
        "--set", "changes", metavar="KEY=VALUE", multiple=True, callback=_merge_changes, help=help
    )


decode = changes("Change a decode.* setting, such as decode.beam=5. Repeatable.")


def png(help: str) -> Callable[[F], F]:
    def checked(ctx: click.Context, parameter: click.Parameter, path: Path | None) -> Path | None:
        if path and path.suffix.lower() != ".png":  # such as a photograph, given out of place
            raise click.BadParameter(f"{path} would be overwritten with a PNG. Name a .png file.")
        return path

    return click.option("--png", type=PATH, callback=checked, help=help)
