"""Fetching a model from a mirror that serves files by name and has no listing."""

import hashlib
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants, hf_hub_download

from components.common.errors import RollforgeError
from components.models.source import locate

COMMIT = "a" * 40
SMALL = dict.fromkeys(("config.json", "tokenizer.json", "merges.txt", "chat_template.jinja"), b"{}")
WHOLE = SMALL | {"model.safetensors": b"weights"}
INDEX = {"weight_map": {"a": "one.safetensors", "b": "two.safetensors", "c": "two.safetensors"}}
SHARDED = SMALL | {
    "model.safetensors.index.json": json.dumps(INDEX).encode(),
    "one.safetensors": b"1",
    "two.safetensors": b"2",
}


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        mirror = self.server
        mirror.requests.append(self.path)
        model, _, rest = self.path.partition("/resolve/")
        revision, _, file = rest.partition("/")
        known = model == "/org/model" and revision in ("main", COMMIT)
        body = mirror.files.get(file) if known else None
        self.send_response(403 if file in mirror.refused else 404 if body is None else 200)
        if body is not None or (known and mirror.names_errors):
            self.send_header("X-Repo-Commit", COMMIT)
        if body is not None:
            self.send_header("ETag", hashlib.sha1(body).hexdigest())
        elif mirror.names_errors:
            self.send_header("X-Error-Code", "EntryNotFound" if known else "RepoNotFound")
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD() or b"")

    def log_message(self, *_):
        pass


@pytest.fixture(params=["plain 404s", "the Hub's error codes"])
def mirror(request, tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.refused, server.requests = WHOLE, (), []
        server.names_errors = request.param != "plain 404s"
        url = f"http://127.0.0.1:{server.server_port}"
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def fetched():
    folder, commit = locate("org/model", None)
    assert commit == COMMIT
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize("files", [WHOLE, SHARDED])
def test_files_come_by_name_from_one_commit_and_a_repeat_makes_one_request(mirror, files):
    mirror.files = files | {"pytorch_model.bin": b"pickle"}
    assert fetched() == files
    assert all(COMMIT in path or path.endswith("/main/config.json") for path in mirror.requests)
    mirror.requests.clear()
    assert fetched() == files
    assert mirror.requests == ["/org/model/resolve/main/config.json"]


@pytest.mark.parametrize("missing", SHARDED)
def test_a_half_filled_cache_is_completed(mirror, missing):
    mirror.files = SHARDED
    for file in SHARDED.keys() - {missing}:
        hf_hub_download("org/model", file)
    assert fetched() == SHARDED
    (locate("org/model", None)[0] / missing).unlink()
    assert fetched() == SHARDED


@pytest.mark.parametrize("files", [WHOLE, SHARDED])
@pytest.mark.parametrize("how", ["offline mode", "the server is gone"])
def test_a_full_cache_needs_no_hub(mirror, monkeypatch, files, how):
    mirror.files = files
    for file in files:
        hf_hub_download("org/model", file)
    if how == "offline mode":
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    else:
        mirror.shutdown()
        mirror.server_close()
    assert fetched() == files


def test_weights_that_are_not_cached_are_not_called_pickled(mirror, monkeypatch):
    hf_hub_download("org/model", "config.json")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(RollforgeError, match="the Hugging Face Hub did not give it"):
        fetched()


def test_a_file_that_is_refused_is_not_taken_for_absent(mirror):
    mirror.refused = ("chat_template.jinja",)
    with pytest.raises(RollforgeError, match="the Hugging Face Hub did not give it"):
        fetched()
    mirror.refused = ()
    assert fetched() == WHOLE


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (SMALL | {"pytorch_model.bin": b"pickle"}, "no .safetensors weights; pickled ones"),
        ({"adapter_config.json": b"{}"}, "this is an adapter"),
        (WHOLE | {"adapter_config.json": b"{}"}, "this is an adapter"),
        ({}, "no such folder, and the Hugging Face Hub did not give it"),
    ],
)
def test_a_model_that_cannot_be_used_is_refused_with_the_cause(mirror, files, message):
    mirror.files = files
    with pytest.raises(RollforgeError, match=f"model.path=org/model: {message}"):
        fetched()


def test_locating_a_model_imports_no_torch():
    code = "import sys, components.models.source; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
