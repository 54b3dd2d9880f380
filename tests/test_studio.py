"""The studio's server and its command. test_studio_page.py has the page."""

import io
import json
import re
import shlex
import shutil
import signal
import socket
import struct
import subprocess
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import httpx
import made
import numpy as np
import pytest
from PIL import Image
from studios import MARKUP, app_of, jpeg, served

from tracecap import Captioner
from tracecap.demo.tour import studio_command
from tracecap.pipeline.readers.narratives import parse_narrative
from tracecap.store.reader import MANIFEST
from tracecap.studio import pictures
from tracecap.studio.guards import Gate

TRACES = made.narrative(3, 1)["traces"]
DETECT = Captioner.regions


@pytest.fixture
def connect():
    """A client of a new studio."""
    with ExitStack() as stack:

        def client(*arguments):
            address = stack.enter_context(served(app_of(*arguments)))
            return stack.enter_context(client_of(address))

        yield client


@pytest.fixture(scope="module")
def photos(pictured):
    with served(app_of(pictured / "traced", pictured / "store")) as at, client_of(at) as client:
        yield client


@pytest.fixture(scope="module")
def imported(steered, built):
    with served(app_of(steered, built)) as address, client_of(address) as client:
        yield client


@pytest.fixture
def detections():
    with mock.patch.object(Captioner, "regions", autospec=True, side_effect=DETECT) as spy:
        yield spy


def client_of(address):
    fresh = httpx.Limits(max_keepalive_connections=0)  # the server may be closing an idle one
    return httpx.Client(base_url=address, trust_env=False, timeout=120, limits=fresh)


def upload(client, content):
    return client.post("api/picture", content=content).raise_for_status().json()["picture"]


def ask(client, picture, traces=TRACES, **more):
    return client.post("api/caption", json={"picture": picture, "traces": traces, **more})


def record(client, picture, traces=TRACES, **more):
    return ask(client, picture, traces, **more).raise_for_status().json()["record"]


def refusal(response, status):
    assert response.status_code == status, response.text
    return response.json()["error"]


def test_the_record_is_a_narrative_with_the_times_as_drawn(imported):
    spoken = made.narrative(61, 1)
    saved = record(imported, "store:61", spoken["traces"])
    narrative = parse_narrative(json.dumps(saved | {"image_id": "61"}).encode())
    assert saved["traces"] == spoken["traces"]
    assert " ".join(narrative.utterances) == narrative.caption == spoken["caption"]
    assert (narrative.starts < narrative.ends).all()
    assert (narrative.ends[:-1] <= narrative.starts[1:]).all()


def test_a_larger_tau_is_terser(imported):
    traces = next(n for n in map(made.narrative, [61] * 9, range(9)) if n["caption"].count(".") > 2)
    full, terse = (record(imported, "store:61", traces["traces"], tau=tau) for tau in (0.4, 1.2))
    assert len(terse["caption"]) < len(full["caption"])


def test_regions_are_found_once_and_concurrent_requests_do_not_mix(connect, pictured, detections):
    client = connect(pictured / "traced")
    keys = [upload(client, jpeg(seed)) for seed in range(3)]
    requests = [(key, made.narrative(n)["traces"]) for n in range(4) for key in keys]
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(lambda request: ask(client, *request).json(), requests))
    assert upload(client, jpeg(0)) == keys[0]
    assert together == [ask(client, *request).json() for request in requests]
    assert len({json.dumps(reply["words"]) for reply in together}) == len(requests)
    assert detections.call_count == 3


def test_a_redraw_does_not_wait_for_another_photograph(photos, detections):
    known, began, go_on = upload(photos, jpeg(10)), threading.Event(), threading.Event()
    expected = record(photos, known)
    detections.side_effect = lambda *given: began.set() or (go_on.wait(60) and DETECT(*given))
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(record, photos, upload(photos, jpeg(11)))
        began.wait(60)
        assert record(photos, known) == expected
        assert not slow.done()
        go_on.set()


def test_a_stored_image_needs_no_detector_and_reads_as_its_file(photos, pictured, detections):
    stored = record(photos, "store:3")
    assert detections.call_count == 0
    file = pictured / "images" / "000000000003.jpg"
    assert record(photos, upload(photos, file.read_bytes())) == stored


@pytest.mark.parametrize("bound", [("CACHED_PICTURES", 2), ("CACHED_BYTES", 12_000)])
def test_the_cache_forgets_what_was_used_longest_ago(connect, pictured, monkeypatch, bound):
    monkeypatch.setattr(pictures, *bound)
    client = connect(pictured / "traced")
    first, second, third = (jpeg(seed, (8, 8)).ljust(4500, b"\0") for seed in range(3))
    keys = [upload(client, content) for content in (first, second, first, third)]
    shown = [client.get("api/picture", params={"picture": key}).status_code for key in keys]
    assert shown == [200, 410, 200, 200]
    assert "Open it again" in refusal(ask(client, keys[1]), 410)


@pytest.mark.parametrize("content", [b"", b"id,caption\n", b"<svg/>", jpeg(0)[:700]])
def test_what_is_no_image_is_refused(photos, content):
    assert "cannot be read as an image" in refusal(photos.post("api/picture", content=content), 415)


@pytest.mark.parametrize("side", [15_000, 100_000])
def test_too_many_pixels_are_refused_by_the_header(photos, side):
    def chunk(content):
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    png = b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT")
    assert "200,000,000 pixels" in refusal(photos.post("api/picture", content=png), 413)


@pytest.mark.parametrize("chunked", [False, True])
def test_the_size_limit_holds_with_and_without_a_length(photos, monkeypatch, chunked):
    def post(content):
        pieces = iter([content[:900], content[900:]])
        response = photos.post("api/picture", content=pieces if chunked else content)
        assert ("content-length" in response.request.headers) != chunked
        return response

    monkeypatch.setattr(pictures, "MAX_BYTES", len(jpeg(0)))
    assert post(jpeg(0)).status_code == 200
    assert "Save a smaller copy" in refusal(post(jpeg(0) + b"\0"), 413)


def point(t, x=0.5):
    return {"x": x, "y": 0.5, "t": t}


@pytest.mark.parametrize(
    ("changes", "status", "said"),
    [
        ({"traces": [[point(0)] * 20_001]}, 413, "too long"),
        ({"traces": [[point(0), point(301)]]}, 413, "too long"),
        ({"traces": [[]] * 1_000_000}, 413, "too long"),
        ({"traces": [[point(0), point(200)]], "tau": 0.1}, 400, "2,001 windows"),
        ({"traces": [[]]}, 400, "Draw on the picture"),
        ({"traces": [[point(0, x=320)]]}, 400, "traces[0][0].x"),
        ({"traces": "left"}, 400, "not a drawing"),
        ({"tau": 0}, 400, "positive"),
        ({"picture": "store:nowhere"}, 404, "no image"),
    ],
)
def test_bad_drawings(imported, changes, status, said):
    assert said in refusal(ask(imported, **{"picture": "store:61"} | changes), status)


def test_imported_features_cannot_read_a_new_photograph(imported):
    assert "imported features" in refusal(imported.post("api/picture", content=jpeg(0)), 400)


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


def test_a_moved_project_finds_its_photographs(connect, pictured, tmp_path):
    for name in ("store", "images"):
        shutil.copytree(pictured / name, tmp_path / name)
    (tmp_path / "images" / "000000000001.jpg").write_bytes(jpeg(0, (2400, 600)))
    client = connect(pictured / "traced", tmp_path / "store")
    shown = (client.get(f"api/picture?picture=store:1&thumbnail={n}").content for n in (0, 1))
    assert [Image.open(io.BytesIO(each)).size for each in shown] == [(1600, 400), (240, 60)]


def test_paging_and_searching(imported):
    def ids(**query):
        return [each["id"] for each in imported.get("api/images", params=query).json()["images"]]

    paged = [image for start in range(0, 84, 12) for image in ids(start=start)]
    assert sorted(map(int, paged)) == list(range(70))
    assert paged[:10] == ids(split="val") == [str(n) for n in range(60, 70)]
    assert ids(search="7") == ["7", "67", "17", "27", "37", "47", "57"]
    assert ids(search="COCO_val2014_000000000042.jpg") == ["42"]
    assert ids(search=".*") == ids(start=10**30) == []
    assert "start" in refusal(imported.get("api/images?start=-1"), 400)


def test_a_replay_shows_what_inspect_does(imported, built):
    shown = imported.get("api/narrative?image=5&annotator=1").json()
    stored = made.as_json("inspect", "--store", built, "--image-id=5", "--annotator-id=1")
    assert (shown["annotator"], shown["annotators"]) == (1, [0, 1])
    assert shown["t"] == [round(1000 * each["t"]) for each in made.narrative(5, 1)["traces"][0]]
    assert shown["windowSentences"] == stored["window_sentence"]
    assert np.allclose(shown["windows"], np.array(stored["windows"])[:, :4])
    assert [w["weights"] for w in shown["words"]] == [u["scores"] for u in stored["utterances"]]
    assert "only by 0, 1" in refusal(imported.get("api/narrative?image=5&annotator=9"), 400)


def test_a_replay_of_gradcam_targets(photos):
    shown = photos.get("api/narrative", params={"image": MARKUP}).json()
    targets = {word["text"]: sum(word["weights"]) for word in shown["words"] if word["weights"]}
    assert (shown["source"], targets) == ("gradcam", {" cat.": pytest.approx(1, abs=0.01)})


def test_a_store_of_other_features_can_be_browsed_but_not_captioned(connect, steered, pictured):
    client = connect(steered, pictured / "store")
    assert client.get("api/narrative?image=1").json()["words"]
    assert "was trained on the features imported-8" in refusal(ask(client, "store:1"), 400)


def test_a_store_without_narratives(connect, steered, corpus):
    made.stage("import-features", corpus / "features.tsv", "--store", "bare")
    client = connect(steered, Path("bare"))
    assert record(client, "store:3")["caption"] == made.narrative(3, 1)["caption"]
    assert "no narrative" in refusal(client.get("api/narrative?image=3"), 404)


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
