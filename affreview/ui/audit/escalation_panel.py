"""A conversation's escalations: why, for whom, by when, and what has been done."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QPlainTextEdit, QWidget

from affreview.errors import AffreviewError
from affreview.records import Place
from affreview.review import escalations
from affreview.review.inbox import Escalation, when
from affreview.ui.audit.dialogs import AssignDialog, CloseDialog
from affreview.ui.audit.lists import state
from affreview.ui.dialogs import present
from affreview.ui.widgets import Choice, column, label, panel, row

if TYPE_CHECKING:
    from affreview.ui.audit.desk import Desk


class EscalationPanel(QWidget):
    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk = desk
        self._all: Sequence[Escalation] = ()
        self.wanted: Escalation | None = None  # the one that was chosen in the inbox
        self._which = Choice("Escalation")
        self.headline = label(kind="title", wrap=True)
        self.terms = label(wrap=True)
        self.history = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.history.setAccessibleName("What has happened")
        self._assign = desk.page.commands.button("audit-assign", "Assign…")
        self._close = desk.page.commands.button("audit-close", "")
        self._settle = desk.page.commands.button("audit-settle", "Settle the verdict…")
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

    def show_all(self, found: Sequence[Escalation]) -> None:
        self._all = found
        self._which.offer((f"{state(e)} · {e.reasons[0]}", at) for at, e in enumerate(found))
        ids = [each.id for each in found]
        self._which.value = (
            ids.index(self.wanted.id) if self.wanted and self.wanted.id in ids else 0
        )
        self._which.setVisible(len(found) > 1)
        self._show()

    def assign(self) -> None:
        if (escalation := self.escalation) and not escalation.closing:
            desk = self._desk
            present(AssignDialog(desk, desk.page.session, escalation, desk.changed))

    def close_or_reopen(self) -> None:
        desk, escalation = self._desk, self.escalation
        if escalation and not escalation.closing:
            present(CloseDialog(desk, desk.page.session, escalation, desk.changed))
        elif escalation:
            try:
                escalations.reopen(desk.page.session, escalation)
                desk.changed("Opened again")
            except AffreviewError as error:
                desk.page.complain(error)

    def settle(self) -> None:
        from affreview.ui.teamwork.settle_dialog import ask_to_settle

        desk, each = self._desk, self.escalation
        if each and each.unsure and not each.closing and each.turns:
            desk.go_to_turn(each.turns[0])  # the lead may have read on from it
        ask_to_settle(desk.page, Place(desk.sheet.conversation.row, desk.turn.number))

    def _pick(self) -> None:
        self.wanted = self.escalation
        self._show()
        if self.wanted and self.wanted.place:
            self._desk.go_to_turn(self.wanted.place.turn)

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
        masker = self._desk.sheet.masker if self._desk.audit else self._desk.page.masker
        steps = (
            f"{when(step.time)} · {step.who}\n{step.what}\n{masker.text(step.note)}".strip()
            for step in each.history
        )
        self.history.setPlainText("\n\n".join(steps))
        self._assign.setEnabled(not each.closing)
        self._close.rename("Open again" if each.closing else "Close…")
        self._settle.setVisible(each.unsure and not each.closing)
