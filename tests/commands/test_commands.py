"""The command line as a user meets it: settings, messages, and photographs through to captions."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import made
import numpy as np
import pytest
from made import as_json, stage, tracecap
from PIL import Image

from tracecap.api.captioner import Captioner
from tracecap.pipeline.readers.annotations.narratives import read_trace
from tracecap.recipes.yaml_file import read_yaml
from tracecap.store.features import Location, read_features
from tracecap.store.reader import Store

CLI = Path(__file__).parents[2] / "cli.py"


@pytest.fixture(scope="module")
def project(detector, tmp_path_factory):
    """A folder that has been through `init` and the three bare commands."""
    folder = tmp_path_factory.mktemp("my photographs [1]")
    made.write_photographs(folder / "images", range(12))
    made.write_narratives(folder / "narratives/train.jsonl", range(12))
    made.write_lines(folder / "trace.json", [made.narrative(3, annotator=1)])
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.chdir(folder)
        tracecap("init")
        weights = "".join(f"{flag[2:].replace('=', ': ', 1)}\n  " for flag in detector)
        text = (folder / "tracecap.yaml").read_text().replace("# regions: 100", weights)
        text = text.replace("preset: tracecap ", "preset: loopcag-small ").replace(
            "# steps: 2000", "steps: 20"
        )
        (folder / "tracecap.yaml").write_text(text)
        for command in (["extract-features"], ["build-supervision", "--tau", "0.4"], ["train"]):
            subprocess.run([sys.executable, CLI, *command], check=True)
    return folder


@pytest.fixture
def in_project(project, monkeypatch):
    monkeypatch.chdir(project)


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", CLI, "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "build-supervision" in result.stdout
    assert not imported & {"torch", "numpy", "dask", "pyarrow", "h5py"}


def test_a_raw_photograph_takes_the_path_that_training_took(in_project):
    captioner, store, image = (
        Captioner(Path("run")),
        Store(Path("store")),
        Path("images/000000000003.jpg"),
    )
    regions, stored = (
        captioner.regions(image),
        as_json("inspect", "--image-id=3", "--annotator-id=1"),
    )
    [row] = (row for row in store.index(store.features()).to_pylist() if row["image_id"] == "3")
    read_features(store.root, Location.of(row), features := np.empty_like(regions.features))
    np.testing.assert_allclose(regions.features, features, rtol=2e-3, atol=1e-3)
    np.testing.assert_allclose(regions.boxes, stored["boxes"], atol=1e-5)
    windows = captioner.windows(read_trace(Path("trace.json")))
    np.testing.assert_array_equal(windows, np.array(stored["windows"], np.float32))

    tracecap("evaluate", "--split=train", "--no-meteor")
    lines = Path("run/evaluations/train/predictions.jsonl").read_text().splitlines()
    evaluated = {(p["image_id"], p["annotator_id"]): p["caption"] for p in map(json.loads, lines)}
    assert tracecap("caption", image, "--trace=trace.json").stdout.strip() == evaluated["3", 1]


def test_caption_takes_bare_traces_several_images_and_draws(in_project, tmp_path):
    bare = made.write_lines(tmp_path / "bare.json", [made.narrative(3, annotator=1)["traces"]])
    images = ["images/000000000003.jpg", "images/000000000004.jpg"]
    both = as_json("caption", *images, "--trace", bare, "--set=decode.beam=2")
    [one] = as_json(
        "caption",
        images[0],
        "--trace=trace.json",
        "--set=decode.beam=2",
        "--png",
        tmp_path / "a.png",
    )
    assert [each["image"] for each in both] == images
    assert both[0] == one
    assert {"text", "sentence", "region", "box", "window"} == one["words"][0].keys()
    with Image.open(tmp_path / "a.png") as drawn:
        assert drawn.format == "PNG"


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["images/000000000003.jpg"], "was trained to follow a trace"),
        (["trace.json", "--trace=trace.json"], "trace.json: unreadable image"),
        (["images/000000000003.jpg", "--trace=absent.json"], "absent.json"),
        (
            ["images/000000000003.jpg", "--trace=trace.json", "--set=model.width=8"],
            "fixed by training",
        ),
        (["images/000000000003.jpg", "--trace=trace.json", "--run=images"], "is not a run"),
    ],
)
def test_caption_explains(in_project, arguments, complaint):
    assert complaint in tracecap("caption", *arguments, code=1).stderr


def test_caption_refuses_another_detector(project, tmp_path):
    record = shutil.copytree(project / "run", tmp_path / "run") / "run.json"
    saved = json.loads(record.read_text())
    saved["features"]["extractor"]["weights"] = "0" * 32
    record.write_text(json.dumps(saved))
    said = tracecap(
        "caption", project / "images/000000000003.jpg", "--trace", project / "trace.json", code=1
    )
    assert "'weights' differs" in said.stderr


def test_a_run_on_imported_features_cannot_read_a_photograph(trained, tmp_path):
    trace = made.write_lines(tmp_path / "trace.json", [made.narrative(0)])
    image = made.write_photographs(tmp_path, [0]) / "000000000000.jpg"
    assert (
        "imported features"
        in tracecap("caption", image, "--run", trained, "--trace", trace, code=1).stderr
    )


def test_init_never_overwrites(tmp_path):
    (tmp_path / "tracecap.yaml").write_text("store: mine")
    assert "already here" in tracecap("init", code=1).stderr
    assert (tmp_path / "tracecap.yaml").read_text() == "store: mine"


def test_flags_win_over_config_which_wins_over_the_project(store, tmp_path):
    (tmp_path / "tracecap.yaml").write_text("store: store\nbuild-supervision: {tau: 0.5}")
    (tmp_path / "other").mkdir()
    (tmp_path / "other/more.yaml").write_text("\ufeffstore: ../store\r\ntau: 0.6\r\nmax_bad: 0\r\n")
    assert "τ = 0.5 s" in stage("build-supervision")
    assert "τ = 0.6 s" in stage("build-supervision", "--config=other/more.yaml")
    assert "τ = 0.6 s" in stage("--config=other/more.yaml", "build-supervision")
    assert "τ = 0.7 s" in stage("build-supervision", "--config=other/more.yaml", "--tau=0.7")


def test_yaml_reads_as_it_looks(tmp_path):
    (tmp_path / "a.yaml").write_text(
        "walltime: 12:00:00\nid: 010\nsplit: no\nn: 3\nx: 0.5\non: true\nz:"
    )
    expected = {"walltime": "12:00:00", "id": "010", "split": "no", "n": 3, "x": 0.5, "on": True}
    assert read_yaml(tmp_path / "a.yaml") == expected | {"z": None}


@pytest.mark.parametrize("name", ["2024.10", "007", "1e3", "1_000", "2024-10-01", "0x1f", "true"])
def test_a_folder_is_named_as_it_was_typed(corpus, name):
    Path("tracecap.yaml").write_text(f"store: {name}")
    stage("import-features", corpus / "features.tsv")
    assert Path(name, "manifest.json").is_file()


def test_merge_keys_share_settings(tmp_path):
    (tmp_path / "a.yaml").write_text("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}")
    assert read_yaml(tmp_path / "a.yaml")["b"] == {"x": 1, "y": 3}


def test_flags_win_over_their_other_spellings_in_a_file(store, tmp_path):
    (tmp_path / "tracecap.yaml").write_text("train: {steps: 3}\nscheduler: tcp://127.0.0.1:1")
    assert "Shards written" in stage("build-supervision", "--tau=0.5")
    tracecap("train", *made.TINY, "--set=train.steps=1")
    assert json.loads((tmp_path / "run/run.json").read_text())["config"]["train"]["steps"] == 1


def test_set_flags_add_to_the_files(store, tmp_path):
    (tmp_path / "tracecap.yaml").write_text(
        "set:\n  model: {trace: false}\n  train.seed: 3\n  train.learning_rate: 1e-3"
    )
    tracecap("train", *made.TINY, "--steps=1", "--set=train.seed=4")
    config = json.loads((tmp_path / "run/run.json").read_text())["config"]
    assert (
        config["model"]["trace"],
        config["train"]["seed"],
        config["train"]["learning_rate"],
    ) == (False, 4, 0.001)
    assert as_json("evaluate", "--no-meteor")["items"] == 20


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (
            "store: s\nanotations: {}",
            "line 2: 'anotations' is not a setting. Did you mean 'annotations'?",
        ),
        ("train:\n  presset: a", "line 2: 'presset' is not a setting. Did you mean 'preset'?"),
        ("\ntau: fast", "line 2: tau: 'fast' is not a valid float"),
        (
            "train: {steps: 1}\ntrain: {seed: 1}",
            'line 2: not valid YAML: found duplicate key "train"',
        ),
        ("store: s\ntau:\u00a00.4", "line 2: a no-break space"),
        ("annotations: {val: }", "val needs a value"),
        ("tau: &a [*a]", "holds over 100,000 values"),
        (
            "a0: &a0 {x: 1}\n"
            + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(40)),
            "holds over 100,000 values",
        ),
        ("tau: [1", "line 1: not valid YAML"),
        ("- tau", "must hold `key: value` lines"),
        ("tau: !!python/object/apply:os.getcwd []", "not valid YAML"),
    ],
)
def test_bad_settings_are_named(tmp_path, text, complaint):
    (tmp_path / "tracecap.yaml").write_text(text)
    said = stage("build-supervision", code=1)
    assert "tracecap.yaml" in said
    assert complaint in said


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["status"], "store is not a store"),
        (["build-supervision"], "Give --annotations"),
        (["build-supervision", "--annotations=train=absent.jsonl"], "absent.jsonl"),
        (["build-supervision", "--tau=0"], "whole number of milliseconds"),
        (["train", "--preset=loopcag-smal"], "Did you mean 'loopcag-small'"),
        (["evaluate"], "run is not a run"),
    ],
)
def test_mistakes_get_one_message(arguments, complaint):
    assert complaint in tracecap(*arguments, code=1).stderr


@pytest.mark.parametrize("command", ["build-supervision", "train-classifier", "propose-concepts"])
def test_annotations_without_a_split_are_a_mistake_of_usage(command):
    assert "SPLIT=FILE" in tracecap(command, "--annotations=a.jsonl", code=2).stderr


@pytest.mark.parametrize("png", ["other.jpg", "photo.png"])
def test_a_figure_never_replaces_a_photograph(png):
    for name in ("other.jpg", "photo.png"):
        Path(name).write_text("precious")
    assert "overwrit" in tracecap("caption", "--png", png, "photo.png", code=2).stderr
    assert Path(png).read_text() == "precious"


@pytest.mark.parametrize("key", ["yes", "drop-split"])
def test_consent_to_delete_is_not_a_setting(store, key):
    Path("tracecap.yaml").write_text(f"prune:\n  '{key}': true\n")
    assert f"'{key}' is not a setting. Give it as a flag" in tracecap("prune", code=1).stderr


def test_a_misspelt_section_of_set_is_not_passed_over(trained):
    Path("tracecap.yaml").write_text("set: {train.steps: 5, decod.beam: 3}\n")
    assert "Did you mean 'decode.beam'" in tracecap("evaluate", "--run", trained, code=1).stderr


def test_a_batch_size_that_train_would_not_see_is_refused():
    Path("tracecap.yaml").write_text("batch_size: 64\n")
    assert "put train.batch_size under `set:`" in tracecap("train", code=1).stderr
