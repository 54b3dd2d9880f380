"""What benchmarks/offline.py carries is enough, and a machine that lacks more is told what."""

import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SPEC = spec_from_file_location("offline", ROOT / "benchmarks/offline.py")
SPEC.loader.exec_module(offline := module_from_spec(SPEC))


def test_building_training_and_scoring_import_only_what_is_carried_or_expected():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    plain = offline._plain
    absent = {plain(each.partition(">=")[0]) for each in declared}
    absent -= {*offline.CARRIED, *offline.EXPECTED}
    owners = packages_distributions().items()
    modules = [module for module, names in owners if absent & {*map(plain, names)}]
    assert "dask" in modules
    script = """
import sys
sys.modules.update(dict.fromkeys(sys.argv[1:]))
import tracecap.api.evaluating, tracecap.commands.group, tracecap.model.training.trainer
import tracecap.pipeline.stages.features.importing, tracecap.pipeline.stages.supervision
"""
    subprocess.run([sys.executable, "-c", script, *modules], check=True)


def test_a_machine_is_told_what_it_lacks(tmp_path, monkeypatch):
    monkeypatch.setattr(offline, "WHEELS", tmp_path)
    with pytest.raises(SystemExit, match="Make it with `pack`"):
        offline.run(None, False)
    (tmp_path / "pip-1-py3-none-any.whl").touch()
    monkeypatch.setattr(offline, "EXPECTED", ["torch", "something-large"])
    with pytest.raises(SystemExit, match=r"offline\.py pack something-large$"):
        offline.run(None, False)
