"""`tracecap run`: recipes, dry runs and tables."""

import shutil
from pathlib import Path

import click
import made
import pytest
from made import tracecap, written

from tracecap.commands.configuration import all_keys
from tracecap.commands.group import tracecap as command_line
from tracecap.recipes.recipe import read_recipe

SHIPPED = sorted((Path(__file__).parents[2] / "workflows").glob("*.yaml"))
KEYS = all_keys(click.Context(command_line))
EXPERIMENT = (
    "steps: [experiment: {title: t, table: t, columns: [%s], rows: [{name: a, run: a}, %s]}]"
)
QUICK = """
workers: 0
meteor: false
train:
  steps: 2
  set: {model.width: 16, data.max_tokens: 12, data.holdout: 0}
"""


def steps_of(name, **variables):
    return read_recipe(str(name), variables, [], KEYS)


def run(*arguments, code=0):
    return tracecap("run", *arguments, "--config=quick.yaml", code=code)


@pytest.fixture
def replay(corpus, tmp_path):
    """The tests' corpus, where the recipes look for the replay corpus."""
    data = shutil.copytree(corpus, tmp_path / "data/replay")
    (data / "train.jsonl").write_bytes(
        b"".join(p.read_bytes() for p in sorted(data.glob("train-*")))
    )
    (tmp_path / "quick.yaml").write_text(QUICK)
    (tmp_path / "tracecap.yaml").write_text("annotations: {train: not-the-recipes}\nmeteor: false")
    return data


@pytest.mark.parametrize("recipe", SHIPPED, ids=lambda path: path.stem)
def test_every_recipe_is_valid(recipe):
    assert steps_of(recipe)


def test_a_step_builds_the_request_that_its_command_does(tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr("tracecap.api.stages.carry_out", asked.append)
    tracecap("extract-features", "--images=2024.10", "--no-half", "--regions=7", "--workers=3")
    (tmp_path / "a.yaml").write_text(
        "variables: {n: 1}\nworkers: 3\nsteps:\n"
        "  - extract-features: {images: 2024.10, half: no, regions: '${n}'}"
    )
    assert [step.request for step in steps_of("a.yaml", n="7")] == asked


def test_the_experiments_take_the_real_data_by_variables():
    steps = steps_of("tables-1-2", corpus="ln-coco", preset="loopcag", data="/data/coco")
    assert steps[0].request.images == (Path("/data/coco/train2017"), Path("/data/coco/val2017"))
    training = [step.request for step in steps if step.title.startswith("train ")]
    assert len(training) == 12
    assert {(each.preset, each.store) for each in training} == {("loopcag", Path("stores/ln-coco"))}


def test_a_slurm_recipe_asks_for_a_gpu_only_to_extract():
    extract, build = (step.request.cluster for step in steps_of("slurm", corpus="ln-ade20k"))
    assert "gpu" in str(extract)
    assert build["kind"] == "slurm"
    assert "gpu" not in str(build)


def test_from_photographs_to_scores(detector, tmp_path):
    data = tmp_path / "data/ln-flickr30k"
    made.write_photographs(data / "flickr30k-images", range(8))
    made.write_narratives(data / "flickr30k_train_localized_narratives.jsonl", range(6))
    made.write_narratives(data / "flickr30k_val_localized_narratives.jsonl", [6, 7])
    (tmp_path / "quick.yaml").write_text(
        QUICK + "".join(f"{f[2:].replace('=', ': ', 1)}\n" for f in detector)
    )
    command = ("run", "ln-flickr30k", "--config=quick.yaml")
    assert "8 images are new" in tracecap(*command, "--dry-run").stdout
    assert "CIDEr-D" in tracecap(*command).stdout
    assert tracecap(*command, "--dry-run").stdout.count("up to date") == 4


def test_a_dry_run_says_what_why_and_how_much_and_writes_nothing(replay, tmp_path):
    said = run("table-4", "--dry-run").stdout
    assert not (tmp_path / "stores").exists()
    assert f"as {replay}/train.jsonl is new or has changed" in said
    assert "2 steps" in said
    assert "Disk needed: about" in said

    run("replay-store")
    store = tmp_path / "stores/replay"
    next(store.glob("shards/alignment/*.parquet")).unlink()
    made.write_narratives(replay / "val.jsonl", [61])
    before = written(store)
    said = run("replay-store", "--dry-run").stdout
    assert written(store) == before
    assert "import-features stores/replay: up to date" in said
    assert "1 × narratives" in said
    assert "train.jsonl" not in said


def test_a_dry_run_sees_that_a_failed_step_published_nothing(replay):
    (replay / "val.jsonl").write_text((replay / "val.jsonl").read_text() + "junk\n" * 50)
    run("replay-store", code=1)
    assert "the manifest does not list them" in run("replay-store", "--dry-run").stdout


def test_an_experiment_ends_in_a_table_and_is_not_repeated(replay, tmp_path):
    assert "simulated" not in run("table-3", "--var", "note=").stdout
    run("table-3")
    table = (tmp_path / "results/replay/table-3.md").read_text()
    header, _, *rows = [
        line.split("|")[1:-1] for line in table.splitlines() if line.startswith("|")
    ]
    row = dict(zip(map(str.strip, header), map(str.strip, rows[1]), strict=True))
    scores = made.as_json("evaluate", "--run=runs/replay/trace-seed0", "--reverse")
    assert (row["BLEU-1"], row["paper: BLEU-1"]) == (f"{scores['BLEU-1']:.1f}", "50.8")
    assert "simulated" in table
    said = run("table-3").stderr
    assert "Training" not in said
    assert "Captioning" not in said


def test_table_4_keeps_to_its_own_narratives(replay):
    assert "| τ = 1.2 |" in run("table-4").stdout
    assert made.as_json("status", "--store=stores/replay")["narratives"] == {
        "train": 120,
        "val": 20,
    }


def test_rows_are_averaged_over_seeds_and_compared(replay, tmp_path):
    (tmp_path / "mine.yaml").write_text("""
store: stores/replay
steps:
  - include: replay-store
  - experiment:
      title: Mine
      table: mine.md
      seeds: [0, 1]
      columns: [ROUGE-L]
      rows:
        - {name: one, run: a}
        - {name: same, run: a, against: one}
""")
    table = run("mine.yaml").stdout
    scores = [made.as_json("evaluate", f"--run=a-seed{seed}")["ROUGE-L"] for seed in (0, 1)]
    assert f"| one | {sum(scores) / 2:.1f} |" in table
    assert "+0.0 (+0.0 to +0.0) on one" in table
    assert "Trained for 2 steps. The mean of seeds 0, 1, on 20 narratives" in table


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("steps:\n  - trian: {}", "line 2: 'trian' is not a step. Did you mean 'train'?"),
        ("steps:\n  - train: {}\n  - train: {stepz: 1}", "line 3: 'stepz' is not a setting"),
        ("steps:\n  - train: {run: '${nope}'}", "there is no variable 'nope'"),
        ("steps:\n  - include: bad.yaml", "in a circle"),
        ("steps:\n  - import-features: {}", "`paths` is empty"),
        (
            "steps:\n  - build-supervision: {}\n  - train: {preset: lopcag}",
            "line 3: train: There is no",
        ),
        (EXPERIMENT % ("BLUE-1", "{name: b, run: b}"), "Did you mean 'BLEU-1'"),
        (EXPERIMENT % ("BLEU-1", "{name: a, run: b}"), "two rows are named 'a'"),
        (EXPERIMENT % ("BLEU-1", "{name: b, run: a, set: {decode.beam: 5}}"), "but not its `set`"),
        (
            EXPERIMENT % ("BLEU-1", "{name: b, run: a, preset: loopcag}"),
            "'b' shares the run a but not its `preset`",
        ),
        ("steps:\n  - build-supervision: {tau: fast}", "line 2: tau: 'fast' is not a valid float"),
        ("steps:\n  - build-supervision: {annotations: [=a]}", "takes `key: value` lines"),
        ("store: s", "needs a list of `steps:`"),
    ],
)
def test_a_bad_recipe_is_refused_before_any_step(tmp_path, text, complaint):
    (tmp_path / "bad.yaml").write_text(text)
    said = tracecap("run", "bad.yaml", code=1).stderr
    assert said.startswith("Error: bad.yaml")
    assert complaint in said


def test_an_unknown_variable():
    assert "Did you mean 'preset'" in tracecap("run", "table-3", "--var=presett=x", code=1).stderr
