"""The script that simulates the replay corpus."""

import gzip
import json
import runpy
from pathlib import Path

import numpy as np
import pytest
from made import as_json, stage

SCRIPT = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/make_replay.py"))
WORDS = "a brown dog is sitting near a tree there is some <unk> grass " * 5
TAGS = ("dog " * 5 + "tree " * 3 + "grass " * 5) * 5


@pytest.fixture(autouse=True)
def _source():
    Path("source").mkdir()
    told = [{"annotator_id": n, "words": WORDS, "tags": TAGS} for n in range(2)]
    image = {"width": 200, "height": 100, "objects": [["dog", 20, 10, 60, 50]], "narratives": told}
    lines = "".join(json.dumps(image | {"image_id": n}) + "\n" for n in range(30))
    Path("source", SCRIPT["WORDS"]).write_bytes(gzip.compress(lines.encode()))


def make(out, *flags):
    SCRIPT["main"](["source", out, "--regions=4", "--width=8", *flags])
    texts = (Path(out, f"{split}.jsonl").read_text() for split in ("train", "val"))
    return [json.loads(line) for text in texts for line in text.splitlines()]


def test_it_builds_a_store_and_a_seed_repeats():
    records = make("one", "--images=4")
    assert records == make("again", "--images=4") != make("other", "--images=4", "--seed=1")
    assert records[0]["caption"].startswith("A brown dog is sitting near a tree. There is some gr")
    stage("import-features", "one/features.tsv")
    stage("build-supervision", "--annotations=train=one/train.jsonl")
    written = len(Path("one/train.jsonl").read_text().splitlines())
    assert as_json("status")["narratives"] == {"train": written}


@pytest.mark.parametrize(("flags", "sigma"), [([], 0.2), (["--pace-sigma=0"], 0)])
def test_each_narrative_has_its_own_pace(flags, sigma):
    """All say the same 60 words, whose own durations add a spread of about 0.1."""
    ends = [record["timed_caption"][-1]["end_time"] for record in make("out", *flags)]
    assert np.log(ends).std() == pytest.approx(np.hypot(sigma, 0.1), rel=0.25)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["nowhere", "out"], "nowhere has no coco-val-words-tags-boxes.jsonl.gz"),
        (["source", "out", "--pace-sigma=-1"], "--pace-sigma cannot be -1.0"),
        (["source", "."], "already has train.jsonl"),
    ],
)
def test_bad_arguments_are_named_and_nothing_is_overwritten(arguments, complaint, capsys):
    Path("train.jsonl").write_text("mine")
    with pytest.raises(SystemExit):
        SCRIPT["main"](arguments)
    assert complaint in capsys.readouterr().err
    assert Path("train.jsonl").read_text() == "mine"
