"""The inbox and other lists to audit, a conversation's escalations, and acting on them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QDateTime, QSignalBlocker, Qt, QTimeZone, Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import (
    QDateTimeEdit,
    QFormLayout,
    QLineEdit,
    QListWidgetItem,
    QPlainTextEdit,
    QWidget,
)

from affreview.errors import AffreviewError
from affreview.masking.masker import Masker
from affreview.records import Priority, TurnRef
from affreview.safety import audit, audit_queries, escalations
from affreview.safety.audit import Audit
from affreview.safety.audit_queries import LISTED, AuditList
from affreview.safety.escalations import OUTCOMES, Escalation, format_time
from affreview.widgets import theme
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.controls import (
    Choice,
    Line,
    column,
    label,
    panel,
    plain_list,
    row,
    text_field,
    tooltip,
)
from affreview.widgets.dialogs import Form, present
from affreview.widgets.jobs import Background
from affreview.wording import counted, duration
from affreview.workspace.conversations import unmasked_id
from affreview.workspace.database import Database, now
from affreview.workspace.session import ReviewSession

INBOX, CLOSED, ONE_USER = "inbox", "closed", "user"

_LISTS = {
    INBOX: ("Inbox: open escalations", "None is open. Rules and reviewers escalate to here."),
    CLOSED: ("Closed escalations", "No escalation has been closed yet."),
    AuditList.RISK: ("Flagged for risk", "No conversation is flagged for risk."),
    AuditList.FINDINGS: ("With findings", "Nothing is tagged yet. Reviewers do that in Review."),
    AuditList.SIGNED: ("Signed off", "Nothing is signed off yet. Answer the rubric, then sign."),
    AuditList.ALL: ("All conversations", "There are no conversations yet. Import some logs."),
}
_MARKS = {"urgent": "▲ Urgent", "high": "● High", "normal": "○ Normal"}


class Item(NamedTuple):
    key: str  # by which it is found again in the next list
    lines: Sequence[str]
    place: TurnRef | None
    escalation: Escalation | None = None
    alarming: bool = False


class ListPane(QWidget):
    chosen = Signal(object)  # an Item, or None where the list is empty

    def __init__(self, context: WorkspaceContext, background: Background) -> None:
        super().__init__()
        self._context, self._background = context, background
        self._user: object = None
        self._jump = True  # whether the next list to arrive moves the lead into it
        self.items: list[Item] = []
        names = [AuditList.ALL] if context.in_pack else list(_LISTS)
        self._offered = [(_LISTS[name][0], name) for name in names]
        self.which = Choice("List", self._offered)
        self.search = QLineEdit(placeholderText="Find by id", clearButtonEnabled=True)
        self.search.setAccessibleName("Find a conversation by its id")
        self.list = plain_list("Conversations to audit", wrap=False, spacing=2)
        self.notice = label(wrap=True)
        self.count = Line("muted")
        self.setLayout(
            column(self.which, self.search, self.notice, self.list, self.count, margin=10)
        )
        self.which.activated.connect(lambda: self.reload(jump=True))
        self.search.textChanged.connect(lambda: self.reload(jump=True))
        self.search.returnPressed.connect(self.list.setFocus)
        self.list.itemSelectionChanged.connect(lambda: self.chosen.emit(self.current))

    @property
    def current(self) -> Item | None:
        """By the selection, since Qt makes the first row current when the list gets the focus."""
        return next((self.items[index.row()] for index in self.list.selectedIndexes()), None)

    def step(self, by: int) -> None:
        at = self.list.currentRow() + by if self.current else 0
        self.list.setCurrentRow(max(0, min(at, len(self.items) - 1)))

    def stay(self) -> None:
        """A conversation was opened from elsewhere, and the next list leaves it open."""
        self._jump = False
        with QSignalBlocker(self.list):
            self.list.clearSelection()

    def follow(self, user: object) -> None:
        self._user = user
        self.which.offer([*self._offered, ("This user's conversations", ONE_USER)])
        self.which.value = ONE_USER
        with QSignalBlocker(self.search):
            self.search.clear()
        self.reload()

    def reload(self, *, jump: bool = False) -> None:
        self._jump |= jump
        context, which, named = self._context, self.which.value, self.search.text().strip()
        if which in (INBOX, CLOSED):
            task = partial(_escalations, context.database, context.masker, which == CLOSED, named)
        else:
            task = partial(self._conversations, context.masker, which, named)
        self._background.run(task, self._show, key=self)

    def _conversations(self, masker: Masker, which: str, named: str) -> tuple[list[Item], str]:
        database = self._context.database
        if which == ONE_USER:
            found = audit_queries.of_user(database, self._user)
        else:
            found = audit_queries.list_conversations(
                database, AuditList(which), unmasked_id(database, named)
            )
        signed = audit.sign_offs(database, [each.row for each in found if each.signed])
        items = []
        for each in found:
            sign_off = signed.get(each.row)
            changed = bool(sign_off and sign_off.changed)
            facts = (
                each.began and f"{each.began:%Y-%m-%d}",
                counted(each.turns, "turn"),
                each.findings and counted(each.findings, "finding"),
            )
            lines = [
                masker.pseudonym(each.source_id or each.key),
                " · ".join(str(fact) for fact in facts if fact),
                "! Changed since sign-off" if changed else "✓ Signed off" if sign_off else "",
            ]
            items.append(Item(each.key, lines, TurnRef(each.row, 1), alarming=changed))
        whole = len(found) < LISTED
        return items, counted(len(found), "conversation") if whole else f"The latest {LISTED}"

    def _show(self, listed: tuple[list[Item], str]) -> None:
        before, at = self.current, self.list.currentRow()
        self.items, summary = listed
        keys = [item.key for item in self.items]
        with QSignalBlocker(self.list):
            scrolled = self.list.verticalScrollBar().value()
            self.list.clear()
            for item in self.items:
                lines = [" ".join(line[:200].split()) for line in item.lines if line]
                shown = QListWidgetItem("\n".join(lines), self.list)
                shown.setToolTip(tooltip(*lines))
                if item.alarming:
                    shown.setForeground(QColor(theme.colours().risk))
            self.list.doItemsLayout()
            self.list.verticalScrollBar().setValue(scrolled)
            if before and before.key in keys:
                self.list.setCurrentRow(keys.index(before.key))
            elif self._jump or (before and before.escalation):  # it was closed: on to the next
                self.list.setCurrentRow(0 if self._jump else min(at, len(keys) - 1))
        self.count.setText(summary)
        empty = _LISTS.get(self.which.value, _LISTS[AuditList.ALL])[1]
        self.notice.setText("No id in this list has that in it." if self.search.text() else empty)
        self.notice.setVisible(not keys)
        jump, self._jump = self._jump, False
        if jump or (self.current and before and self.current.key != before.key):
            self.chosen.emit(self.current)


def _escalations(
    database: Database, masker: Masker, closed: bool, named: str
) -> tuple[list[Item], str]:
    named = unmasked_id(database, named).lower()
    found = [
        each
        for each in escalations.load_inbox(database)
        if bool(each.closing) == closed
        and (named in each.label.lower() or each.conversation_key.startswith(named))
    ]
    if closed:
        found.sort(key=lambda each: each.closing.time if each.closing else each.due, reverse=True)
    items = [Item(e.id, _lines(e, masker), e.place, e, e.overdue) for e in found[:LISTED]]
    overdue = sum(each.overdue for each in found)
    summary = f"{len(found):,} closed" if closed else f"{len(found):,} open · {overdue:,} overdue"
    return items, summary + f" · the first {LISTED} are shown" * (len(found) > LISTED)


def _lines(escalation: Escalation, masker: Masker) -> list[str]:
    first, *others = escalation.reasons
    more = f"+{len(others)} more" if others else ""
    return [
        f"{_MARKS[escalation.priority]} · {masker.pseudonym(escalation.label)}",
        first,
        " · ".join(filter(None, (state(escalation), escalation.owner, more))),
    ]


def state(escalation: Escalation) -> str:
    if escalation.closing:
        return f"✓ {OUTCOMES[escalation.closing.outcome]}"
    left = (escalation.due - now()).total_seconds()
    return f"Overdue by {duration(-left)}" if left < 0 else f"Due in {duration(left)}"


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
            f"Due: {format_time(each.due)}\nTurns: {turns or 'none that are still here'}"
        )
        steps = (
            f"{format_time(step.time)} · {step.who}\n"
            f"{step.what}\n{self._masker.text(step.note)}".strip()
            for step in each.history
        )
        self.history.setPlainText("\n\n".join(steps))
        self._assign.setEnabled(not each.closing)
        self._close.rename("Open again" if each.closing else "Close…")
        self._settle.setVisible(each.unsure and not each.closing)
