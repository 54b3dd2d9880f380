"""`tracecap studio`, from its flags to Ctrl-C."""

import json
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import made
from studio_client import TRACES, ask, client_of, record, refusal

from tracecap.commands.studio import _browse
from tracecap.demo.tour import studio_command
from tracecap.studio.samples import SAMPLES


def test_a_busy_port(steered):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        said = made.tracecap("studio", "--run", steered, "--port", port, code=1).stderr
    assert f"Port {port} is in use" in said


def test_only_a_run_with_a_detector_can_do_without_its_store(steered, pictured, tmp_path):
    def start(run, *flags, code):
        copy = shutil.copytree(run, tmp_path / run.name, dirs_exist_ok=True)
        saved = json.loads((copy / "run.json").read_text())
        (copy / "run.json").write_text(json.dumps(saved | {"store": str(tmp_path / "gone")}))
        with mock.patch("tracecap.studio.server.serve"):
            return made.tracecap("studio", "--run", copy, "--port=0", *flags, code=code).stderr

    assert "Going on without" in start(pictured / "traced", code=0)
    assert "typo is not a store" in start(pictured / "traced", "--store=typo", code=1)
    assert "only the images of a store" in start(steered, code=1)


def test_the_command_that_the_demo_prints_serves_on_loopback_until_ctrl_c(steered, built, tmp_path):
    (folder := tmp_path / "it's a demo").mkdir()
    (folder / "run").symlink_to(steered)
    (folder / "store").symlink_to(built)
    with subprocess.Popen(
        [*shlex.split(studio_command(folder)), "--port=0"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as studio:
        try:
            [address] = re.findall(r"http://127\.0\.0\.1:\d+/", studio.stdout.readline())
            with client_of(address) as client:
                assert record(client, "store:3")["caption"] == made.narrative(3, 1)["caption"]
        finally:
            studio.send_signal(signal.SIGINT)
        assert made.finish(studio) == ""


@contextmanager
def started(*flags, **environment):
    """The command in a process of its own, and a client of it."""
    with made.start("studio", "--port=0", *flags, env=os.environ | environment) as studio:
        try:
            [address] = re.findall(r"http://127\.0\.0\.1:\d+/", studio.stdout.readline())
            with client_of(address) as client:
                yield studio, client
        finally:
            studio.send_signal(signal.SIGINT)
        made.finish(studio)


def test_a_pretrained_model_needs_no_run_and_no_store_and_opens_a_browser(tiny_vlm, vlm):
    (browser := Path("browser").absolute()).write_text('#!/bin/sh\necho "opened $1"\n')
    browser.chmod(0o755)
    with started("--model", tiny_vlm, "--open", BROWSER=str(browser)) as (studio, client):
        said = {studio.stdout.readline().strip() for _ in range(2)}
        assert said == {f"opened {client.base_url}", "The model is ready."}
        made.wait_until(lambda: client.get("api/model").json()["stage"] == "ready")
        key, sample = next(iter(SAMPLES.items()))
        assert record(client, key)["caption"] == vlm.caption(sample.path, TRACES).text


def test_ctrl_c_does_not_wait_for_the_model(tiny_vlm):
    # Python imports this at its start. A thread that is no daemon would hold up an orderly exit.
    Path("sitecustomize.py").write_text(
        "import threading, tracecap.files.hub as hub\n"
        "def fetch(files):\n"
        "    (download := threading.Thread(target=threading.Event().wait, daemon=False)).start()\n"
        "    download.join()\n"
        "hub.ModelFiles.fetch = fetch\n"
    )
    with started("--model", tiny_vlm, PYTHONPATH=str(Path.cwd())) as (_, client):
        assert "tracecap studio" in client.get("").text
        assert "not loaded yet" in refusal(ask(client, next(iter(SAMPLES))), 503)


def test_the_page_is_served_without_waiting_for_torch():
    modules = "sys, tracecap.studio.app, tracecap.api.backends.pretrained"
    check = f"import {modules}; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "False\n"


def test_a_model_that_does_not_load_says_so_and_loads_once_it_is_mended(tiny_vlm):
    weights = shutil.copytree(tiny_vlm, Path("model").absolute()) / "model.safetensors"
    weights.write_bytes(b"cut short")
    with started("--model", weights.parent) as (studio, client):
        error = made.wait_until(lambda: client.get("api/model").json().get("error"))
        assert error in studio.stdout.readline()
        shutil.copy(tiny_vlm / weights.name, weights)
        client.post("api/model")
        made.wait_until(lambda: client.get("api/model").json()["stage"] == "ready")


def test_an_unknown_model_ends_the_command():
    said = made.tracecap("studio", "--model=./no/such/model", "--port=0", code=1).stderr
    assert said.startswith("Error: There is no folder './no/such/model'.")


@mock.patch("tracecap.studio.loading.Loading.start", mock.Mock())
@mock.patch("tracecap.studio.server.serve", mock.Mock())
def test_a_model_does_without_a_store_that_only_the_settings_name(tiny_vlm):
    flags = ["studio", "--model", tiny_vlm, "--port=0"]
    assert "typo is not a store" in made.tracecap(*flags, "--store=typo", code=1).stderr
    Path("tracecap.yaml").write_text("store: later\n")
    assert "Going on without" in made.tracecap(*flags).stderr


def test_without_a_browser_it_says_to_open_the_address(monkeypatch, capsys):
    monkeypatch.setattr("webbrowser.open", lambda address: False)
    _browse("http://127.0.0.1:8642/")
    assert "Open http://127.0.0.1:8642/" in capsys.readouterr().err
