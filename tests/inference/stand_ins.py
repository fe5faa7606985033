"""A model hub on the loopback interface, and programs that answer as a GPU's tools do."""

import hashlib
import json
import os
import random
import sys
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

import pytest

MODEL = b"GGUF" + random.Random(0).randbytes(1_000_000)
SHA256 = hashlib.sha256(MODEL).hexdigest()
UNPINNED = "gemma-4-12b"


class Hub(ThreadingHTTPServer):
    """Serves one file under every name, through a redirect to storage as Hugging Face does."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.content, self.tag, self.status = MODEL, SHA256, None
        self.files = {}  # served under these names in its place, without a redirect
        self.earlier = {}  # the file at each earlier commit, newest first
        self.redirects = self.ranges = True
        self.cut_after = None  # bytes of each answer
        self.stall_at = None  # a place in the file, until `go_on` is set
        self.go_on = Event()
        self.asked, self.starts = [], []


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        hub = self.server
        size = len(content := hub.files.get(self.path.rpartition("/")[2], hub.content))
        hub.asked.append(self.path)
        if hub.status:
            return self._answer(hub.status, {})
        if self.path.endswith("/commits/main"):
            self._answer(200, {})
            return self.wfile.write(json.dumps([{"id": c} for c in ("new", *hub.earlier)]).encode())
        if old := hub.earlier.get(self.path.split("/")[-2]):
            tag = hashlib.sha256(old).hexdigest()
            self._answer(200, {"Content-Length": len(old), "ETag": f'"{tag}"'})
            return self.wfile.write(old if self.command == "GET" else b"")
        if hub.redirects and self.path != "/storage":
            linked = {"X-Linked-ETag": f'"{hub.tag}"', "X-Linked-Size": size}
            return self._answer(302, {"Location": "/storage", "Content-Length": 0, **linked})
        wanted = self.headers["Range"] if hub.ranges else None
        start = int(wanted.removeprefix("bytes=").rstrip("-")) if wanted else 0
        tag = "f" * 64 if hub.redirects else hub.tag
        self._answer(206 if wanted else 200, {"Content-Length": size - start, "ETag": f'"{tag}"'})
        if self.command == "GET":
            hub.starts.append(start)
            self._send(content[start:][: hub.cut_after], start)
        return None

    def _send(self, body, start):
        hub = self.server
        first = max(0, hub.stall_at - start) if hub.stall_at else len(body)
        with suppress(OSError):
            self.wfile.write(body[:first])
            if body[first:]:
                hub.go_on.wait(30)
                self.wfile.write(body[first:])

    def _answer(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def serving(monkeypatch):
    with Hub() as hub:
        Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        try:
            yield hub
        finally:
            hub.go_on.set()
            hub.shutdown()


def install(entry):
    entry.path.parent.mkdir(parents=True, exist_ok=True)
    entry.path.write_bytes(MODEL)
    return entry


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def gpu_tools(monkeypatch, folder, *, nvidia=None, vulkan=None, chip=None):
    """Put all three tools on PATH. One that is given no output fails, as without a driver."""
    if sys.platform == "win32":
        pytest.skip("the stand-in programs are shell scripts")
    for name, output in {"nvidia-smi": nvidia, "vulkaninfo": vulkan, "sysctl": chip}.items():
        body = f"cat <<'END'\n{output}\nEND" if output else "echo 'No driver, 0'; exit 9"
        (folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)


def vulkan_summary(*devices):
    return "Devices:\n========\n" + "".join(
        f"GPU{number}:\n\tvendorID           = 0x1002\n"
        f"\tdeviceType         = PHYSICAL_DEVICE_TYPE_{kind}\n"
        f"\tdeviceName         = {name}\n\tdriverName         = some driver\n"
        for number, (kind, name) in enumerate(devices)
    )
