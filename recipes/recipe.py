"""Recipes: a list of commands, each of which skips what is already done."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import click
import msgspec

from tracecap.errors import TracecapError, nearest
from tracecap.evaluation.experiments.experiment import Experiment
from tracecap.model.config import Config
from tracecap.model.presets import DEFAULT, preset
from tracecap.recipes.settings import Settings, keys_of, layered, project_layers
from tracecap.store.tau import milliseconds

_COMMANDS = (
    "train-classifier",
    "extract-features",
    "import-features",
    "build-supervision",
    "train",
    "evaluate",
)
_MACHINE = ("workers", "scheduler", "cluster", "worker_timeout")
_MAX_DEPTH = 8


@dataclass(frozen=True)
class Command:
    context: click.Context

    @property
    def name(self) -> str:
        return self.context.command.name or ""

    @property
    def flags(self) -> dict[str, Any]:
        return self.context.params

    @property
    def title(self) -> str:
        return f"{self.name} {self.flags['run' if 'run' in self.flags else 'store']}"

    def check(self) -> None:
        """Refuse now what the command would refuse only hours later."""
        if self.flags.get("tau") is not None:
            milliseconds(self.flags["tau"])
        if self.name == "train":
            preset(self.flags["preset"] or DEFAULT).changed(self.flags["changes"])
        if self.name == "evaluate":
            Config().for_decoding(self.flags["changes"])

    def execute(self) -> None:
        self.context.command.invoke(self.context)


@dataclass(frozen=True)
class Table:
    experiment: Experiment
    evaluations: list[list[Command]]
    """For each row, its evaluation at each seed."""

    @property
    def title(self) -> str:
        return f"table {self.experiment.table}"

    def execute(self) -> None:
        from tracecap.commands.scores import evaluation_of
        from tracecap.evaluation.experiments.tables import markdown
        from tracecap.files.atomic import write_bytes

        folders = [
            [evaluation_of(e.flags["run"], e.flags).folder for e in row] for row in self.evaluations
        ]
        text = markdown(self.experiment, folders)
        write_bytes(Path(self.experiment.table), text.encode())
        click.echo(text)


Step = Command | Table


def execute(steps: list[Step]) -> None:
    for number, step in enumerate(steps, 1):
        click.secho(f"[{number}/{len(steps)}] {step.title}", bold=True, err=True)
        step.execute()


def read_workflow(
    ctx: click.Context, name: str, variables: Mapping[str, str], config: Path | None
) -> list[Step]:
    """Every step, checked before any runs. Paths are relative to the working folder."""
    reader = _Reader(ctx, config)
    steps = list(reader.steps(_locate(name, Path()), variables, []))
    for unknown in variables.keys() - reader.declared:
        hint = nearest(unknown, reader.declared)
        raise TracecapError(f"The recipe {name} has no variable '{unknown}'. {hint}")
    return steps


def _locate(name: str, beside: Path) -> Path:
    shipped = Path(str(files("tracecap.workflows")))
    for path in (beside / name, beside / f"{name}.yaml", shipped / name, shipped / f"{name}.yaml"):
        if path.is_file():
            return path
    hint = nearest(Path(name).stem, (path.stem for path in shipped.glob("*.yaml")))
    raise TracecapError(f"There is no recipe {name}. {hint}")


class _Reader:
    def __init__(self, ctx: click.Context, config: Path | None) -> None:
        root = ctx.find_root().command
        assert isinstance(root, click.Group)
        self.ctx, self.commands = ctx, root.commands
        given = (ctx.find_root().params.get("config"), config)
        self.config = [Settings.read(Path(file)) for file in given if file]
        self.declared: set[str] = set()

    def steps(self, file: Path, given: Mapping[str, Any], outer: list[Settings]) -> Iterator[Step]:
        """What includes a file wins over it, in variables and in settings."""
        raw = Settings(file, Settings.read(file).values)
        if len(outer) > _MAX_DEPTH:
            raise raw.error("include", "recipes include each other in a circle.")
        variables = dict(given)
        for name, value in raw.part("variables", raw.values.get("variables")).values.items():
            self.declared.add(name)
            variables.setdefault(name, _substituted(value, variables, raw))
        values = _substituted(dict(raw.values, variables=None), variables, raw)
        listed, _ = values.pop("steps", None), values.pop("variables")
        layers = [raw.part("settings", values), *outer]
        if not isinstance(listed, list) or not listed:
            raise raw.error("steps", "a recipe needs a list of `steps:`.")
        for step in listed:
            if not isinstance(step, dict) or len(step) != 1:
                raise raw.error("steps", "each step is one command, as in `- train: {run: a}`.")
            [(name, body)] = step.items()
            if name == "include":
                yield from self.steps(_locate(str(body), file.parent), variables, layers)
            elif name == "experiment":
                yield from self._experiment(raw.part(name, body), layers)
            elif name in _COMMANDS:
                yield self._command(name, raw.part(name, body), layers)
            else:
                hint = nearest(str(name), (*_COMMANDS, "include", "experiment"))
                raise raw.error(name, f"'{name}' is not a step. {hint}")

    def _command(self, name: str, own: Settings, layers: list[Settings]) -> Command:
        command = self.commands[name]
        own.check_keys(set(keys_of(command)))
        shared = [part for each in layers for part in each.for_command(self.commands, name)]
        last = [part for each in self.config for part in each.for_command(self.commands, name)]
        # A recipe must mean the same in any folder, so the project says only where work runs.
        project = layered(command, project_layers(self.ctx, name))
        defaults = {key: value for key, value in project.items() if key in _MACHINE}
        defaults |= layered(command, [*shared, *last, own])
        try:
            step = Command(command.make_context(name, [], self.ctx, default_map=defaults))
            step.check()
        except (click.UsageError, TracecapError) as error:
            cause = error.format_message() if isinstance(error, click.UsageError) else error
            raise own.error(name, f"{name}: {cause}") from None
        return step

    def _experiment(self, body: Settings, layers: list[Settings]) -> Iterator[Step]:
        """Train and evaluate each row at each seed, then write the table."""
        try:
            experiment = msgspec.convert(body.values, Experiment, strict=False)
        except msgspec.ValidationError as error:
            raise body.error("experiment", f"experiment: {error}") from None
        evaluations: list[list[Command]] = [[] for _ in experiment.rows]
        trained = set()
        for seed in experiment.seeds:
            for row, evaluated in zip(experiment.rows, evaluations, strict=True):
                run = {"run": f"{row.run}-seed{seed}"}
                if run["run"] not in trained:
                    trained.add(run["run"])
                    own = {"seed": seed, "set": row.set} | (
                        {"preset": row.preset} if row.preset else {}
                    )
                    training = body.part("train", run | own)
                    yield self._command("train", training, layers)
                evaluated.append(
                    self._command("evaluate", body.part("evaluate", run | row.evaluate), layers)
                )
                yield evaluated[-1]
        yield Table(experiment, evaluations)


def _substituted(value: Any, variables: Mapping[str, Any], where: Settings) -> Any:
    """`${name}` replaced throughout. On its own it may stand for a list or a mapping."""
    if isinstance(value, dict):
        return {key: _substituted(each, variables, where) for key, each in value.items()}
    if isinstance(value, list):
        return [_substituted(each, variables, where) for each in value]
    if not isinstance(value, str):
        return value
    template = Template(value)
    for name in template.get_identifiers():
        if name not in variables:
            raise TracecapError(
                f"{where.file}: there is no variable '{name}'. {nearest(name, variables)}"
            )
        if value == f"${{{name}}}":
            return variables[name]
    return template.safe_substitute(variables)
