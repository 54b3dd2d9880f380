"""Grid features and Grad-CAM targets: against autograd, the grad-cam package, and a store."""

import json
import shutil
from pathlib import Path

import grids
import made
import numpy as np
import pytest
import timm
import torch
from made import as_json, stage, tracecap
from PIL import Image
from safetensors.torch import load_file

from tracecap.concepts.lexicon import Lexicon
from tracecap.evaluation.evaluate import Evaluation
from tracecap.evaluation.request import EvaluateRequest
from tracecap.pipeline.classifier.checkpoint import Head, read_head
from tracecap.pipeline.extractors.batching import detect
from tracecap.pipeline.extractors.extractor import resolve
from tracecap.pipeline.extractors.settings import DetectorSettings
from tracecap.pipeline.stages.gradcam import caption_targets, class_maps, distributions
from tracecap.store.reader import Store


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gradcam")
    stage(*grids.write_project(folder), "--head-only")
    stage("build-supervision", f"--store={folder / 'store'}")
    return folder


@pytest.fixture
def project(original, tmp_path):
    return shutil.copytree(original, tmp_path, dirs_exist_ok=True)


@pytest.fixture(scope="module")
def example(original):
    """Image 25 in timm's own model and preprocessing, and our raw maps of it."""
    extractor, path = resolve(DetectorSettings("grid", str(original / "store"))), "images/25.png"
    model = timm.create_model(extractor.architecture, num_classes=4).eval()
    model.load_state_dict(load_file(extractor.checkpoint))
    pixels = np.array(Image.open(original / path).resize((224, 224), Image.Resampling.BILINEAR))
    pixels = (pixels / 255 - timm.data.IMAGENET_DEFAULT_MEAN) / timm.data.IMAGENET_DEFAULT_STD
    [(_, regions)] = detect(extractor, [original / path])
    maps = class_maps(regions.features, read_head(extractor.checkpoint).weight)
    return model, torch.tensor(pixels).float().permute(2, 0, 1)[None], maps


def targets_of(image, annotator=0):
    found = as_json("inspect", f"--image-id={image}", f"--annotator-id={annotator}")
    return np.array(found["boxes"]), found["utterances"]


def test_equation_5_on_paper():
    features, weight = np.array([[2, 0], [0, 4], [2, 2], [0, 0]]), np.array([[3.0, -1], [-1, -1]])
    assert class_maps(features, weight).tolist() == [[1.5, 0, 1, 0], [0, 0, 0, 0]]
    found = distributions(features, Head(Lexicon.parse("a\nb"), weight, np.zeros(2)), [0, 1])
    assert found == {0: np.array([0.6, 0, 0.4, 0], "<f2").tobytes()}


def test_the_closed_form_is_autograds(example):
    model, pixels, ours = example
    last = model.forward_features(pixels)
    for row, score in zip(ours, model.forward_head(last)[0], strict=True):
        [gradient] = torch.autograd.grad(score, last, retain_graph=True)
        expected = (gradient.mean((2, 3), keepdim=True) * last).sum(1).relu().detach()
        exact = class_maps(last[0].flatten(1).T.detach().numpy(), 49 * gradient[:, :, 0, 0].numpy())
        np.testing.assert_allclose(exact, expected.flatten(1), atol=1e-6)
        # Ours come from float16 features, whose last place is a thousandth of their size.
        np.testing.assert_allclose(row, expected.flatten(), atol=2e-3 * ours.max())
    assert ours.max() > 0.1


def test_the_closed_form_is_the_grad_cam_packages(example, project):
    from pytorch_grad_cam import GradCAM
    from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget

    model, pixels, _ = example
    thing = next(iter(grids.corners_of(25)))
    concept = [*grids.COLOURS].index(thing)
    with GradCAM(model, [model.layer4]) as cam:
        cam(pixels, [ClassifierOutputTarget(concept)])
        [seen], [slope] = cam.activations_and_grads.activations, cam.activations_and_grads.gradients
        raw = cam.get_cam_image(pixels, model.layer4, None, seen.numpy(), slope.numpy()).clip(0)
    ours = class_maps(seen[0].flatten(1).T.numpy(), model.fc.weight.detach().numpy()[[concept]])
    np.testing.assert_allclose(ours.ravel(), raw.ravel(), atol=1e-5)
    np.testing.assert_allclose(targets_of(25)[1][1]["scores"], raw.ravel() / raw.sum(), atol=3e-4)


def test_every_token_of_a_phrase_has_its_classs_row():
    lexicon, tokens = Lexicon.parse(grids.WORDS), "hot dogs a zebra kitten and cat".split()  # noqa: SIM905
    row = caption_targets(7, lexicon.mentions(tokens), {0: b"C", 1: b"H", 2: b"B"}, lexicon.classes)
    assert row["token_target"].tolist() == [0, 0, -1, -1, 1, -1, 1]
    assert (row["scores"], row["classes"]) == (b"HC", ["hot dog", "cat"])
    assert caption_targets(2, [], {}, lexicon.classes)["scores"] is None


def test_targets_lie_on_the_thing_that_a_word_names(project):
    inside = []
    for image in range(24, 32):
        for annotator, (thing, corner) in enumerate(grids.corners_of(image).items()):
            boxes, (article, word, *_) = targets_of(image, annotator)
            assert (article["scores"], word["class"]) == (None, thing)
            assert sum(word["scores"]) == pytest.approx(1, abs=1e-3)
            low, high = np.split(made.CORNERS[corner], 2)
            overlaps = (boxes[:, 2:] > low).all(axis=1) & (boxes[:, :2] < high).all(axis=1)
            inside.append(np.dot(word["scores"], overlaps))
    assert boxes.shape == (49, 4)
    assert boxes[1] == pytest.approx([1 / 7, 0, 2 / 7, 1 / 7])
    assert np.mean(inside) > 2 * 16 / 49


def test_a_changed_photograph_rebuilds_only_its_own_targets(project):
    before, old = made.written("store"), targets_of(24)[1]
    moved = {thing: 3 - corner for thing, corner in grids.corners_of(24).items()}
    grids.write_photographs(project / "images", [24], lambda _: moved)
    stage("extract-features", "--detector=grid")
    said = tracecap("inspect", "--image-id=24", code=1).stderr
    assert "stale targets" in said
    assert "build-supervision --source gradcam" in said
    stage("build-supervision")
    assert made.rebuilt("store", before)["gradcam"] == 1
    assert targets_of(24)[1] != old


def test_a_new_head_rebuilds_the_targets(project):
    Path("words.txt").write_text("thing, cat, hot dog\nboat\n")
    stage("train-classifier", "--weights=resnet", "--concepts=words.txt", "--head-only")
    assert [each["stage"] for each in as_json("status")["stages"] if each["stale"]] == ["targets"]
    stage("build-supervision")
    assert {each["class"] for n in (0, 1) for each in targets_of(25, n)[1]} >= {"thing", None}


def test_a_new_head_outdates_a_kept_measure_of_its_targets(project):
    def fingerprint():
        request = EvaluateRequest(instances=(Path("words.txt"),))  # only its digest is taken
        return Evaluation.prepare(request).fingerprint

    tracecap("train", "--preset=attention-penalty-small", "--steps=1", "--set=data.min_count=1")
    before = fingerprint()
    shutil.copytree("store", "parent")
    stage("train-classifier", "--weights=parent", "--head-only")
    stage("build-supervision")
    assert fingerprint() != before


def test_features_that_have_no_targets_yet_can_be_inspected(project, corpus):
    stage("import-features", corpus / "features.tsv")
    shown = tracecap("inspect", "--image-id=1", "--png=1.png", "--json")
    assert "no targets yet" in shown.stderr
    found = json.loads(shown.stdout)
    assert found["boxes"]
    assert {each["scores"] for each in found["utterances"]} == {None}


def test_traces_are_the_default_where_there_are_any_and_both_sources_are_kept(project):
    made.write_narratives(project / "traced.jsonl", range(24), each=1)
    stage("build-supervision", "--annotations=train=traced.jsonl")
    assert Store(Path("store")).output("targets").params["source"] == "trace"
    stage("build-supervision", "--source=gradcam")
    assert Store(Path("store")).paths("targets", source="trace")
    stage("build-supervision", "--tau=0.6")
    assert Store(Path("store")).output("targets").params["source"] == "gradcam"
    image = next(i for i in range(24) if "boat" in made.narrative(i)["caption"])
    [word] = [each for each in targets_of(image)[1] if each["text"] == "boat."]
    assert (word["class"], word["points"]) == ("boat", 3)
    for each in (image, 25):
        tracecap("inspect", f"--image-id={each}", f"--png={each}.png")
    assert Image.open(f"{image}.png").height > 2 * Image.open("25.png").height > 0


def test_features_without_a_classifier_give_no_maps(project, corpus):
    stage("import-features", corpus / "features.tsv")
    assert "--detector grid" in stage("build-supervision", "--source=gradcam", code=1)

    extract = ["extract-features", "--store=plain", "--detector=grid", "--images=images/0.png"]
    assert "Leave out regions" in stage(*extract, "--weights=resnet", "--regions=36", code=1)
    assert "Run `train-classifier" in stage(*extract, "--weights=resnet")
    said = stage("build-supervision", "--store=plain", "--source=gradcam", code=1)
    assert "Run `tracecap train-classifier`" in said
