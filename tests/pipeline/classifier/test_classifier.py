"""`train-classifier`: its labels, both ways of training, reruns, and its place in a store."""

import json
import shutil
from pathlib import Path
from unittest import mock

import grids
import made
import numpy as np
import pytest
import torch
from made import as_json, stage, tracecap
from safetensors.numpy import load_file
from sklearn.metrics import average_precision_score

from tracecap.concepts.lexicon import Lexicon
from tracecap.errors import TracecapError
from tracecap.files import hub
from tracecap.pipeline.classifier import finetuning
from tracecap.pipeline.classifier.checkpoint import Head, read_head
from tracecap.pipeline.classifier.head import first_head
from tracecap.pipeline.classifier.labels import divide, read_labels
from tracecap.pipeline.classifier.precision import mean_average_precision
from tracecap.pipeline.classifier.resnet import ResNet, locate_published
from tracecap.pipeline.extractors.extractor import resolve
from tracecap.pipeline.extractors.settings import DetectorSettings
from tracecap.store.reader import Store, read_manifest

FINE_TUNE = ["--epochs=2", "--batch-size=3"]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classified")
    stage(*grids.write_project(folder), "--head-only")
    return folder


@pytest.fixture
def again(original, tmp_path):
    """The command that made `original`, for its copy in the working folder."""
    shutil.copytree(original, tmp_path, dirs_exist_ok=True)
    return ["train-classifier", "--weights=resnet", "--concepts=words.txt", "--head-only"]


def file_of(store):
    return Path(store, read_manifest(Path(store)).classifiers[-1].shard.file)


def stages(store="store"):
    return {each["stage"]: each for each in as_json("status", f"--store={store}")["stages"]}


def test_an_image_has_the_classes_of_all_its_captions(original):
    lexicon = read_head(file_of(original / "store")).lexicon
    labels = read_labels(Store(original / "store"), lexicon)
    assert {i: {lexicon.classes[c] for c in each} for i, each in labels["train"].items()} == {
        str(image): set(grids.corners_of(image)) for image in range(24)
    }


def test_a_tenth_is_held_out_only_when_there_is_no_other_split():
    images = {str(n): {0} for n in range(300)}
    train, others = divide({"train": images}, images)
    assert 20 < len(others["held-out"]) < 40
    assert train.keys() == images.keys() - others["held-out"].keys()
    fewer = {str(n): {0} for n in range(100)}
    assert divide({"train": fewer}, fewer)[1]["held-out"].keys() <= others["held-out"].keys()
    assert divide({"train": images, "val": {"x": {0}}}, [*images, "x"])[0].keys() == images.keys()


def test_mean_average_precision_is_scikit_learns_with_ties():
    rng = np.random.default_rng(0)
    scores, labels = rng.integers(0, 6, (40, 5)).astype(float), rng.random((40, 5)) < 0.3
    labels[:, 4] = False
    expected = average_precision_score(labels[:, :4], scores[:, :4])
    assert mean_average_precision(scores, labels) == pytest.approx(expected)


def test_a_head_learns_and_later_commands_repeat_nothing(again):
    stage(*again)  # the store has moved
    stage("build-supervision")
    before, manifest = made.written("store"), Path("store/manifest.json").read_bytes()
    found = as_json(*again, "--workers=0")
    assert (found["images"], found["mAP"]) == (24, {"val": pytest.approx(100, abs=10)})
    assert "Nothing to do" in stage("extract-features", "--detector=grid")
    assert made.written("store") == before
    assert Path("store/manifest.json").read_bytes() == manifest
    weight = read_head(file_of("store")).weight
    assert weight.any(axis=1).tolist() == [True, True, True, False]


@pytest.mark.parametrize(("flags", "half"), [([], True), (["--no-half"], False)])
def test_the_switch_for_half_precision_reaches_fine_tuning_and_extraction(again, flags, half):
    with mock.patch.object(finetuning, "_Learner", wraps=finetuning._Learner) as learner:
        stage(*again[:-1], "--epochs=1", *flags)
    assert learner.call_args.args[-1] is half
    assert Store(Path("store")).features().settings["half"] is half


def test_other_splits_are_scored_and_never_trained_on(again):
    stage(*again)  # the store has moved
    before = file_of("store").read_bytes()
    made.write_lines(Path("val.csv"), ["image,caption", "24.png,a zebra", "25.png,a boat"])
    found = as_json(*again, "--workers=0")
    assert file_of("store").read_bytes() == before
    assert found["mAP"]["val"] < 80
    assert stages()["classifier"]["mAP"] == found["mAP"]


def test_new_captions_give_a_new_head_on_the_same_features(again):
    stage(*again)  # the store has moved
    old, before = file_of("store"), made.written("store")
    recorded = DetectorSettings(**Store(Path("store")).features().settings)
    grids.write_captions(Path("train.csv"), range(20))
    stage("build-supervision")
    assert "changed since it was trained" in stages()["classifier"]["stale"]
    stage(*again)
    assert "features" not in made.rebuilt("store", before)
    assert stages()["classifier"]["stale"] is None
    assert stages()["targets"]["stale"]
    assert "Classifiers among them" in tracecap("prune", "--yes").stdout
    assert not old.exists()
    assert resolve(recorded).checkpoint == file_of("store").absolute()


def test_a_damaged_classifier_is_named_and_mended(again):
    path = file_of("store")
    whole = path.read_bytes()
    path.write_bytes(whole[:-4] + b"\1\2\3\4")
    assert "is altered" in stage("extract-features", "--detector=grid", code=1)
    assert "`train-classifier`" in tracecap("verify", code=1).stderr
    assert "is altered" in stage("build-supervision", code=1)
    stage(*again)
    assert path.read_bytes() == whole
    tracecap("verify")


def test_another_store_takes_its_own_copy(again, tmp_path):
    grids.write_photographs(tmp_path / "new/images", [1, 40])
    extract = ["extract-features", "--store=new/store", "--detector=grid"]
    assert "`tracecap train-classifier`" in stage(*extract, "--images=new/images", code=1)
    stage(*extract, "--images=new/images", "--weights=store")
    parents = Store(Path("store")).features()
    shutil.rmtree("store")
    Path("new").rename("moved")

    store = Store(Path("moved/store"))
    assert store.features().extractor == parents.extractor
    assert store.lexicon_text(store.features()) == grids.WORDS
    extractor = resolve(DetectorSettings(**store.features().settings))
    assert extractor.checkpoint == file_of("moved/store").absolute()
    assert "Extracting" not in stage("extract-features", "--store=moved/store", "--detector=grid")


def test_a_small_collection_keeps_what_its_parent_knew(again):
    made.write_lines(Path("few.csv"), ["image,caption", "0.png,a kitten", "1.png,nothing"])
    few = ["--store=few", "--images=images/0.png", "--images=images/1.png", "--head-only"]
    stage("train-classifier", *few, "--weights=store", "--annotations=train=few.csv")
    parent, child = read_head(file_of("store")), read_head(file_of("few"))
    assert child.lexicon == parent.lexicon
    assert (child.weight == parent.weight).all(axis=1).tolist() == [False, True, True, True]

    said = stage("extract-features", "--store=few", "--detector=grid", "--weights=store")
    assert "is kept" in said
    assert np.array_equal(read_head(file_of("few")).weight, child.weight)


def test_a_class_keeps_its_parents_row_however_it_is_capitalised():
    parent = Head(Lexicon.parse("cat\ndog"), np.array([[1.0], [2.0]]), np.zeros(2))
    child = first_head(Lexicon.parse("Dog\nHorse"), np.ones((1, 2), bool), 1, parent)
    assert child.weight.tolist() == [[2], [0]]


def test_a_later_folder_replaces_a_photograph_only_once_the_first_has_gone(again):
    grids.write_photographs(Path("retouched"), [0], lambda _: {"boat": 0, "cat": 3})
    before = made.contents(Path("store"))
    said = stage(*again, "--images=retouched", code=1)
    assert f"{Path('images/0.png').absolute()} and {Path('retouched/0.png').absolute()}" in said
    assert "one id" in stage(*again[:-1], "--images=images", "--images=retouched", code=1)
    assert made.contents(Path("store")) == before
    Path("images/0.png").unlink()
    stage("extract-features", "--detector=grid", "--images=retouched")
    stage(*again)
    index = Store(Path("store")).index(Store(Path("store")).features()).to_pylist()
    assert Path(index[0]["source"]).parts[-2:] == ("retouched", "0.png")


def test_a_dry_run_counts_on_what_earlier_steps_would_make(again):
    def forecast(*steps):
        Path("w.yaml").write_text("steps:\n" + "".join(f"  - {step}\n" for step in steps))
        return tracecap("run", "w.yaml", "--dry-run").stdout

    assert "32 images are new" in forecast("train-classifier: {weights: resnet}")
    said = forecast(
        "extract-features: {store: new, images: images, detector: grid, weights: resnet}",
        "train-classifier: {store: new, weights: resnet, annotations: {train: train.csv}}",
        "build-supervision: {store: new}",
        "train: {store: new, run: a}",
        "train: {store: new, run: b, init-from: a}",
        "evaluate: {run: b}",
    )
    assert "a would be trained first" in said


def test_fine_tuning_follows_the_papers_recipe(tmp_path):
    command = grids.write_project(tmp_path, range(6), [6, 7])
    (tmp_path / "images/5.png").write_text("not a picture")
    assert as_json(*command, "--epochs=1", "--workers=0")["images"] == 5  # in one step
    before, after = load_file("resnet/model.safetensors"), load_file(file_of("store"))
    before["fc.weight"] = 0
    assert abs(after["fc.weight"]).max() == pytest.approx(1e-4, rel=1e-3)  # Adam's first step

    stage(*command, "--epochs=2")
    after = load_file(file_of("store"))
    moved = {k: abs(v - before[k]).max() for k, v in after.items() if not k.startswith("fc")}
    assert {name.partition(".")[0] for name, by in moved.items() if by} == {"layer3", "layer4"}
    assert not any(by for name, by in moved.items() if "running" in name)
    assert 0.5e-5 < max(moved.values()) < 1.1e-5  # a zero head passes no gradient at first


def test_a_stopped_fine_tuning_ends_as_an_unbroken_one(tmp_path, monkeypatch):
    command = [*grids.write_project(tmp_path, range(8), [8]), *FINE_TUNE]
    stage(*command, "--store=unbroken")
    step, steps = finetuning._Learner.step, []

    def stopping(*arguments):
        loss = step(*arguments)
        steps.append(loss)
        if len(steps) == 5:
            raise KeyboardInterrupt
        return loss

    monkeypatch.setattr(finetuning, "SAVE_SECONDS", 0)
    monkeypatch.setattr(finetuning._Learner, "step", stopping)
    stage(*command, code=130)
    tracecap("prune", "--yes")
    assert "Going on from step 4" in stage(*command)
    assert made.contents(Path("store")) == made.contents(Path("unbroken"))
    assert not list(Path("store").rglob("*.progress"))
    stage(*command)
    assert len(steps) == 7


def test_prune_keeps_a_classifier_for_as_long_as_its_features(again):
    first, name = file_of("store"), Store(Path("store")).features().name
    stage(*again[:-1], "--epochs=1", "--batch-size=12")
    tracecap("prune", "--yes")
    assert first.exists()
    tracecap("prune", "--yes", f"--drop-features={name}")
    assert not first.exists()
    tracecap("prune", "--yes", f"--drop-features={Store(Path('store')).features().name}")
    assert file_of("store").exists()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--weights=store"], "this store's own classifier"),
        (["--weights=resnet5O"], "neither a file, a store nor a model of timm's"),
        (["--weights=gone.safetensors"], "gone.safetensors does not exist"),
        (["--weights=words.txt"], "words.txt is damaged"),
        (["--weights=images"], "images has no config.json"),
        (["--concepts=val.txt"], "Cannot read val.txt"),
        (["--concepts=other.txt"], "Give a list of your own with --concepts"),
        (["--store=new", "--annotations=train=train.csv"], "Give --images"),
        (["--store=new", "--images=images"], "Give --annotations train=FILE"),
        (["--store=new", "--images=images", "--annotations=val=val.csv"], "no split 'train'"),
        (
            ["--store=new", "--images=images/0.png", "--annotations=train=train.csv"],
            "train.csv, row 3: no folder of --images has image 1",
        ),
    ],
)
def test_mistakes_are_named_and_lose_nothing(again, arguments, complaint):
    Path("other.txt").write_text("carriage\n")
    before = file_of("store")
    assert complaint in stage(*again, *arguments, code=1)
    assert file_of("store") == before
    tracecap("verify")


def test_a_bare_file_is_recognised_by_its_shapes(tmp_path):
    folder = grids.write_resnet(tmp_path / "hub", "resnet18")
    expected = ResNet.read(folder / "model.safetensors")
    old_style = {k: torch.tensor(v) for k, v in expected.tensors().items() if "tracked" not in k}
    torch.save(old_style, "bare.pth")
    assert ResNet.read(Path("bare.pth")).digest() == expected.digest()
    del old_style["conv1.weight"]
    torch.save(old_style, "bare.pth")
    with pytest.raises(TracecapError, match="holds none of resnet18"):
        ResNet.read(Path("bare.pth"))
    (folder / "config.json").write_text(json.dumps({"architecture": "vit_base_patch16_224"}))
    with pytest.raises(TracecapError, match="Give one of timm's ResNets"):
        ResNet.read(folder / "model.safetensors")


@pytest.mark.parametrize("name", ["resnet50", "resnet50.a1_in1k", "hf-hub:timm/resnet50.a1_in1k"])
def test_timms_names_lead_to_the_hub(name, monkeypatch):
    monkeypatch.setattr(hub, "find_model", lambda at, **_: hub.ModelFiles(at, None, Path(), [at]))
    assert locate_published(name) == "timm/resnet50.a1_in1k"


def test_karpathys_recipe_reads_restval_as_training_and_plans_its_work(tmp_path):
    splits = ["train", "restval", "val", "test", "restval", "train"]
    images = [
        {"filename": f"COCO_val2014_{n:012d}.jpg", "split": s, "sentences": [{"raw": "A cat."}]}
        for n, s in enumerate(splits)
    ]
    made.write_lines(tmp_path / "data/coco/dataset_coco.json", [{"images": images}])
    made.write_photographs(tmp_path / "data/coco/train2014", [0, 5])
    made.write_photographs(tmp_path / "data/coco/val2014", [1, 2, 3, 4])
    grids.write_resnet(tmp_path / "resnet")
    Path("quick.yaml").write_text("workers: 0\nweights: resnet\ntrain-classifier: {epochs: 1}")
    command = ["run", "karpathy-store", "--config=quick.yaml"]

    said = tracecap(*command, "--dry-run").stdout
    assert "a classifier (about" in said
    assert "6 images are new" in said
    assert not Path("stores").exists()
    assert "mAP: test 100.0, val 100.0" in tracecap(*command).stdout
    counts = as_json("status", "--store=stores/karpathy")["narratives"]
    assert counts == {"train": 4, "val": 1, "test": 1}
    assert tracecap(*command, "--dry-run").stdout.count("up to date") == 2
    file_of("stores/karpathy").unlink()
    assert "its file is missing" in tracecap(*command, "--dry-run").stdout
