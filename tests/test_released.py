"""Stores, runs and caption files of every released format still open, whole."""

import json
import tarfile
from pathlib import Path

import pytest
from made import as_json, tracecap
from released.make import CAPTION_FILES, RUNS, readings

from tracecap.model import run
from tracecap.store import manifest

ARCHIVES = sorted(Path(__file__).parent.glob("released/format-*.tar.xz"))


def test_todays_format_has_an_archive():
    assert f"format-{max(manifest.FORMAT, run.FORMAT)}.tar.xz" in [path.name for path in ARCHIVES]


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_it_reads_as_it_did_and_can_be_built_on(archive):
    with tarfile.open(archive) as tar:
        tar.extractall(filter="data")
    tracecap("verify")
    then, now = json.loads(Path("readings.json").read_text()), readings()
    for name, old in then.items():
        if isinstance(old, list):  # items may gain keys
            assert [{key: item[key] for key in old[0]} for item in now[name]] == old
        else:
            assert now[name] == old
    for output in CAPTION_FILES:
        done = as_json("caption", "images", "--run=attention-penalty", "--output", output)
        assert done == {"captioned": 3, "kept": 1, "skipped": {}}
    for name in RUNS:
        assert as_json("evaluate", "--run", name, "--split=train", "--no-meteor")["items"] == 8
        tracecap("train", "--init-from", name, "--run", f"{name}-tuned", "--steps=1")
