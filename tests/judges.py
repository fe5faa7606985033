"""Judges for tests: a real, tiny instruct model, and a server that says what it is told to."""

import json
import math
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import platformdirs
import pytest
from filelock import FileLock

from affreview.inference.exchange.convert import convert

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"

_CACHE = platformdirs.user_cache_path("affreview") / "tests"


def smol_gguf() -> Path:
    """SmolLM2-135M-Instruct in Q8_0, converted on first use. Skips where it cannot be had."""
    path = _CACHE / "SmolLM2-135M-Instruct.gguf"
    _CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            convert(smol_folder(), path.with_suffix(".part"), for_chat=True)
            path.with_suffix(".part").replace(path)
    return path


def smol_folder() -> Path:
    hub = pytest.importorskip("huggingface_hub")
    wanted = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]
    try:
        return Path(hub.snapshot_download(SMOL, allow_patterns=wanted))
    except OSError as error:
        pytest.skip(f"{SMOL} cannot be downloaded: {type(error).__name__}")


class Waits(threading.Event):
    """Notes each wait, and does not sit it out."""

    def __init__(self):
        super().__init__()
        self.seconds, self.said = [], []

    def wait(self, timeout=None):
        self.seconds.append(timeout)
        return self.is_set()


def completion(text="Yes", **shares):
    """A chat completion whose first token had these probabilities."""
    likeliest = [{"token": token, "logprob": math.log(p)} for token, p in shares.items() if p]
    logprobs = {"content": [{"token": text, "top_logprobs": likeliest}]} if shares else None
    return {"choices": [{"message": {"content": text}, "logprobs": logprobs}]}


@contextmanager
def scripted_server(answer):
    """The URL of an OpenAI-compatible server on loopback, whose P(yes) is `answer(prompt)`.

    If `answer` gives a text, the server writes that. If it gives None, the server fails.
    """

    def respond(path, _headers, body):
        if path == "/v1/models":
            return 200, {"data": [{"id": "scripted"}]}
        said = answer("\n".join(message["content"] for message in body["messages"]))
        if said is None:
            return 500, {"error": "scripted failure"}
        if isinstance(said, str):
            return 200, completion(said, Well=1)
        return 200, completion(Yes=float(said), No=1 - float(said))

    with loopback(respond) as url:
        yield f"{url}/v1"


@contextmanager
def loopback(respond, tls=None):
    """Serves `respond(path, headers, body)`, which gives a status, JSON and any (header, value).

    The path of a deletion starts with "DELETE ".
    """

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            path = f"DELETE {self.path}" if self.command == "DELETE" else self.path
            status, body, *headers = respond(path, self.headers, json.loads(sent or "null"))
            self.send_response(status)
            for header in headers:
                self.send_header(*header)
            with suppress(ConnectionError):  # the client may have given up
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

        do_GET = do_DELETE = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
            thread.join()
