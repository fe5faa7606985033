"""What has been learnt from verdicts, and the way back from it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtWidgets import QDialog, QDialogButtonBox

from affreview.learning import learner
from affreview.scan import screeners
from affreview.ui.widgets import STRETCH, column, label, tick_box

if TYPE_CHECKING:
    from affreview.ui.explore.feature import Exploring

_ORDER = (
    "Verdicts change the order of likely misreads, and only while that order does better on "
    "conversations that it has not seen. Scores, flags and the order of risk stay as they are. "
    "The random sample, bulk tags and simulated conversations teach nothing."
)
_SCREENER = (
    "With a few hundred verdicts, the screener itself can be tuned: close the workspace and run "
    "“affreview train” on it in a terminal. Changing the screener scans every turn again."
)


class _State(NamedTuple):
    re_ranking: bool
    order: str
    has_tuned: bool
    tuned: bool
    screener: str


class LearningDialog(QDialog):
    def __init__(self, exploring: Exploring) -> None:
        super().__init__(exploring.page)
        self.setWindowTitle("Learning from verdicts")
        self._exploring, self._database, self._open = exploring, exploring.database, True
        self.re_ranking = tick_box("Let verdicts &re-rank the queue", ticked=False)
        self.tuned = tick_box("Scan with the &tuned screener", ticked=False)
        self.order, self.screener = label("Looking at the verdicts…", wrap=True), label(wrap=True)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        buttons.rejected.connect(self.reject)
        order = label("The queue's order", "heading"), self.re_ranking, self.order
        screener = label("The screener", "heading"), self.tuned, self.screener
        self.setLayout(
            column(
                column(*order, label(_ORDER, "muted", wrap=True)),
                column(*screener, label(_SCREENER, "muted", wrap=True)),
                STRETCH,
                buttons,
                margin=16,
                spacing=20,
            )
        )
        self.resize(560, 340)
        self.re_ranking.clicked.connect(self._switch_order)
        self.tuned.clicked.connect(self._switch_screener)
        for box in (self.re_ranking, self.tuned):
            box.setEnabled(False)
        self._apply(exploring.learn, exploring.reorder)

    def done(self, result: int) -> None:
        self._open = False
        super().done(result)

    def _switch_order(self, on: bool) -> None:
        exploring, database = self._exploring, self._database

        def switch() -> None:
            learner.switch(database, on=on)
            exploring.learn()

        self._apply(switch, exploring.reorder)

    def _switch_screener(self, tuned: bool) -> None:
        database = self._database
        self._apply(lambda: screeners.switch(database, tuned=tuned), self._exploring.page.jobs.scan)

    def _apply(self, change: Callable[[], object], then: Callable[[], object]) -> None:
        """On the learner's own thread, so that no round can undo a switch."""
        database = self._database

        def look() -> _State:
            order = learner.is_on(database), learner.describe(database)
            tuned = bool(screeners.adopted(database)), screeners.in_use(database).tuned
            return _State(*order, *tuned, screeners.describe(database))

        self._exploring.background.run(change, lambda _: then())
        self._exploring.background.run(look, self._show)

    def _show(self, state: _State) -> None:
        if not self._open:
            return
        if not self.re_ranking.isEnabled():
            self.re_ranking.setEnabled(True)
            self.re_ranking.setFocus()
        self.re_ranking.setChecked(state.re_ranking)
        self.order.setText(state.order)
        self.tuned.setEnabled(state.has_tuned)
        self.tuned.setChecked(state.tuned)
        self.screener.setText(state.screener)
