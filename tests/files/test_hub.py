import contextvars
import errno
import json
import os
import shutil
import socket
import subprocess
import sys
from types import SimpleNamespace

import pytest
from huggingface_hub import constants, file_download, hf_api, hf_hub_download

from tracecap.errors import TracecapError
from tracecap.files.hub import ONE_FILE, find_model, on_progress

NAME = "owner/model"
WEIGHTS = "model.safetensors"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def fetch(model, progress):
    (context := contextvars.copy_context()).run(on_progress.set, progress)
    return context.run(model.fetch)


def in_shards(files):
    shards = {"model-1.safetensors": b"a" * 300, "model-2.safetensors": b"b" * 200}
    index = {"weight_map": dict(zip("ab", shards, strict=True))}
    del files[WEIGHTS]
    files |= shards | {"model.safetensors.index.json": json.dumps(index).encode()}


def as_folder(files, folder):
    folder.mkdir()
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return folder


def test_the_first_download_says_its_size_and_shows_progress(hub, capsys):
    model, steps = find_model(NAME), []
    total = sum(len(data) for name, data in hub.files.items() if name != "config.json")
    assert (model.revision, model.weight_bytes, model.missing_bytes) == (hub.commit, 2e6, total)
    assert model.config == {"model_type": "idefics3"}
    assert hub.fetched == ["config.json"]

    assert contents(fetch(model, lambda *step: steps.append(step))) == hub.files
    assert model.missing_bytes == 0
    assert steps == sorted(steps) and (steps[0], steps[-1]) == ((0, total), (total, total))
    out, err = capsys.readouterr()
    assert out == "" and "Downloading owner/model (2 MB)" in err and "100%" in err


def test_only_what_transformers_loads_is_fetched(hub):
    wanted = dict(hub.files)
    others = "onnx/model.onnx onnx/config.json pytorch_model.bin pytorch_model.bin.index.json"
    for name in f"{others} modeling.py README.md consolidated.safetensors".split():
        hub.files[name] = name.encode()
    assert contents(find_model(NAME).fetch()) == wanted


@pytest.mark.parametrize("pinned", [False, True])
@pytest.mark.parametrize("offline", [False, True])
def test_a_later_run_asks_nothing_and_says_nothing(hub, pinned, offline, monkeypatch, capsys):
    revision = hub.commit if pinned else None
    folder = find_model(NAME, revision).fetch()
    hub.requests.clear(), capsys.readouterr()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", offline)
    model = find_model(NAME, revision)
    assert (model.fetch(), model.revision, model.weight_bytes) == (folder, hub.commit, 2e6)
    assert hub.requests == [] and capsys.readouterr().err == ""


def test_a_cache_that_another_program_filled_is_whole(hub):
    for name in hub.files:
        hf_hub_download(NAME, name)
    hub.files["merges.txt"] = b"never read, as there is a tokenizer.json"
    hub.requests.clear()
    assert find_model(NAME, hub.commit).missing_bytes == 0 and hub.requests == []


@pytest.mark.parametrize("there", [[], [WEIGHTS]])
@pytest.mark.parametrize("lost", ["chat_template.jinja", "tokenizer_config.json"])
def test_a_download_that_was_cut_short_goes_on(hub, there, lost):
    for name in there:
        hf_hub_download(NAME, name)
    hub.refusals[lost] = (400, "")
    with pytest.raises(TracecapError, match="Could not download owner/model"):
        find_model(NAME).fetch()
    hub.refusals.clear()
    assert contents(find_model(NAME).fetch()) == hub.files
    assert sorted(hub.fetched) == sorted(hub.files)


def test_a_dropped_connection_is_taken_up_again_quietly(hub, monkeypatch, caplog):
    monkeypatch.setattr(constants, "DOWNLOAD_CHUNK_SIZE", 100_000)
    hub.drops[WEIGHTS], steps = 1, []
    assert contents(fetch(find_model(NAME), lambda done, _: steps.append(done))) == hub.files
    assert hub.fetched.count(WEIGHTS) == 2 and len(set(steps)) > 20
    assert "resume" not in caplog.text


def test_half_of_the_weights_are_not_taken_for_all(hub, monkeypatch):
    monkeypatch.setattr(file_download, "time", SimpleNamespace(sleep=lambda seconds: None))
    hub.drops[WEIGHTS] = 99
    with pytest.raises(TracecapError, match="Check the network and try again"):
        find_model(NAME).fetch()
    assert find_model(NAME).missing_bytes == 2e6


def test_a_model_in_shards_needs_every_one(hub):
    in_shards(hub.files)
    folder = find_model(NAME).fetch()
    assert contents(folder) == hub.files
    (folder / "model-2.safetensors").unlink()
    model = find_model(NAME)
    assert (model.weight_bytes, model.missing_bytes) == (500, 200)


def test_a_name_that_the_hub_refuses(hub):
    with pytest.raises(TracecapError, match="owner/other is neither a folder nor a model"):
        find_model("owner/other")
    with pytest.raises(TracecapError, match="owner/model at v2 is neither"):
        find_model(NAME, "v2")
    hub.refusals["config.json"] = (403, "GatedRepo")
    with pytest.raises(TracecapError, match="A private or gated model needs access"):
        find_model(NAME)


@pytest.mark.parametrize("lacking", ["config.json", WEIGHTS])
def test_a_model_without_a_config_or_safetensors(hub, lacking, tmp_path):
    hub.files["pytorch_model.bin"] = hub.files.pop(lacking)
    for name in (NAME, as_folder(hub.files, tmp_path / "mine")):
        with pytest.raises(TracecapError, match=f"{name} has no {lacking}"):
            find_model(name)


@pytest.mark.parametrize("weights", ONE_FILE)
def test_a_backbone_needs_no_processor_and_may_be_in_the_older_form(hub, weights):
    hub.files = {"config.json": b"{}", "pytorch_model.bin": b"old", weights: b"wanted"}
    first = find_model(NAME, needs=(), forms=ONE_FILE)
    assert contents(first.fetch()) == {"config.json": b"{}", weights: b"wanted"}
    hub.requests.clear()
    assert find_model(NAME, needs=(), forms=ONE_FILE).weights == [first.folder / weights]
    assert hub.requests == []


def test_no_network_is_one_message_from_a_process_without_torch(tmp_path):
    script = """
import sys
from tracecap.files.hub import TracecapError, find_model
try:
    find_model("owner/model")
except TracecapError as error:
    print(error, "torch" in sys.modules)
"""
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        settings = {"HF_ENDPOINT": url, "HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "0"}
        done = subprocess.run(
            [sys.executable, "-c", script],
            env=os.environ | settings,
            capture_output=True,
            text=True,
        )
    assert done.stdout.startswith(f"Could not download owner/model from {url} (")
    assert done.stdout.endswith("False\n") and done.stderr == ""


def test_a_hub_that_never_answers_is_given_up(hub, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        monkeypatch.setattr(hf_api.api, "endpoint", f"http://127.0.0.1:{mute.getsockname()[1]}")
        monkeypatch.setattr("tracecap.files.hub.PATIENCE", 0.1)
        with pytest.raises(TracecapError, match="timed out"):
            find_model(NAME)


def test_offline_mode_is_named_as_the_cause(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(TracecapError, match="HF_HUB_OFFLINE"):
        find_model(NAME)


def test_a_disk_without_room_is_found_before_the_download(hub, monkeypatch):
    model = find_model(NAME)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1_000_000))
    with pytest.raises(TracecapError, match=r"Cannot keep .* needs 2 MB, and 1 MB is free"):
        model.fetch()
    assert hub.fetched == ["config.json"]


def test_a_disk_that_fills_during_the_download(hub, monkeypatch):
    def fill(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    model = find_model(NAME)
    monkeypatch.setattr(file_download, "http_get", fill)
    with pytest.raises(TracecapError, match=r"Cannot keep .* No space left on device"):
        model.fetch()


def test_a_cache_that_cannot_be_written(hub, tmp_path):
    (tmp_path / "cache").write_text("a file")
    with pytest.raises(TracecapError, match="Set HF_HOME to a folder that you can write to"):
        find_model(NAME)


def test_a_folder_is_used_as_it_is(hub, tmp_path):
    in_shards(hub.files)
    folder = as_folder(hub.files, tmp_path / "mine")
    model = find_model(folder)
    assert (model.fetch(), model.revision, model.weight_bytes) == (folder, None, 500)
    assert hub.requests == []

    (folder / "config.json").write_text("{")
    with pytest.raises(TracecapError, match=r"Cannot read .*config\.json"):
        assert find_model(folder).config
    (folder / "model-2.safetensors").unlink()
    with pytest.raises(TracecapError, match=r"has no model-2\.safetensors"):
        find_model(folder)
    with pytest.raises(TracecapError, match="is a file"):
        find_model(folder / "config.json")


@pytest.mark.parametrize("path", ["./gone", "/no/such/folder", "~/no-such-model", "a b", ""])
def test_a_path_that_is_not_there_is_not_sought_on_the_hub(hub, path):
    with pytest.raises(TracecapError, match="There is no folder"):
        find_model(path)
    assert hub.requests == []
