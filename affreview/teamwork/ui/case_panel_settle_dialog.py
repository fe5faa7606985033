"""Settling one turn, from wherever it was come across."""

from __future__ import annotations

from PySide6.QtWidgets import QDialog

from affreview.records import Place
from affreview.teamwork import adjudication_adjudication
from affreview.teamwork.ui.case_panel import CasePanel
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.controls import button, column
from affreview.widgets.dialogs import present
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
    panel.show_case(adjudication_adjudication.on_turn(context.session, conversation, turn))
    present(dialog)
    panel.home.setFocus()
