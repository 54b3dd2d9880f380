import os
import shutil
from pathlib import Path

import made
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared_data():
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the public samples in ../shared/data")
    return SHARED / "data"


@pytest.fixture(scope="session")
def require():
    """require("java") skips a test where the program is missing, except in CI, where it fails."""

    def check(program):
        if shutil.which(program) is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {program} on PATH")

    return check


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    """No test picks up a developer's tracecap.yaml, or leaves files in the checkout."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """60 training images in three files, 10 validation images, and their features."""
    folder = tmp_path_factory.mktemp("corpus")
    for part in range(3):
        made.write_narratives(folder / f"train-{part}.jsonl", range(20 * part, 20 * part + 20))
    made.write_narratives(folder / "val.jsonl", range(60, 70))
    made.write_features(folder / "features.tsv", range(70))
    return folder


@pytest.fixture(scope="session")
def annotations(corpus):
    return [f"--annotations=train={corpus}/train-*.jsonl", f"--annotations=val={corpus}/val.jsonl"]


@pytest.fixture(scope="session")
def built(corpus, annotations, tmp_path_factory):
    """The corpus's store. Tests that change it take `store`, a copy."""
    root = tmp_path_factory.mktemp("built") / "store"
    made.stage("import-features", corpus / "features.tsv", "--store", root)
    made.stage("build-supervision", "--store", root, *annotations)
    return root


@pytest.fixture
def store(built, tmp_path):
    return shutil.copytree(built, tmp_path / "store")


@pytest.fixture(scope="session")
def trained(built, tmp_path_factory):
    """A run that has learnt the corpus's task."""
    run = tmp_path_factory.mktemp("trained") / "run"
    settings = ["--steps=700", "--set=model.dropout=0", "--set=train.learning_rate=5e-3"]
    made.tracecap("train", "--store", built, "--run", run, *made.TINY, *settings)
    return run


@pytest.fixture(scope="session")
def detector(tmp_path_factory):
    from checkpoints import tiny_faster_rcnn

    return made.detector_flags(tiny_faster_rcnn(tmp_path_factory.mktemp("detector")))


@pytest.fixture(scope="session")
def steered(built):
    from studios import steered_run

    return steered_run(built)


@pytest.fixture(scope="session")
def pictured(tmp_path_factory):
    from studios import photographed

    return photographed(tmp_path_factory.mktemp("pictured"))


@pytest.fixture(scope="session")
def tiny_vlm(tmp_path_factory):
    from vlms import tiny_smolvlm

    return tiny_smolvlm(tmp_path_factory.mktemp("models") / "tiny-vlm")


@pytest.fixture(scope="session")
def adapted(tiny_vlm, tmp_path_factory):
    """A project that has been through the three commands with a tiny pretrained model."""
    from vlms import ADAPTING, encoded_store

    folder = tmp_path_factory.mktemp("adapted")
    store = encoded_store(folder, tiny_vlm)
    made.tracecap("train", "--store", store, "--run", folder / "run", *ADAPTING)
    return folder


@pytest.fixture(scope="session")
def search_models(tmp_path_factory):
    from searching import tiny_detr, tiny_siglip

    folder = tmp_path_factory.mktemp("search-models")
    return tiny_siglip(folder / "siglip"), tiny_detr(folder / "detr")


@pytest.fixture
def tiny_search(search_models, tmp_path_factory, monkeypatch):
    """Search and keywords use tiny models, and an empty cache. Each photograph is of a dog."""
    for name, folder in zip(("ENCODER", "DETECTOR"), search_models, strict=True):
        monkeypatch.setattr(f"tracecap.pipeline.search.models.{name}", str(folder))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="session")
def locating_models(search_models, tmp_path_factory):
    """The keywords that name a tiny SigLIP and a tiny DINOv2."""
    from locating import tiny_dino

    return {"encoder": search_models[0], "dino": tiny_dino(tmp_path_factory.mktemp("dino"))}
