"""The commands that build a store."""

from typing import Any

import click

import tracecap
from tracecap.commands import options
from tracecap.commands.options import PATH
from tracecap.pipeline.extractors.settings import EXTRACTORS
from tracecap.pipeline.requests import SOURCES, ExtractRequest, ImportRequest, SupervisionRequest
from tracecap.recipes.settings import splits_of


class _Detectors(click.Choice):
    """Other packages' entry points are looked for only when this flag is read or shown."""

    def __init__(self) -> None:
        self.case_sensitive = True

    @property
    def choices(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(EXTRACTORS.names())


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
    type=_Detectors(),
    default=ExtractRequest.detector,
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
@click.option("--regions", default=ExtractRequest.regions, help="Boxes for each image.")
@click.option("--size", type=int, help="The shorter side in pixels.  [default: the detector's]")
@click.option(
    "--proposals",
    default=ExtractRequest.proposals,
    help="faster-rcnn: how many go through the box head; detectron2's own number is 1000.",
)
@click.option("--half/--no-half", default=ExtractRequest.half, help="Half precision, on a GPU.")
@options.max_bad(ExtractRequest.max_bad)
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
@options.max_bad(ImportRequest.max_bad)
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
@options.reading
@click.option(
    "--tau", default=SupervisionRequest.tau, help="The length of a trace window, in seconds."
)
@click.option(
    "--source",
    type=click.Choice(SOURCES),
    help="Of the targets.  [default: trace, or gradcam for a classifier's features without traces]",
)
@options.features
@options.max_bad(SupervisionRequest.max_bad)
@options.workers
@options.config
def build_supervision(**flags: Any) -> None:
    """Turn narratives or captions into windows and targets."""
    tracecap.build_supervision(**stage_arguments(flags))


def stage_arguments(flags: dict[str, Any]) -> dict[str, Any]:
    """A stage's flags as its function takes them."""
    if not isinstance(flags["cluster"] or {}, dict):
        raise click.BadParameter("`cluster:` is a block of a settings file, not a flag.")
    options.stop_at_sigterm()
    source = click.get_current_context().get_parameter_source
    flagged = {name for name in flags if source(name) == click.core.ParameterSource.COMMANDLINE}
    arguments = dict(flags)
    if flagged & {"workers", "scheduler"} == {"workers"}:
        arguments["scheduler"] = None
    if "annotations" in flags:
        arguments["annotations"] = splits_of(flags["annotations"])
    return arguments
