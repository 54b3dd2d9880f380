"""The three commands with a pretrained model, and the trainer's promises for its runs."""

import json
import shutil
import signal
from pathlib import Path

import made
import pytest
import torch
from made import as_json, stage, torchrun, tracecap
from safetensors.torch import load_file, save_file
from starlette.testclient import TestClient
from studio_client import TRACES, record
from vlms import ADAPTING, encoded_store, loops

from tracecap import load
from tracecap.model.run import Progress, Run
from tracecap.model.training.journal import read_log
from tracecap.model.training.learner import Learner
from tracecap.store.reader import Store
from tracecap.studio.app import create_app
from tracecap.studio.loading import Model

BOXES = [[0, 0, 0.5, 0.5], [0.5, 0.4, 1, 1]]
LOSSES = {"generation", "guidance", "contrastive", "penalty"}


@pytest.fixture
def train(adapted):
    def run(*flags, store=adapted / "store", code=0):
        return tracecap("train", "--store", store, *ADAPTING, *flags, code=code).stderr

    return run


def totals(run):
    return [entry["total"] for entry in read_log(Path(run))]


def said_by(captioner, project):
    photos = sorted((project / "images").iterdir())[:4]
    return [captioner.caption(p, boxes=boxes).text for p in photos for boxes in (None, BOXES)]


def changed_copy(model, folder):
    weights = shutil.copytree(model, Path(folder)) / "model.safetensors"
    save_file({name: 1.01 * each for name, each in load_file(weights).items()}, weights)
    return Path(folder)


def test_the_run_names_its_base_and_holds_only_what_was_trained(adapted, tiny_vlm):
    run, log = Run.open(adapted / "run"), read_log(adapted / "run")
    assert (run.record.format, run.base.name) == (2, str(tiny_vlm))
    assert run.record.libraries["torch"] == torch.__version__.partition("+")[0]
    assert all(".lora_" in k or k.split(".")[1] in ("mix", "contrast") for k in run.read("best"))
    first, second = (entry for entry in log if entry["kind"] == "validation")
    assert second["generation"] < first["generation"] < log[0]["generation"]
    assert LOSSES & second.keys() == {"generation", "guidance", "contrastive"}
    assert "CIDEr-D" in second


def test_untrained_adapters_change_no_word_and_trained_ones_do(adapted, tiny_vlm):
    frozen = said_by(load(model=tiny_vlm), adapted)
    assert said_by(load(adapted / "run"), adapted) != frozen
    run = Run.open(shutil.copytree(adapted / "run", Path("run")))
    run.save("best", run.new_model(), Progress(), {})
    assert said_by(load("run"), adapted) == frozen


@pytest.mark.parametrize("name", ["guidance", "contrastive"])
def test_each_loss_has_its_switch_and_reaches_the_adapters(train, name):
    train("--steps=2", "--run=with")
    train("--steps=2", f"--set=loss.{name}=0")
    assert LOSSES & read_log(Path("run"))[0].keys() == LOSSES - {"penalty", name}
    key = "model.text_model.layers.0.self_attn.q_proj.lora_B.default.weight"
    assert not torch.equal(*(Run.open(Path(each)).read("last")[key] for each in ("with", "run")))


def test_captions_without_traces_are_taught_with_the_grad_cam_penalty(adapted, tiny_vlm, train):
    rows = [f"{n},A {made.THINGS[n % 2]} near a fence." for n in range(12)]
    made.write_lines(Path("titles.csv"), ["image,caption", *rows])
    stage(
        "extract-features", "--detector=vlm", "--weights", tiny_vlm, "--images", adapted / "images"
    )
    stage("build-supervision", "--annotations=train=titles.csv")
    assert "gradcam targets" in train(store="store")
    log = read_log(Path("run"))
    assert LOSSES & log[0].keys() == {"generation", "penalty"}
    assert log[0]["penalty"] > 0
    assert (
        len(load("run").caption(adapted / "images/000000000003.jpg", loops(*BOXES)).sentences) == 2
    )


def test_after_a_signal_it_ends_bit_for_bit_the_same(adapted, train, monkeypatch):
    def interrupted(learner, batch, number, members, step=Learner.step):
        if number == 4:
            signal.raise_signal(signal.SIGTERM)
        return step(learner, batch, number, members)

    with monkeypatch.context() as patch:
        patch.setattr(Learner, "step", interrupted)
        assert "at step 5" in train(code=128 + signal.SIGTERM)
    assert "Resuming at step 5" in train()
    for name in ("last.safetensors", "best.safetensors"):
        assert Path("run", name).read_bytes() == (adapted / "run" / name).read_bytes()


def test_torchrun_and_accumulation_log_the_losses_of_one_process(adapted, train):
    flags = ["--steps=4", "--set=train.device=cpu", "--set=train.precision=float32"]
    command = ["tracecap.cli", "train", "--store", adapted / "store", *ADAPTING, *flags]
    torchrun("-m", "--", *command, "--set=train.accumulate=2", "--run=two")
    train(*flags)
    assert totals("two") == pytest.approx(totals("run"), rel=1e-3)


def test_fine_tuning_starts_from_the_parents_adapters(adapted):
    parent = ["--init-from", adapted / "run", "--store", adapted / "store"]
    tracecap("train", *parent, "--set=train.learning_rate=1e-9")
    ours, theirs = (Run.open(folder) for folder in (Path("run"), adapted / "run"))
    assert ours.record.config.train.steps == 12
    torch.testing.assert_close(
        ours.weights_in("last"), theirs.weights_in("best"), atol=1e-6, rtol=0
    )


def test_a_small_collection_is_gone_through_only_three_times(adapted):
    command = ["train", "--store", adapted / "store", "--preset=pretrained-small"]
    tracecap(*command)
    assert Run.open(Path("run")).last_progress().step == 5  # 24 narratives, in batches of 15
    assert "To train afresh" in tracecap(*command).stderr


def test_fine_tuning_keeps_the_parents_switches(adapted, train):
    train("--steps=1", "--set=loss.guidance=0", "--run=parent")
    tracecap("train", "--init-from=parent", "--store", adapted / "store")
    assert Run.open(Path("run")).record.config.loss.guidance == 0


def test_captions_with_nothing_to_teach_are_counted_or_refused(adapted, train):
    shutil.copytree(adapted / "store", "store")
    for first, code, said in [
        ("1941", 1, "No training caption"),
        ("A cat.", 0, "3 of the first 4"),
    ]:
        rows = [f"0,{first}", *(f"{n},Decatur Alabama 1941" for n in (1, 2, 3))]
        made.write_lines(Path("titles.csv"), ["image,caption", *rows])
        stage("build-supervision", "--annotations=train=titles.csv", "--source=gradcam")
        assert said in train("--steps=1", "--set=data.source=gradcam", store="store", code=code)


def test_a_run_from_a_gpu_is_evaluated_here_whatever_the_project_sets_for_others(adapted):
    saved = shutil.copytree(adapted / "run", Path("run")) / "run.json"
    saved.write_text(saved.read_text().replace('"device": "auto"', '"device": "cuda"'))
    Path("tracecap.yaml").write_text("set: {decode.word_penalty: 0.5}")
    scores = as_json("evaluate", "--no-meteor")
    assert scores["decode"]["word_penalty"] == 0
    assert scores["grounding"] < 100  # which the zoom would give to any model


def test_the_studio_captions_a_stored_image_from_its_photograph(adapted):
    captioner = load(adapted / "run")
    app = create_app(Model(captioner), Store(adapted / "store"), "127.0.0.1")
    said = record(TestClient(app, "http://127.0.0.1"), "store:3")["caption"]
    assert said == captioner.caption(adapted / "images/000000000003.jpg", TRACES).text


def test_a_split_is_evaluated_as_its_photographs_are_captioned(adapted):
    run = shutil.copytree(adapted / "run", Path("run"))
    scores = as_json("evaluate", "--no-meteor", "--html=report.html")
    assert (scores["items"], scores["invented-facts"]) == (4, 0)
    first = json.loads((run / "evaluations/val/predictions.jsonl").read_text().splitlines()[0])
    told = made.narrative(int(first["image_id"]), first["annotator_id"])
    photo = adapted / f"images/{int(first['image_id']):012}.jpg"
    assert first["caption"] == load(run).caption(photo, told).text
    assert first["caption"] in Path("report.html").read_text()
    assert as_json("compare", run, run)["CIDEr-D"]["mean"] == 0
    assert "--reverse is for runs" in tracecap("evaluate", "--reverse", code=1).stderr


def test_a_base_that_is_missing_or_changed_is_refused(tiny_vlm, train):
    base, photo = shutil.copytree(tiny_vlm, Path("base")), "images/000000000000.jpg"
    train("--steps=1", store=encoded_store(Path(), base, images=4))
    base.rename("moved")
    assert "needs its base model" in tracecap("caption", photo, code=1).stderr
    assert "needs its base model" in train("--run=new", store="store", code=1)
    assert tracecap("caption", photo, "--weights=moved").stdout.startswith("A ")
    stage("extract-features", "--detector=vlm", "--weights=moved", "--images=images")
    tracecap("export-run", "--output=export")
    Path("moved").rename("gone")
    changed_copy(tiny_vlm, base)
    changed_copy(tiny_vlm, "moved")
    assert as_json("evaluate", "--run=export", "--store=store", "--no-meteor")["items"] == 4
    assert "made with another base model" in tracecap("caption", photo, code=1).stderr
    assert "made with another base model" in train("--run=new", store="store", code=1)


def test_a_store_of_another_encoder_is_refused(adapted, tiny_vlm, built, train):
    assert "not made by a pretrained model's encoder" in train(store=built, code=1)
    store = encoded_store(Path(), changed_copy(tiny_vlm, "other"), images=4)
    for command in (["evaluate", "--run"], ["train", "--init-from"]):
        said = tracecap(*command, adapted / "run", "--store", store, code=1).stderr
        assert "another encoder" in said.lower()


@pytest.mark.parametrize(
    "setting", ["model.clock=true", "train.self_critical=0.1", "decode.word_penalty=2"]
)
def test_settings_of_other_families_are_refused(train, setting):
    assert "trained from scratch" in train(f"--set={setting}", code=1)
