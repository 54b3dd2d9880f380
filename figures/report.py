"""An evaluation as one HTML page that needs no network and no scripts."""

import base64
import io
import logging
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from tracecap import __version__
from tracecap.errors import TracecapError
from tracecap.evaluation.results import Result
from tracecap.figures.curves import charts
from tracecap.files.atomic import write_bytes
from tracecap.model.run import Run
from tracecap.model.training.journal import read_log
from tracecap.pipeline.upkeep.inspection import Inspection

_EXAMPLES = 6
_THUMBNAIL = 400  # pixels: twice what is shown, for dense screens
_MEANINGS = {
    "ROUGE-1-F1-unclipped": "Counts repeated words; not the standard measure.",
    "length-error": "Tokens off the reference's length. Lower is better.",
    "order-following": "Pairs of content words said in the trace's order. Chance is 50.",
    "grounding": "Content words whose most-attended region was pointed at.",
    "grounding-by-chance": "The same, for a region picked at random.",
    "fragments": "Captions that end on a function word or are cut off. Lower is better.",
    "repetition": "Captions that repeat a sentence or four words. Lower is better.",
    "reference-fragments": "Fragments among the references.",
    "reference-repetition": "Repetition among the references.",
    "attention-correctness": "Attention inside the mask of the object that a reference names.",
    "attention-correctness-peak": "The same, for the most attended region alone.",
    "attention-correctness-uniform": "The same, if every region were attended to alike.",
    "attention-correctness-targets": "The same, for the attention targets themselves.",
    "CHAIRi": "Mentions of an object that is not there. Lower is better.",
    "CHAIRs": "Captions that name an object that is not there. Lower is better.",
    "names-circled": "Simulated loops around one of two objects, whose caption names it.",
    "names-other": "The same loops, whose caption names the other object. Lower is better.",
}
_JINJA = jinja2.Environment(
    autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
)

log = logging.getLogger(__name__)

Find = Callable[[str, int], tuple[Image.Image | None, Inspection]]
"""The photograph and narrative of an image id and an annotator id, for the examples shown."""


def write_page(path: Path, run: Run, result: Result, find: Find) -> None:
    scores, source = result.scores, (files("tracecap.figures") / "report.html").read_text("utf-8")
    page = _JINJA.from_string(source).render(
        name=run.folder.resolve().name,
        version=__version__,
        scores=scores,
        unit=result.unit,
        measures=_measures(scores),
        summary=_summary(run, scores["decode"]),
        settings=run.record.config.flat() | {f"decode.{k}": v for k, v in scores["decode"].items()},
        charts=charts(read_log(run.folder), scores["step"]),
        examples={
            title: [item | {"picture": _picture(item, find, run)} for item in items]
            for title, items in _extremes(result.items).items()
        },
    )
    write_bytes(path, page.encode(errors="replace"))


def _measures(scores: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        {"name": name, "value": value, "low": low, "high": high, "meaning": _MEANINGS.get(name)}
        for name, value in scores.items()
        if isinstance(value, float) and name != "tau"
        for low, high in [scores["intervals"].get(name, (None, None))]
    ]


def _summary(run: Run, decode: dict[str, Any]) -> dict[str, str]:
    record = run.record
    model, loss, train = record.config.model, record.config.loss, record.config.train
    search = f"beam of {decode['beam']}" if decode["beam"] > 1 else "greedy"
    weights = {"guidance": loss.guidance, "contrastive": loss.contrastive, "penalty": loss.penalty}
    return {
        "Preset": record.preset,
        "Model": f"width {model.width}, " * (not run.base) + run.family.summary(record.config),
        "Trace": f"trained at τ = {record.tau_ms / 1000:g} s" if model.trace else "not used",
        "Loss weights": ", ".join(f"{name} {w:g}" for name, w in weights.items() if w)
        or "words only",
        "Training": f"{train.steps:,} steps, batch {train.batch_size}, seed {train.seed}",
        "Features": record.features.name,
        "Decoding": f"sampled at {decode['temperature']:g}" if decode["temperature"] else search,
    }


def _extremes(items: list[dict[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    """The best and the worst by CIDEr-D, each from its extreme inwards. None is in both."""
    ranked = sorted(items, key=lambda item: -(item["scores"].get("CIDEr-D") or 0))
    best = min(_EXAMPLES, (len(ranked) + 1) // 2)
    return {"Best": ranked[:best], "Worst": ranked[best:][::-1][:_EXAMPLES]}


def _picture(item: dict[str, Any], find: Find, run: Run) -> dict[str, Any] | None:
    try:
        image, found = find(item["image_id"], item["annotator_id"])
    except TracecapError as problem:  # the scores are worth a page without it
        log.warning(f"Image {item['image_id']} is not drawn: {problem}")
        return None
    if image is None:
        return None
    points = np.column_stack([found.row["x"], found.row["y"]])
    given = points if run.record.config.model.trace else points[:0]
    image.thumbnail((_THUMBNAIL, _THUMBNAIL))
    image.save(jpeg := io.BytesIO(), "JPEG", quality=75)
    return {
        "jpeg": base64.b64encode(jpeg.getvalue()).decode(),
        "width": image.width,
        "height": image.height,
        "points": (given.clip(0, 1) * image.size).round().astype(int).tolist(),
    }
