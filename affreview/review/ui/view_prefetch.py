"""Loading the next conversation while the reviewer is still reading this one."""

from functools import partial

from PySide6.QtCore import Qt, QTimer

from affreview.widgets import markdown
from affreview.widgets.jobs_background import AFTER_PAINTING_MS, Background
from affreview.workspace.database import Database
from affreview.workspace.view_model import ConversationViewModel
from affreview.workspace.view_model_showing import Showing


class Prefetcher:
    """Holds one sheet at most. Review work goes to the current sheet, so this one stays fresh."""

    def __init__(self, database: Database, background: Background) -> None:
        self._database = database
        self._background = background  # its own, so that it never waits behind a list
        self._expected: tuple[int, Showing] | None = None
        self._ready: ConversationViewModel | None = None
        self._waiting = QTimer(background, singleShot=True, interval=AFTER_PAINTING_MS)
        self._waiting.timeout.connect(self._start)
        # Or the first key to meet Markdown would wait for its parser to load.
        self._waiting.timeout.connect(
            lambda: self._background.run(markdown.parser), Qt.ConnectionType.SingleShotConnection
        )

    def expect(self, row: int | None, showing: Showing) -> None:
        if row is not None and (wanted := (row, showing.of(row))) != self._expected:
            self._expected, self._ready = wanted, None
            self._background.forget(self)
            self._waiting.start()

    def take(self, row: int, showing: Showing) -> ConversationViewModel:
        ready = self._ready if (row, showing.of(row)) == self._expected else None
        self.drop()
        return ready or self.load(row, showing)

    def load(self, row: int, showing: Showing) -> ConversationViewModel:
        return showing.dressed(ConversationViewModel.load(self._database, row))

    def drop(self) -> None:
        self._expected = self._ready = None
        self._background.forget(self)

    def _start(self) -> None:
        if self._expected:
            self._background.run(partial(self.load, *self._expected), self._arrived, key=self)

    def _arrived(self, sheet: ConversationViewModel) -> None:
        self._ready = sheet
