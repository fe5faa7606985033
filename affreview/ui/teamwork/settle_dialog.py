"""Settling one turn, from wherever it was come across."""

from __future__ import annotations

from PySide6.QtWidgets import QDialog

from affreview.records import Place
from affreview.review import adjudication
from affreview.ui.context import WorkspaceContext
from affreview.ui.dialogs import present
from affreview.ui.teamwork.case_panel import CasePanel
from affreview.ui.widgets import button, column
from affreview.workspace import conversations
from affreview.workspace.changes import Topic


def ask_to_settle(context: WorkspaceContext, place: Place) -> None:
    [conversation] = conversations.load(context.database, [place.conversation])
    turn = conversation.turn(place.turn) or conversation.turns[-1]
    dialog, panel = QDialog(context.widget), CasePanel(context)
    dialog.setWindowTitle("Settle this turn")
    dialog.setLayout(column(panel))
    dialog.resize(1060, 620)
    panel.buttons.insertWidget(panel.buttons.count() - 1, button("Cancel", dialog.reject))
    panel.listen([], {})
    panel.saved.connect(dialog.accept)
    dialog.accepted.connect(lambda: context.announce(Topic.REVIEW))  # to the view behind it
    panel.show_case(adjudication.on_turn(context.session, conversation, turn))
    present(dialog)
    panel.home.setFocus()
