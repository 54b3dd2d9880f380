"""The demo's data, its measure and its folder. The tour itself takes minutes, and is not run."""

import io
import json
import shlex
from collections import Counter
from pathlib import Path
from random import Random

import made
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from tracecap.api import stages
from tracecap.commands import scores
from tracecap.commands.group import tracecap
from tracecap.demo import project, recipe
from tracecap.demo.collages import CELL, HEIGHT, PHOTOGRAPHS, WIDTH, as_jpeg, make_collages
from tracecap.demo.narration import narrate, random_route
from tracecap.demo.order import measure_order, objects_named
from tracecap.demo.tour import studio_command
from tracecap.errors import TracecapError
from tracecap.model.training.preparation import configure
from tracecap.pipeline.readers.annotations.narratives import parse_narrative, read_trace


@pytest.fixture
def small(monkeypatch):
    monkeypatch.setattr(project, "TRAIN_COLLAGES", 3)
    monkeypatch.setattr(project, "VAL_COLLAGES", 2)


def names_under(collage, x, y):
    return {
        tile.name
        for tile in collage.tiles
        if np.all((tile.left < x * WIDTH) & (x * WIDTH < tile.left + tile.width))
        and np.all((tile.top < y * HEIGHT) & (y * HEIGHT < tile.top + tile.height))
    }


def test_the_pointer_is_on_each_object_while_it_is_named():
    random = Random(1)
    for collage in make_collages(40, random):
        route = random_route(collage, random)
        record = narrate(collage.image_id, 7, route, random)
        narrative = parse_narrative(json.dumps(record).encode())
        trace, pointed = narrative.trace, []
        for word, start, end in zip(
            narrative.utterances, narrative.starts, narrative.ends, strict=True
        ):
            if objects_named(word):
                during = (start <= trace.t) & (trace.t < end)
                pointed.append(names_under(collage, trace.x[during], trace.y[during]))
        assert (narrative.image_id, narrative.annotator_id) == (collage.image_id, 7)
        assert objects_named(narrative.caption) == [tile.name for tile in route]
        assert pointed == [{tile.name} for tile in route]


@pytest.mark.parametrize(
    ("pace_ms", "said"),
    [(400, "A cat."), (1300, "Here is a cat."), (3000, "Here is a cat with green eyes.")],
)
def test_a_narrator_who_lingers_says_more(pace_ms, said):
    [collage] = make_collages(1, Random(0))
    route = [tile for tile in collage.tiles if tile.name == "cat"]
    assert narrate(collage.image_id, 0, route, Random(0), pace_ms)["caption"] == said


def test_no_two_collages_share_an_arrangement():
    collages = make_collages(1 + project.TRAIN_COLLAGES + project.VAL_COLLAGES, Random(0))
    arrangements = {
        frozenset((tile.name, tile.left // CELL, tile.top // CELL) for tile in collage.tiles)
        for collage in collages
    }
    assert len(arrangements) == len(collages)


def test_routes_favour_no_object():
    [collage], random = make_collages(1, Random(0)), Random(0)
    firsts = Counter(random_route(collage, random)[0].name for _ in range(2000))
    assert all(430 < firsts[name] < 570 for name in PHOTOGRAPHS)


def test_photographs_are_pasted_where_their_tiles_say():
    [collage] = make_collages(1, Random(2))
    pixels = np.asarray(Image.open(io.BytesIO(as_jpeg(collage))), int)
    differs = np.abs(pixels - collage.background).max(axis=2) > 30
    for tile in collage.tiles:
        area = differs[tile.top : tile.top + tile.height, tile.left : tile.left + tile.width]
        assert area.mean() > 0.7
        area[:] = False
    assert differs.mean() < 0.01


@pytest.mark.parametrize(
    ("caption", "followed"),
    [
        ("Here is a cat. Then a cup.", 1),
        ("Cat, and later the CUP", 1),
        ("Here is a cup. Then a cat.", 0),
        ("Here is a cat.", 0),
        ("Here is a cat. Then a cup. Then a cup.", 0),
        ("Here is a cat. Then an astronaut. Then a cup.", 0),
        ("Here is a catalogue. Then a cupboard.", 0),
        ("", 0),
    ],
)
def test_only_the_exact_sequence_counts(caption, followed):
    item = {"image_id": "a", "caption": caption, "reference": "Here is a cat. Then a cup."}
    assert measure_order([item]).followed == followed


def test_the_rate_and_its_chance_level_on_a_worked_example():
    order = measure_order(
        [
            {"image_id": "a", "caption": "cat cup", "reference": "cat cup"},
            {"image_id": "a", "caption": "cat cup", "reference": "cup cat"},
            {"image_id": "b", "caption": "cup cat astronaut", "reference": "cup cat astronaut"},
        ]
    )
    assert (order.collages, order.traces, order.followed) == (2, 3, 2)
    assert order.rate == pytest.approx(2 / 3)
    assert order.chance == pytest.approx((1 / 12 + 1 / 12 + 1 / 24) / 3)


def test_writing_again_touches_no_file(tmp_path, small):
    def stamps():
        return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in tmp_path.rglob("*")}

    project.write_data(tmp_path)
    before = stamps()
    project.write_data(tmp_path)
    assert len(before) > 5
    assert stamps() == before


def test_the_splits_and_the_last_picture_share_no_collage(tmp_path, small):
    project.write_data(tmp_path)
    train, val = (
        {parse_narrative(line).image_id for line in (tmp_path / file).read_bytes().splitlines()}
        for file in project.NARRATIVES.values()
    )
    images = {path.stem: path.read_bytes() for path in (tmp_path / project.IMAGES).iterdir()}
    assert (len(train), len(val), len(images)) == (3, 2, 5)
    assert train | val == images.keys()
    assert (tmp_path / project.PICTURE).read_bytes() not in images.values()
    first, second = (read_trace(tmp_path / name) for name in project.TRACES)
    assert np.hypot(first.x[0] - second.x[0], first.y[0] - second.y[0]) > 0.05


@pytest.mark.parametrize("form", ["command lines", "tracecap.yaml"])
def test_what_the_reader_is_shown_means_what_the_demo_runs(tmp_path, monkeypatch, form):
    asked = []
    monkeypatch.setattr(stages, "carry_out", asked.append)
    monkeypatch.setattr(scores, "print_result", lambda *_: None)
    if form == "tracecap.yaml":
        (tmp_path / form).write_bytes(recipe.project_file())
    for command in recipe.SETTINGS:
        made.tracecap(command, *shlex.split(" ".join(recipe.flags(command))) * (form[0] == "c"))
        getattr(stages, command.replace("-", "_"))(**recipe.keywords(command))
    shown, run = asked[::2], asked[1::2]
    assert shown[:2] == run[:2]
    assert configure(shown[2]) == configure(run[2])
    assert (shown[3].folder, shown[3].split, shown[3].meteor) == (run[3].folder, "val", False)


@pytest.mark.parametrize("on_path", [True, False])
def test_the_last_command_starts_this_environments_studio(tmp_path, monkeypatch, on_path):
    (script := tmp_path / "tracecap").touch(0o755)
    monkeypatch.setattr("sys.executable", str(tmp_path / "python"))
    monkeypatch.setenv("PATH", str(tmp_path if on_path else tmp_path / "elsewhere"))
    program, *arguments = shlex.split(studio_command(Path("my demo")))
    run, store = (str(tmp_path / "my demo" / name) for name in ("run", "store"))
    assert program == ("tracecap" if on_path else str(script))
    assert arguments == ["studio", "--run", run, "--store", store]


@pytest.mark.parametrize("name", [".", "new/deeper"])
def test_an_empty_or_new_folder_is_claimed_and_stays_so(tmp_path, name):
    folder = tmp_path / name
    project.claim(folder)
    (folder / "notes.txt").write_text("mine")
    project.claim(folder)
    assert {path.name for path in folder.iterdir()} == {project.MARKER, "notes.txt"}


def test_a_file_is_refused(tmp_path):
    (tmp_path / "file").write_text("mine")
    with pytest.raises(TracecapError, match="new or empty folder"):
        project.claim(tmp_path / "file")


def test_the_command_leaves_a_folder_of_other_files_alone(tmp_path):
    (tmp_path / "tracecap.yaml").write_text("store: mine")
    result = CliRunner().invoke(tracecap, ["demo", str(tmp_path)])
    assert result.exit_code == 1
    assert "new or empty folder" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["tracecap.yaml"]
