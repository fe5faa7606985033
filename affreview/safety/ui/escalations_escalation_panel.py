"""A conversation's escalations: why, for whom, by when, and what has been done."""

from __future__ import annotations

from collections.abc import Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from affreview.errors import AffreviewError
from affreview.masking.masker import Masker
from affreview.safety import escalations
from affreview.safety.escalations_inbox import Escalation, when
from affreview.safety.ui.escalations import state
from affreview.safety.ui.escalations_dialogs import AssignDialog, CloseDialog
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.controls import Choice, column, label, panel, row
from affreview.widgets.dialogs import present


class EscalationPanel(QWidget):
    saved = Signal(str)  # what was done
    turn_wanted = Signal(int)

    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__()
        self._context, self._masker = context, context.masker
        self._all: Sequence[Escalation] = ()
        self.wanted: Escalation | None = None  # the one that was chosen in the inbox
        self._which = Choice("Escalation")
        self.headline = label(kind="title", wrap=True)
        self.terms = label(wrap=True)
        self.history = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.history.setAccessibleName("What has happened")
        self._assign = context.commands.button("audit-assign", "Assign…")
        self._close = context.commands.button("audit-close", "")
        self._settle = context.commands.button("audit-settle", "Settle the verdict…")
        self._details = panel(
            column(self.history, self._settle, row(self._assign, self._close)),
        )
        layout = column(self._which, self.headline, self.terms, self._details, None, margin=10)
        layout.setStretchFactor(self._details, 1000)
        self.setLayout(layout)
        self._which.activated.connect(self._pick)

    @property
    def escalation(self) -> Escalation | None:
        return self._all[self._which.value] if self._all else None

    def show_all(self, found: Sequence[Escalation], masker: Masker) -> None:
        self._all, self._masker = found, masker
        self._which.offer((f"{state(e)} · {e.reasons[0]}", at) for at, e in enumerate(found))
        ids = [each.id for each in found]
        self._which.value = (
            ids.index(self.wanted.id) if self.wanted and self.wanted.id in ids else 0
        )
        self._which.setVisible(len(found) > 1)
        self._show()

    def assign(self) -> None:
        if (escalation := self.escalation) and not escalation.closing:
            present(AssignDialog(self, self._context.session, escalation, self.saved.emit))

    def close_or_reopen(self) -> None:
        escalation = self.escalation
        if escalation and not escalation.closing:
            present(CloseDialog(self, self._context.session, escalation, self.saved.emit))
        elif escalation:
            try:
                escalations.reopen(self._context.session, escalation)
                self.saved.emit("Opened again")
            except AffreviewError as error:
                self._context.complain(error)

    def _pick(self) -> None:
        self.wanted = self.escalation
        self._show()
        if self.wanted and self.wanted.place:
            self.turn_wanted.emit(self.wanted.place.turn)

    def _show(self) -> None:
        each = self.escalation
        self._details.setVisible(bool(each))
        if not each:
            self.headline.setText("Not escalated")
            self.terms.setText("A rule, or a reviewer in the Review view, can escalate it.")
            return
        turns = ", ".join(map(str, each.turns[:12])) + "…" * (len(each.turns) > 12)
        self.headline.setText(state(each))
        self.terms.setText(
            f"Priority: {each.priority}\nOwner: {each.owner or 'no one yet'}\n"
            f"Due: {when(each.due)}\nTurns: {turns or 'none that are still here'}"
        )
        steps = (
            f"{when(step.time)} · {step.who}\n{step.what}\n{self._masker.text(step.note)}".strip()
            for step in each.history
        )
        self.history.setPlainText("\n\n".join(steps))
        self._assign.setEnabled(not each.closing)
        self._close.rename("Open again" if each.closing else "Close…")
        self._settle.setVisible(each.unsure and not each.closing)
