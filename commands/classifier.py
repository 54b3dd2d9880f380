"""The `train-classifier` command."""

from __future__ import annotations

from typing import Any

import click

import tracecap
from tracecap.commands import options, stages
from tracecap.commands.options import PATH, print_json
from tracecap.pipeline.classifier.settings import ClassifierSettings


@click.command()
@options.store
@stages.images_option
@stages.annotations_option
@click.option(
    "--weights",
    default=ClassifierSettings.weights,
    help="The ResNet to start from: a timm name, a hub id, a file, or another store.",
)
@click.option(
    "--concepts",
    type=PATH,
    help="A word list, one class to a line.  [default: that of --weights, or COCO's 80 classes]",
)
@click.option("--head-only", is_flag=True, help="Leave the ResNet as it is. Quick without a GPU.")
@click.option(
    "--epochs",
    type=click.IntRange(1),
    default=ClassifierSettings.epochs,
    help="Of fine-tuning; ignored with --head-only.",
)
@click.option(
    "--batch-size",
    type=click.IntRange(1),
    default=ClassifierSettings.batch_size,
    help="Of fine-tuning; ignored with --head-only.",
)
@options.max_bad(ClassifierSettings.max_bad)
@options.as_json
@options.workers
@options.config
def train_classifier(as_json: bool, **flags: Any) -> None:
    """Train Grad-CAM's classifier, and extract its features."""
    trained = tracecap.train_classifier(**stages.stage_arguments(flags))
    if as_json:
        print_json(trained)
        return
    scores = ", ".join(f"{split} {value:.1f}" for split, value in trained["mAP"].items())
    click.echo(f"mAP: {scores or 'none, for want of held-out images that mention a class'}.")


def classifier_settings(flags: dict[str, Any]) -> ClassifierSettings:
    chosen = {name: flags[name] for name in ClassifierSettings.__dataclass_fields__}
    chosen["annotations"] = stages.splits_of(flags)
    return ClassifierSettings(**chosen)
