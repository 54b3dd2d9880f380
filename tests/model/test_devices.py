"""A GPU that cannot be used, and how a process joins and leaves the others."""

from contextlib import suppress
from unittest import mock

import made
import pytest
import torch

from tracecap.errors import Stopped, TracecapError
from tracecap.model.config import TrainConfig
from tracecap.model.devices import Compute, joined_compute


@pytest.fixture(autouse=True)
def without_cuda(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)


@pytest.mark.parametrize(("built_for", "cause"), [(None, "CPUs only"), ("13.0", "CUDA 13.0")])
def test_a_gpu_that_was_given_is_never_left_idle(built, monkeypatch, built_for, cause):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2")
    monkeypatch.setattr(torch.version, "cuda", built_for)
    said = made.tracecap("train", "--store", built, *made.TINY, code=1).stderr
    assert "was given a GPU (CUDA_VISIBLE_DEVICES=2)" in said
    assert f"is built for {cause}" in said
    assert Compute.local("cpu").device.type == "cpu"


@pytest.mark.parametrize("visible", ["", "-1", "NoDevFiles"])
def test_a_job_without_a_gpu_takes_the_cpu(monkeypatch, visible):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert Compute.local().device.type == "cpu"


@pytest.fixture
def group(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    with mock.patch("tracecap.model.devices.dist") as dist:
        yield dist


@pytest.mark.parametrize(
    ("error", "together"), [(None, True), (Stopped("saved", 15), True), (MemoryError(), False)]
)
def test_only_ranks_that_end_together_take_the_group_down(group, error, together):
    with suppress(Stopped, MemoryError), joined_compute(TrainConfig()):
        if error:
            raise error
    assert group.destroy_process_group.called == together


def test_nodes_that_cannot_reach_each_other_are_told_the_setting(group):
    group.init_process_group.side_effect = RuntimeError("Gloo connectFullMesh failed with ...")
    with pytest.raises(TracecapError, match="Set GLOO_SOCKET_IFNAME"):
        joined_compute(TrainConfig()).__enter__()
