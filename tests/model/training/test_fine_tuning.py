"""`train --init-from`: what a run inherits, what it adds, and what it refuses."""

import json
import shutil
from pathlib import Path

import made
import pytest
from made import as_json, stage, tracecap

from tracecap.model.run import Run


def collection(root, width=8):
    """The corpus's task on other images, where a horse is called a pony."""
    lines = (json.dumps(made.narrative(i, n)) for i in range(100, 130) for n in range(2))
    file = made.write_lines(root / "all.jsonl", (line.replace("horse", "pony") for line in lines))
    stage(
        "import-features",
        made.write_features(root / "f.tsv", range(100, 130), width),
        "--store",
        root / "s",
    )
    stage("build-supervision", f"--annotations=train={file}", "--store", root / "s")
    return root / "s"


@pytest.fixture(scope="module")
def ponies(tmp_path_factory):
    return collection(tmp_path_factory.mktemp("ponies"))


def test_it_starts_from_the_parent_and_learns_new_words(trained, ponies):
    def scores(run, steps):
        tracecap("train", "--store", ponies, "--run", run, "--init-from", trained, "--steps", steps)
        return as_json("evaluate", "--run", run, "--split=train", "--no-meteor")["BLEU-1"]

    assert 85 < scores("barely", 1) < scores("tuned", 250)
    old, new = (Run.open(Path(run)).vocabulary.tokens for run in (trained, "tuned"))
    assert new == [*old, "pony"]
    lines = Path("tuned/evaluations/train/predictions.jsonl").read_text().splitlines()
    assert any("pony" in json.loads(line)["caption"] for line in lines)


def test_it_needs_neither_the_projects_preset_nor_afterwards_its_parent(trained, ponies):
    parent = shutil.copytree(trained, "parent")
    tracecap("init")
    tracecap("train", "--store", ponies, "--init-from", parent, "--steps=2")
    assert Run.open(Path("run")).record.preset == "loopcag-small"
    shutil.rmtree(parent)
    assert "is finished" in tracecap("train", "--store", ponies, "--init-from", parent).stderr


def test_what_does_not_fit_is_refused(trained, ponies, tmp_path):
    def refusal(*flags):
        return tracecap("train", "--init-from", trained, "--steps=1", *flags, code=1).stderr

    assert "model.width=32" in refusal("--store", ponies, "--preset=loopcag-small")
    assert "width 8" in refusal("--store", collection(tmp_path, width=12))
    assert "Name a new --run" in refusal("--store", ponies, "--run", trained)
    assert not Path("run").exists()
    tracecap("train", "--store", ponies, *made.TINY, "--steps=1")
    assert "--init-from" in refusal("--store", ponies)
