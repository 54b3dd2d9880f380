"""Options that several commands share."""

import signal
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from tracecap.commands.configuration import load_settings
from tracecap.errors import TracecapError
from tracecap.model.training.request import TrainRequest
from tracecap.pipeline.requests import StageRequest

F = TypeVar("F", bound=Callable[..., Any])
PATH = click.Path(path_type=Path)
_USUAL_RUN = str(TrainRequest.run)


def stacked(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def pairs(values: tuple[str, ...], shape: str, *, blank: bool = False) -> list[tuple[str, str]]:
    split = [value.partition("=") for value in values]
    for key, equals, value in split:
        if not (key.strip() and equals and (value or blank)):
            raise click.BadParameter(f"'{key}{equals}{value}' is not of the form {shape}.")
    return [(key.strip(), value) for key, _, value in split]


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
store = click.option(
    "--store", type=PATH, default=str(StageRequest.store), help="The store's folder."
)
run = click.option("--run", type=PATH, default=_USUAL_RUN, help="The run's folder.")
run_or_model = stacked(
    click.option("--run", type=PATH, help="A trained run's folder.  [default: run, if it is here]"),
    click.option(
        "--model",
        metavar="NAME|FOLDER",
        help="A pretrained model, in place of a run.  [default: SmolVLM-500M-Instruct]",
    ),
)
features = click.option(
    "--features", metavar="NAME", help="A feature set's name, or its start.  [default: the latest]"
)
reading = stacked(
    click.option("--encoding", help="Of files of captions, such as cp1250.  [default: detected]"),
    click.option(
        "--image-column",
        metavar="NAME",
        help="The header, key or number of the column that names the photograph.",
    ),
    click.option(
        "--caption-column",
        metavar="NAME",
        multiple=True,
        help="Likewise, a caption. Repeatable.",
    ),
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
workers = stacked(
    click.option(
        "--workers",
        type=click.IntRange(0),
        help="Processes or cluster jobs; 0 works in this process.  [default: one per GPU or core]",
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Use this Dask scheduler's workers."),
    click.option(
        "--worker-timeout",
        type=click.FloatRange(0, min_open=True),
        metavar="SECONDS",
        help="How long to wait without a worker.  [default: 60, or 3600 in a queue]",
    ),
    click.option("--cluster", type=click.UNPROCESSED, hidden=True),  # the `cluster:` block
)


def choose_model(run: Path | None, model: str | None) -> tuple[Path | None, str | None]:
    """What `run_or_model` asks for. Without a run it is a model, and None is the default one."""
    if run and model is not None:
        source = click.get_current_context().get_parameter_source
        typed = [source(name) == ParameterSource.COMMANDLINE for name in ("run", "model")]
        if all(typed):
            raise click.UsageError("Give --run or --model, and not both.")
        if not any(typed):
            raise click.UsageError("The settings name a run and a model. Give --run or --model.")
        return (run, None) if typed[0] else (None, model)
    if run or model is not None:
        return run, model
    from tracecap.api.backends.pretrained import DEFAULT

    if (usual := Path(_USUAL_RUN)).is_dir() or usual.is_symlink():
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
    if run:
        return {"weights": weights, "decode": changes}
    from tracecap.api.backends.pretrained import SETTINGS

    ctx = click.get_current_context()
    standing = pairs(tuple((ctx.default_map or {}).get("changes", ())), "KEY=VALUE")
    typed = ctx.get_parameter_source("weights") == ParameterSource.COMMANDLINE
    decode = {k: v for k, v in changes.items() if k in SETTINGS or (k, v) not in standing}
    return {"weights": weights if typed else None, "decode": decode}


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


def max_bad(default: float) -> Callable[[F], F]:
    return click.option(
        "--max-bad",
        type=click.FloatRange(0, 1),
        default=default,
        metavar="SHARE",
        help="Fail if more than this share has to be skipped.",
    )
