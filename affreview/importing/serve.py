"""The process that reads a large log: `python -m affreview.importing.serve`.

It is sent one request again and again. Each answer is the share of the file that has been read,
and the next chunk, packed, if one is ready soon. The answer is None once the reading has failed.
"""

import gc
import sys
import threading
from functools import cache
from queue import Empty, Queue

import msgspec

from affreview.importing.chunks import Request, read
from affreview.inference.process import Parent

_CHUNKS_AHEAD = 8  # enough to carry on while the other process compresses what it has stored
_HEARTBEAT = 0.1  # seconds


class _ReadAhead(threading.Thread):
    def __init__(self, request: Request) -> None:
        super().__init__(daemon=True)
        self._request = request
        self._ready: Queue[tuple[float, bytes]] = Queue(_CHUNKS_AHEAD)
        self._share = 0.0
        self.start()

    def run(self) -> None:
        for chunk in read(self._request, self._advance):
            self._ready.put((self._share, msgspec.msgpack.encode(chunk)))

    def answer(self) -> tuple[float, bytes] | None:
        was_reading = self.is_alive()
        try:
            return self._ready.get(timeout=_HEARTBEAT)
        except Empty:
            return (self._share, b"") if was_reading else None

    def _advance(self, share: float) -> None:
        self._share = share


if __name__ == "__main__":
    sys.setswitchinterval(0.0005)  # or each answer would wait long for the thread that reads
    gc.set_threshold(100_000)  # a chunk is many small objects, none of which is garbage yet
    reader_for = cache(_ReadAhead)
    Parent(niceness=0).serve("reader", lambda request: reader_for(request).answer())
