"""Who may ask the studio, and for which files."""

import json
import shutil
import socket

import pytest
from studio_client import record, refusal
from studios import jpeg

from tracecap.store.reader import MANIFEST
from tracecap.studio.guards import Gate


@pytest.mark.parametrize("route", ["", "main.js", "api/about", "api/picture?picture=store:1"])
def test_foreign_hosts_and_origins_are_refused_everywhere(photos, route):
    own = str(photos.base_url).rstrip("/")
    answer = photos.get(route, headers={"Origin": own})
    assert answer.status_code == 200
    assert "default-src 'none'" in answer.headers["content-security-policy"]
    assert "host name" in refusal(photos.get(route, headers={"Host": "other.example"}), 403)
    for origin in ("http://other.example", "null", "http://127.0.0.1:1", f"{own}.example"):
        assert "own page" in refusal(photos.post(route, headers={"Origin": origin}), 403)


@pytest.mark.parametrize(
    ("listening", "host", "allowed"),
    [
        ("127.0.0.1", "localhost:9000", True),
        ("127.0.0.1", "[::1]:8642", True),
        ("127.0.0.1", "", False),
        ("127.0.0.1", "localhost.example", False),
        ("127.0.0.1", "other.example@localhost", False),
        ("127.0.0.1", "192.0.2.7:8642", False),
        ("0.0.0.0", "192.0.2.7:8642", True),
        ("0.0.0.0", socket.gethostname(), True),
        ("0.0.0.0", "other.example", False),
        ("Lab.example", "lab.EXAMPLE:8642", True),
    ],
)
def test_the_names_that_it_answers_to(listening, host, allowed):
    assert (Gate(None, listening)._objection({"host": host}) is None) == allowed


@pytest.mark.parametrize(
    "route",
    [
        "%2e%2e/app.py",
        "..%2fapp.py",
        "docs",
        "api/picture?picture=store:../outside.jpg",
        "api/picture?picture=store:{pictured}/outside.jpg",
        "api/picture?picture={pictured}/outside.jpg",
    ],
)
def test_no_request_names_a_file(photos, pictured, route):
    (pictured / "outside.jpg").write_bytes(jpeg(0))
    assert photos.get(route.format(pictured=pictured)).status_code in (404, 410)


def test_a_photograph_outside_the_stores_folders_is_not_read(connect, pictured, tmp_path):
    store = shutil.copytree(pictured / "store", tmp_path / "store")
    manifest = json.loads((store / MANIFEST).read_text())
    manifest["features"][0]["folders"] = [str(tmp_path / "elsewhere")]
    (store / MANIFEST).write_text(json.dumps(manifest))
    client = connect(pictured / "traced", store)
    assert "no photograph" in refusal(client.get("api/picture?picture=store:1"), 404)
    assert record(client, "store:1")["caption"]
