"""The names at the top of `tracecap`, as a script or a notebook uses them."""

import ast
import asyncio
import inspect
import io
import json
import os
import pickle
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import made
import numpy as np
import pytest
import torch
from grid_project import grid_project
from PIL import ExifTags, Image
from torch.utils.data import DataLoader

import tracecap
from tracecap import Caption, Regions, StoreDataset, TracecapError, Word
from tracecap.api.requests import REQUESTS
from tracecap.commands.group import tracecap as command_line

ROOT = Path(__file__).parents[2]
RECORD = made.narrative(3, annotator=1)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return grid_project(tmp_path_factory.getbasetemp())


@pytest.fixture(scope="module")
def captioner(project):
    return tracecap.load(project / "run")


def regions_of(image):
    features = made.features_of(image)
    return Regions(made.CORNERS[: len(features)], features)


def test_importing_and_listing_the_names_imports_nothing_heavy():
    script = "import sys, tracecap; dir(tracecap); tracecap.TracecapError; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"torch", "numpy", "dask"} & {*imported}


def test_editors_dir_and_the_manual_know_the_same_names():
    stub = ast.parse((ROOT / "__init__.pyi").read_text()).body
    homes = {a.name: n.module for n in stub if isinstance(n, ast.ImportFrom) for a in n.names}
    for name in tracecap.__all__:
        assert getattr(tracecap, name).__module__ == f"tracecap.{homes[name]}"
    assert ast.literal_eval(stub[-1].value) == tracecap.__all__
    assert [name for name in dir(tracecap) if name[0] != "_"] == sorted(tracecap.__all__)
    manual = (ROOT / "docs/api.md").read_text()
    for name in tracecap.__all__:
        assert f"`{name}" in manual
        assert getattr(tracecap, name).__doc__
        # Importing a submodule of that name would replace it.
        assert not [*ROOT.glob(f"{name}.py"), *ROOT.glob(f"{name}/__init__.py")]


@pytest.mark.parametrize("name", REQUESTS)
def test_the_command_and_the_function_build_the_request_with_its_defaults(name, monkeypatch):
    asked, paths = [], ["a.tsv"] * (name == "import-features")
    monkeypatch.setattr("tracecap.api.stages.carry_out", asked.append)
    for module in ("stages", "scores"):
        monkeypatch.setattr(f"tracecap.commands.{module}.print_result", lambda *_: None)
    function = getattr(tracecap, name.replace("-", "_"))
    made.tracecap(name, *paths)
    function(*paths)
    default = REQUESTS[name](**{"paths": (Path("a.tsv"),)} if paths else {})
    assert [*map(repr, asked)] == [repr(default)] * 2  # in which 0, False and None all differ
    flags = {each.name for each in command_line.commands[name].params}
    assert inspect.signature(function).parameters.keys() == vars(default).keys()
    assert flags - {"as_json", "changes", "config"} == vars(default).keys() - {"settings", "decode"}


def test_keywords_may_be_what_a_notebook_has_to_hand(monkeypatch):
    asked = []
    monkeypatch.setattr("tracecap.api.stages.carry_out", asked.append)
    files = {"train": Path("~/a"), "val": (Path(name) for name in "bc")}
    tracecap.build_supervision(annotations=files, tau=np.float32(0.4), workers=np.int64(2))
    assert asked[0].annotations == {"train": (str(Path.home() / "a"),), "val": ("b", "c")}
    assert (asked[0].tau, asked[0].workers) == (0.4, 2)


def test_the_manuals_examples_run_as_a_script_without_a_main_guard(project, corpus, tmp_path):
    shutil.copytree(project, tmp_path, dirs_exist_ok=True)
    shutil.copytree(corpus, tmp_path / "data")
    pages = [(ROOT / page).read_text() for page in ("README.md", "docs/api.md")]
    blocks = [code for page in pages for code in re.findall(r"```python\n(.*?)```", page, re.S)]
    Path("examples.py").write_text("\n".join(['print("began")', *blocks]))
    done = subprocess.run([sys.executable, "examples.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("began") == 1
    assert tracecap.load("run").caption("photo.jpg", "trace.json").text in done.stdout
    assert len(Path("captions.csv").read_text().splitlines()) == 13
    assert list(Path("runs/trial").glob("evaluations/*/scores.json"))


def test_workers_start_inside_a_notebooks_event_loop_and_leave_no_mark(corpus, monkeypatch):
    async def cell():
        tracecap.import_features(corpus / "features.tsv", workers=1)

    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    before = dict(os.environ), sys.modules["__main__"].__spec__
    asyncio.run(cell())
    assert (dict(os.environ), sys.modules["__main__"].__spec__) == before
    assert made.as_json("status")["images"] == 70


@pytest.mark.parametrize(
    ("call", "keywords", "complaint"),
    [
        ("build_supervision", {"annotations": "a.jsonl"}, "names each split's files"),
        ("build_supervision", {"workers": -1}, "workers must be 0 or more"),
        ("build_supervision", {"source": "grad-cam"}, "Did you mean 'gradcam'"),
        ("extract_features", {"max_bad": 5}, "share from 0 to 1"),
        ("train_classifier", {"epochs": 0}, "must be 1 or more"),
        ("import_features", {"paths": []}, "is empty"),
        ("train", {"settings": {"model.widht": 8}}, "Did you mean 'model.width'"),
        ("evaluate", {"checkpoint": "lats"}, "Did you mean 'last'"),
    ],
)
def test_a_stage_refuses_what_its_command_refuses(call, keywords, complaint):
    with pytest.raises(TracecapError, match=complaint):
        getattr(tracecap, call)(**keywords)
    assert not [*Path().iterdir()]


def test_every_form_of_photograph_and_trace_gives_one_caption(project, captioner):
    path = project / "photo.jpg"
    expected = captioner.caption(path, project / "trace.json")
    with Image.open(path) as opened:
        for image in (str(path), path.read_bytes(), opened, captioner.regions(path)):
            np.testing.assert_array_equal(
                captioner.caption(image, RECORD).attention, expected.attention
            )
    strokes, windows = RECORD["traces"], captioner.windows(RECORD)
    for trace in (strokes, strokes[0], np.array(strokes), windows, torch.tensor(windows)):
        assert captioner.caption(path, trace) == expected
    assert all(0 <= word.window < len(captioner.windows(RECORD)) for word in expected.words)
    assert {word.window for word in captioner.caption(path).words} == {None}


def test_a_pil_image_is_turned_upright_and_left_as_it_was(project, captioner):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    with Image.open(project / "photo.jpg") as upright:
        upright.rotate(90, expand=True).save(file := io.BytesIO(), "PNG", exif=exif)
        turned = Image.open(file)
        np.testing.assert_array_equal(*(captioner.regions(i).features for i in (turned, upright)))
    assert (turned.size, turned.getexif()[ExifTags.Base.Orientation]) == ((96, 128), 6)


def test_many_and_threads_agree_with_one_at_a_time(project, captioner):
    photographs = sorted((project / "images").iterdir())
    images = [*photographs, captioner.regions(photographs[0]), *photographs[:5]]
    traces = [made.narrative(n) if n % 3 else None for n in range(len(images))]
    alone = list(map(captioner.caption, images, traces))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(tracecap.load(project / "run").caption, images, traces)) == alone
    for together, single in zip(captioner.caption_many(images, traces), alone, strict=True):
        assert together.text == single.text
        np.testing.assert_allclose(together.attention, single.attention, atol=1e-5)
    assert len({each.attention.tobytes() for each in alone}) > 12


def test_a_caption_follows_the_trace_over_regions_of_ones_own(trained):
    captioner, record = tracecap.load(trained, decode={"beam": 2}), made.narrative(62)
    assert (captioner.needs_trace, captioner.reads_photographs) == (True, False)
    caption = captioner.caption(regions_of(62), record)
    assert " ".join(caption.sentences) == caption.text == record["caption"]
    named = [word for word in caption.words if word.text in made.THINGS]
    assert [made.THINGS[made.things_in(62)[w.region]] for w in named] == [w.text for w in named]
    assert captioner.labels(caption) == [w.text for w in named if w.text not in ("tree", "lamp")]
    with pytest.raises(TracecapError, match="imported features"):
        captioner.caption(Image.new("RGB", (8, 8)), record)


@pytest.mark.parametrize(
    ("image", "trace", "complaint"),
    [
        ("absent.jpg", None, "absent.jpg does not exist"),
        (".", None, "is a folder"),
        (b"not a picture", None, "The image: unreadable image"),
        (np.zeros((8, 8, 3)), None, "of type ndarray"),
        (regions_of(0), None, r"reads \(N, 4\) and \(N, 96\)"),
        (Regions(made.CORNERS * 640, np.ones((4, 96))), None, "boxes from 0 to 1"),
        (Image.new("RGB", (8, 8)), {"caption": "A dog."}, "has no `traces`"),
        (Image.new("RGB", (8, 8)), [{"x": 320, "y": 240, "t": 0}], "looks like pixels"),
        (Image.new("RGB", (8, 8)), np.zeros((9, 3)), "must be windows"),
    ],
)
def test_bad_input_is_named(captioner, image, trace, complaint):
    with pytest.raises(TracecapError, match=complaint):
        captioner.caption(image, trace)


def test_many_names_the_bad_one(project, captioner):
    with pytest.raises(TracecapError, match=r"images\[1\]: unreadable"):
        captioner.caption_many([project / "photo.jpg", b""])
    with pytest.raises(TracecapError, match="1 images and 2 traces"):
        captioner.caption_many([project / "photo.jpg"], [None, None])
    with pytest.raises(TracecapError, match="list of photographs"):
        captioner.caption_many(Image.new("RGB", (8, 8)))
    with pytest.raises(TracecapError, match="list of traces"):
        captioner.caption_many([project / "photo.jpg"], project / "trace.json")


def test_tau_cannot_change_windows_that_are_cut(captioner):
    with pytest.raises(TracecapError, match="cut already"):
        captioner.windows(captioner.windows(RECORD), tau=1.2)


def test_a_plate_is_not_labelled_a_bowl(trained):
    words = [Word(text, 0, 0, (0, 0, 1, 1), None) for text in ("dogs", "and", "a", "plate")]
    assert tracecap.load(trained).labels(Caption(words, None, None)) == ["dog"]


def test_an_item_is_what_inspect_shows(built):
    dataset = StoreDataset(built, "val")
    assert len(dataset) == 20
    item = dataset[-1]
    image, annotator = item["image_id"], item["annotator_id"]
    shown = made.as_json(
        "inspect", "--store", built, "--image-id", image, "--annotator-id", annotator
    )
    assert item["caption"] == made.narrative(int(image), annotator)["caption"]
    words = [dataset.vocabulary[token] for token in item["tokens"]]
    assert " ".join(words).replace(" .", ".") == item["caption"].lower()
    np.testing.assert_array_equal(item["features"], made.features_of(int(image)).astype("f2"))
    for key in ("boxes", "windows", "window_sentence"):
        np.testing.assert_allclose(item[key], shown[key], atol=1e-6)
    spoken = np.array([word != "." for word in words])
    assert item["token_sentence"][spoken].tolist() == [u["sentence"] for u in shown["utterances"]]
    scores = [utterance["scores"] for utterance in shown["utterances"]]
    np.testing.assert_allclose(item["targets"][spoken], scores, atol=1e-3)
    assert item["target_mask"].all()
    assert not StoreDataset(built, "val", targets=None)[0]["target_mask"].any()


def keys_of(dataset):
    return [(item["image_id"], item["annotator_id"]) for item in dataset]


def test_holdout_is_what_evaluate_scores_and_train_stays_whole(store):
    usual = keys_of(StoreDataset(split="holdout"))
    made.tracecap("train", *made.TINY, "--steps=1", "--run=plain", "--set=data.holdout=0.02")
    made.tracecap("train", *made.TINY, "--steps=1", "--set=data.holdout=0.2")
    tracecap.evaluate(split="holdout", meteor=False)
    lines = Path("run/evaluations/holdout/predictions.jsonl").read_text().splitlines()
    held = keys_of(StoreDataset(split="holdout"))
    assert held == keys_of(map(json.loads, lines))
    assert (len(usual), len(held)) == (2, 24)
    assert keys_of(StoreDataset(split="holdout", run="plain")) == usual
    assert keys_of(StoreDataset(shutil.copytree(store, "other"), "holdout")) == usual

    whole = keys_of(StoreDataset())
    assert len(whole) == 120
    assert keys_of(StoreDataset(run="run")) == [key for key in whole if key not in held]
    for item in StoreDataset(split="holdout"):
        assert (
            item["caption"]
            == made.narrative(int(item["image_id"]), item["annotator_id"])["caption"]
        )


def test_holdout_may_be_empty_or_a_split_of_the_store(store):
    made.tracecap("train", *made.TINY, "--steps=1", "--set=data.holdout=0")
    with pytest.raises(TracecapError, match=r"data\.holdout is 0"):
        StoreDataset(split="holdout")
    own = {"holdout": made.write_narratives(Path("own.jsonl"), [65])}
    tracecap.build_supervision(annotations=own, workers=0)
    assert keys_of(StoreDataset(split="holdout")) == [("65", 0), ("65", 1)]


def test_gradcam_targets_are_maps_for_the_nouns(project):
    dataset = StoreDataset(project / "store", targets="gradcam")
    batch = dataset.collate(list(dataset))
    nouns = {dataset.vocabulary[token] for token in batch["tokens"][batch["target_mask"]]}
    assert nouns and nouns <= {"cat", "dog", "boat", "horse"}
    np.testing.assert_allclose(batch["targets"].sum(-1), batch["target_mask"], atol=1e-5)


@pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")
def test_a_shuffling_loader_with_workers_gives_each_item_once(built):
    dataset = pickle.loads(pickle.dumps(StoreDataset(built)))  # as a spawned worker gets it
    expected = {(item["image_id"], item["annotator_id"]): item for item in dataset}
    for batch in DataLoader(dataset, 16, True, num_workers=2, collate_fn=dataset.collate):
        for row, key in enumerate(zip(batch["image_id"], batch["annotator_id"], strict=True)):
            item = expected.pop(key)
            regions, tokens, windows = (
                batch[f"{n}_mask"][row] for n in ("region", "token", "window")
            )
            assert torch.equal(batch["features"][row, regions], item["features"])
            assert torch.equal(batch["windows"][row, windows], item["windows"])
            assert torch.equal(batch["targets"][row, tokens][:, regions], item["targets"])
            assert torch.equal(batch["tokens"][row] != 0, tokens)
            assert torch.equal(batch["token_sentence"][row] >= 0, tokens)
    assert not expected


def test_captions_without_traces_make_batches_too(corpus):
    Path("a.csv").write_text("image,caption\n1,A cat.\n2,A rare dog.\n")
    tracecap.import_features(corpus / "features.tsv", workers=0)
    tracecap.build_supervision(annotations={"train": "a.csv"}, workers=0)
    dataset = StoreDataset(min_count=2)
    batch = dataset.collate(list(dataset))
    assert batch["windows"].shape == (2, 0, 5)
    words = [dataset.vocabulary[token] for token in batch["tokens"][0]]
    assert words == ["a", "<unknown>", ".", "<pad>"]
    assert batch["caption"] == ["A cat.", "A rare dog."]
