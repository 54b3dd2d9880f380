"""The `propose-concepts` command."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tracecap.commands import options
from tracecap.commands.options import PATH
from tracecap.errors import BadRecord, TracecapError
from tracecap.pipeline.readers.annotations.options import ReadingOptions

if TYPE_CHECKING:
    from tracecap.concepts.lexicon import Lexicon

log = logging.getLogger(__name__)


@click.command()
@click.argument("names", metavar="[CLASS]...", nargs=-1)
@click.option(
    "--annotations",
    metavar="SPLIT=FILE",
    multiple=True,
    required=True,
    help="Captions; FILE may be a glob. Repeatable.",
)
@options.flags_of(ReadingOptions, **options.READING)
@click.option("--classes", type=PATH, help="Class names, one a line, or a word list to extend.")
@click.option("--proposal", type=PATH, default="concepts.txt", help="The file to write.")
@click.option("--overwrite", is_flag=True, help="Replace that file if it exists.")
@click.option(
    "--encoder",
    default="sentence-transformers/all-MiniLM-L6-v2",
    help="A sentence encoder's folder or Hugging Face id.",
)
@click.option("--threshold", type=click.FloatRange(0, 1), default=0.6, help="The least cosine.")
@click.option("--min-count", type=click.IntRange(1), default=2, help="Pass over rarer words.")
@options.config
def propose_concepts(proposal: Path, overwrite: bool, **flags: Any) -> None:
    """Propose a word list from your captions, to edit.

    Each word goes to the class that is nearest in meaning. Without a CLASS or --classes, the
    classes are COCO's 80.
    """
    from tracecap.concepts.proposals import propose, unlisted_words
    from tracecap.files.atomic import write_bytes
    from tracecap.model.text.vocabulary import is_content

    _check_free(proposal, overwrite)
    seeds = _seeds(flags["names"], flags["classes"])
    how = ReadingOptions(**{name: flags[name] for name in options.READING})
    counts = unlisted_words(_captions(flags["annotations"], how), seeds)
    words = [
        w for w, count in counts.most_common() if count >= flags["min_count"] and is_content(w)
    ]
    if not words:
        raise TracecapError(
            f"No word besides the classes' own occurs {flags['min_count']} times in the captions. "
            "Lower --min-count, or give more captions."
        )
    from tracecap.concepts.embeddings import load_encoder

    found = propose(words, seeds, load_encoder(flags["encoder"]), flags["threshold"])
    _check_free(proposal, overwrite)
    write_bytes(proposal, found.text().encode("utf-8-sig"))  # Excel needs the mark to read UTF-8
    click.echo(
        f"Wrote {proposal}. Classes: {len(seeds.classes):,}. Words proposed: "
        f"{sum(map(len, found.words)):,}. Many will be wrong: edit the list before you use it."
    )


def _check_free(path: Path, overwrite: bool) -> None:
    if path.is_dir():
        raise TracecapError(f"{path} is a folder. Name a file with --proposal.")
    if path.exists() and not overwrite:
        raise TracecapError(f"{path} exists. Name another with --proposal, or give --overwrite.")


def _seeds(names: tuple[str, ...], file: Path | None) -> Lexicon:
    from tracecap.concepts.lexicon import Lexicon

    for name in names:
        if Path(name).suffix and Path(name).is_file():
            raise TracecapError(f"{name} is a file. Give it as --classes or as --annotations.")
    lines = [*names, Lexicon.read(file).text] if file else names or Lexicon.coco().classes
    return Lexicon.parse("\n".join(lines), "The list of classes")


def _captions(annotations: tuple[str, ...], how: ReadingOptions) -> Iterator[tuple[str, ...]]:
    from tracecap.files.patterns import expand
    from tracecap.pipeline.readers.annotations.narratives import parse_narrative
    from tracecap.pipeline.readers.annotations.opening import open_annotations
    from tracecap.pipeline.readers.annotations.transcript import as_json
    from tracecap.store.tokens import tokenize

    for split, pattern in options.annotation_pairs(annotations):
        for path in expand(pattern):
            file, problems = open_annotations(path, split, how), []
            for note in file.notes:
                log.warning(note)
            for number, found in ((n, e) for n, place in enumerate(file.places, 1) for e in place):
                try:
                    yield tokenize(parse_narrative(as_json(found)).caption)
                except BadRecord as problem:
                    problems.append(f"{file.unit} {number}: {problem}")
            if problems:
                log.warning(f"{path}: {len(problems):,} skipped. The first is {problems[0]}")
