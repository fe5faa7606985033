"""The screener as a search uses it: loaded in the background, to read one short text at a time.

Nothing slow is imported here, so that a command can start it before it opens the workspace.
"""

from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from affreview.errors import ModelError
from affreview.inference import reading
from affreview.inference.worker import ScreenerWorker


class QueryReader:
    def __init__(self, folder: Path = reading.SHIPPED) -> None:
        self.folder = folder
        self._thread = ThreadPoolExecutor(1)
        # A GPU would take longer to wake than the processor takes to read one text.
        self._worker = ScreenerWorker(folder, gpu=False, short_probes=True)
        self._loading: Future[object] | None = None

    def start(self) -> None:
        """Begin to load the model, without waiting for it."""
        self._loading = self._loading or self._thread.submit(self._worker.__enter__)

    @property
    def is_ready(self) -> bool:
        return bool(self._loading and self._loading.done())

    def vector(self, text: str) -> bytes:
        [found] = self._thread.submit(self._worker.read, [reading.Exchange(text)]).result()
        if found is None:
            raise ModelError("The screener failed on these words. Try others.")
        return found.vector

    def close(self) -> None:
        self._worker.abandon()
        self._thread.shutdown()
        self._worker.close()
