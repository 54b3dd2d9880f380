"""Stages through dask-jobqueue, and the trainer's job file, on a real one-node Slurm."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import made
import pytest
import slurm
import torch
from made import contents, finish, stage, start, tracecap, wait_until

from tracecap.model.run import Run
from tracecap.model.training.journal import read_log

CLUSTER = """
cluster:
  kind: slurm
  jobs: 2
  memory: 2GB
  log_directory: logs
  scheduler_options: {host: 127.0.0.1}
  worker_extra_args: [--host, 127.0.0.1, --no-dashboard, --dashboard-address, "127.0.0.1:0"]
"""


@pytest.fixture(scope="module", autouse=True)
def node(require):
    for program in slurm.PROGRAMS:
        require(program)
    if os.geteuid() != 0 and not os.environ.get("CI"):
        pytest.skip("slurmd needs root")
    with pytest.MonkeyPatch.context() as monkeypatch, slurm.one_node(monkeypatch):
        yield


@pytest.fixture
def build(corpus, tmp_path):
    """A build of 300 tasks, which the store `clean` has been through."""
    for image in range(60):
        made.write_narratives(tmp_path / f"part-{image}.jsonl", [image], each=10)
    command = ["build-supervision", "--annotations=train=part-*.jsonl"]
    stage("import-features", corpus / "features.tsv")
    stage(*command, "--store", shutil.copytree(tmp_path / "store", tmp_path / "clean"))
    (tmp_path / "tracecap.yaml").write_text(CLUSTER)
    return command


def midway(process, store):
    """Hold the command still, with both its jobs running and some of its shards written."""
    wait_until(lambda: len(slurm.jobs("running")) == 2)
    wait_until(lambda: list(store.glob("shards/narratives/*.receipt")))
    process.send_signal(signal.SIGSTOP)
    assert process.poll() is None
    return slurm.jobs()


def test_a_job_cancelled_midway(build, tmp_path):
    process = start(*build)
    subprocess.run(["scancel", midway(process, tmp_path / "store")[0]], check=True)
    process.send_signal(signal.SIGCONT)
    finish(process)
    assert contents(tmp_path / "store") == contents(tmp_path / "clean")
    wait_until(lambda: not slurm.jobs())


def test_all_jobs_cancelled_is_an_error_and_a_rerun_goes_on(build, tmp_path):
    process = start(*build)
    subprocess.run(["scancel", *midway(process, tmp_path / "store")], check=True)
    wait_until(lambda: not slurm.jobs())
    process.send_signal(signal.SIGCONT)
    assert "jobs have all ended" in finish(process, code=1)
    stage(*build)
    assert contents(tmp_path / "store") == contents(tmp_path / "clean")


def test_odd_paths_and_names_reach_slurm_and_the_worker(corpus, tmp_path, monkeypatch):
    odd = """my "own" it's $(touch ran) #1 100%j"""
    (tmp_path / f"{odd} tools").symlink_to(sys.prefix)
    monkeypatch.setattr(sys, "executable", str(tmp_path / f"{odd} tools/bin/python"))
    settings = CLUSTER.replace("  log_directory: logs\n", "").replace("jobs: 2", "jobs: 1")
    for name in ("job_name", "log_directory", "local_directory"):
        settings += f"  {name}: {json.dumps(f'{odd} {name}')}\n"
    (tmp_path / "tracecap.yaml").write_text(settings)
    assert "Shards written" in tracecap("import-features", corpus / "features.tsv").output
    logs = [path.name.rpartition("-")[0] for path in Path(f"{odd} log_directory").iterdir()]
    assert logs == [f"{odd} job_name"] * 2
    assert Path(f"{odd} local_directory").is_dir()
    assert not Path("ran").exists()


def test_a_job_that_the_queue_refuses(corpus, tmp_path):
    (tmp_path / "tracecap.yaml").write_text(f"{CLUSTER}  queue: nowhere\n")
    said = finish(start("import-features", corpus / "features.tsv"), code=1)
    assert "invalid partition" in said.lower()


def submit(gpus, *arguments):
    """The job file as it stands, with a process for each GPU."""
    job_file = Path(__file__).parents[3] / "workflows/train.sbatch"
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    flags = ["--parsable", f"--gpus-per-node={gpus}", "--cpus-per-task=2", "--output=job.log"]
    command = ["sbatch", *flags, job_file, *made.TINY, *arguments]
    return subprocess.check_output(command, text=True, env=os.environ | {"PATH": path}).strip()


@pytest.mark.skipif(torch.cuda.is_available(), reason="this PyTorch can use a GPU")
def test_the_job_file_stops_if_torch_cannot_use_its_gpu(built):
    submit(1, "--store", built, "--steps=1")
    wait_until(lambda: not slurm.jobs())
    assert "was given a GPU (CUDA_VISIBLE_DEVICES=0)" in Path("job.log").read_text()
    assert not Path("run").exists()


def test_the_job_file_trains_and_saves_on_the_warning_signal(built, tmp_path):
    training = ["--store", built, "--steps=100000", "--set=train.log_every=1"]
    training += ["--set=train.checkpoint_every=100000", "--set=train.validate_every=100000"]
    job = submit(2, *training, "--set=train.device=cpu")
    wait_until(lambda: len(read_log(tmp_path / "run")) > 2 or not slurm.jobs())
    subprocess.run(["scancel", "--signal=TERM", job], check=True)
    wait_until(lambda: not slurm.jobs())
    said = (tmp_path / "job.log").read_text()
    assert "on 2 × cpu" in said, said
    assert Run.open(tmp_path / "run").last_progress().step == read_log(tmp_path / "run")[-1]["step"]
    assert tracecap("evaluate", "--no-meteor").stdout
