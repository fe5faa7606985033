"""The audit trail, a page at a time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import UTC
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit, QTreeWidgetItem

from affreview.masking.masker import Masker
from affreview.widgets.context import View, WorkspaceContext
from affreview.widgets.controls import (
    STRETCH,
    Choice,
    button,
    column,
    label,
    plain_table,
    row,
    tooltip,
)
from affreview.wording import counted
from affreview.workspace import conversations, trail
from affreview.workspace.database import Database
from affreview.workspace.trail import Entry, Search

if TYPE_CHECKING:
    from affreview.privacy.verification import Verification

PAGE_SIZE = 200

_COLUMNS = {"No.": 80, "When": 165, "Who": 150, "What": 180, "Details": 300}
_PROBLEMS_SHOWN = 4
_LONGEST_DETAILS, _LONGEST_VALUE = 300, 64
_LIMITS = (
    "The trail holds no message text. Names are as each person typed them and are not "
    "authenticated. Verify shows whether an entry was edited or removed since."
)


class TrailView(View):
    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__(context)
        self._skip = 0
        self.action = Choice("Action", [("Any action", None)])
        self.actor = Choice("Person", [("Anyone", None)])
        self.conversation = QLineEdit(placeholderText="A conversation's id or key")
        self.conversation.setAccessibleName("Conversation")
        self.conversation.setClearButtonEnabled(True)
        for choice in (self.action, self.actor):
            choice.setMinimumContentsLength(16)
            choice.activated.connect(lambda: self._turn_to(0))
        self.conversation.textChanged.connect(lambda: self._turn_to(0))
        self.verify_button = button("Verify", self._verify)
        self.export_button = button("Export…", lambda: context.export("trail"))
        self.verdict = label(wrap=True)
        self.verdict.setAccessibleName("Result of verifying")
        self.verdict.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.table = plain_table("Audit trail", _COLUMNS)
        self.position = label(kind="muted")
        self.newer = button("Newer", lambda: self._turn_to(self._skip - PAGE_SIZE))
        self.older = button("Older", lambda: self._turn_to(self._skip + PAGE_SIZE))

        filters = self.action, self.actor, self.conversation
        self.setLayout(
            column(
                row(*filters, self.verify_button, self.export_button),
                self.verdict,
                self.table,
                row(self.position, STRETCH, self.newer, self.older),
                label(_LIMITS, "muted", wrap=True),
                margin=12,
            )
        )
        self.verdict.hide()
        self.setFocusProxy(self.table)

    def refresh(self) -> None:
        database = self.database
        self.background.run(lambda: trail.choices(database), self._offer, key="choices")
        self._turn_to(self._skip)

    def _offer(self, choices: tuple[list[str], list[str]]) -> None:
        actions, actors = choices
        self.action.offer([("Any action", None), *((a.capitalize(), a) for a in actions)])
        self.actor.offer([("Anyone", None), *((actor, actor) for actor in actors)])

    def _turn_to(self, skip: int) -> None:
        self._skip = skip = max(skip, 0)
        database, masker = self.database, self.context.masker
        search = Search(self.action.value, self.actor.value, self.conversation.text().strip())

        def read() -> tuple[list[list[str]], int]:
            named = conversations.unmasked_id(database, search.conversation)
            entries, total = trail.page(
                database, search._replace(conversation=named), skip, PAGE_SIZE
            )
            return _lines(database, entries, masker), total

        self.background.run(read, lambda found: self._show(*found, search), key="page")

    def _show(self, lines: list[list[str]], total: int, search: Search) -> None:
        self.table.clear()
        for line in lines:
            QTreeWidgetItem(self.table, line).setToolTip(len(line) - 1, tooltip(line[-1]))
        self.newer.setEnabled(self._skip > 0)
        self.older.setEnabled(self._skip + len(lines) < total)
        if lines:
            said = (
                f"{self._skip + 1:,} to {self._skip + len(lines):,} of {total:,}, the latest first"
            )
        elif search == Search():
            said = "Nothing has been recorded yet. Import some logs, and the trail begins."
        else:
            said = "No entry matches. Choose another action or person, or clear the conversation."
        self.position.setText(said)

    def _verify(self) -> None:
        from affreview.privacy.verification import verify

        self._tell("Verifying…", "muted")
        self.background.run(lambda: verify(self.database), self._verified, key="verify")

    def _verified(self, found: Verification) -> None:
        lines = found.lines()
        more = len(lines[_PROBLEMS_SHOWN + 1 :])
        shown = lines[: _PROBLEMS_SHOWN + 1] + [f"And {more:,} more."] * bool(more)
        self._tell("\n".join(shown), "problem" if found.problems else "")

    def _tell(self, text: str, kind: str) -> None:
        self.verdict.setText(text)
        self.verdict.setProperty("kind", kind)
        self.verdict.style().polish(self.verdict)
        self.verdict.show()


def _lines(database: Database, entries: list[Entry], masker: Masker) -> list[list[str]]:
    labels = conversations.labels(database, [str(e.facts.get("conversation")) for e in entries])
    return [
        [
            f"{entry.entry:,}",
            f"{entry.time.replace(tzinfo=UTC).astimezone():%Y-%m-%d %H:%M:%S}",
            entry.actor,
            entry.action.capitalize(),
            " · ".join(_details(entry, labels, masker))[:_LONGEST_DETAILS],
        ]
        for entry in entries
    ]


def _details(entry: Entry, labels: Mapping[str, str], masker: Masker) -> Iterator[str]:
    for name, value in entry.facts.items():
        words = name.replace("_", " ")
        if name == "pack":  # its file and reviewer say more than its id
            continue
        if name == "conversation" and isinstance(value, str):
            here = value in labels
            shown = masker.pseudonym(labels[value] if here else value)
            yield f"conversation {shown}" + ("" if here else " (no longer here)")
        elif name == "events" and isinstance(value, dict):
            kinds = Counter(map(trail.kind_of, value.values()))
            yield ", ".join(counted(number, kind) for kind, number in kinds.items())
        elif isinstance(value, list | dict):
            yield f"{words}: {len(value):,}"
        elif value is True or (value is False and name == "masked"):
            yield words if value else f"not {words}"
        elif name == "file":  # which may be named after a person
            yield f"file: {masker.text(str(value))}"
        elif value:
            yield f"{words}: {str(value)[:_LONGEST_VALUE]}"
