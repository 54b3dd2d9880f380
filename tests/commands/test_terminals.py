"""Commands on terminals that cannot show every character."""

import json
import os
from pathlib import Path

import made
import pytest
from click.testing import CliRunner
from grid_project import grid_project

from tracecap.commands.group import tracecap

NAME = "Zoë τ×猫"


def on_latin_1(*arguments):
    runner = CliRunner(charset="latin-1")
    result = runner.invoke(tracecap, [*map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture
def run(tmp_path_factory):
    made.write_photographs(Path(NAME), [1])
    return grid_project(tmp_path_factory.getbasetemp()) / "run"


def test_help_and_tables_show_an_escape_for_tau(built):
    helps = {name: on_latin_1(name, "--help") for name in tracecap.commands}
    assert r"larger \u03c4" in helps["caption"]
    assert r"\u03c4 = 0.4" in on_latin_1("status", "--store", built)


def test_a_name_is_shown_as_far_as_it_can_be_and_is_whole_in_json(run):
    assert on_latin_1("caption", NAME, "--run", run).startswith(r"Zoë \u03c4×\u732b/")
    [found] = json.loads(on_latin_1("caption", NAME, "--run", run, "--json"))
    assert Path(found["image"]).parent == Path(NAME)


def test_an_ascii_locale_writes_the_same_names_as_any_other(run):
    command = ("caption", NAME, "--run", run, "--output")
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0"}
    made.finish(made.start(*command, "ascii.jsonl", env=ascii_only))
    made.tracecap(*command, "utf8.jsonl")
    assert Path("ascii.jsonl").read_bytes() == Path("utf8.jsonl").read_bytes()
