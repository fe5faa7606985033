"""The inbox and other lists to audit, a conversation's escalations, and acting on them."""

from __future__ import annotations

from collections import defaultdict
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
from affreview.safety import audit, audit_queries, escalations, inbox, rows
from affreview.safety.audit import Audit
from affreview.safety.audit_queries import LISTED, AuditList
from affreview.safety.inbox import OUTCOMES, SETTLED, Escalation, format_time
from affreview.widgets import theme
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.controls import (
    Choice,
    Line,
    caption,
    column,
    label,
    panel,
    plain_list,
    row,
    text_field,
    tick_box,
    tooltip,
)
from affreview.widgets.dialogs import Form, Prompt, present
from affreview.widgets.jobs import Background
from affreview.widgets.offsets import isolated, shown
from affreview.wording import counted
from affreview.workspace.conversations import unmasked_id
from affreview.workspace.database import Database
from affreview.workspace.session import ReviewSession
from affreview.workspace.view_model import COVERED, DisplayOptions

INBOX, CLOSED, ONE_USER = "inbox", "closed", "user"

_LISTS = {
    INBOX: ("Inbox: open escalations", "None is open. Rules and reviewers escalate to here."),
    CLOSED: ("Closed escalations", "No escalation has been closed yet."),
    AuditList.CONFIRMED: ("Confirmed risk", "Nobody has confirmed risk in any conversation."),
    AuditList.RISK: ("Confirmed or flagged risk", "No risk is confirmed, and no flag stands."),
    AuditList.FINDINGS: ("With findings", "Nothing is tagged yet. Reviewers do that in Review."),
    AuditList.SIGNED: ("Signed off", "Nothing is signed off yet. Answer the rubric, then sign."),
    AuditList.ALL: ("All conversations", "There are no conversations yet. Import some logs."),
}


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
        self._resume: tuple[str, str] | None = None  # a row that moved up, and where J goes from it
        names = [AuditList.ALL] if context.in_pack else list(_LISTS)
        self._offered = [(_LISTS[name][0], name) for name in names]
        self.which = Choice("List", self._offered)
        self.search = QLineEdit(placeholderText="Find by id", clearButtonEnabled=True)
        self.search.setAccessibleName("Find a conversation by its id")
        self.list = plain_list("Conversations to audit", spacing=3)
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
        keys, resume, self._resume = [item.key for item in self.items], self._resume, None
        if (
            by > 0
            and resume
            and self.current
            and self.current.key == resume[0]
            and resume[1] in keys
        ):
            at = keys.index(resume[1])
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
            task = partial(_escalations, context.database, context.showing, which == CLOSED, named)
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
        cases: defaultdict[str, list[Escalation]] = defaultdict(list)
        for escalation in inbox.load_escalations(database, [each.key for each in found]):
            cases[escalation.conversation_key].append(escalation)
        items = []
        for each in found:
            sign_off = signed.get(each.row)
            changed = bool(sign_off and sign_off.changed)
            lines = rows.conversation_lines(each, cases[each.key], masker)
            if self._context.in_pack:
                del lines[2:]  # other reviewers may have worked in it
            elif sign_off:
                lines.append("! Changed since sign-off" if changed else "✓ Signed off")
            place = next((case.place for case in cases[each.key] if case.place), None)
            items.append(Item(each.key, lines, place or TurnRef(each.row, 1), alarming=changed))
        whole = len(found) < LISTED
        return items, counted(len(found), "conversation") if whole else f"The latest {LISTED}"

    def _show(self, listed: tuple[list[Item], str]) -> None:
        before, at = self.current, self.list.currentRow()
        following = self.items[at + 1 : at + 2]
        self.items, summary = listed
        keys = [item.key for item in self.items]
        if before and following and before.key in keys[: max(at, 0)]:
            self._resume = before.key, following[0].key
        with QSignalBlocker(self.list):
            scrolled = self.list.verticalScrollBar().value()
            self.list.clear()
            for item in self.items:
                lines = [" ".join(line[:200].split()) for line in item.lines if line]
                entry = QListWidgetItem("\n".join(lines), self.list)
                entry.setToolTip(tooltip(*lines))
                if item.alarming:
                    entry.setForeground(QColor(theme.colours().risk))
            self.list.doItemsLayout()
            self.list.verticalScrollBar().setValue(scrolled)
            if before and before.key in keys:
                self.list.setCurrentRow(keys.index(before.key))
                if before.escalation and self.current:
                    self.list.scrollToItem(self.list.currentItem())  # its rank may have changed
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
    database: Database, showing: DisplayOptions, closed: bool, named: str
) -> tuple[list[Item], str]:
    named = unmasked_id(database, named).lower()
    found = [
        each
        for each in inbox.load_inbox(database)
        if bool(each.closing) == closed
        and (named in each.label.lower() or each.conversation_key.startswith(named))
    ]
    if closed:
        found.sort(key=lambda each: each.closing.time if each.closing else each.due, reverse=True)
    listed, items = found[:LISTED], []
    quotes = {} if showing.cover else rows.load_quotes(database, listed, showing.masker)
    for each in listed:
        quote = quotes.get(each.id)
        words = f"“{isolated(shown(quote))}”" if quote else COVERED * showing.cover
        lines = rows.escalation_lines(each, words, showing.masker)
        is_alarming = each.confirmed and each.priority is Priority.URGENT and not closed
        items.append(Item(each.id, lines, each.place, each, is_alarming))
    overdue = sum(each.overdue for each in found)
    unowned = sum(not each.owner for each in found)
    summary = f"{len(found):,} open · {overdue:,} overdue · {unowned:,} unowned"
    summary = f"{len(found):,} closed" if closed else summary
    return items, summary + f" · the first {LISTED} are shown" * (len(found) > LISTED)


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
        offered = [name for name in OUTCOMES if name != SETTLED]
        self.outcomes = {
            name: tick_box(f"&{number}  {caption(OUTCOMES[name])}", ticked=False)
            for number, name in enumerate(offered, 1)
        }
        self.reason = text_field("Reason", hint="What was done, or why nothing was needed")
        form = QFormLayout()
        form.addRow("Outcomes", column(*self.outcomes.values(), spacing=4))
        form.addRow("&Reason", self.reason)
        self.lay_out(form)
        self.setMinimumWidth(_WIDTH)
        self.outcomes[offered[0]].setFocus()

    def submit(self) -> None:
        ticked = [name for name, box in self.outcomes.items() if box.isChecked()]
        escalations.close(self._session, self._escalation, ticked, self.reason.text())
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
        self._note = context.commands.button("audit-progress", "Note…")
        self._close = context.commands.button("audit-close", "")
        self._settle = context.commands.button("audit-settle", "Settle it…")
        self._details = panel(
            column(self.history, self._settle, row(self._assign, self._note, self._close)),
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
        self._which.offer((f"{rows.state(e)} · {e.reasons[0]}", at) for at, e in enumerate(found))
        ids = [each.id for each in found]
        self._which.value = (
            ids.index(self.wanted.id) if self.wanted and self.wanted.id in ids else 0
        )
        self._which.setVisible(len(found) > 1)
        self._show()

    def assign(self) -> None:
        if (escalation := self.escalation) and not escalation.closing:
            present(AssignDialog(self, self._context.session, escalation, self.saved.emit))

    def write_note(self) -> None:
        if not (escalation := self.escalation):
            return

        def save(note: str) -> None:
            escalations.add_note(self._context.session, escalation, note)
            self.saved.emit("Progress note added")

        present(Prompt(self, "Progress note", "What has been done, or is awaited?", "Add", save))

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
            self.terms.setText("A rule, confirmed risk or a reviewer in Review can escalate it.")
            return
        turns = ", ".join(map(str, each.turns[:12])) + "…" * (len(each.turns) > 12)
        self.headline.setText(rows.state(each))
        terms = (
            rows.danger(each),
            f"Priority: {each.priority}",
            f"Owner: {each.owner or 'no one yet'}",
            f"Written: {format_time(each.written)}" * (each.written < each.raised),
            f"Due: {format_time(each.due)}",
            f"Turns: {turns or 'none that are still here'}",
        )
        self.terms.setText("\n".join(filter(None, terms)))
        steps = (
            f"{format_time(step.time)} · {step.who}\n"
            f"{step.what}\n{self._masker.text(step.note)}".strip()
            for step in reversed(each.history)
        )
        self.history.setPlainText("\n\n".join(steps))
        self._assign.setEnabled(not each.closing)
        self._note.setEnabled(not each.dismissed)
        self._close.rename("Open again" if each.closing else "Close…")
        self._settle.setVisible(each.unsure and not each.closing)
