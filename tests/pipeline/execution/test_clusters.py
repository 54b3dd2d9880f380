"""Stages on a scheduler and workers that are processes of their own, on loopback."""

import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack

import psutil
import pytest
from made import contents, finish, stage, start, tracecap, wait_until

from tracecap.pipeline.execution.clusters import _local_cluster, connect
from tracecap.pipeline.execution.workers import Workers

LOOPBACK = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]


class Cluster(ExitStack):
    def __init__(self, folder):
        super().__init__()
        file = folder / "scheduler.json"
        self.scheduler = self.dask("scheduler", "--port=0", f"--scheduler-file={file}")
        wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def dask(self, *arguments, **environment):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        process = subprocess.Popen(command, env=os.environ | environment, stderr=subprocess.DEVNULL)
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def worker(self, **environment):
        return self.dask("worker", self.address, "--nthreads=2", "--no-nanny", **environment)


@pytest.fixture
def cluster(tmp_path):
    with Cluster(tmp_path) as started:
        yield started


@pytest.fixture
def importing(corpus, cluster):
    return ["import-features", corpus / "features.tsv", "--scheduler", cluster.address]


def before_python_starts(folder, code):
    (folder / "sitecustomize.py").write_text(code)
    return {"PYTHONPATH": str(folder)}


def test_an_existing_scheduler_gives_the_same_store(
    cluster, importing, annotations, built, tmp_path
):
    cluster.worker()
    tracecap(*importing)
    tracecap("build-supervision", *annotations, "--scheduler", cluster.address)
    assert contents(tmp_path / "store") == contents(built)
    assert cluster.scheduler.poll() is None


def test_workers_that_never_arrive(importing):
    assert "No Dask worker" in tracecap(*importing, "--worker-timeout=1", code=1).stderr


@pytest.mark.parametrize(
    ("code", "complaint"),
    [
        ("import sys; sys.modules['tracecap'] = None", "lacks a package"),
        ("import sys; sys.modules['h5py'] = None", "lacks a package: import of h5py"),
        ("import tracecap; tracecap.__version__ = '0.0.1'", "has tracecap 0.0.1"),
        (
            "import tracecap.store.writer as writer; writer.OWNER = 'elsewhere'",
            "cannot see the store",
        ),
    ],
)
def test_an_unfit_worker_is_named(cluster, importing, tmp_path, code, complaint):
    cluster.worker(**before_python_starts(tmp_path, code))
    said = tracecap(*importing, code=1).stderr
    assert f"The worker on {socket.gethostname()}" in said
    assert complaint in said


def test_a_scheduler_that_dies(cluster, importing):
    process = start(*importing, "--worker-timeout=5")
    assert process.stdout.read(10)  # the progress bar
    wait_until(lambda: psutil.Process(process.pid).net_connections())
    cluster.scheduler.kill()
    assert "Dask" in finish(process, code=1)


def test_no_scheduler_at_the_address(corpus):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        command = ["import-features", corpus / "features.tsv", "--scheduler", address]
        said = tracecap(*command, "--worker-timeout=1", code=1).stderr
    assert f"No Dask scheduler answers at {address}" in said


def test_a_local_cluster_listens_on_loopback_and_pins_a_worker_to_each_gpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    with connect(Workers(), for_detector=True) as client:
        client.wait_for_workers(2)
        processes = map(psutil.Process, [os.getpid(), *client.run(os.getpid).values()])
        sockets = [each for process in processes for each in process.net_connections()]
        pinned = client.run(os.getenv, "CUDA_VISIBLE_DEVICES")
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
    assert sorted(pinned.values()) == ["3", "5"]


def test_without_gpus_there_is_a_worker_for_each_core(monkeypatch):
    monkeypatch.setattr("tracecap.pipeline.execution.clusters.CPU_COUNT", 3)
    monkeypatch.setattr("tracecap.pipeline.execution.clusters.SpecCluster", dict)
    workers = _local_cluster(None, False, "scratch")["workers"]
    assert [worker["options"]["env"] for worker in workers.values()] == [{}, {}, {}]


@pytest.mark.parametrize("usable", [True, False])
def test_a_gpu_that_nobody_named_is_taken_only_if_torch_can_use_it(monkeypatch, tmp_path, usable):
    (program := tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho GPU-a")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr("tracecap.pipeline.execution.clusters._USES_CUDA", f"assert {usable}")
    monkeypatch.setattr("tracecap.pipeline.execution.clusters.SpecCluster", dict)
    first = _local_cluster(None, True, "scratch")["workers"][0]
    assert first["options"]["env"] == ({"CUDA_VISIBLE_DEVICES": "GPU-a"} if usable else {})


def test_a_misspelt_cluster_setting(corpus, tmp_path):
    (tmp_path / "tracecap.yaml").write_text("cluster: {kind: slurm, waltime: '1:00'}")
    said = tracecap("import-features", corpus / "features.tsv", code=1).stderr
    assert "Did you mean 'walltime'" in said
    assert "Shards written" in stage("import-features", corpus / "features.tsv")
