"""The cases that wait for the lead, and those that have been settled."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QStackedWidget, QTreeWidgetItem, QWidget

from affreview.teamwork.adjudication import WAITING, Case, State
from affreview.teamwork.ui.case_panel import CasePanel
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.controls import Choice, column, label, panel, plain_table, row

_MARKS = {
    State.DISPUTED: "≠ Differ",
    State.UNSURE: "? Unsure",
    State.REOPENED: "↻ Reopened",
    State.SETTLED: "✓ Settled",
}
_NONE_WAITING = (
    "Nothing waits to be settled.\n"
    "Turns and rubric questions appear here when reviewers differ on them, or are unsure."
)
_NONE_SETTLED = "Nothing has been settled yet. Choose “To settle” to see what waits."


class Disagreements(QWidget):
    changed = Signal()

    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__()
        self._context = context
        self._cases: dict[str, Case] = {}  # by subject
        self._listed: list[str] = []
        self.which = Choice("Show", [("To settle", WAITING), ("Settled", {State.SETTLED})])
        self.which.currentIndexChanged.connect(self._list)
        self.table = plain_table("Cases", {"Status": 104, "What": 100})
        self.table.setUniformRowHeights(True)
        self.table.currentItemChanged.connect(self._show_current)
        self.panel = CasePanel(context)
        self.panel.home = self.table
        steps = {"next": partial(self._step, 1), "previous": partial(self._step, -1)}
        self.panel.listen([self.table], steps)
        self.panel.saved.connect(self._saved)
        self._empty = label(kind="muted", wrap=True)
        self._empty.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._stack = QStackedWidget()
        self._stack.addWidget(self._empty)
        self._stack.addWidget(self.panel)
        side = panel(column(self.which, self.table, margin=12))
        side.setFixedWidth(310)
        self.setLayout(row(side, self._stack, spacing=0))
        self.setFocusProxy(self.table)

    @property
    def waiting(self) -> int:
        return sum(case.state in WAITING for case in self._cases.values())

    def show_cases(self, cases: Sequence[Case]) -> None:
        self._cases = {case.subject: case for case in cases}
        self._list()

    def _list(self) -> None:
        shown = self.panel.case and self.panel.case.subject
        wanted = self.which.value
        self._listed = [subject for subject, case in self._cases.items() if case.state in wanted]
        self.table.blockSignals(True)
        self.table.clear()
        self.table.addTopLevelItems([QTreeWidgetItem(self._line(each)) for each in self._listed])
        self.table.blockSignals(False)
        self._empty.setText(_NONE_WAITING if wanted is WAITING else _NONE_SETTLED)
        if self._listed:
            self._go_to(self._listed.index(shown) if shown in self._listed else 0)
        else:
            self._show_current()

    def _line(self, subject: str) -> list[str]:
        case = self._cases[subject]
        what = f"Turn {case.turn.number}" if case.turn else "Whole"
        what = case.question.title if case.question else what
        conversation = self._context.masker.pseudonym(case.conversation.label)
        return [_MARKS.get(case.state, "= Agreed"), f"{what} · {conversation}"]

    @property
    def _at(self) -> int:
        return self.table.currentIndex().row()

    def _go_to(self, index: int) -> None:
        self.table.setCurrentIndex(self.table.model().index(index, 0))

    def _step(self, by: int) -> None:
        self._go_to(min(max(self._at + by, 0), len(self._listed) - 1))

    def _show_current(self) -> None:
        if self._at < 0:
            self.panel.case = None
            self._stack.setCurrentWidget(self._empty)
        else:
            self._stack.setCurrentWidget(self.panel)
            self.panel.show_case(self._cases[self._listed[self._at]])

    def _saved(self, case: Case) -> None:
        """Its line stays until the list is drawn again, so that K goes back to it."""
        self._cases[case.subject] = case
        if item := self.table.currentItem():
            item.setText(0, self._line(case.subject)[0])
        onward = [*range(self._at, len(self._listed)), *range(self._at)]
        waiting = (at for at in onward if self._cases[self._listed[at]].state in WAITING)
        if (following := next(waiting, self._at)) != self._at:
            self._go_to(following)
        else:
            self._show_current()
        self.changed.emit()
