"""The command that trains a run."""

from typing import Any

import click
from click.core import ParameterSource

import tracecap
from tracecap.commands import options


@click.command()
@options.store
@options.run
@click.option(
    "--preset",
    help="tracecap, loopcag or attention-penalty; add -small for a CPU.  [default: tracecap]",
)
@click.option("--init-from", type=options.PATH, metavar="RUN", help="Fine-tune this run's model.")
@click.option("--steps", type=int, help="Short for --set train.steps=N.")
@click.option("--seed", type=int, help="Short for --set train.seed=N.")
@click.option("--tau", type=float, help="A τ that the store has.  [default: the latest]")
@options.features
@options.changes("Change a setting, such as model.trace=false. Repeatable.")
@options.config
def train(changes: dict[str, str], **flags: Any) -> None:
    """Train a captioner. The same command resumes it."""
    source = click.get_current_context().get_parameter_source
    if source("init_from") == ParameterSource.COMMANDLINE != source("preset"):
        flags["preset"] = None  # the project's usual one, which need not fit this run
    tracecap.train(settings=changes, **flags)
