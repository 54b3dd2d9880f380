import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants, hf_api


class Hub(ThreadingHTTPServer):
    """One model, owner/model, served as the Hugging Face Hub serves it."""

    commit = "c0" * 20

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files = {
            "config.json": b'{"model_type": "idefics3"}',
            "model.safetensors": bytes(range(250)) * 8000,
            "preprocessor_config.json": b'{"size": 512}',
            "tokenizer.json": b'{"model": {}}',
            "tokenizer_config.json": b'{"eos_token": "."}',
            "chat_template.jinja": b"{{ messages }}",
        }
        self.requests = []
        self.refusals = {}
        """For a file, the status and the hub's error code with which it is refused."""
        self.drops = {}
        """For a file, how many times the connection breaks halfway through it."""

    @property
    def fetched(self):
        return [
            path.split("/", 5)[5]
            for verb, path in self.requests
            if verb == "GET" and "/resolve/" in path
        ]


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        hub, path = self.server, self.path.partition("?")[0]
        hub.requests.append((self.command, path))
        parts = path.removeprefix("/api/models").split("/", 5)[1:]
        if parts[:2] != ["owner", "model"]:
            self.answer(401, {"X-Error-Code": "RepoNotFound"})
        elif parts[3:4] not in ([], ["main"], [hub.commit]):
            self.answer(404, {"X-Error-Code": "RevisionNotFound"})
        elif parts[2:3] == ["resolve"]:
            self.send_file(parts[4])
        elif parts[2:3] == ["tree"]:
            listing = [
                {"type": "file", "path": name, "size": len(data), "oid": etag(data)}
                for name, data in hub.files.items()
            ]
            self.answer(200, {}, json.dumps(listing).encode())
        else:
            self.answer(200, {}, json.dumps({"id": "owner/model", "sha": hub.commit}).encode())

    do_HEAD = do_GET

    def send_file(self, name):
        hub = self.server
        if name in hub.refusals:
            status, code = hub.refusals[name]
            return self.answer(status, {"X-Error-Code": code})
        data = hub.files[name]
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").split("-")[0])
        headers = {"X-Repo-Commit": hub.commit, "ETag": etag(data)}
        headers["Content-Range"] = f"bytes {start}-{len(data) - 1}/{len(data)}"
        dropped = self.command == "GET" and hub.drops.get(name, 0) > 0
        hub.drops[name] = hub.drops.get(name, 0) - dropped
        return self.answer(206 if start else 200, headers, data[start:], dropped)

    def answer(self, status, headers, body=b"", dropped=False):
        self.send_response(status)
        for key, value in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(key, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[: len(body) // 2] if dropped else body)


def etag(data):
    return hashlib.sha1(data).hexdigest()


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """The library reads its environment on import, so its constants are what must be changed."""
    with Hub() as server:
        url = f"http://127.0.0.1:{server.server_port}"
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(hf_api.api, "endpoint", url)
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
