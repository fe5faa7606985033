"""Assigning and closing an escalation, and signing a conversation off."""

from collections.abc import Callable
from datetime import datetime

from PySide6.QtCore import QDateTime, Qt, QTimeZone
from PySide6.QtWidgets import QDateTimeEdit, QFormLayout, QWidget

from affreview.safety import audit, escalations
from affreview.safety.audit import Audit
from affreview.safety.escalations_inbox import OUTCOMES, Escalation
from affreview.safety.rules import Priority
from affreview.widgets.controls import Choice, label, text_field
from affreview.widgets.dialogs import Form
from affreview.wording import counted
from affreview.workspace.session import ReviewSession

Saved = Callable[[str], object]

_WIDTH = 520


class AssignDialog(Form):
    def __init__(
        self, parent: QWidget, session: ReviewSession, escalation: Escalation, saved: Saved
    ) -> None:
        super().__init__(parent, "Assign the escalation")
        self._session, self._escalation, self._saved = session, escalation, saved
        self.owner = text_field("Owner", escalation.owner or session.reviewer)
        self.priority = Choice("Priority", ((each.capitalize(), each) for each in Priority))
        self.priority.value = escalation.priority
        self.due = QDateTimeEdit(calendarPopup=True, displayFormat="yyyy-MM-dd HH:mm 'UTC'")
        self.due.setAccessibleName("Due")
        self.due.setTimeZone(QTimeZone.utc())
        due = f"{escalation.due:%Y-%m-%dT%H:%M}Z"
        self.due.setDateTime(QDateTime.fromString(due, Qt.DateFormat.ISODate))
        form = QFormLayout()
        form.addRow("&Owner", self.owner)
        form.addRow("&Priority", self.priority)
        form.addRow("&Due", self.due)
        self.lay_out(form)
        self.setMinimumWidth(_WIDTH * 3 // 4)
        self.owner.selectAll()

    def submit(self) -> None:
        due = datetime.fromisoformat(self.due.dateTime().toString("yyyy-MM-ddTHH:mm"))
        terms = self.priority.value, self.owner.text(), due
        escalations.change(self._session, self._escalation, *terms)
        self._saved("Escalation assigned")


class CloseDialog(Form):
    def __init__(
        self, parent: QWidget, session: ReviewSession, escalation: Escalation, saved: Saved
    ) -> None:
        super().__init__(parent, "Close the escalation", "Close it")
        self._session, self._escalation, self._saved = session, escalation, saved
        outcomes = ((words, name) for name, words in OUTCOMES.items() if name != "settled")
        self.outcome = Choice("Outcome", [("Choose one", None), *outcomes])
        self.reason = text_field("Reason", hint="What was done, or why nothing was needed")
        form = QFormLayout()
        form.addRow("&Outcome", self.outcome)
        form.addRow("&Reason", self.reason)
        self.lay_out(form)
        self.setMinimumWidth(_WIDTH)

    def submit(self) -> None:
        escalations.close(self._session, self._escalation, self.outcome.value, self.reason.text())
        self._saved("Escalation closed")


class SignOffDialog(Form):
    def __init__(self, parent: QWidget, session: ReviewSession, seen: Audit, saved: Saved) -> None:
        super().__init__(parent, "Sign off", "Sign off")
        self._session, self._seen, self._saved = session, seen, saved
        self.note = text_field("Note", hint="A note, if you wish")
        words = (
            f"You, {session.reviewer}, confirm that you have read this conversation, its findings "
            "and its rubric answers. Any later change will show beside your name."
        )
        if waiting := sum(not each.closing for each in seen.escalations):
            words += f"\n\nStill open: {counted(waiting, 'escalation')}. Closing one is a change."
        self.lay_out(label(words, wrap=True), self.note)
        self.setMinimumWidth(_WIDTH)

    def submit(self) -> None:
        self._saved(audit.sign_off(self._session, self._seen, self.note.text()).description)
