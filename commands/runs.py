"""The command that trains a run."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from tracecap.commands import options

if TYPE_CHECKING:
    from tracecap.model.preparation import Request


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
def train(**flags: Any) -> None:
    """Train a captioner. The same command resumes it."""
    from tracecap.evaluation.validation import cider
    from tracecap.model.trainer import train

    train(training_request(flags), cider)


def training_request(flags: dict[str, Any]) -> Request:
    from tracecap.model.preparation import Request

    short = {f"train.{name}": flags[name] for name in ("steps", "seed") if flags[name] is not None}
    return Request.of(
        flags["store"],
        flags["run"],
        flags["preset"],
        flags["changes"] | short,
        flags["tau"],
        flags["features"],
        flags["init_from"],
    )
