"""Another package's extractor, found through its entry point as an installed one is."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import made
import numpy as np
import pytest
from made import as_json, stage, tracecap
from PIL import Image

from tracecap import load
from tracecap.pipeline.extractors.settings import EXTRACTORS
from tracecap.store.reader import Store

EXAMPLE = Path(__file__).parents[3] / "examples/extractor"
EXTRACT = ["extract-features", "--images=photos", "--detector=tiles"]


@pytest.fixture
def site(tmp_path, monkeypatch):
    """The example as pip lays it out, on the path of this process and of those that it starts."""
    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]
    [(group, points)] = project["entry-points"].items()
    (info := tmp_path / "site/tracecap_tiles-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text(
        f"Metadata-Version: 2.1\nName: {project['name']}\nVersion: 1.0\n"
    )
    made.write_lines(info / "entry_points.txt", [f"[{group}]", *map(" = ".join, points.items())])
    shutil.copy(EXAMPLE / "tracecap_tiles.py", info.parent)
    monkeypatch.syspath_prepend(info.parent)
    monkeypatch.setenv("PYTHONPATH", str(info.parent), prepend=os.pathsep)
    made.write_photographs(Path("photos"), range(4))
    forget()
    yield info.parent
    forget()


def forget():
    """As a new process would."""
    vars(EXTRACTORS).pop("_added", None)
    sys.modules.pop("tracecap_tiles", None)
    if batching := sys.modules.get("tracecap.pipeline.extractors.batching"):
        batching.load_detector.cache_clear()


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    shutil.rmtree(path.parent / "__pycache__", ignore_errors=True)
    forget()


def test_the_example_is_short():
    assert sum(len(file.read_text().splitlines()) for file in EXAMPLE.glob("*.[pt]*")) < 60


def test_it_extracts_on_workers_and_its_run_captions_while_it_is_installed(site):
    assert "The features tiles-" in tracecap(*EXTRACT, "--workers=1").stderr
    assert "Nothing to do" in stage(*EXTRACT)
    narratives = made.write_narratives(Path("train.jsonl"), range(4))
    stage("build-supervision", f"--annotations=train={narratives}")
    assert as_json("inspect", "--image-id=1")["boxes"][5] == pytest.approx(
        [2 / 3, 1 / 3, 1, 2 / 3], abs=1e-3
    )
    tracecap(
        "train", *made.TINY, "--steps=2", "--set=model.trace=false", "--set=loss.contrastive=0"
    )
    picture = Image.new("RGB", (96, 96), "blue")
    picture.paste("red", (64, 32, 96, 64))
    picture.save("new.png")
    regions = load("run").regions("new.png")
    assert np.array_equal(regions.features[:, ::4], [[i == 5, 0, i != 5] for i in range(9)])
    assert as_json("caption", "new.png")[0]["caption"] == load("run").caption(regions).text

    edit(site / "tracecap_tiles.py", "version = 1", "version = 2")
    assert "'version' differs" in tracecap("caption", "new.png", code=1).stderr
    shutil.rmtree(site)
    forget()
    said = tracecap("caption", "new.png", code=1).stderr
    assert "There is no detector 'tiles'" in said and "install that package" in said
    assert as_json("status")["images"] == 4 and load("run").caption(regions).words


def test_regions_keeps_the_first_boxes_and_weights_name_the_features(site):
    Path("a.pt").write_text("a")
    Path("b.pt").write_text("b")
    for flags in (["--regions=2"], ["--weights=a.pt"], ["--weights=b.pt"]):
        stage(*EXTRACT, *flags)
    sets = Store(Path("store")).manifest.features
    assert [Store(Path("store")).index(each)["regions"][0].as_py() for each in sets] == [2, 9, 9]


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("import torch", "import tiles_helper", "cannot be loaded: ModuleNotFoundError"),
        ("Tiles(Extractor)", "Tiles", "no subclass of Extractor"),
        ("def load", "def lode", "it has no `load` method"),
        ("2 * SIDE", "2 * SDIE", "tracecap_tiles.py:25: NameError"),
        ("(boxes, features)", "(boxes, features[:, : pixels.shape[3] // 32])", "widths [3, 4]"),
        ("/ SIDE", "* 32", "not shares of the image's sides"),
        (
            "(boxes, features)",
            "(boxes, features.T)",
            "boxes [9, 4] do not go with features [12, 9]",
        ),
    ],
)
def test_a_broken_one_is_named_in_one_message(site, old, new, complaint):
    Image.new("RGB", (96, 96)).save("photos/square.png")
    edit(site / "tracecap_tiles.py", old, new)
    said = stage(*EXTRACT, code=1)
    assert "The detector 'tiles'" in said and complaint in said and "Traceback" not in said


def test_one_that_takes_a_name_of_ours_is_refused(site):
    edit(next(site.glob("*/entry_points.txt")), "tiles =", "detr =")
    said = stage("extract-features", "--images=photos", "--detector=detr", code=1)
    assert "tracecap_tiles:Tiles are the detector 'detr'" in said


def test_help_names_it_without_importing_it(site):
    script = """
import sys
from tracecap.commands.group import tracecap
for arguments in (["--help"], ["extract-features", "--help"]):
    tracecap(arguments, standalone_mode=False)
print(sorted({"torch", "numpy", "tracecap_tiles"} & set(sys.modules)))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "tiles" in printed and printed.endswith("[]\n")


def test_a_width_that_changes_between_shards_is_refused_too(site):
    narrowed = "(boxes, features[:, : pixels.shape[3] // 32])"
    edit(site / "tracecap_tiles.py", "(boxes, features)", narrowed)
    stage(*EXTRACT)
    Image.new("RGB", (96, 96)).save("photos/square.png")
    assert "gave features of the widths [3, 4]" in stage(*EXTRACT, code=1)
    assert as_json("status")["images"] == 4
