"""The commands that build a store, train on it, and export what was trained."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import tracecap
from tracecap.commands import options
from tracecap.commands.options import F, Help, flags_of, typed
from tracecap.commands.printing import print_result
from tracecap.model.training.request import TrainRequest
from tracecap.pipeline.extractors.settings import EXTRACTORS
from tracecap.pipeline.requests import (
    SOURCES,
    ClassifierRequest,
    ExtractRequest,
    ImportRequest,
    StageRequest,
    SupervisionRequest,
)
from tracecap.recipes.settings import splits_of


class _Detectors(click.Choice):
    """Other packages' entry points are looked for only when this flag is read or shown."""

    def __init__(self) -> None:
        self.case_sensitive = True

    @property
    def choices(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(EXTRACTORS.names())


_IMAGES = "A folder of photographs. Repeatable.  [default: as before]"
_ANNOTATIONS = "Narratives or captions; FILE may be a glob. Repeatable.  [default: the store's]"
_HALF = "Half precision, on a GPU."
_OF_FINE_TUNING = "Of fine-tuning; ignored with --head-only.", click.IntRange(1)


def _stage_flags(request: type[StageRequest], **helps: Help) -> Callable[[F], F]:
    """A stage's own flags, among those that every stage has."""
    most = "Fail if more than this share has to be skipped.", click.FloatRange(0, 1)
    own = flags_of(request, **helps, max_bad=most)
    return options.stacked(options.store, own, options.workers("one per GPU or core"))


def _keywords(flags: dict[str, Any]) -> dict[str, Any]:
    """A stage's flags as its function takes them."""
    flags = options.with_workers(flags)
    if "annotations" in flags:
        flags["annotations"] = splits_of(options.annotation_pairs(flags["annotations"]))
    return flags


@click.command()
@_stage_flags(
    ClassifierRequest,
    images=_IMAGES,
    annotations=_ANNOTATIONS,
    **options.READING,
    weights="The ResNet to start from: a timm name, a hub id, a file, or another store.",
    concepts="A word list, a class to a line.  [default: that of --weights, or COCO's 80 classes]",
    head_only="Leave the ResNet as it is. Quick without a GPU.",
    epochs=_OF_FINE_TUNING,
    batch_size=_OF_FINE_TUNING,
    half=_HALF,
)
@options.as_json
@options.config
def train_classifier(as_json: bool, **flags: Any) -> None:
    """Train Grad-CAM's classifier, and extract its features."""
    print_result(tracecap.train_classifier(**_keywords(flags)), as_json)


@click.command()
@_stage_flags(
    ExtractRequest,
    images=_IMAGES,
    detector=("vlm is for the pretrained presets; grid is for Grad-CAM.", _Detectors()),
    weights="A checkpoint; for vlm and detr a hub id or folder; for grid a store or classifier.",
    architecture="faster-rcnn: a zoo config or a YAML.  [default: faster_rcnn_R_101_C4_3x]",
    regions="Boxes for each image.",
    size="The shorter side in pixels.  [default: the detector's]",
    proposals="faster-rcnn: how many go through the box head; detectron2's own number is 1000.",
    half=_HALF,
)
@options.config
def extract_features(**flags: Any) -> None:
    """Run a detector on photographs that the store lacks."""
    tracecap.extract_features(**_keywords(flags))


@click.command()
@click.argument("paths", type=options.PATH, nargs=-1, required=True)
@_stage_flags(
    ImportRequest,
    boxes="The folder of box files, for per-image features.",
    images="A folder of the photographs, to scale pixel boxes by and to show. Repeatable.",
)
@options.config
def import_features(**flags: Any) -> None:
    """Import bottom-up TSV, .npz or .npy features.

    PATHS are files, globs or folders.
    """
    tracecap.import_features(**_keywords(flags))


@click.command()
@_stage_flags(
    SupervisionRequest,
    annotations=_ANNOTATIONS,
    **options.READING,
    tau="The length of a trace window, in seconds.",
    source=(
        "Of the targets; locate predicts traces for plain captions.  "
        "[default: trace, or gradcam for a classifier's features without traces]",
        click.Choice(SOURCES),
    ),
    features=options.BUILT["features"],
    **options.LOCATING,
)
@options.config
def build_supervision(**flags: Any) -> None:
    """Turn narratives or captions into windows and targets."""
    tracecap.build_supervision(**_keywords(flags))


@click.command()
@options.store
@flags_of(
    TrainRequest,
    run="The run's folder.",
    preset="pretrained, tracecap, loopcag or attention-penalty; add -small for a CPU.  "
    "[default: tracecap]",
    init_from="Fine-tune this run's model.",
    steps="Short for --set train.steps=N.",
    seed="Short for --set train.seed=N.",
    **options.BUILT,
)
@options.changes("Change a setting, such as model.trace=false. Repeatable.")
@options.config
def train(changes: dict[str, str], **flags: Any) -> None:
    """Train a captioner. The same command resumes it."""
    if typed("init_from") and not typed("preset"):
        flags["preset"] = None  # the project's usual one, which need not fit this run
    tracecap.train(settings=changes, **flags)


@click.command()
@flags_of(TrainRequest, run="The run's folder.")
@click.option("--output", type=options.PATH, required=True, help="A new folder.")
@options.config
def export_run(run: Path, output: Path) -> None:
    """Pack a run for another machine, with a model card."""
    tracecap.export_run(output, run=run)
    click.echo(f"{output} can now be given as --run, on any machine.", err=True)
