"""The inbox, and the other lists of conversations that a lead works through."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QLineEdit, QListWidgetItem, QWidget

from affreview.masking.masker import Masker
from affreview.records import Place
from affreview.safety import audit, audit_queries, escalations_inbox
from affreview.safety.audit_queries import LISTED, Which
from affreview.safety.escalations_inbox import OUTCOMES, Escalation
from affreview.widgets import theme
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.controls import Choice, Line, column, label, plain_list, tooltip
from affreview.widgets.jobs_background import Background
from affreview.wording import counted, duration
from affreview.workspace.conversations import unmasked_id
from affreview.workspace.database import Database, now

INBOX, CLOSED, ONE_USER = "inbox", "closed", "user"

_LISTS = {
    INBOX: ("Inbox: open escalations", "None is open. Rules and reviewers escalate to here."),
    CLOSED: ("Closed escalations", "No escalation has been closed yet."),
    Which.RISK: ("Flagged for risk", "No conversation is flagged for risk."),
    Which.FINDINGS: ("With findings", "Nothing is tagged yet. Reviewers do that in Review."),
    Which.SIGNED: ("Signed off", "Nothing is signed off yet. Answer the rubric, then sign."),
    Which.ALL: ("All conversations", "There are no conversations yet. Import some logs."),
}
_MARKS = {"urgent": "▲ Urgent", "high": "● High", "normal": "○ Normal"}


class Item(NamedTuple):
    key: str  # by which it is found again in the next list
    lines: Sequence[str]
    place: Place | None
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
        names = [Which.ALL] if context.in_pack else list(_LISTS)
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
            found = audit_queries.listed(database, Which(which), unmasked_id(database, named))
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
            items.append(Item(each.key, lines, Place(each.row, 1), alarming=changed))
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
        empty = _LISTS.get(self.which.value, _LISTS[Which.ALL])[1]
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
        for each in escalations_inbox.load(database)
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
