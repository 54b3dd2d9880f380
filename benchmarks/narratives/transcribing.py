"""`tracecap transcribe` beside transformers' own pipeline, on narratives whose words are known.

    python benchmarks/narratives/transcribing.py ../shared/data/spoken/narratives.jsonl

Both write the words and time them, with whisper-base and every core. Each is timed as a new
process, with its imports and the loading of its models. The pipeline decodes greedily, which is
its fastest way. Words are compared in lower case, and a hyphen parts them. Starts are compared for
the words that are right, where the records have a `timed_caption`.
"""

import argparse
import json
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from rapidfuzz.distance import Levenshtein

from tracecap.pipeline.speech import published
from tracecap.pipeline.speech.sound import RATE, read_sound


def read(path: Path) -> list[dict]:
    return [*map(json.loads, path.read_text().splitlines())]


def write(path: Path, records: list[dict]) -> None:
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))


def stock(file: Path, output: Path) -> None:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    folder = str(published.whisper_files(published.DEFAULT).folder)
    pipeline = transformers.pipeline("automatic-speech-recognition", folder)
    for record in (records := read(file)):
        sound = read_sound(Path(record["voice_recording"]))
        settings = {"language": "en", "num_beams": 1}
        chunks = pipeline(sound, return_timestamps="word", generate_kwargs=settings)["chunks"]
        record["timed_caption"] = [
            {"utterance": chunk["text"], "start_time": chunk["timestamp"][0]} for chunk in chunks
        ]
    write(output, records)


def words_of(record: dict) -> list[tuple[str, float]]:
    """The later parts of a hyphenated word have no start of their own."""
    untimed = [{"utterance": record.get("caption", ""), "start_time": np.nan}]
    return [
        (word, np.nan if n else each["start_time"])
        for each in record.get("timed_caption") or untimed
        for n, word in enumerate(re.findall(r"[\w']+", each["utterance"].lower()))
    ]


def accuracy(truths: list[dict], found: list[dict]) -> str:
    errors, count, late = 0, 0, []
    for true, heard in zip(map(words_of, truths), map(words_of, found), strict=True):
        edits = Levenshtein.editops([word for word, _ in true], [word for word, _ in heard])
        errors, count = errors + len(edits), count + len(true)
        for a, b, size in edits.as_matching_blocks():
            late += [heard[b + n][1] - true[a + n][1] for n in range(size)]
    known = np.abs(late)[np.isfinite(late)]
    starts = f"{np.median(known):.2f} s" if len(known) else "not known"
    return (
        f"word error rate {errors / count:.3f} ({errors} of {count}), median start error {starts}"
    )


def timed(command: list) -> tuple[float, float]:
    """Seconds by the clock, and of processors."""
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run([sys.executable, *map(str, command)], check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - began, sum(after[:2]) - sum(before[:2])


def compare(file: Path, limit: int | None, folder: Path) -> None:
    truths = read(file)[:limit]
    voices = [file.parent.absolute() / record["voice_recording"] for record in truths]
    write(bare := folder / "bare.jsonl", [{"voice_recording": str(voice)} for voice in voices])
    length = sum(len(read_sound(voice)) for voice in voices) / RATE
    published.whisper_files(published.DEFAULT).fetch()
    published.letter_files().fetch()
    print(f"{len(voices)} recordings, {length:.0f} s")
    for name, command in {
        "tracecap": ["-m", "tracecap.cli", "transcribe", bare],
        "stock": [__file__, bare],
    }.items():
        wall, cpu = timed([*command, "--output", output := folder / f"{name}.jsonl"])
        speed = f"{wall:.1f} s ({cpu:.0f} s of CPU), {length / wall:.1f} times real time"
        print(f"{name}: {speed}, {accuracy(truths, read(output))}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--limit", type=int, help="Take only the first records.")
    parser.add_argument("--output", type=Path, help="Run only the stock pipeline, into this file.")
    given = parser.parse_args()
    if given.output:
        stock(given.file, given.output)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            compare(given.file, given.limit, Path(scratch))
