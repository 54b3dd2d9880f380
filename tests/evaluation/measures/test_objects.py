"""Attention correctness and CHAIR, and the instances files that they rest on."""

import gzip
import json
import re
import shutil
from pathlib import Path

import made
import numpy as np
import pytest
from made import as_json, tracecap
from pycocotools import mask as coco_mask

from tracecap.concepts.lexicon import Lexicon
from tracecap.errors import TracecapError
from tracecap.evaluation.bootstrap import interval, paired
from tracecap.evaluation.measures.correctness import peaks, share_inside
from tracecap.evaluation.measures.instances import read_instances
from tracecap.evaluation.measures.masks import coverage
from tracecap.evaluation.measures.objects import Objects, chair
from tracecap.evaluation.metrics.standard import Item

SQUARE = [[2, 1, 6, 1, 6, 3, 2, 3]]


def write_instances(path, objects, categories=made.THINGS, size=(4, 8)):
    """`objects` has each image's pairs of a category and an annotation's other fields."""
    images = [
        {"id": n, "file_name": f"{image:012}.jpg", "height": size[0], "width": size[1]}
        for n, image in enumerate(objects)
    ]
    annotations = [
        {"image_id": n, "category_id": categories.index(name)} | fields
        for n, pairs in enumerate(objects.values())
        for name, fields in pairs
    ]
    listed = [{"id": n, "name": name} for n, name in enumerate(categories)]
    Path(path).write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": listed})
    )
    return Path(path)


def left_halves(path, images):
    """Each thing of the made corpus fills the left half of its corner."""

    def outline(x, y):
        return {"segmentation": [[x, y, x + 2, y, x + 2, y + 2, x, y + 2]]}

    corners = (made.CORNERS[:, :2] * [8, 4]).tolist()
    things = {image: enumerate(made.things_in(image)) for image in images}
    objects = {i: [(made.THINGS[t], outline(*corners[n])) for n, t in things[i]] for i in images}
    return write_instances(path, objects)


def mask_of(fields):
    picture = read_instances([write_instances("i.json", {1: [("cat", fields)]})], {"1"})["1"]
    return picture.mask(picture.instances)


def test_every_kind_of_outline_gives_the_same_mask():
    wanted = np.zeros((4, 8), np.uint8, order="F")
    wanted[1:3, 2:6] = 1
    for fields in (
        {"segmentation": [*SQUARE, [0, 0, 8, 4]]},  # a line has no area, and is no box
        {"segmentation": {"size": [4, 8], "counts": [9, 2, 2, 2, 2, 2, 2, 2, 9]}, "iscrowd": 1},
        {"segmentation": {"size": [4, 8], "counts": coco_mask.encode(wanted)["counts"].decode()}},
        {"segmentation": [], "bbox": [2, 1, 4, 2]},
        {"segmentation": [[]], "bbox": [2, 1, 4, 2]},
    ):
        assert (mask_of(fields) == wanted).all()


@pytest.mark.parametrize(
    ("segmentation", "cause"),
    [
        ([[0, 0, 1e9, 0, 5, 5]], "far outside"),
        ([[0, 0, 1, 0, 5, 5, 3]], "without a y"),
        ({"size": [8, 4], "counts": [32]}, "its size is"),
        ({"size": [4, 8], "counts": [3, 90]}, "do not add up"),
        ({"size": [4, 8], "counts": "0ooo"}, "compressed form"),
        ({"size": [4, 8], "counts": "0oo0"}, "RLE"),
        ("round", "Expected"),
        (None, "or a `bbox`"),
    ],
)
def test_a_bad_outline_is_named(segmentation, cause):
    with pytest.raises(TracecapError, match=f"i.json, annotation 1: .*{cause}"):
        mask_of({"segmentation": segmentation})


def test_files_are_joined_however_they_were_saved():
    a = write_instances("a", {1: [("cat", {"segmentation": SQUARE})], 2: [], 3: []})
    b = write_instances("b", {1: [("dog", {"segmentation": SQUARE})]}, ["dog"])
    a.write_bytes(gzip.compress(a.read_bytes()))
    b.write_text(b.read_text(), "utf-16")
    pictures = read_instances([a, b, a], {"1", "2", "4"})
    found = {name: [each.category for each in p.instances] for name, p in pictures.items()}
    assert found == {"1": ["cat", "dog"], "2": []}
    with pytest.raises(TracecapError, match="None of the 1 images to evaluate, such as 9"):
        read_instances([a], {"9"})
    b.write_text('{"images": [], "annotations": [{"image_id": 1, "caption": "A cat."}]}')
    with pytest.raises(TracecapError, match="Give COCO instances JSON"):
        read_instances([b], {"1"})


def test_coverage_equals_counting_finer_pixels():
    rng = np.random.default_rng(0)
    mask, edges = rng.random((5, 9)) < 0.5, np.sort(rng.permutation(70)[:40].reshape(10, 2, 2), 1)
    fine = mask.repeat(14, 0).repeat(70, 1).reshape(70, 70, 9)
    wanted = [fine[y1:y2, x1:x2].mean() for (x1, y1), (x2, y2) in edges]
    assert coverage(mask, edges.reshape(10, 4) / 70) == pytest.approx(wanted, abs=1e-6)
    assert coverage(mask, np.array([[1.0, 1, 1, 1]])) == pytest.approx(float(mask[-1, -1]))


def test_a_phrase_averages_its_tokens_over_the_regions_alone():
    weights = np.array([[0.1, 0.3], [0, 0], [2, 0]])
    assert share_inside(weights, np.array([1, 0.2])) == pytest.approx((0.4 + 1) / 2)


def test_the_peak_ignores_how_concentrated_attention_is():
    weights, covered = np.array([[0.2, 0.5, 0.3], [0.4, 0.4, 0.2]]), np.array([0, 0.8, 1])
    for power in (1, 4):
        assert share_inside(peaks(weights**power), covered) == pytest.approx((0.8 + 0.4) / 2)


def test_chair_on_paper():
    there = {1: [("cat", {"segmentation": SQUARE})], 2: [("sofa", {"segmentation": SQUARE})], 3: []}
    path = write_instances("i.json", there, ["cat", "dog", "sofa", "bowl", "orange", " lamp "])
    objects = Objects.of(read_instances([path], {"1", "2", "3"}), Lexicon.coco())
    captions = [
        "An orange kitten and a dog by a plate.",  # a reference names the dog; a plate is no bowl
        "Cats, a couch, a lamp and a zebra.",  # nobody looked for zebras
        "A view.",
        "A cat.",
    ]
    references = [["Grass.", "A puppy."], ["A room."], ["A view."], ["A dog."]]
    measures = chair(objects, [*map(Item, "1234", [None] * 4, captions, references)])
    assert measures["CHAIRi"].mean == pytest.approx(100 * 2 / 5)
    assert measures["CHAIRs"].mean == pytest.approx(100 / 3)


def test_weights_count_as_repeats_in_the_bootstrap():
    rng = np.random.default_rng(0)
    (a, b), weights, groups = rng.random((2, 30)), rng.integers(0, 4, 30), np.arange(30) // 2
    repeated = [each.repeat(weights) for each in (a, b, groups)]
    a[weights == 0] = b[weights == 0] = np.nan
    assert interval(a, groups, weights) == pytest.approx(interval(repeated[0], repeated[2]))
    found = paired(a, b, groups, [weights, weights])
    assert vars(found) == pytest.approx(vars(paired(*repeated)))


@pytest.fixture
def run(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "run", ignore=shutil.ignore_patterns("evaluations"))


@pytest.mark.parametrize("flags", [[], ["--reverse"]])
def test_attention_correctness_of_a_run(run, flags):
    files = [left_halves("a.json", range(60, 64)), left_halves("b.json", range(64, 68))]
    scores = as_json("evaluate", "--no-meteor", *(f"--instances={file}" for file in files), *flags)
    regions = [
        len(made.things_in(image))
        for image in range(60, 68)
        for annotator in (0, 1)
        for _ in range(made.narrative(image, annotator)["caption"].count("."))
    ]
    assert scores["attention-correctness-targets"] == pytest.approx(50)
    assert scores["attention-correctness-uniform"] == pytest.approx(np.mean(50 / np.array(regions)))
    assert 1.25 * scores["attention-correctness-uniform"] < scores["attention-correctness"] < 50
    assert f"8 of 10 images are annotated. Attention correctness is over {len(regions)} " in str(
        scores["notes"]
    )


def test_a_kept_result_notices_the_instances(run):
    command = ("evaluate", "--no-meteor", f"--instances={left_halves('i.json', range(60, 70))}")
    assert as_json(*command)["attention-correctness"] > 0
    assert "attention-correctness" not in as_json(*command[:2])
    assert "Captioning" not in tracecap(*command).stderr
    assert as_json("compare", "run", "run", command[2])["attention-correctness"]["mean"] == 0

    write_instances("i.json", {image: [] for image in range(60, 70)})
    after = as_json(*command)
    assert after["attention-correctness"] is None
    assert "no reference names" in after["skipped"]["attention-correctness"]
    assert "Cannot read gone.json" in tracecap("evaluate", "--instances=gone.json", code=1).stderr


def test_chair_of_a_run_counts_what_neither_the_instances_nor_the_references_have(run):
    """Where nothing is annotated, an image has just the things that its narrators named."""
    images = range(60, 70)
    stocked = {i: [(name, {"segmentation": SQUARE}) for name in made.THINGS] for i in images}
    command = ("evaluate", "--no-meteor", "--instances=i.json")
    write_instances("i.json", stocked)
    scores = as_json(*command)
    assert (scores["CHAIRi"], scores["CHAIRs"]) == (0, 0)

    write_instances("i.json", {image: [] for image in images})
    scores = as_json(*command)
    absent = []
    for line in (run / "evaluations/val-instances/predictions.jsonl").read_text().splitlines():
        item = json.loads(line)
        told = " ".join(made.narrative(int(item["image_id"]), n)["caption"] for n in (0, 1))
        named = re.findall("|".join(made.THINGS), item["caption"])
        absent.append([thing not in told for thing in named])
    assert scores["CHAIRi"] == pytest.approx(100 * np.concatenate(absent).mean())
    assert scores["CHAIRs"] == pytest.approx(100 * np.mean([*map(any, absent)]))
    assert scores["CHAIRi"] > 0
