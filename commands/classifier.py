"""The `train-classifier` command."""

from typing import Any

import click

import tracecap
from tracecap.commands import options, stages
from tracecap.commands.options import PATH
from tracecap.commands.printing import print_result
from tracecap.pipeline.requests import ClassifierRequest


@click.command()
@options.store
@stages.images_option
@stages.annotations_option
@options.reading
@click.option(
    "--weights",
    default=ClassifierRequest.weights,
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
    default=ClassifierRequest.epochs,
    help="Of fine-tuning; ignored with --head-only.",
)
@click.option(
    "--batch-size",
    type=click.IntRange(1),
    default=ClassifierRequest.batch_size,
    help="Of fine-tuning; ignored with --head-only.",
)
@options.max_bad(ClassifierRequest.max_bad)
@options.as_json
@options.workers
@options.config
def train_classifier(as_json: bool, **flags: Any) -> None:
    """Train Grad-CAM's classifier, and extract its features."""
    print_result(tracecap.train_classifier(**stages.stage_arguments(flags)), as_json)
