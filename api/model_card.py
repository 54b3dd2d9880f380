"""An exported run's README: its base, data, settings, scores and limits."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from tracecap import __version__
from tracecap.errors import TracecapError
from tracecap.evaluation.experiments.tables import literal
from tracecap.evaluation.results import Result
from tracecap.model.config import MACHINE, Config
from tracecap.model.run import EXPORTED_WEIGHTS, Record, Run
from tracecap.model.training.journal import read_log
from tracecap.store.reader import Store
from tracecap.vlm.published import SEEN

_USE = "```sh\ntracecap caption photo.jpg --run THIS_FOLDER\n```"
_ANY = "Captions are drafts. They can name what is not there, and repeat the biases of the data."
_ADAPTED = (
    "It says one sentence of a picture, or of each thing that is pointed at, in English.",
    "It leaves out names, dates and the text on signs, which it could only invent.",
    "It fetches facebook/detr-resnet-50, without which circled things are named less often.",
    f"The base model's licence and limits apply. {SEEN}",
)
_FROM_SCRATCH = "It knows only the words of its training captions, and may assert any of them."
_IMPORTED = "It was trained on imported features, so it captions only those, and no photograph."
_NEEDS_TRACE = "It needs a trace, given with --trace."


def model_card(run: Run, exported: Record) -> str:
    """`exported` is the run's record without this machine's paths."""
    step, config = run.progress(None).step, exported.config
    changed = config.flat().items() - Config().flat().items()
    settings = [(name, value) for name, value in sorted(changed) if name not in MACHINE]
    limits = [_ANY, *(_ADAPTED if run.base else [_FROM_SCRATCH])]
    limits += [_IMPORTED] * (not exported.features.settings)
    limits += [_NEEDS_TRACE] * (config.needs_trace and not run.base)
    parts = [
        f"# {literal(run.folder.absolute().name)}",
        f"An image captioner, exported by tracecap {__version__}. To use it:",
        _USE,
        "## Base",
        _base(exported),
        "## Data",
        *_data(run),
        "## Settings",
        f"The preset {literal(exported.preset)}, at step {step:,} of {config.train.steps:,}, with "
        f"τ = {exported.tau_ms / 1000:g} s. These differ from tracecap's defaults, and run.json "
        "has them all.",
        _table(["setting", "value"], settings),
        "## Scores",
        *(list(_scores(run, step)) or ["None was measured. `tracecap evaluate` measures them."]),
        "## Limits",
        "\n".join(f"- {limit}" for limit in limits),
    ]
    return "\n\n".join(parts) + "\n"


def _base(record: Record) -> str:
    tuned = " It was fine-tuned from another run, whose data is not listed here."
    if not (base := record.base):
        detector = literal(record.features.extractor["detector"])
        said = f"None: it was trained from scratch, on features of the kind {detector}."
    else:
        name = f"{literal(base.name)}, revision {base.revision}, which is downloaded on first use"
        name = "the model in the folder weights" if base.name == EXPORTED_WEIGHTS else name
        versions = ", ".join(f"{library} {number}" for library, number in record.libraries.items())
        said = f"LoRA adapters on {name}. They were trained with {versions}."
    return said + tuned * bool(record.parent)


def _data(run: Run) -> list[str]:
    mark = f"The fingerprint of what it was trained on is {run.record.data}."
    try:
        store = Store(run.store)
        catalog = store.catalog("train")
    except TracecapError:
        return [f"Its store could not be read. {mark}"]
    names = [literal(Path(s.path).name) for s in store.manifest.sources if s.split == "train"]
    return [
        f"When it was exported, its store's training split had {len(catalog):,} narratives or "
        f"captions of {len(catalog['image_id'].unique()):,} images, from {', '.join(names)}. {mark}"
    ]


def _scores(run: Run, step: int) -> Iterator[str]:
    """Only those of the weights that are exported."""
    for entry in read_log(run.folder):
        if (entry["step"], entry["kind"]) == (step, "validation"):
            yield "On the images held out of the training split, which chose these weights:"
            values = [(name, f"{v:.3g}") for name, v in entry.items() if isinstance(v, float)]
            yield _table(["loss or score", "value"], values)
    for folder in sorted(run.folder.glob("evaluations/*")):
        if (result := Result.read(folder)) and result.scores.get("step") == step:
            scores = result.scores
            yield f"The evaluation {literal(folder.name)}, of {scores['items']:,} {result.unit}s:"
            rows = [
                (name, f"{value:.1f}", _interval(*scores["intervals"].get(name, [None, None])))
                for name, value in scores.items()
                if isinstance(value, float) and name != "tau"
            ]
            yield _table(["measure", "score", "95% interval"], rows)


def _interval(low: float | None, high: float | None) -> str:
    return "" if low is None or high is None else f"{low:.1f} to {high:.1f}"


def _table(header: list[str], rows: Iterable[Iterable[object]]) -> str:
    lines = [header, ["---"] * len(header), *([literal(str(c)) for c in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
