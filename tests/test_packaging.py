"""The wheel holds the whole package and nothing else, and works outside the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[1]
NOT_SHIPPED = {"tests", "benchmarks", "docs", "build", "dist", "demo-output"}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    leave = shutil.ignore_patterns(
        ".*", "__pycache__", "*.egg-info", "build", "dist", "demo-output"
    )
    return shutil.copytree(ROOT, tmp_path_factory.mktemp("packaging") / "source", ignore=leave)


@pytest.fixture(scope="module")
def wheel(source):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", source]
    subprocess.run(build, check=True, capture_output=True)
    return next(source.glob("dist/*.whl"))


def test_the_wheel_holds_every_file_of_every_subpackage(source, wheel):
    packages = [p.parent for p in source.glob("*/__init__.py") if p.parent.name not in NOT_SHIPPED]
    files = [path for package in packages for path in package.rglob("*") if path.is_file()]
    expected = {f"tracecap/{path.relative_to(source)}" for path in files}
    expected |= {
        f"tracecap/{name}"
        for name in ("__init__.py", "__init__.pyi", "cli.py", "errors.py", "py.typed")
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


def test_it_runs_outside_the_checkout(wheel, corpus, tmp_path):
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target=site"]
    subprocess.run([*install, wheel], check=True, capture_output=True)

    def output_of(*command):
        return subprocess.check_output(command, text=True, env=os.environ | {"PYTHONPATH": "site"})

    where = output_of(sys.executable, "-c", "import tracecap.demo.tour as t; print(t.__file__)")
    assert Path(where.strip()).is_relative_to(tmp_path)
    output_of(sys.executable, "site/bin/tracecap", "init")
    (tmp_path / "data").mkdir()
    shutil.copy(
        corpus / "train-0.jsonl", shutil.copytree(corpus, tmp_path / "data/replay") / "train.jsonl"
    )
    (tmp_path / "tracecap.yaml").unlink()
    assert "Disk needed" in output_of(
        sys.executable, "site/bin/tracecap", "run", "replay-store", "--dry-run"
    )


def test_the_gpu_environment_is_the_usual_one_with_cuda_builds():
    usual, gpu = (
        yaml.safe_load((ROOT / name).read_text())
        for name in ("environment.yml", "environment-gpu.yml")
    )
    compiled = ("detectron2", "pytorch", "torchvision")
    wanted = [name + "=*=cuda*" * (name in compiled) for name in usual["dependencies"]]
    assert gpu == usual | {"dependencies": wanted}


def test_make_keeps_to_the_cuda_that_it_was_last_given(require):
    require("make")
    for name in ("Makefile", "environment.yml", "environment-gpu.yml"):
        shutil.copy(ROOT / name, name)
    Path("conda").write_text('#!/bin/sh\nmkdir .venv; echo "$CONDA_OVERRIDE_CUDA $8" >> solved')
    Path("conda").chmod(0o755)
    for given in ([], [], ["CUDA=12.9"], [], ["CUDA=12.9"], ["CUDA="]):
        subprocess.run(["make", "CONDA=./conda", ".venv/created", *given], check=True)
    solved = [line.split() for line in Path("solved").read_text().splitlines()]
    assert solved == [["environment.yml"], ["12.9", "environment-gpu.yml"], ["environment.yml"]]
