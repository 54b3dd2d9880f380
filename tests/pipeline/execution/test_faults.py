"""After any of these faults, a rerun gives the same contents as a clean run."""

import os
import random
import resource
import shutil
import signal
import subprocess
import time

import made
import psutil
import pyarrow.parquet as pq
import pytest
from made import as_json, contents, finish, stage, start, wait_until, written

from tracecap.store.shards import read_receipt


@pytest.fixture(scope="module")
def job(corpus, tmp_path_factory):
    """A build of 150 tasks, the store that it starts from, and what it should end as."""
    folder = tmp_path_factory.mktemp("job")
    for part in range(30):
        made.write_narratives(folder / f"part-{part}.jsonl", [2 * part, 2 * part + 1], each=20)
    command = ["build-supervision", f"--annotations=train={folder}/part-*.jsonl"]
    stage("import-features", corpus / "features.tsv", "--store", folder / "start")
    clean = shutil.copytree(folder / "start", folder / "clean")
    stage(*command, "--store", clean)
    return command, folder / "start", contents(clean)


@pytest.fixture
def build(job, tmp_path):
    shutil.copytree(job[1], tmp_path / "store")
    return job[0]


def after_shards(process, store, count):
    wait_until(
        lambda: process.poll() is not None or len(list(store.glob("shards/*/*.parquet"))) >= count
    )
    assert process.poll() is None, process.communicate()[0]


def assert_no_half_shards(store):
    """Whatever has a shard's name is whole, and what the manifest names passes its checksum."""
    for path in store.glob("shards/*/*.parquet"):
        pq.read_metadata(path)
    assert as_json("verify", "--store", store)["damaged"] == {}


def assert_a_rerun_mends(job, store):
    assert_no_half_shards(store)
    done = {path: when for path, when in written(store).items() if read_receipt(store, str(path))}
    stage(*job[0], "--store", store)
    assert contents(store) == job[2]
    assert done.items() <= written(store).items()
    assert not list(store.rglob("*.tmp"))


def workers_of(process):
    children = psutil.Process(process.pid).children()
    return [child for child in children if "spawn_main" in " ".join(child.cmdline())]


def test_killing_the_whole_command_at_random_moments(job, build, tmp_path):
    store, rng = tmp_path / "store", random.Random(0)
    for shards in (rng.randint(2, 25), rng.randint(40, 70), rng.randint(85, 110)):
        process = start(*build, "--workers=2")
        after_shards(process, store, shards)
        time.sleep(rng.uniform(0, 0.02))
        os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
        assert_no_half_shards(store)
    assert_a_rerun_mends(job, store)


def test_killing_workers_at_random_moments(job, build, tmp_path):
    store, rng = tmp_path / "store", random.Random(1)
    process = start(*build, "--workers=2")
    for shards in (rng.randint(2, 20), rng.randint(40, 80)):
        after_shards(process, store, shards)
        rng.choice(workers_of(process)).kill()
    finish(process)
    assert contents(store) == job[2]


def test_workers_do_not_outlive_a_killed_command(build, tmp_path):
    process = start(*build, "--workers=2")
    after_shards(process, tmp_path / "store", 5)
    workers = workers_of(process)
    process.kill()
    process.communicate(timeout=60)  # which ends when the last worker lets go of the pipe
    assert len(workers) == 2
    assert all(not w.is_running() or w.status() == psutil.STATUS_ZOMBIE for w in workers)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c(job, build, tmp_path, number):
    process = start(*build, "--workers=2")
    after_shards(process, tmp_path / "store", 40)
    os.killpg(process.pid, number)
    assert "Finished work is kept" in finish(process, code=130)
    assert_a_rerun_mends(job, tmp_path / "store")


def test_two_commands_at_once(job, build, tmp_path):
    store, first = tmp_path / "store", start(*build, "--workers=0")
    after_shards(first, store, 2)
    first.send_signal(signal.SIGSTOP)
    second = start(*build, "--workers=0")
    assert "Waiting for it to finish" in second.stdout.readline()
    assert as_json("status")["narratives"] == {}  # readers neither wait, nor see its work
    first.send_signal(signal.SIGCONT)
    finish(first)
    assert "Nothing to do" in finish(second)
    assert contents(store) == job[2]


def test_a_killed_extraction_keeps_its_finished_shards(detector, tmp_path):
    store, images = tmp_path / "store", made.write_photographs(tmp_path / "images", range(48))
    extract = ["extract-features", "--images", images, *detector]
    process = start(*extract, "--workers=1")
    wait_until(lambda: list(store.glob("shards/features/*/*.receipt")))
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    assert "Extracting 48" not in stage(*extract)
    stage(*extract, "--store=clean")
    assert contents(store) == contents(tmp_path / "clean")


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=400k", "none", disk]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk(job, small_disk):
    store = shutil.copytree(job[1], small_disk / "store")
    said = finish(start(*job[0], "--store", store, "--workers=2"), code=1)
    assert "No space left on device. Finished work is kept" in said
    subprocess.run(["mount", "-o", "remount,size=50m", small_disk], check=True)
    assert_a_rerun_mends(job, store)


def test_a_full_disk_under_features(small_disk, tmp_path):
    file = made.write_features(tmp_path / "wide.tsv", range(70), width=2048)
    command = ["import-features", file, "--store", small_disk / "store"]
    assert "No space left on device" in finish(start(*command, "--workers=0"), code=1)
    subprocess.run(["mount", "-o", "remount,size=50m", small_disk], check=True)
    stage(*command)
    stage("import-features", file)
    assert contents(small_disk / "store") == contents(tmp_path / "store")


def test_a_write_that_is_refused_midway(job, build, tmp_path):
    """The same as a full disk, for those who cannot mount one."""

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (12_000, 12_000))

    assert "Finished work is kept" in finish(start(*build, "--workers=0", preexec_fn=limit), code=1)
    assert_a_rerun_mends(job, tmp_path / "store")
