"""Families that other packages add, found as pip leaves them: a module beside its dist-info."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import made
import numpy as np
import pytest
from made import as_json, tracecap

from tracecap import Regions, load
from tracecap.errors import Stopped
from tracecap.model.families.registry import FAMILIES
from tracecap.model.run import Run
from tracecap.model.training.journal import read_log

EXAMPLE = Path(__file__).parents[3] / "examples/family"
GRU = ["--preset=gru-small", "--set=model.width=32", "--set=data.max_tokens=24"]
WITH_PRESET = "from tracecap import Family\nFAMILY = Family(network=None, presets={{'{}': {{}}}})"


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    site = shutil.copytree(EXAMPLE, tmp_path_factory.mktemp("example") / "site")
    script = "import setuptools.build_meta as b; b.prepare_metadata_for_build_wheel('.')"
    subprocess.run([sys.executable, "-c", script], cwd=site, check=True, capture_output=True)
    return site


@pytest.fixture
def install(monkeypatch):
    """Puts folders on the path in place of earlier ones, as a new process would find them."""
    path, modules = list(sys.path), set(sys.modules)

    def only(*sites):
        monkeypatch.setattr(sys, "path", [*map(str, sites), *path])
        vars(FAMILIES).pop("_added", None)

    yield only
    only()
    for name in {"tracecap_gru", "other"} - modules:
        sys.modules.pop(name, None)


def package(name, source):
    (info := Path("site/other-1.dist-info")).mkdir(parents=True)
    (info / "METADATA").write_text("Name: other\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[tracecap.families]\n{name} = other:FAMILY\n")
    Path("site/other.py").write_text(source)
    return Path("site").absolute()


def test_the_example_is_short():
    assert sum(path.read_text().count("\n") for path in EXAMPLE.glob("*.*")) < 60


def test_it_trains_resumes_evaluates_and_captions(example, install, store, monkeypatch):
    install(example)
    train, save = ["train", *GRU, "--steps=40", "--set=train.checkpoint_every=20"], Run.save
    tracecap(*train, "--run=whole")

    def stopping(run, *rest):
        save(run, *rest)
        raise Stopped("stopped", 2)

    with monkeypatch.context() as patch:
        patch.setattr(Run, "save", stopping)
        tracecap(*train, code=130)
    assert "Resuming at step 20" in tracecap(*train).stderr
    assert Path("run/last.safetensors").read_bytes() == Path("whole/last.safetensors").read_bytes()
    assert Run.open(Path("run")).record.config.model.family == "gru"

    assert as_json("evaluate", "--no-meteor", "--set=decode.beam=3", "--html=r.html")["items"] == 20
    assert "width 32, gru" in Path("r.html").read_text()
    caption = load("run").caption(Regions(np.float32(made.CORNERS[:3]), made.features_of(0)))
    assert caption.text.startswith("There is a ")
    assert caption.attention.shape == (len(caption.words), 3)
    tracecap("train", "--init-from=run", "--run=tuned", "--steps=2", "--set=train.self_critical=1")

    install()
    for command in (["evaluate"], ["train", "--init-from=run", "--run=again"]):
        said = tracecap(*command, code=1).stderr
        assert "no model family 'gru'" in said
        assert "install that package" in said
    assert "install that package" in tracecap(*train, code=1).stderr


def test_its_own_loss_tied_weights_and_a_scalar_are_trained(example, install, store):
    source = """
import dataclasses, torch, tracecap_gru

def network(*sizes):
    model = tracecap_gru.AttentiveGRU(*sizes)
    model.twin, model.gain = model.embed, torch.nn.Parameter(torch.tensor(1.0))
    model.head.register_forward_hook(lambda _, inputs, logits: logits * model.gain)
    return model

FAMILY = dataclasses.replace(
    tracecap_gru.FAMILY,
    network=network,
    presets={"tiny": {"model.width": 8, "loss.guidance": 0, "data.max_tokens": 24}},
    losses=lambda outputs, batch, mean_tokens: {"size": outputs.logits.square().mean((1, 2))},
)
"""
    install(example, package("other", source))
    tracecap("train", "--preset=tiny", "--steps=2")
    first = read_log(Path("run"))[0]
    assert first["total"] == pytest.approx(first["generation"] + first["size"])
    assert Run.open(Path("run")).trained_model().gain != 1
    tracecap("train", "--init-from=run", "--run=tuned", "--steps=1")


@pytest.mark.parametrize(
    ("name", "source", "complaint"),
    [
        ("gru", "import absent", "family 'gru' (other:FAMILY) cannot be loaded"),
        ("gru", "FAMILY = 3", "family 'gru' is 3, not a tracecap.Family"),
        ("lstm", WITH_PRESET.format("gru-small"), "and other:FAMILY are the model family 'lstm'"),
        ("gru", WITH_PRESET.format("loopcag"), "'transformer' and 'gru' both have a preset"),
    ],
)
def test_a_fault_is_one_message(install, name, source, complaint):
    install(package(name, source))
    assert complaint in tracecap("train", "--preset=gru-small", code=1).stderr


def test_our_presets_are_checked_without_torch_or_any_plug_in(example):
    script = """
import sys
import tracecap.commands.group, tracecap.recipes.steps
from tracecap.model.families.registry import FAMILIES, preset
assert {"gru", "other"} < set(FAMILIES.names())
preset("attention-penalty"), preset("tracecap-small")
assert "torch" not in sys.modules
"""
    sites = [example, package("other", "import absent"), os.environ.get("PYTHONPATH", ".")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sites))}
    subprocess.run([sys.executable, "-c", script], check=True, env=environment)
