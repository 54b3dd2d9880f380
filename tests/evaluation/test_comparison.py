"""`compare` with files of captions."""

import json
import shutil
from pathlib import Path

import made
import pytest
from made import as_json, tracecap

THINGS = ["a red bus on a road", "two cats on a sofa", "a man with a kite", "an old stone bridge"]
REFERENCES = {
    "images": [{"id": 10 + n, "file_name": f"p{n}.jpg"} for n in range(4)],
    "annotations": [{"image_id": 10 + n, "caption": text} for n, text in enumerate(THINGS)],
}


def write(name, captions):
    records = [{"image_id": image, "caption": text} for image, text in captions]
    Path(name).write_text(json.dumps(records))


@pytest.fixture
def files():
    """One names images by id. The other names them by file, in another order, and is perfect."""
    Path("refs.json").write_text(json.dumps(REFERENCES))
    write("a.json", [(10 + n, " ".join(text.split()[:n])) for n, text in enumerate(THINGS)])
    rows = [f"p{n}.jpg,{text}" for n, text in enumerate(THINGS)]
    Path("b.csv").write_text("\n".join(["image,caption", *rows[::-1]]))


@pytest.fixture
def run(trained):
    return shutil.copytree(trained, Path("run"), ignore=shutil.ignore_patterns("evaluations"))


def test_two_files_get_the_scores_that_each_has_alone(files):
    done = tracecap("compare", "a.json", "b.csv", "--references=refs.json", "--json")
    compared = json.loads(done.stdout)
    alone = as_json("score", "--predictions=a.json", "--references=refs.json", "--no-meteor")
    assert compared.keys() == alone["intervals"].keys()
    for name, row in compared.items():
        assert row["a"] == pytest.approx(alone[name])
    # A is 6, 4, 3 and 1 words short.
    assert [compared["length-error"][key] for key in ("b", "mean", "p")] == [0, -3.5, 1 / 8]
    assert "a.json: Empty predictions" in done.stderr


def test_captions_are_paired_by_image_however_they_are_named(files):
    said = [" ".join(text.split()[: n + 1]) for n, text in enumerate(THINGS)]
    write("a.json", [(10 + n, text) for n, text in enumerate(said)])
    write("b.json", [(f"p{n}.jpg", text) for n, text in enumerate(said)][::-1])
    same = as_json("compare", "a.json", "b.json", "--references=refs.json")["ROUGE-L"]
    assert (same["mean"], same["low"], same["high"]) == (0, 0, 0)


def test_two_files_must_caption_the_same_items(files):
    write("a.json", [(10, "a bus"), (11, "cats"), (12, "a kite")])
    said = tracecap("compare", "a.json", "b.csv", "--references=refs.json", code=1).stderr
    assert "1 are only in b.csv, among p3" in said


@pytest.mark.parametrize(
    ("arguments", "code", "complaint"),
    [
        (["a.json", "b.csv"], 2, "need --references"),
        (["a.json", "b.csv", "--references=refs.json", "--split=test"], 2, "--split is for"),
        (["a.json", "b.csv", "--set=decode.beam=2"], 2, "--set is for comparing a run"),
        (["a.json", ".", "--references=refs.json"], 2, "those of its split"),
        (["a.json", ".", "--instances=refs.json"], 2, "--instances is for comparing two runs"),
        (["a.json", "absent.json"], 1, "absent.json does not exist"),
    ],
)
def test_mistakes(files, arguments, code, complaint):
    assert complaint in tracecap("compare", *arguments, code=code).stderr


def test_a_run_does_not_differ_from_its_own_captions(run):
    Path("tracecap.yaml").write_text("references: absent.json\nmeteor: false")
    scores = as_json("evaluate")
    same = as_json("compare", "run", "run/evaluations/val/predictions.jsonl")["CIDEr-D"]
    assert same["a"] == same["b"] == pytest.approx(scores["CIDEr-D"])
    assert (same["low"], same["high"], same["p"]) == (0, 0, 1)


def test_an_images_caption_stands_for_each_of_its_narratives(run, corpus):
    captions = [(image, made.narrative(image, 0)["caption"][:12]) for image in range(60, 70)]
    write("theirs.json", [*captions, (5, "Of another split.")])
    done = tracecap("compare", "theirs.json", "run", "--json")
    gain = json.loads(done.stdout)["ROUGE-L"]
    each = ({"image_id": i, "annotator_id": n, "caption": c} for i, c in captions for n in (0, 1))
    files = ["--predictions", made.write_lines(Path("each.jsonl"), each), "--no-meteor"]
    alone = as_json("score", *files, "--references", corpus / "val.jsonl")
    assert gain["a"] == pytest.approx(alone["ROUGE-L"])
    assert 0 < gain["low"] < gain["mean"] < gain["high"]
    assert "left out (1 of 11): 5" in done.stderr
    assert as_json("compare", "run", "theirs.json")["ROUGE-L"]["high"] == pytest.approx(
        -gain["low"]
    )

    write("theirs.json", captions[1:])
    said = tracecap("compare", "theirs.json", "run", code=1).stderr
    assert "no caption for 2 of the 20 narratives of 'val': 60/0, 60/1" in said
    write("theirs.json", [*captions, captions[0]])
    assert "several captions for 60/0" in tracecap("compare", "theirs.json", "run", code=1).stderr
