"""`tracecap run`: recipes, dry runs and tables."""

import shutil
from pathlib import Path

import click
import made
import pytest
from made import tracecap, written

from tracecap.commands.group import tracecap as command_line
from tracecap.commands.workflow import Command, read_workflow

SHIPPED = sorted((Path(__file__).parents[1] / "workflows").glob("*.yaml"))
QUICK = """
workers: 0
meteor: false
train:
  steps: 2
  set: {model.width: 16, data.max_tokens: 12, data.holdout: 0}
"""


def steps_of(name, **variables):
    return read_workflow(click.Context(command_line), str(name), variables, None)


@pytest.fixture
def replay(corpus, tmp_path):
    """The tests' corpus, where the recipes look for the replay corpus."""
    data = shutil.copytree(corpus, tmp_path / "data/replay")
    (data / "train.jsonl").write_bytes(
        b"".join(p.read_bytes() for p in sorted(data.glob("train-*")))
    )
    (tmp_path / "tracecap.yaml").write_text(QUICK)
    return data


@pytest.mark.parametrize("recipe", SHIPPED, ids=lambda path: path.stem)
def test_every_recipe_is_valid(recipe):
    assert steps_of(recipe)


def test_the_experiments_take_the_real_data_by_variables():
    steps = steps_of("tables-1-2", corpus="ln-coco", preset="loopcag", data="/data/coco")
    assert steps[0].flags["images"] == (Path("/data/coco/train2017"), Path("/data/coco/val2017"))
    training = [step.flags for step in steps if isinstance(step, Command) and step.name == "train"]
    assert len(training) == 12
    assert {(flags["preset"], flags["store"]) for flags in training} == {
        ("loopcag", Path("stores/ln-coco"))
    }


def test_a_slurm_recipe_asks_for_a_gpu_only_to_extract():
    extract, build = (step.flags["cluster"] for step in steps_of("slurm", corpus="ln-ade20k"))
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
    said = tracecap("run", "table-4", "--dry-run").stdout
    assert not (tmp_path / "stores").exists()
    assert f"as {replay}/train.jsonl is new or has changed" in said
    assert "2 steps" in said
    assert "Disk needed: about" in said

    tracecap("run", "replay-store")
    store = tmp_path / "stores/replay"
    next(store.glob("shards/alignment/*.parquet")).unlink()
    made.write_narratives(replay / "val.jsonl", [61])
    before = written(store)
    said = tracecap("run", "replay-store", "--dry-run").stdout
    assert written(store) == before
    assert "import-features stores/replay: up to date" in said
    assert "1 × narratives" in said
    assert "train.jsonl" not in said


def test_an_experiment_ends_in_a_table_and_is_not_repeated(replay, tmp_path):
    tracecap("run", "table-3")
    table = (tmp_path / "results/replay/table-3.md").read_text()
    header, _, *rows = [
        line.split("|")[1:-1] for line in table.splitlines() if line.startswith("|")
    ]
    row = dict(zip(map(str.strip, header), map(str.strip, rows[1]), strict=True))
    scores = made.as_json("evaluate", "--run=runs/replay/trace-seed0", "--reverse")
    assert (row["BLEU-1"], row["paper: BLEU-1"]) == (f"{scores['BLEU-1']:.1f}", "50.8")
    assert "simulated" in table
    said = tracecap("run", "table-3").stderr
    assert "Training" not in said
    assert "Captioning" not in said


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
    table = tracecap("run", "mine.yaml").stdout
    scores = [made.as_json("evaluate", f"--run=a-seed{seed}")["ROUGE-L"] for seed in (0, 1)]
    assert f"| one | {sum(scores) / 2:.1f} |" in table
    assert "+0.0 (+0.0 to +0.0) on one" in table


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("steps:\n  - trian: {}", "line 2: 'trian' is not a step. Did you mean 'train'?"),
        ("steps:\n  - train: {}\n  - train: {stepz: 1}", "line 3: 'stepz' is not a setting"),
        ("steps:\n  - train: {run: '${nope}'}", "there is no variable 'nope'"),
        ("steps:\n  - include: bad.yaml", "in a circle"),
        ("steps:\n  - import-features: {}", "Missing argument"),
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
