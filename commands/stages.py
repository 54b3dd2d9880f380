"""The commands that build a store."""

from __future__ import annotations

import signal
from typing import TYPE_CHECKING, Any

import click

import tracecap
from tracecap.commands import options
from tracecap.commands.options import PATH
from tracecap.pipeline.extractors.settings import DETECTORS, DetectorSettings

if TYPE_CHECKING:
    from tracecap.pipeline.stages.features.importing import ImportSettings
    from tracecap.pipeline.stages.supervision import SupervisionSettings

images_option = click.option(
    "--images",
    type=PATH,
    multiple=True,
    help="A folder of photographs. Repeatable.  [default: as before]",
)
annotations_option = click.option(
    "--annotations",
    metavar="SPLIT=FILE",
    multiple=True,
    help="Narratives or captions; FILE may be a glob. Repeatable.  [default: the store's]",
)


@click.command()
@options.store
@images_option
@click.option(
    "--detector",
    type=click.Choice(DETECTORS),
    default=DetectorSettings.detector,
    help="faster-rcnn needs detectron2; grid is for Grad-CAM.",
)
@click.option(
    "--weights",
    help="A checkpoint; for detr a hub id or folder; for grid another store or its classifier.",
)
@click.option(
    "--architecture",
    help="faster-rcnn: a zoo config or a YAML.  [default: faster_rcnn_R_101_C4_3x]",
)
@click.option("--regions", default=DetectorSettings.regions, help="Boxes for each image.")
@click.option("--size", type=int, help="The shorter side in pixels.  [default: the detector's]")
@click.option(
    "--proposals",
    default=DetectorSettings.proposals,
    help="faster-rcnn: how many go through the box head; detectron2's own number is 1000.",
)
@click.option("--half/--no-half", default=True, help="Half precision, on a GPU.")
@options.max_bad(0.5)
@options.workers
@options.config
def extract_features(**flags: Any) -> None:
    """Run a detector on photographs that the store lacks."""
    tracecap.extract_features(**stage_arguments(flags))


@click.command()
@click.argument("paths", type=PATH, nargs=-1, required=True)
@options.store
@click.option("--boxes", type=PATH, help="The folder of box files, for per-image features.")
@click.option(
    "--images",
    type=PATH,
    multiple=True,
    help="A folder of the photographs, to scale pixel boxes by and to show. Repeatable.",
)
@options.max_bad(0.05)
@options.workers
@options.config
def import_features(**flags: Any) -> None:
    """Import bottom-up TSV, .npz or .npy features.

    PATHS are files, globs or folders.
    """
    tracecap.import_features(**stage_arguments(flags))


@click.command()
@options.store
@annotations_option
@click.option("--tau", default=0.4, help="The length of a trace window, in seconds.")
@click.option(
    "--source",
    type=click.Choice(["trace", "gradcam"]),
    help="Of the targets.  [default: trace, or gradcam for a classifier's features without traces]",
)
@options.features
@options.max_bad(0.05)
@options.workers
@options.config
def build_supervision(**flags: Any) -> None:
    """Turn narratives or captions into windows and targets."""
    tracecap.build_supervision(**stage_arguments(flags))


def stage_arguments(flags: dict[str, Any]) -> dict[str, Any]:
    """A stage's flags as its function takes them."""
    if not isinstance(flags["cluster"] or {}, dict):
        raise click.BadParameter("`cluster:` is a block of a settings file, not a flag.")
    # A wall-time limit ends a command as Ctrl-C does, so that its cluster's jobs are cancelled.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    source = click.get_current_context().get_parameter_source
    flagged = {name for name in flags if source(name) == click.core.ParameterSource.COMMANDLINE}
    arguments = dict(flags)
    if flagged & {"workers", "scheduler"} == {"workers"}:
        arguments["scheduler"] = None
    if "annotations" in flags:
        arguments["annotations"] = splits_of(flags)
    return arguments


def detector_settings(flags: dict[str, Any]) -> DetectorSettings:
    return DetectorSettings(**{name: flags[name] for name in DetectorSettings.__dataclass_fields__})


def import_settings(flags: dict[str, Any]) -> ImportSettings:
    from tracecap.pipeline.stages.features.importing import ImportSettings

    return ImportSettings(flags["paths"], flags["boxes"], flags["images"], flags["max_bad"])


def supervision_settings(flags: dict[str, Any]) -> SupervisionSettings:
    from tracecap.pipeline.stages.supervision import SupervisionSettings

    chosen = {name: flags[name] for name in ("tau", "features", "max_bad", "source")}
    return SupervisionSettings(splits_of(flags), **chosen)


def splits_of(flags: dict[str, Any]) -> dict[str, list[str]]:
    splits: dict[str, list[str]] = {}
    for split, pattern in options.pairs(flags["annotations"], "--annotations SPLIT=FILE"):
        splits.setdefault(split, []).append(pattern)
    return splits
