"""The process that reads logs for a large import: `python -m affreview.importing.serve`.

It is sent the requests, each with its file's size. It answers again and again with the share of the
current file that has been read and, if one is ready soon, the next chunk; and at last with None.
"""

import gc
import sys
import threading
from collections.abc import Sequence
from queue import Empty, Queue

import msgspec

from affreview.importing.chunks import Request, read
from affreview.inference.process import Parent

_CHUNKS_AHEAD = 8  # enough to carry on while the other process compresses what it has stored
_SMALL, _SMALL_FILES_AHEAD = 100_000, 200  # bytes; files
_HEARTBEAT = 0.1  # seconds


class _ReadAhead(threading.Thread):
    def __init__(self, files: Sequence[tuple[Request, int]]) -> None:
        super().__init__(daemon=True)
        self._files = files
        self._ready: Queue[tuple[float, bytes]] = Queue()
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
            try:
                parent.send(self._ready.get(timeout=_HEARTBEAT))
                self._ready.task_done()
            except Empty:
                parent.send((self._share, b""))

    def _advance(self, share: float) -> None:
        self._share = share


if __name__ == "__main__":
    sys.setswitchinterval(0.0005)  # or each answer would wait long for the thread that reads
    gc.set_threshold(100_000)  # a chunk is many small objects, none of which is garbage yet
    parent = Parent(niceness=0)
    parent.serve("reader", lambda files: _ReadAhead(files).send_to(parent))
