"""What the page needs to know before it shows anything."""

from itertools import compress
from typing import Any

from tracecap.figures.palette import SENTENCES
from tracecap.files.digests import digest_of
from tracecap.studio import pictures
from tracecap.studio.library import Library
from tracecap.studio.loading import Model
from tracecap.studio.samples import SAMPLES

_PRETRAINED = {"pretrained": True, "readsTrace": True, "needsTrace": False, "grid": False}


def about(model: Model, library: Library | None) -> dict[str, Any]:
    samples = {} if library or (model.run and not model.run.base) else SAMPLES
    return (_of_run(model) if model.run and not model.run.base else _PRETRAINED) | {
        "run": model.name,
        "noUploads": None if model.reads_photographs else pictures.IMPORTED,
        "upload": {"bytes": pictures.MAX_BYTES, "tooLarge": pictures.TOO_LARGE},
        "splits": library.splits if library else None,
        # Two stores may have an id in common, and must not share its drawing.
        "store": digest_of(str(library.store.root.absolute())) if library else None,
        "samples": [{"key": key} | sample._asdict() for key, sample in samples.items()],
        "colours": SENTENCES,
    }


def _of_run(model: Model) -> dict[str, Any]:
    assert model.run
    captioner, vocabulary = model.captioner, model.run.vocabulary
    return {
        "pretrained": False,
        "preset": model.run.record.preset,
        "tau": captioner.tau,
        "readsTrace": captioner.reads_trace,
        "needsTrace": captioner.needs_trace,
        "grid": captioner.grid,
        "vocabulary": list(compress(vocabulary.tokens, vocabulary.content)),
    }
