"""The process that reads logs for a large import: `python -m affreview.importing.serve`.

It is sent the requests, each with its file's size. It answers again and again with a list of
packed chunks, each with the share of its file that had been read, and at last with None. An empty
chunk only reports progress.
"""

import gc
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from queue import Empty, Queue

import msgspec

from affreview.importing.chunks import Request, read
from affreview.inference.process import Parent

_CHUNKS_AHEAD = 8  # enough to carry on while the other process compresses what it has stored
_SMALL, _SMALL_FILES_AHEAD = 100_000, 200  # bytes; files
_HEARTBEAT = 0.1  # seconds

_Ready = tuple[float, bytes]


class _ReadAhead(threading.Thread):
    def __init__(self, files: Sequence[tuple[Request, int]]) -> None:
        super().__init__(daemon=True)
        self._files = files
        self._ready: Queue[_Ready] = Queue()
        self._share = 0.0

    def run(self) -> None:
        for request, size in self._files:
            if size > _SMALL:
                self._ready.join()  # so that if it exhausts the memory, no other file is lost
            self._ready.maxsize = _CHUNKS_AHEAD if size > _SMALL else _SMALL_FILES_AHEAD
            self._share = 0
            for chunk in read(request, self._advance):
                self._ready.put((self._share, msgspec.msgpack.encode(chunk)))

    def send_to(self, parent: Parent) -> None:
        self.start()
        while self.is_alive() or not self._ready.empty():
            ready = self._take_ready()
            parent.send(ready or [(self._share, b"")])
            for _ in ready:
                self._ready.task_done()

    def _take_ready(self) -> list[_Ready]:
        """Wait a little for a chunk. Small ones that are ready too go with it."""
        ready, size = list[_Ready](), 0
        with suppress(Empty):
            while size < _SMALL:
                ready.append(self._ready.get(block=not ready, timeout=_HEARTBEAT))
                size += len(ready[-1][1])
        return ready

    def _advance(self, share: float) -> None:
        self._share = share


if __name__ == "__main__":
    sys.setswitchinterval(0.0005)  # or each answer would wait long for the thread that reads
    gc.set_threshold(100_000)  # a chunk is many small objects, none of which is garbage yet
    parent = Parent(niceness=0)
    parent.serve("reader", lambda files: _ReadAhead(files).send_to(parent))
