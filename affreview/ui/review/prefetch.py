"""Loading the next conversation while the reviewer is still reading this one."""

from PySide6.QtCore import QObject, QTimer

from affreview.review.sheet import Sheet
from affreview.ui.background import Background
from affreview.workspace.database import Database

_AFTER_PAINTING_MS = 50  # a second thread would slow the turn that is being drawn


class Prefetcher:
    """Holds one sheet at most. Work is only ever done on the sheet in hand, so it stays fresh."""

    def __init__(self, database: Database, parent: QObject) -> None:
        self._database = database
        self._background = Background(parent)  # of its own, so as never to wait behind a list
        self._expected: int | None = None
        self._ready: Sheet | None = None
        self._waiting = QTimer(parent, singleShot=True, interval=_AFTER_PAINTING_MS)
        self._waiting.timeout.connect(self._load)

    def expect(self, row: int | None) -> None:
        if row is not None and row != self._expected:
            self._expected, self._ready = row, None
            self._background.forget(self)
            self._waiting.start()

    def take(self, row: int) -> Sheet:
        ready = self._ready if row == self._expected else None
        self.drop()
        return ready or Sheet.load(self._database, row)

    def drop(self) -> None:
        self._expected = self._ready = None
        self._background.forget(self)

    def close(self) -> None:
        self._background.close()

    def _load(self) -> None:
        if (row := self._expected) is not None:
            self._background.run(lambda: Sheet.load(self._database, row), self._arrived, key=self)

    def _arrived(self, sheet: Sheet) -> None:
        self._ready = sheet
