"""`evaluate` and `compare`, and the measures of control and grounding."""

import json
import math
import shutil
from xml.etree import ElementTree

import made
import pytest
import torch
from made import as_json, stage, tracecap
from markdown_it import MarkdownIt
from models import batch_of, random_samples

from tracecap.evaluation.experiments.experiment import Experiment, Row
from tracecap.evaluation.experiments.tables import markdown
from tracecap.evaluation.measures.control import grounding, order_following
from tracecap.evaluation.measures.flaws import is_fragment, repeats
from tracecap.evaluation.results import Result
from tracecap.model.run import Run
from tracecap.model.training.preparation import prepare
from tracecap.model.training.request import TrainRequest


@pytest.fixture
def run(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "run", ignore=shutil.ignore_patterns("evaluations"))


def predictions(folder):
    return [json.loads(line) for line in (folder / "predictions.jsonl").read_text().splitlines()]


@pytest.mark.parametrize(
    ("caption", "share"),
    [
        ("There is a Cat, a dog and the sky.", 1),
        ("Sky, then dog, then cat.", 0),
        ("A dog. A cat. A zebra. The sky. A dog.", 2 / 3),
    ],
)
def test_order_following(caption, share):
    assert order_following(caption, "In this image a cat and a dog. At the top, sky.") == share


def test_order_needs_two_shared_words():
    assert math.isnan(order_following("There is a cat.", "There is a cat and a dog."))


def test_grounding_on_paper():
    """A hit, a miss, a word that pointed at nothing, and a stop word. Column 3 is a window."""
    attention = torch.tensor([[[0.3, 0.1, 0.6], [0.3, 0.1, 0.6], [0.5, 0.1, 0.4], [0.9, 0.1, 0]]])
    batch = batch_of(random_samples(1))
    batch = batch._replace(
        scene=batch.scene._replace(region_mask=torch.ones(1, 2, dtype=torch.bool)),
        scores=torch.tensor([[[0.5, 1], [0.4, 0.9], [0.1, 0.2], [1, 0]]]),
        guided=torch.tensor([[True, True, True, False]]),
    )
    assert [value.item() for value in grounding(attention, batch)] == [0.5, 0.75]


def test_each_trace_is_scored_against_its_own_narrative(run, corpus):
    scores = as_json("evaluate", "--no-meteor")
    low, high = scores["intervals"]["CIDEr-D"]
    assert low < scores["CIDEr-D"] < high
    assert scores["METEOR"] is scores["SPICE"] is None
    assert scores["skipped"].keys() == {"METEOR", "SPICE"}
    items = predictions(run / "evaluations/val")
    assert len(items) == 20
    for item in items:
        assert (
            item["reference"]
            == made.narrative(int(item["image_id"]), item["annotator_id"])["caption"]
        )
    files = [
        "--predictions",
        run / "evaluations/val/predictions.jsonl",
        "--references",
        corpus / "val.jsonl",
    ]
    again = as_json("score", *files, "--no-meteor")
    for name in ("BLEU-4", "ROUGE-L", "ROUGE-1-F1", "CIDEr-D", "length-error"):
        assert again[name] == pytest.approx(scores[name])
    assert again["intervals"].keys() == again.keys() & scores["intervals"].keys()
    for name, bounds in again["intervals"].items():
        assert bounds == pytest.approx(scores["intervals"][name])
    assert f"95%: {low:.2f} to {high:.2f}" in tracecap("score", *files, "--no-meteor").stdout


def test_an_evaluation_is_kept_until_its_inputs_change(run, store, tmp_path):
    command = ("evaluate", "--no-meteor", "--store=store")
    assert "Captioning" in tracecap(*command).stderr
    assert "Captioning" not in tracecap(*command).stderr
    assert "Captioning" in tracecap(*command, "--set=decode.beam=2").stderr
    stage(
        "build-supervision", f"--annotations=val={made.write_narratives(tmp_path / 'v', [61, 62])}"
    )
    assert as_json(*command)["items"] == 4


def test_another_stores_evaluation_is_kept_apart(run, store):
    for flags in ([], ["--store=store"]):
        assert "Captioning" in tracecap("evaluate", "--no-meteor", *flags).stderr
    assert "Captioning" not in tracecap("evaluate", "--no-meteor").stderr


def test_a_reversed_trace_reverses_the_caption(run):
    assert as_json("evaluate", "--no-meteor", "--reverse")["order-following"] > 80
    for item in predictions(run / "evaluations/val-reversed"):
        spoken = made.narrative(int(item["image_id"]), item["annotator_id"])["caption"]
        assert item["reference"].rstrip(".").split(". ") == spoken.rstrip(".").split(". ")[::-1]


def test_a_larger_tau_gives_shorter_captions(run, store):
    stage("build-supervision", "--tau=1.2")
    for flags in ([], ["--tau=1.2"]):
        tracecap("evaluate", "--no-meteor", "--store=store", *flags)
    usual, terse = map(predictions, sorted(run.glob("evaluations/*")))
    assert sum(len(item["caption"]) for item in terse) < sum(len(item["caption"]) for item in usual)


def test_compare(run, store):
    tracecap("train", *made.TINY, "--steps=20", "--run=poor")
    better = as_json("compare", "poor", "run")["CIDEr-D"]
    assert better["mean"] == pytest.approx(better["b"] - better["a"])
    assert 0 < better["low"] < better["mean"] < better["high"]
    assert better["p"] < 0.05
    assert as_json("compare", "run", "run")["CIDEr-D"]["mean"] == 0
    assert "B - A" in tracecap("compare", "poor", "run").stdout


def test_holdout_is_the_images_that_training_left_out(run, store, tmp_path):
    command = ("evaluate", "--no-meteor", "--store=store", "--split=holdout")
    assert not any("learnt" in note for note in as_json(*command)["notes"])
    job = prepare(
        TrainRequest(
            store=store,
            run=run,
            preset="loopcag-small",
            settings=Run.open(run).record.config.flat(),
        )
    )
    [items] = map(predictions, run.glob("evaluations/*"))
    assert [(item["image_id"], item["annotator_id"]) for item in items] == job.held_out.identities()

    stage(
        "build-supervision",
        f"--annotations=train={made.write_narratives(tmp_path / 't', range(30))}",
    )
    assert any("may have learnt" in note for note in as_json(*command)["notes"])
    stage(
        "build-supervision", f"--annotations=holdout={made.write_narratives(tmp_path / 'h', [45])}"
    )
    assert as_json(*command)["items"] == 2


@pytest.mark.parametrize(
    ("caption", "fragment", "repetition"),
    [
        ("A dog with a stick next to it.", False, False),
        ("There is a dog and a.", True, False),
        ("There is a dog and", True, False),
        ("There is a dog, a cat,.", True, False),
        ("", True, False),
        ("One two three four five six seven eight nine ten eleven twelve", True, False),
        ("One two three four five six seven eight nine ten eleven.", False, False),
        ("A dog. A cat. A dog", False, True),
        ("A man on a horse and a man on a bike", False, True),
        ("There is a dog. There is a cat.", False, False),
        ("Mrs. Hale sits. Mrs. Lee stands.", False, False),
    ],
)
def test_flaws(caption, fragment, repetition):
    assert (is_fragment(caption, limit=12), repeats(caption)) == (fragment, repetition)


def plain_captions(path, images):
    keys = ((image, annotator) for image in images for annotator in range(3))
    return made.write_lines(
        path, ({"image_id": i, "caption": made.narrative(i, n)["caption"]} for i, n in keys)
    )


def test_plain_captions_are_scored_by_image(run, store, tmp_path):
    references = plain_captions(tmp_path / "plain.jsonl", range(60, 70))
    stage("build-supervision", f"--annotations=val={references}")
    scores = as_json("evaluate", "--no-meteor", "--store=store", "--html=page.html")
    assert scores["items"] == 10
    for name in ("order-following", "grounding", "grounding-by-chance"):
        assert (scores[name], scores["skipped"][name]) == (None, "the split has no traces")
    assert scores["reference-fragments"] == 0
    [folder] = run.glob("evaluations/*")
    assert all(len(item["references"]) == 3 for item in predictions(folder))
    files = ["--predictions", folder / "predictions.jsonl", "--references", references]
    assert as_json("score", *files, "--no-meteor")["CIDEr-D"] == pytest.approx(scores["CIDEr-D"])
    assert "images of <b>val</b>" in (tmp_path / "page.html").read_text()
    compared = as_json("compare", "run", "run", "--store=store")
    assert compared["fragments"]["mean"] == 0
    assert not compared.keys() & {"reference-fragments", "reference-repetition"}

    rows = [Row("old", "run", paper={"BLEU-1": 7.5}), Row("new", "run", against="old")]
    columns = ["BLEU-1", "grounding", "CHAIRi"]
    experiment = Experiment("Plain", "table.md", columns, rows, headline="repetition")
    table = markdown(experiment, [[Result.read(folder)]] * 2, [700, 700])
    assert f"| new | {scores['BLEU-1']:.1f} | – | – | +0.0 (+0.0 to +0.0) on old | – |" in table
    assert "on 10 images of `val`" in table
    assert "A dash under grounding: the split has no traces." in table
    assert "A dash under CHAIRi: it needs `instances`." in table


def test_a_store_without_targets_can_be_evaluated(run, store):
    command = ("evaluate", "--no-meteor", "--store=store")
    whole = as_json(*command)
    manifest = json.loads((store / "manifest.json").read_text())
    manifest["outputs"] = [each for each in manifest["outputs"] if each["stage"] != "targets"]
    (store / "manifest.json").write_text(json.dumps(manifest))
    scores = as_json(*command, "--html=page.html")
    assert scores["CIDEr-D"] == whole["CIDEr-D"]
    assert "no trace targets" in scores["skipped"]["grounding"]


def test_a_split_without_spaces_is_scored_by_characters_and_kept(run, store, tmp_path):
    records = ({"image_id": image, "caption": "一只狗躺在门廊上"} for image in (60, 61))
    stage("build-supervision", f"--annotations=val={made.write_lines(tmp_path / 'v', records)}")
    scores = as_json("evaluate", "--store=store")
    assert scores["tokenizer"] == "character" and "characters" in scores["skipped"]["METEOR"]
    assert "Captioning" not in tracecap("evaluate", "--store=store").stderr


@pytest.mark.parametrize(
    "text",
    ["a | b", "a \\| b\\", "two\n\n| lines", "<!-- <b> *x* _y_ `z` ~~w~~ [a](b) &amp; $1$ #"],
)
def test_what_a_recipe_says_stays_text_in_the_table(text):
    scores = {"CIDEr-D": 1.0, "items": 1, "split": "val", "tokenizer": "ptb", "skipped": {}}
    scores["step"] = 1500
    item = {"image_id": "1", "annotator_id": 0, "scores": {"CIDEr-D": 1.0}}
    results = [[Result(scores, [item])]] * 2
    rows = [Row(text, "run"), Row("new", "run", against=text)]
    table = markdown(Experiment(text, "t.md", ["CIDEr-D"], rows, note=text), results, [1500, 2000])

    html = MarkdownIt().enable(["table", "strikethrough"]).render(table)
    title, rendered, note = ElementTree.fromstring(f"<page>{html}</page>")
    plain = " ".join(text.split())
    cells = [[cell.text for cell in row] for row in rendered.find("tbody")]
    assert cells == [[plain, "1.0", "–"], ["new", "1.0", f"+0.0 on {plain}"]]
    assert note.text.startswith(
        f"Trained for 1,500 steps (“{plain}”); for 2,000 steps and scored at step 1,500 (“new”). "
        "Seed 0, on"
    )
    assert title.text == plain and note[-1].tail.endswith(f"tokenizer. {plain}")
