import resource
from types import SimpleNamespace

import psutil
import pytest

from tracecap.errors import TracecapError
from tracecap.files import memory
from tracecap.files.memory import require_memory

GB = 10**9


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch):
    """It has 8 GB free, and is in no control group."""
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=8 * GB))
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "MEMBERSHIP", tmp_path / "membership")


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")


def test_the_machine_has_what_it_has():
    require_memory(8 * GB, "The model")
    with pytest.raises(TracecapError, match=r"The model needs about 9 GB .* 8 GB is free on this"):
        require_memory(9 * GB, "The model")


VERSION_1 = {
    "membership": "5:cpu,cpuacct:/\n4:memory:/docker/abc",
    "memory/memory.limit_in_bytes": 4 * GB,
    "memory/memory.usage_in_bytes": 3 * GB,
    "memory/memory.stat": f"active_file 0\ntotal_active_file {GB}\ntotal_inactive_file {GB}",
}
VERSION_2 = {
    "membership": "0::/job/step",
    "job/memory.max": 4 * GB,
    "job/memory.current": 3 * GB,
    "job/memory.stat": f"anon {GB}\nactive_file {GB}\ninactive_file {GB}",
    "job/step/memory.max": "max",
    "job/step/memory.current": GB,
    "job/step/memory.stat": f"anon {GB}",
}


@pytest.mark.parametrize("files", [VERSION_1, VERSION_2])
def test_a_limit_above_the_process_counts_and_cached_files_do_not(files, tmp_path):
    write(tmp_path, files)
    require_memory(3 * GB, "The model")
    with pytest.raises(TracecapError, match="3 GB is free in this container or job"):
        require_memory(3 * GB + 1, "The model")


def test_a_limit_on_the_address_space_counts(monkeypatch):
    limit = psutil.Process().memory_info().vms + 2 * GB
    monkeypatch.setattr(resource, "getrlimit", lambda kind: (limit, limit))
    require_memory(GB, "The model")
    with pytest.raises(TracecapError, match="ulimit -v"):
        require_memory(3 * GB, "The model")
