"""Finding one's way back to a turn: by its conversation's id, or among one's own decisions."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from PySide6.QtWidgets import QDialog, QTreeWidgetItem

from affreview.records import TurnRef
from affreview.review import history
from affreview.review.history import Decision
from affreview.widgets.action_table import Handlers
from affreview.widgets.context import Feature, WorkspaceContext
from affreview.widgets.controls import STRETCH, Search, button, column, label, plain_table, row
from affreview.widgets.dialogs import Prompt, present
from affreview.workspace.filters import Filter


class Lookups(Feature):
    def handlers(self) -> Handlers:
        return {"jump": self._ask_where, "history": self._show_history}

    def _ask_where(self) -> None:
        def look_up(typed: str) -> None:
            def arrived(places: Sequence[TurnRef]) -> None:
                if not places:
                    prompt.problem.setText("No conversation here has that id or key.")
                    return
                prompt.reject()
                if len(places) == 1:
                    self.context.show_place(places[0])
                else:
                    rows = tuple(place.conversation for place in places)
                    self.context.show_turns(
                        Filter(conversations=rows), "Conversations with that id"
                    )

            find = partial(history.find_reference, self.database, typed)
            self.background.run(find, arrived, key=self)

        about = "Type or paste the conversation's id. Add “turn 3” to go to that turn:"
        prompt = Prompt(
            self.context.widget, "Go to a conversation", about, "Go", look_up, waits=True
        )
        prompt.finished.connect(lambda: self.background.forget(self))
        present(prompt)

    def _show_history(self) -> None:
        """The dialog opens at once, since letters typed ahead of it would give verdicts."""
        dialog = DecisionsDialog(self.context)
        dialog.finished.connect(lambda: self.background.forget("history"))
        load = partial(history.of, self.context.session, self.context.masker)
        self.background.run(load, dialog.show_decisions, key="history")
        present(dialog)


class DecisionsDialog(QDialog):
    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__(context.widget)
        self.setWindowTitle(f"Decisions by {context.session.reviewer}")
        self._context = context
        self._decisions: Sequence[Decision] = ()
        columns = {
            "When (UTC)": 140,
            "Conversation": 190,
            "Where": 140,
            "Decision": 270,
            "Since then": 90,
        }
        self.table = plain_table("Your decisions", columns)
        self._search = Search("Find a tag, verdict or conversation", self.table)
        self._about = label("Looking them up…", "muted")
        self._go = button("Open", self._open)
        self._go.setEnabled(False)
        foot = row(self._about, STRETCH, button("Close", self.reject), self._go)
        self.setLayout(column(self._search, self.table, foot, margin=16))
        self.resize(900, 540)
        self._go.setDefault(True)
        self.table.itemDoubleClicked.connect(self._open)

    def show_decisions(self, decisions: Sequence[Decision]) -> None:
        self._decisions = decisions
        for each in decisions:
            when = f"{each.time:%d %b %Y %H:%M}"
            QTreeWidgetItem(self.table, [when, each.conversation, each.where, each.what, each.fate])
        about = "Newest first. Open one to see it, or to change it."
        if not decisions:
            about = "Your verdicts and findings will be listed here as you give them."
        elif len(decisions) == history.LONGEST:
            about = f"Your latest {history.LONGEST:,}. The export of tags has every finding."
        self._about.setText(about)
        self._go.setEnabled(bool(decisions))
        self._search.narrow()

    def _open(self) -> None:
        if item := self.table.currentItem():
            self.accept()
            self._context.show_place(self._decisions[self.table.indexOfTopLevelItem(item)].place)
