"""`export-run`: a folder that captions on another machine, without the store or the run."""

import logging
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from tracecap.api.backends.region_finder import RegionFinder
from tracecap.api.inputs import PathLike
from tracecap.api.model_card import model_card
from tracecap.errors import TracecapError
from tracecap.files.atomic import explaining_full_disk
from tracecap.files.hub import describing_files
from tracecap.files.patterns import typed_path
from tracecap.model.run import EXPORTED_WEIGHTS, FORMAT, Record, Run

log = logging.getLogger(__name__)


def export_run(output: PathLike, *, run: PathLike = "run") -> None:
    """Write the run's best weights and a model card into the new folder `output`.

    A base model or a detector is copied too, unless it is a published one.
    """
    source, output = Run.open(typed_path(run)), typed_path(output).absolute()
    if source.exported:
        raise TracecapError(f"{source.folder} is an export already. Copy the folder as it is.")
    if output.is_symlink() or (output.exists() and (output.is_file() or any(output.iterdir()))):
        raise TracecapError(f"{output} is there already. Give --output the name of a new folder.")
    weights, progress = source.weights_in(None), source.progress(None)
    output.parent.mkdir(parents=True, exist_ok=True)
    with (
        explaining_full_disk(output),
        tempfile.TemporaryDirectory(prefix=f".{output.name}.", dir=output.parent) as scratch,
    ):
        (folder := Path(scratch, "run")).mkdir()
        exported = replace(source, folder=folder, record=_portable(source, folder))
        exported.write()
        exported.save_tensors("best", weights, progress)
        (folder / "README.md").write_text(model_card(source, exported.record), "utf-8")
        folder.replace(output)


def _portable(run: Run, folder: Path) -> Record:
    """The run's record with no path of this machine. What those named is copied into `folder`."""
    record, copies, copied = run.record, folder / EXPORTED_WEIGHTS, {}
    copies.mkdir()
    if run.base and (files := run.base_files).revision is None:
        for file in [*files.weights, *describing_files(files.folder)]:
            shutil.copyfile(file, copies / file.name)
        record = structs.replace(record, base=structs.replace(run.base, name=EXPORTED_WEIGHTS))
        copied = {"weights": ""}
    elif not record.features.settings:
        log.warning(f"{run.folder} was trained on imported features, and reads no photograph.")
    elif not run.base:
        copied = RegionFinder(run).extractor().export(copies)
    if not copied:
        copies.rmdir()
    places = {key: f"{EXPORTED_WEIGHTS}/{name}".rstrip("/") for key, name in copied.items()}
    features = structs.replace(record.features, settings=record.features.settings | places)
    return structs.replace(record, format=FORMAT, features=features, store="", home="")
