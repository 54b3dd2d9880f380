"""`build-supervision` on two workers, against one process that only calls json.loads on its lines.

Each argument is a replay corpus made with --regions 100 --width 8, and some number of --copies.

python benchmarks/supervision.py REPLAY-1 REPLAY-4 REPLAY-16
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import islice
from pathlib import Path

import psutil

from tracecap.pipeline.readers.annotations.narratives import parse_narrative, parse_narratives
from tracecap.store.tables import grouped

SPLITS = ("train", "val")


def run(*arguments: object) -> tuple[float, int]:
    """A command's wall time, start-up included, and the peak memory of its largest process."""
    command = [sys.executable, "-m", "tracecap.cli", *map(str, arguments), "--workers=2"]
    began, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as said:
        process = psutil.Popen(command, stderr=said)
        while process.poll() is None:
            with suppress(psutil.Error, OSError):
                peak = max(peak, *map(high_water_mark, [process, *process.children(True)]))
            with suppress(psutil.TimeoutExpired):
                process.wait(0.25)
        said.seek(0)
        if process.returncode:
            raise subprocess.SubprocessError(said.read().decode())
    return time.perf_counter() - began, peak


def high_water_mark(process: psutil.Process) -> int:
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) * 1024 for line in lines if line.startswith("VmHWM")), 0)


def parse_only(corpus: Path) -> tuple[float, int]:
    """The time inside json.loads alone, without reading the files, and the number of lines."""
    spent, count = 0.0, 0
    for split in SPLITS:
        with (corpus / f"{split}.jsonl").open(encoding="utf-8") as file:
            for line in file:
                began = time.perf_counter()
                json.loads(line)
                spent, count = spent + time.perf_counter() - began, count + 1
    return spent, count


def reading(corpus: Path, rounds: int) -> str:
    """What short_points.py earns: the same lines with it, and through the JSON parser alone."""
    with (corpus / "train.jsonl").open("rb") as file:
        lines = [*islice(file, 2000)]

    def seconds(parse) -> float:
        began = time.perf_counter()
        for group in grouped(lines, 32):
            [*parse(group)]
        return time.perf_counter() - began

    ways = (parse_narratives, lambda group: map(parse_narrative, group))
    times = zip(*([*map(seconds, ways)] for _ in range(rounds)), strict=True)
    ours, peer = (min(each) / len(lines) * 1e3 for each in times)
    return f"Reading a narrative: {ours:.2f} ms, or {peer:.2f} ms by msgspec ({peer / ours:.2f} ×)."


def one_round(corpus: Path) -> tuple[float, float, float, int, int]:
    files = [f"--annotations={split}={corpus}/{split}.jsonl" for split in SPLITS]
    with tempfile.TemporaryDirectory(dir=corpus) as folder:
        store = f"--store={folder}/store"
        run("import-features", corpus / "features.tsv", store)
        peer, count = parse_only(corpus)
        first, memory = run("build-supervision", store, *files, "--tau=0.4")
        again, more = run("build-supervision", store, *files, "--tau=0.6")
    print(f"json.loads {peer:.1f} s, build {first:.1f} s, new τ {again:.1f} s", file=sys.stderr)
    return peer, first, again, count, max(memory, more)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, nargs="+")
    parser.add_argument("--rounds", type=int, default=3, help="each time is the best of these")
    args = parser.parse_args()
    print("| narratives | json.loads | build | ratio | each | new τ | share | largest process |")
    print("|--:" * 8 + "|")
    for corpus in args.corpora:
        *times, counts, memory = zip(*(one_round(corpus) for _ in range(args.rounds)), strict=True)
        peer, first, again = map(min, times)
        print(
            f"| {counts[0]:,} | {peer:.1f} s | {first:.1f} s | {first / peer:.2f} | "
            f"{first / counts[0] * 1e3:.2f} ms | {again:.1f} s | {again / first:.2f} | "
            f"{max(memory) / 1e6:.0f} MB |",
            flush=True,
        )
    print(f"\n{reading(args.corpora[0], args.rounds)}")


if __name__ == "__main__":
    main()
