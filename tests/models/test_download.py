"""The download, against a stand-in for the hub on loopback."""

import hashlib
import json
import os
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from lown_cli.models.catalog import DEMO_FOLDER, PUBLISHED
from tests.support import charts, parse_jsonl, spawn, write_jsonl

REPO, REVISION = PUBLISHED["llada-v"].repo, PUBLISHED["llada-v"].revision
SHARD, INDEX = "model-00001-of-00001.safetensors", "model.safetensors.index.json"


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        prefix = f"/{REPO}/resolve/{REVISION}/"
        path = self.server.folder / self.path.removeprefix(prefix)
        found = self.path.startswith(prefix) and path.is_file()
        content = path.read_bytes() if found else b""
        if "/gated/" in self.path:
            self.send_response(403)
            self.send_header("X-Error-Code", "GatedRepo")
            self.end_headers()
            return
        self.send_response(200 if found else 404)
        self.send_header("X-Repo-Commit", REVISION)
        self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
        self.send_header("Content-Length", str(len(content)))
        if not found:
            self.send_header(
                "X-Error-Code", "EntryNotFound" if REPO in self.path else "RepoNotFound"
            )
        self.end_headers()
        if found and self.command == "GET":
            self.server.fetched.append(path.name)
            self.wfile.write(content)

    do_GET = do_HEAD

    def log_message(self, *_):
        pass


class Hub(ThreadingHTTPServer):
    def __init__(self, scratch):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder, self.fetched = shutil.copytree(DEMO_FOLDER, scratch / "repo"), []
        for name in ("pytorch_model.bin", "modeling_llada.py"):
            (self.folder / name).write_text("never to be fetched")
        self.input = write_jsonl(scratch / "in.jsonl", charts(1))
        self.environment = {
            key: value for key, value in os.environ.items() if not key.startswith("HF_")
        } | {
            "HF_ENDPOINT": f"http://127.0.0.1:{self.server_port}",
            "HF_HOME": str(scratch / "cache"),
            "HF_HUB_DISABLE_TELEMETRY": "1",
        }

    def edit(self, name, changes):
        path = self.folder / name
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))

    def stop(self):
        self.shutdown()
        self.server_close()

    def lown(self, *args, status=0):
        process = spawn(*args, env=self.environment)
        stdout, stderr = process.communicate()
        assert process.returncode == status, stderr
        assert "Traceback" not in stderr
        return stderr if status else stdout


@pytest.fixture
def hub(tmp_path):
    hub = Hub(tmp_path)
    threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
    yield hub
    hub.stop()


def test_the_pinned_revision_is_downloaded_once_and_then_works_offline(hub):
    def listed():
        return next(line for line in hub.lown("models").splitlines() if REPO in line).split()

    assert "no" in listed()
    [result] = parse_jsonl(hub.lown("answer", hub.input))
    assert result["input"]["reference"] in result["answer"]
    assert (result["settings"]["model"], result["settings"]["revision"]) == ("llada-v", REVISION)
    assert sorted(hub.fetched) == ["config.json", SHARD, INDEX, "tokenizer.json"]
    hub.stop()
    assert parse_jsonl(hub.lown("answer", hub.input))[0]["answer"] == result["answer"]
    assert "yes" in listed()


def test_a_model_in_one_file_works_offline(hub):
    (hub.folder / INDEX).unlink()
    (hub.folder / SHARD).rename(hub.folder / "model.safetensors")
    [online] = parse_jsonl(hub.lown("answer", hub.input))
    hub.stop()
    assert parse_jsonl(hub.lown("answer", hub.input))[0]["answer"] == online["answer"]


def test_a_gated_model_says_how_to_log_in(hub):
    assert "hf auth login" in hub.lown("answer", hub.input, "--model", "gated/model", status=2)


def test_no_network(hub):
    hub.stop()
    assert "Check the network" in hub.lown("answer", hub.input, status=2)


def test_an_unknown_repository(hub):
    assert "neither a folder nor a model" in hub.lown(
        "answer", hub.input, "--model", "no/such", status=2
    )


def test_a_missing_shard(hub):
    (hub.folder / SHARD).unlink()
    assert f"is missing {SHARD}" in hub.lown("answer", hub.input, status=2)


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("config.json", {"hidden_act": "gelu"}, "hidden_act"),
        (INDEX, {"metadata": {"total_size": 10**15}}, "Not enough memory"),
        (INDEX, {"weight_map": {"lm_head.weight": "pytorch_model.bin"}}, "not a safetensors file"),
    ],
)
def test_what_can_be_known_early_is_said_before_any_weights_are_fetched(
    hub, name, changes, message
):
    hub.edit(name, changes)
    assert message in hub.lown("answer", hub.input, status=2)
    assert all(name.endswith(".json") for name in hub.fetched)
