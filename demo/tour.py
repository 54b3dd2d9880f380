"""The demo from start to end. Each step shows a command, then calls what that command calls."""

import json
import shlex
import shutil
import sys
import textwrap
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
import numpy as np
from PIL import Image

import tracecap
from tracecap.demo import project, recipe
from tracecap.demo.order import OrderRate, measure_order
from tracecap.figures.captions import draw_captions
from tracecap.files.atomic import write_bytes

FIGURE = "two-traces.png"
_LINE = 80


def run_demo(folder: Path) -> None:
    project.claim(folder)
    _make_data(folder)
    with chdir(folder):
        order = _train_and_evaluate()
        _caption()
    _conclude(folder, order)


def _make_data(folder: Path) -> None:
    _heading(
        f"1. Make {project.TRAIN_COLLAGES} collages to train on and {project.VAL_COLLAGES} to test "
        "on, from four photographs in scikit-image (see CREDITS.txt). A simulated narrator names "
        "some of the objects in each, in a random order, and points at them, saying more where the "
        "pointer lingers."
    )
    project.write_data(folder)
    if not (settings := folder / "tracecap.yaml").exists():  # once there, it is the user's to edit
        write_bytes(settings, recipe.project_file())
    click.echo(f"$ cd {shlex.quote(str(folder))}")


def _train_and_evaluate() -> OrderRate:
    _heading("2. Find regions in each collage. The first time, this downloads DETR's weights.")
    tracecap.extract_features(**_shown("extract-features"), max_bad=0)
    _heading("3. Cut the traces into windows, and work out which region each word points at.")
    tracecap.build_supervision(**_shown("build-supervision"))
    _heading("4. Train a small LoopCAG.")
    tracecap.train(**_shown("train"))
    _heading("5. Caption the test collages along their traces, and score the captions.")
    scores = tracecap.evaluate(**_shown("evaluate"))
    click.echo(", ".join(f"{name} {scores[name]:.1f}" for name in ("BLEU-4", "ROUGE-L", "CIDEr-D")))
    lines = Path(recipe.RUN, "evaluations/val/predictions.jsonl").read_bytes().splitlines()
    return measure_order([*map(json.loads, lines)])


def _shown(command: str) -> dict[str, Any]:
    _show(command, *recipe.flags(command))
    return recipe.keywords(command)


def _caption() -> None:
    _heading("6. Caption one new picture along two traces.")
    captioner, panels = tracecap.load(recipe.RUN), []
    regions = captioner.regions(project.PICTURE)
    for name in project.TRACES:
        _show("caption", project.PICTURE, f"--trace {name}")
        caption, strokes = captioner.caption(regions, name), json.loads(Path(name).read_bytes())
        click.echo(caption.text)
        points = [(p["x"], p["y"], round(1000 * p["t"])) for stroke in strokes for p in stroke]
        panels.append((np.array(points), caption))
    # Drawn aside, so that a figure that has not changed is not written again.
    with Image.open(project.PICTURE) as picture, TemporaryDirectory() as scratch:
        draw_captions(drawn := Path(scratch, FIGURE), picture, panels, round(1000 * captioner.tau))
        write_bytes(Path(FIGURE), drawn.read_bytes())


def _conclude(folder: Path, order: OrderRate) -> None:
    _heading(
        f"{order.rate:.1%} of captions named exactly the traced objects, in the trace's order: "
        f"{order.followed} of {order.traces} traces over {order.collages} unseen collages. "
        f"Guessing would give {order.chance:.1%}."
    )
    _say(
        "The test collages put the same four photographs in arrangements that training never saw. "
        "Pictures, narratives and traces are all simulated: this tests whether a trace steers the "
        "caption, and not how well real photographs are described."
    )
    click.echo(f"\nThe two traces and their captions are drawn in {folder / FIGURE}.")
    click.echo(f"{folder / 'tracecap.yaml'} holds the settings, to go on from here.")
    _heading("Now draw on the collages yourself, in your browser:")
    click.secho(f"$ {studio_command(folder)}", fg="cyan")


def studio_command(folder: Path) -> str:
    """It works in any folder, and after `make collages`, which leaves `tracecap` off the PATH."""
    script, found = Path(sys.executable).with_name("tracecap"), shutil.which("tracecap")
    program = [sys.executable, "-m", "tracecap.cli"]
    if script.is_file():
        program = ["tracecap" if found and script.samefile(found) else str(script)]
    run, store = (str(folder.absolute() / name) for name in (recipe.RUN, recipe.STORE))
    return shlex.join([*program, "studio", "--run", run, "--store", store])


def _heading(text: str) -> None:
    click.secho(f"\n{textwrap.fill(text, _LINE)}", bold=True)


def _say(text: str) -> None:
    click.echo(textwrap.fill(text, _LINE))


def _show(*parts: str) -> None:
    """A command that can be pasted into a shell, on several lines if it is long."""
    separator = " " if len(" ".join(("$ tracecap", *parts))) <= _LINE else " \\\n    "
    click.secho(f"$ tracecap {separator.join(parts)}", fg="cyan")
