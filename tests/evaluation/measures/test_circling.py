"""names-circled and names-other, and evaluating on photographs."""

import json
import shutil
from dataclasses import astuple
from pathlib import Path
from types import SimpleNamespace

import made
import numpy as np
import pytest
from made import as_json, tracecap

from tracecap import Regions, TracecapError, evaluate, load
from tracecap.api.inputs import points_of
from tracecap.concepts.lexicon import Lexicon
from tracecap.evaluation.measures.circling import Trial, trials_of
from tracecap.evaluation.measures.instances import read_instances
from tracecap.evaluation.measures.objects import Objects
from tracecap.model.steering.stretches import find_stretches

CLASSES = [*made.THINGS, "bowl"]
LEFT, RIGHT = [0, 0, 80, 50], [120, 50, 80, 40]
ON_PHOTOGRAPHS = ("evaluate", "--no-meteor", "--images=images")
WITH_BOTH = (*ON_PHOTOGRAPHS, "--instances=instances.json", "--references=references.json")


def write_instances(objects):
    """Each image, of 200 × 100, has pairs of a class and a bbox, or of a class and all fields."""
    images = [{"id": image, "width": 200, "height": 100} for image in objects]
    annotations = [
        {"image_id": image, "category_id": name} | (at if isinstance(at, dict) else {"bbox": at})
        for image, things in objects.items()
        for name, at in things
    ]
    categories = [{"id": name, "name": name} for name in CLASSES]
    path = Path("instances.json")
    path.write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": categories})
    )
    return path


def circled(*things):
    objects = Objects.of(read_instances([write_instances({1: things})], {"1"}), Lexicon.coco())
    return [(objects.lexicon.classes[t.circled], t.box) for t in trials_of(objects, "1")]


def loop(box):
    points = zip(*astuple(Trial("", 0, 1, box).loop)[:3], strict=True)
    return [{"x": x, "y": y, "t": t / 1000} for x, y, t in points]


def lines_of(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def test_the_pair_is_the_one_whose_smaller_box_is_largest():
    things = [
        ("cat", [0, 0, 100, 100]),  # just half of the picture
        ("cat", [0, 0, 200, 100]),  # too large
        ("dog", [0, 0, 100, 80]),  # on the cat
        ("horse", [100, 0, 50, 50]),
        ("horse", [150, 0, 20, 50]),
        ("boat", {"bbox": [100, 0, 100, 90], "iscrowd": 1}),
        ("lamp", [100, 60, 40, 40]),
    ]
    wanted = [("cat", (0, 0, 0.5, 1)), ("horse", (0.5, 0, 0.75, 0.5))]
    assert circled(*things) == circled(*reversed(things)) == wanted


@pytest.mark.parametrize(
    ("second", "trials"),
    [
        (("dog", [100, 0, 20, 20]), 2),
        (("dog", [100, 0, 20, 19]), 0),
        (("dog", [0, 0, 29, 100]), 2),
        (("dog", [0, 0, 30, 100]), 0),
        (("dog", [199, 0, 50, 100]), 0),  # nearly all outside
        (("cat", [100, 0, 50, 50]), 0),
    ],
)
def test_the_limits_of_a_pair(second, trials):
    assert len(circled(("cat", [0, 0, 100, 100]), second)) == trials


def test_an_object_without_a_bbox_has_the_bounds_of_its_mask():
    diamond = {"segmentation": [[100, 50, 150, 0, 200, 50, 150, 100]]}
    name, box = circled(("cat", LEFT), ("dog", diamond))[0]
    assert (name, box) == ("dog", pytest.approx((0.5, 0, 1, 1), abs=0.011))


def test_a_loop_is_one_stretch_around_its_box():
    trial = Trial("1", 0, 1, (0.1, 0.2, 0.5, 0.8))
    x, y, t, _ = astuple(trial.loop)
    assert ((x - 0.3) / 0.2) ** 2 + ((y - 0.5) / 0.3) ** 2 == pytest.approx(1, abs=1e-5)
    assert (x.min(), y.min(), x.max(), y.max()) == pytest.approx(trial.box, abs=1e-3)
    [stretch] = find_stretches(x, y, t).stretches
    assert stretch.box == pytest.approx(trial.box, abs=0.05)


class Scripted:
    """For each image, it has a caption of the whole, of the left and of the right."""

    run, name, reads_trace, needs_trace = None, "HuggingFaceTB/SmolVLM-scripted", True, False

    def __init__(self, script):
        self.script, self.encoded, self.batches, self.loads = script, [], [], []

    def load(self, run, *, model, decode):
        self.loads.append((run, model))
        return self

    def regions(self, path):
        self.encoded.append(int(path.stem))
        return int(path.stem)

    def caption_many(self, images, traces):
        self.batches.append(len(set(images)))
        sides = [0 if t is None else 1 + int(points_of(t).x.mean() > 0.5) for t in traces]
        return [SimpleNamespace(text=self.script[i][s]) for i, s in zip(images, sides, strict=True)]


@pytest.fixture
def scripted(monkeypatch):
    """Of the six loops, four get the circled thing named, and three the other."""
    model = Scripted(
        {
            1: ("A cat and a dog.", "A kitten.", "A puppy next to two cats."),
            2: ("A horse by a boat.", "A horse by a boat.", "A horse."),
            3: ("A cat at a bowl.", "A Cat.", "A plate."),  # a plate only stands in for a bowl
            4: ("A horse in a field.",),
        }
    )
    pairs = {1: ("cat", "dog"), 2: ("horse", "boat"), 3: ("cat", "bowl"), 4: ("dog",)}
    write_instances({i: list(zip(p, (LEFT, RIGHT), strict=False)) for i, p in pairs.items()})
    made.write_photographs(Path("images"), [1, 2, 3, 4, 5])
    references = {i: [said[0]] for i, said in model.script.items()} | {4: ["A dog."], 9: ["Gone."]}
    Path("references.json").write_text(json.dumps(references))
    monkeypatch.setattr("tracecap.api.evaluating.load", model.load)
    return model


def test_the_scores_of_a_model_on_paper(scripted):
    scores = as_json(*WITH_BOTH, "--model=mine", "--save=new/saved.jsonl")
    assert scores["names-circled"] == pytest.approx(100 * 4 / 6)
    assert scores["names-other"] == pytest.approx(100 * 3 / 6)
    assert scores["intervals"]["names-circled"] == [50, 100]
    assert (scores["CHAIRs"], scores["CHAIRi"]) == pytest.approx((100 / 4, 100 / 7))
    assert (scores["items"], scores["model"]) == (4, scripted.name)
    assert scripted.loads == [(None, "mine")] and scripted.encoded == [1, 2, 3, 4]
    for note in (
        "left out (1 of 5): 5.",
        "no photograph (1 of 5): 9.",
        "6 simulated",
        "trained on",
    ):
        assert note in " ".join(scores["notes"])

    assert lines_of("new/saved.jsonl")[1]["trials"][1] == {
        "circled": "boat",
        "other": "horse",
        "box": [0.6, 0.5, 1, 0.9],
        "caption": "A horse.",
        "names-circled": False,
        "names-other": True,
    }
    files = ("--predictions=new/saved.jsonl", "--references=references.json")
    assert as_json("score", "--no-meteor", *files)["CIDEr-D"] == scores["CIDEr-D"] > 0


def test_either_file_is_enough(scripted):
    scores = evaluate(images="images", instances="instances.json")
    assert (scores["items"], scores["CIDEr-D"], scores["names-other"]) == (3, None, 50)
    assert "--references" in scores["skipped"]["CIDEr-D"] and "CHAIRi" not in scores
    assert scripted.encoded == [1, 2, 3]
    printed = tracecap(*ON_PHOTOGRAPHS, "--instances=instances.json")
    assert "66.67" in printed.stdout and "default model" in printed.stderr

    scores = evaluate(images="images", references="references.json", meteor=False)
    assert scores["BLEU-1"] > 50 and "names-circled" not in scores


def test_only_a_batch_of_photographs_is_held_encoded(scripted):
    images = range(10, 30)
    scripted.script = dict.fromkeys(images, ("", "A cat.", "A cat."))
    made.write_photographs(Path("images"), images)
    write_instances({image: [("cat", LEFT), ("dog", RIGHT)] for image in images})
    assert evaluate(images="images", instances="instances.json")["names-circled"] == 50
    assert scripted.batches == [8, 8, 4] and scripted.encoded == [*images]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "run"),
        (["--model=m"], "Give the photographs"),
        (["--images=images"], "nothing to score the captions against"),
        (["--images=gone", "--instances=instances.json"], "gone does not exist"),
        (["--images=images", "--references=gone.json"], "Cannot read gone.json"),
        (["--images=images/000000000005.jpg", "--references=references.json"], "None of the 1"),
        (["--images=images/000000000004.jpg", "--instances=instances.json"], "no image has"),
        (["--save=new.jsonl"], "--save goes with --images"),
        *(
            ([*WITH_BOTH[1:], flag], f"{flag.partition('=')[0]} ")
            for flag in ("--tau=1", "--reverse", "--checkpoint=last", "--html=a.html")
        ),
        ([*WITH_BOTH[1:], "--store=s"], "--store stands in"),
        ([*WITH_BOTH[1:], "--split=test"], "--split stands in"),
        ([*WITH_BOTH[1:], "--save=references.json"], "references.json is there already"),
    ],
)
def test_a_mistake_is_found_before_the_model_is_loaded(scripted, flags, message):
    assert message in tracecap("evaluate", *flags, code=1).stderr.partition("Error")[2]
    assert scripted.loads == []


def test_a_run_and_a_model_exclude_each_other(scripted):
    assert "not both" in tracecap(*WITH_BOTH, "--run=r", "--model=m", code=2).stderr
    with pytest.raises(TracecapError, match="not both"):
        evaluate(run="r", model="m", images="images")


def test_bad_photographs_are_named_before_the_model_is_loaded(scripted):
    for image in (2, 3, 5):
        Path(f"images/{image:012}.jpg").write_text("no picture")
    said = tracecap(*WITH_BOTH, code=1).stderr
    assert "2 of the 4 photographs" in said and "02.jpg (unreadable" in said and "03.jpg" in said
    shutil.copy("images/000000000001.jpg", "images/1.jpg")
    assert "are both image 1" in tracecap(*WITH_BOTH, code=1).stderr
    assert scripted.loads == []


SETTINGS = """
model: mine
images: [images]
references: references.json
store: store
tau: 0.4
set: {decode.beam: 2}
"""


def test_settings_can_name_it_all_and_those_of_runs_are_passed_over(scripted):
    Path("tracecap.yaml").write_text(SETTINGS)
    assert as_json("evaluate", "--no-meteor")["items"] == 4
    assert scripted.loads == [(None, "mine")]


def test_settings_for_a_model_leave_a_run_alone(scripted, store, trained):
    shutil.copytree(trained, "run", ignore=shutil.ignore_patterns("evaluations"))
    Path("tracecap.yaml").write_text(SETTINGS)
    scores = as_json("evaluate", "--no-meteor")
    assert (scores["split"], scores["decode"]["beam"], scripted.loads) == ("val", 2, [])


def test_a_store_stands_in_for_photographs_and_references(scripted, corpus):
    Path("train.json").write_text('[{"image_id": 1, "caption": "A cat."}]')
    Path("val.json").write_text('[{"image_id": 2, "caption": "A horse by a boat."}]')
    made.stage("import-features", corpus / "features.tsv", "--images=images")
    made.stage("build-supervision", "--annotations=train=train.json", "--annotations=val=val.json")
    scores = as_json("evaluate", "--no-meteor", "--model=mine", "--store=store")
    assert (scripted.encoded, scores["ROUGE-L"]) == ([2], 100)


def corners(images):
    """The made corpus's things, each filling its corner."""
    boxes = [[200 * x, 100 * y, 100, 50] for x, y in made.CORNERS[:, :2].tolist()]
    things = {image: enumerate(made.things_in(image)) for image in images}
    return write_instances({i: [(made.THINGS[t], boxes[n]) for n, t in things[i]] for i in images})


def test_a_run_is_circled_on_its_features_as_its_captioner_would_be(steered):
    run = shutil.copytree(steered, "run", ignore=shutil.ignore_patterns("evaluations"))
    flag = f"--instances={corners(range(60, 68))}"
    scores = as_json("evaluate", "--no-meteor", flag)
    assert scores["names-circled"] >= 90 and scores["names-other"] <= 10
    assert "16 simulated loops" in str(scores["notes"])
    assert as_json("compare", run, run, flag)["names-circled"]["mean"] == 0

    items = lines_of("run/evaluations/val-instances/predictions.jsonl")
    trials = [(int(item["image_id"]), each) for item in items for each in item.get("trials", [])]
    assert len(trials) == 16
    captioner = load(run)
    for image, trial in trials:
        features = made.features_of(image).astype(np.float16)
        regions = Regions(made.CORNERS[: len(features)].astype(np.float32), features)
        assert captioner.caption(regions, loop(trial["box"])).text == trial["caption"]


def test_a_run_that_reads_no_trace_says_so(built):
    tracecap("train", "--store", built, *made.TINY, "--steps=1", "--set=model.trace=false")
    scores = as_json("evaluate", "--no-meteor", f"--instances={corners([60])}")
    assert (scores["names-circled"], scores["names-other"]) == (None, None)
    assert scores["skipped"]["names-other"] == "the model reads no trace"


def test_a_pretrained_model_is_scored_on_the_captions_that_it_would_give(tiny_vlm):
    made.write_photographs(Path("images"), [1, 2])
    write_instances({1: [("cat", LEFT), ("dog", RIGHT)], 2: []})
    Path("references.json").write_text('{"1": ["A cat and a dog."], "2": ["A view."]}')
    scores = as_json(*WITH_BOTH, "--model", tiny_vlm, "--save=saved.jsonl")
    assert all(scores[name] is not None for name in ("CIDEr-D", "names-circled", "CHAIRs"))

    captioner, photograph = load(model=tiny_vlm), "images/000000000001.jpg"
    line = lines_of("saved.jsonl")[0]
    assert line["caption"] == captioner.caption(photograph).text
    said = [trial["caption"] for trial in line["trials"]]
    assert said == [captioner.caption(photograph, loop(t["box"])).text for t in line["trials"]]
    assert said[0] != said[1]


def test_a_run_can_be_evaluated_on_photographs(pictured):
    flags = [f"--images={pictured}/images", f"--instances={corners(range(3))}"]
    scores = as_json("evaluate", "--run", pictured / "traced", *flags)
    assert (scores["model"], scores["items"]) == ("traced", 3)
    assert "6 simulated loops" in str(scores["notes"])
    scores = as_json("evaluate", "--run", pictured / "gradcam", *flags)
    assert scores["skipped"]["names-circled"] == "the model reads no trace"
