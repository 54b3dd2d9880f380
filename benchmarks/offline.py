"""The GPU's tests and benchmark, on a Linux machine with PyTorch but no network and no tracecap.

python benchmarks/offline.py pack    # here: downloads .wheels/, to copy there with the checkout
python benchmarks/offline.py run     # there: installs nothing outside a temporary folder

It needs only Python's own library.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WHEELS = ROOT / ".wheels"
PYTHONS = ("3.11", "3.12", "3.13", "3.14")
LIMIT = 64 << 20

CARRIED = """cachetools chardet clevercsv ijson lazy-loader msgspec pycocoevalcap pycocotools
rapidfuzz""".split()  # noqa: SIM905
"""What the tests and the benchmark import, and an image for PyTorch seldom has."""
EXPECTED = """click h5py huggingface-hub hypothesis jinja2 numpy peft pillow psutil pyarrow pytest
pyyaml regex safetensors tensorboard timm torch torchvision tqdm transformers xxhash""".split()  # noqa: SIM905
"""The rest of what they import. All of it together would be far too large to carry."""


def pack(also: list[str], pythons: list[str], machine: str) -> None:
    """Wheels for each Python, without their dependencies, and a pip to install them with."""
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    bounded = {each.partition(">=")[0]: each for each in declared}
    wanted = [bounded.get(name, name) for name in ["pip", *CARRIED, *also]]
    glibcs = ["2014", *(f"_2_{minor}" for minor in range(17, 29))]
    platforms = [f"--platform=manylinux{glibc}_{machine}" for glibc in glibcs]
    download = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--only-binary=:all:"]
    with tempfile.TemporaryDirectory() as scratch:
        for python in pythons:
            _call(*download, *platforms, f"--python-version={python}", f"--dest={scratch}", *wanted)
        _leave_out_java(next(Path(scratch).glob("pycocoevalcap-*")))
        shutil.rmtree(WHEELS, ignore_errors=True)
        shutil.copytree(scratch, WHEELS).chmod(0o755)
    size = sum(wheel.stat().st_size for wheel in WHEELS.iterdir())
    print(f"{WHEELS} takes {size / 2**20:.0f} MiB. Copy the checkout, with it, to the machine.")
    if size > LIMIT and len(pythons) > 1:
        print("To make it smaller, give that machine's version of Python as --python.")


def _leave_out_java(wheel: Path) -> None:
    """pycocoevalcap's jars and their data take 100 MiB, and only BLEU and CIDEr are needed."""
    with zipfile.ZipFile(wheel) as whole:
        names = [name for name in whole.namelist() if name.endswith(".py") or ".dist-info/" in name]
        kept = {name: whole.read(name) for name in names}
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED) as small:
        for name, content in kept.items():
            small.writestr(name, content)


def run(only: str | None, rehearse: bool, settings: Sequence[str] = ()) -> int:
    """The benchmark runs even if a test fails, since time on such a machine is short."""
    tests = ["-m", "pytest", "-p", "no:cacheprovider", "--durations=5", "tests/test_gpu.py"]
    flags = [f"--set={each}" for each in settings] + ["--rehearse"] * rehearse
    commands = {"tests": tests, "benchmark": ["benchmarks/gpu.py", *flags]}
    with tempfile.TemporaryDirectory() as site:
        _install(Path(site))
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(filter(None, [site, os.environ.get("PYTHONPATH")])),
            "PYTHONUNBUFFERED": "1",
            "HF_HUB_OFFLINE": "1",
            "GPU_TESTS_ON": "cpu" if rehearse else "cuda",
        }
        failed = [
            name
            for name, command in commands.items()
            if only in (name, None)
            and subprocess.call([sys.executable, *command], cwd=ROOT, env=environment)
        ]
    print(f"Failed: the {' and the '.join(failed)}." if failed else "Nothing failed.")
    return len(failed)


def _install(site: Path) -> None:
    carried = {_plain(wheel.name.partition("-")[0]) for wheel in WHEELS.glob("*.whl")}
    if "pip" not in carried:
        sys.exit(f"{WHEELS} is missing. Make it with `pack`, on a machine that has a network.")
    present = {_plain(each.name) for each in metadata.distributions()}
    if lacking := sorted({*CARRIED, *EXPECTED} - carried - present):
        sys.exit(
            f"{sys.executable} lacks {', '.join(lacking)}. Pack again, naming also what those "
            f"depend on: python benchmarks/offline.py pack {' '.join(lacking)}"
        )
    pip = [sys.executable, max(WHEELS.glob("pip-*.whl")) / "pip", "--isolated"]
    flags = ["-q", "--no-index", "--no-deps", "--no-compile", "--root-user-action=ignore"]
    _call(*pip, "install", *flags, f"--find-links={WHEELS}", f"--target={site}", *carried - {"pip"})
    (site / "tracecap").symlink_to(ROOT)


def _plain(name: str) -> str:
    return name.lower().replace("_", "-").replace(".", "-")


def _call(*command: str | Path) -> None:
    if status := subprocess.call(command):  # pip has said why
        sys.exit(status)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    commands = parser.add_subparsers(dest="command", required=True)
    here, there = commands.add_parser("pack"), commands.add_parser("run")
    here.add_argument("also", nargs="*", metavar="PACKAGE", help="more that the machine lacks")
    here.add_argument("--python", action="append", choices=PYTHONS, help="[default: all of them]")
    here.add_argument("--machine", default="x86_64", choices=["x86_64", "aarch64"])
    there.add_argument("--only", choices=["tests", "benchmark"])
    there.add_argument("--set", action="append", default=[], help="KEY=VALUE, for the benchmark")
    there.add_argument("--rehearse", action="store_true", help="on the CPU, at a tiny size")
    args = parser.parse_args()
    if args.command == "pack":
        pack(args.also, args.python or [*PYTHONS], args.machine)
    else:
        sys.exit(run(args.only, args.rehearse, args.set))


if __name__ == "__main__":
    main()
