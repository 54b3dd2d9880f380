"""`evaluate`: a run on a split of its store, or any model on photographs as `caption` sees them."""

import logging
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from tqdm import tqdm

from tracecap.api.backends.adapted import AdaptedModel
from tracecap.api.backends.pretrained import checked_settings
from tracecap.api.captioner import Captioner, load
from tracecap.api.photographs import find_photographs
from tracecap.api.report import photographs_by_id, write_report
from tracecap.errors import BadRecord, TracecapError, name_items
from tracecap.evaluation.evaluate import Evaluation
from tracecap.evaluation.pairing import grouped, references_in
from tracecap.evaluation.photographs import BATCH, Benchmark
from tracecap.evaluation.request import EvaluateRequest
from tracecap.evaluation.results import Result
from tracecap.pipeline.readers.annotations.traces import Trace
from tracecap.pipeline.readers.images import load_image
from tracecap.store.image_ids import image_id
from tracecap.store.reader import Store
from tracecap.store.tables import read_table
from tracecap.vlm.published import SEEN

References = dict[str, list[str]]

log = logging.getLogger(__name__)


def evaluate(request: EvaluateRequest) -> dict[str, Any]:
    if request.of_photographs:
        return _of_photographs(request)
    evaluation = prepared(request)
    result = evaluation.result()
    if request.html:
        write_report(request.html, evaluation.split, result)
    return result.scores


def prepared(request: EvaluateRequest) -> Evaluation:
    """A run's evaluation on a split of its store."""
    evaluation = Evaluation.prepare(request)
    if evaluation.run.base is None:
        return evaluation
    checked_settings(request.decode)
    return replace(evaluation, describe=partial(_describe_split, evaluation))


def _describe_split(evaluation: Evaluation, asked: list[tuple[str, Trace | None]]) -> list[str]:
    request, split = evaluation.request, evaluation.split
    found = photographs_by_id(filter(Path.exists, map(Path, split.features.folders)))
    places = grouped(range(len(asked)), lambda place: asked[place][0])
    if missing := [image for image in places if image not in found]:
        raise TracecapError(
            f"{evaluation.run.folder} captions the photographs themselves, and {len(missing):,} "
            f"are no longer where {split.store.root} found them: {name_items(missing)}. Put them "
            "back, or give --images DIR and --references FILE."
        )
    captioner = Captioner.of(AdaptedModel(evaluation.run, request.decode, request.checkpoint))
    said, images = dict[int, str](), list(places)
    with tqdm(None, "Captioning", len(images), unit="photo", smoothing=0) as bar:
        for batch in (images[at : at + BATCH] for at in range(0, len(images), BATCH)):
            own = [place for image in batch for place in places[image]]
            said.update(zip(own, _describe(captioner, found, [asked[p] for p in own]), strict=True))
            bar.update(len(batch))
    return [said[place] for place in range(len(asked))]


def _of_photographs(request: EvaluateRequest) -> dict[str, Any]:
    """All the input is checked before the model is loaded, which may mean a download."""
    (found, references), instances, save = _photographs(request), request.instances, request.save
    if references is None and not instances:
        raise TracecapError(
            "There is nothing to score the captions against. Give --references FILE for the "
            "standard metrics, --instances FILE to measure how a trace steers, or both."
        )
    if save and (save.exists() or save.is_symlink()):
        raise TracecapError(f"{save} is there already. Give --save the name of a new file.")
    if save:
        save.parent.mkdir(parents=True, exist_ok=True)
    benchmark = Benchmark.of(list(found), references, instances)
    paths = _checked({image: found[image] for image in benchmark.images})

    captioner = load(request.run, model=request.model, decode=request.decode or None)
    if captioner.needs_trace and references:
        raise TracecapError(
            f"{captioner.name} cannot caption a whole photograph without a trace. Give only "
            "--images and --instances, or evaluate it on a split of its store."
        )
    describe = partial(_describe, captioner, paths)
    result = benchmark.result(describe, captioner.reads_trace, request.meteor, request.spice)
    base = captioner.run.base if captioner.run else captioner
    if base and "smolvlm" in base.name.lower():
        result.scores["notes"].append(SEEN)
    if save:
        _save(result, save)
    return result.scores | {"model": captioner.name}


def _photographs(request: EvaluateRequest) -> tuple[dict[str, list[Path]], References | None]:
    """Those of each id, and any references. A store stands in for both."""
    if not request.images and request.store is None:
        raise TracecapError("Give the photographs to caption, with --images DIR or --store DIR.")
    store = None if request.store is None else Store(request.store)
    paths = find_photographs(_folders_of(store) if store else request.images)
    found = grouped(paths, lambda path: image_id(path.name))
    if request.references:
        return found, references_in(request.references, request, found.keys())
    return found, _references_of(store, request.split) if store else None


def _references_of(store: Store, split: str) -> References:
    catalog, references = store.catalog(split), defaultdict(list)
    captions = [read_table(path, "caption")[0] for path in store.paths("narratives")]
    for each in catalog.select(["image_id", "shard", "row"]).to_pylist():
        references[each["image_id"]].append(captions[each["shard"]][each["row"]].as_py())
    if not references:
        raise TracecapError(f"The split '{split}' of {store.root} has no usable caption.")
    return dict(references)


def _folders_of(store: Store) -> list[Path]:
    named = {Path(folder) for features in store.manifest.features for folder in features.folders}
    if not (folders := sorted(filter(Path.exists, named))):
        raise TracecapError(
            f"{store.root} does not know where its photographs are. "
            "Give --images DIR and --references FILE in its place."
        )
    return folders


def _checked(found: dict[str, list[Path]]) -> dict[str, Path]:
    """A score over some of the photographs would pass for one over all, so none is skipped."""
    problems = []
    for image, paths in tqdm(found.items(), "Opening photographs", delay=2, unit="photo"):
        if len(paths) > 1:
            raise TracecapError(f"{paths[0]} and {paths[1]} are both image {image}. Keep one.")
        try:
            load_image(paths[0])
        except BadRecord as problem:
            problems.append(f"{paths[0]} ({problem.reason})")
    if problems:
        raise TracecapError(
            f"{len(problems):,} of the {len(found):,} photographs cannot be used: "
            f"{name_items(problems)}. Copy them again, or take them out of the folder."
        )
    return {image: paths[0] for image, paths in found.items()}


def _describe(
    captioner: Captioner, paths: dict[str, Path], asked: list[tuple[str, Trace | None]]
) -> list[str]:
    encoded = {image: captioner.regions(paths[image]) for image in dict(asked)}
    traces: list[Any] = [loop for _, loop in asked]
    return [each.text for each in captioner.caption_many([encoded[i] for i, _ in asked], traces)]


def _save(result: Result, path: Path) -> None:
    try:
        with path.open("xb") as file:
            file.write(msgspec.json.Encoder().encode_lines(result.items))
        log.info(f"The captions are in {path}.")
    except OSError as error:  # the scores took too long to be lost for this
        log.warning(f"The scores are shown, but the captions cannot be saved: {error}")
