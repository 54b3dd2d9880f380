"""Reading a recipe: its variables, what it includes, and its steps."""

from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import msgspec

from tracecap.api.requests import REQUESTS
from tracecap.errors import TracecapError, nearest
from tracecap.evaluation.experiments.experiment import Experiment
from tracecap.model.families.registry import DEFAULT_PRESET
from tracecap.recipes.settings import Keys, Settings, layered, project_files
from tracecap.recipes.steps import Command, Step, Table

_MACHINE = ("workers", "scheduler", "cluster", "worker_timeout")
_MAX_DEPTH = 8


def read_recipe(
    name: str, variables: Mapping[str, str], config: Sequence[Path], known: Mapping[str, Keys]
) -> list[Step]:
    """Every step, checked before any runs. Paths are relative to the working folder.

    `config` are files of settings over the recipe's. They may hold any of the `known` keys, which
    are those of every command.
    """
    reader = _Reader(config, known)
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
    def __init__(self, config: Sequence[Path], known: Mapping[str, Keys]) -> None:
        self.config, self.known = [*map(Settings.read, config)], known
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
            elif name in REQUESTS:
                yield self._command(name, raw.part(name, body), layers)
            else:
                hint = nearest(str(name), (*REQUESTS, "include", "experiment"))
                raise raw.error(name, f"'{name}' is not a step. {hint}")

    def _command(self, name: str, own: Settings, layers: list[Settings]) -> Command:
        keys = self.known[name]
        own.check_keys(set(keys))

        def values(files: list[Settings]) -> dict[str, Any]:
            return layered(keys, [part for f in files for part in f.for_command(self.known, name)])

        # A recipe must mean the same in any folder, so the project says only where work runs.
        shared = {key: value for key, value in values(project_files()).items() if key in _MACHINE}
        shared |= values([*layers, *self.config])
        given = own.defaults(keys)
        try:
            return Command.of(name, shared, given)
        except TracecapError as error:
            raise own.error(name, f"{name}: {error}") from None

    def _experiment(self, body: Settings, layers: list[Settings]) -> Iterator[Step]:
        """Train and evaluate each row at each seed, then write the table."""
        try:
            experiment = msgspec.convert(body.values, Experiment, strict=False)
        except msgspec.ValidationError as error:
            raise body.error("experiment", f"experiment: {error}") from None
        evaluations: list[list[Any]] = [[] for _ in experiment.rows]
        trained: dict[str, Any] = {}  # each run's request
        for seed in experiment.seeds:
            for row, evaluated in zip(experiment.rows, evaluations, strict=True):
                run = f"{row.run}-seed{seed}"
                if run not in trained:
                    own = {"run": run, "seed": seed, "set": row.set, "preset": row.preset}
                    yield (step := self._command("train", body.part("train", own), layers))
                    trained[run] = step.request
                elif row.preset not in (None, trained[run].preset or DEFAULT_PRESET):
                    clash = f"'{row.name}' shares the run {row.run} but not its `preset`"
                    raise body.error("experiment", f"experiment: {clash}. Give it its own run.")
                own = {"run": run} | row.evaluate
                step = self._command("evaluate", body.part("evaluate", own), layers)
                evaluated.append(step.request)
                yield step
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
