"""Settling one turn, from wherever it was come across."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtWidgets import QDialog

from affreview.records import Place
from affreview.review import adjudication
from affreview.ui.dialogs import present
from affreview.ui.teamwork.case_panel import CasePanel
from affreview.ui.widgets import button, column
from affreview.workspace import conversations

if TYPE_CHECKING:
    from affreview.ui.workspace_page import WorkspacePage


def ask_to_settle(page: WorkspacePage, place: Place) -> None:
    """`page.work_saved` says when it has been."""
    [conversation] = conversations.load(page.database, [place.conversation])
    turn = conversation.turn(place.turn) or conversation.turns[-1]
    dialog, panel = QDialog(page), CasePanel(page)
    dialog.setWindowTitle("Settle this turn")
    dialog.setLayout(column(panel))
    dialog.resize(1060, 620)
    panel.buttons.insertWidget(panel.buttons.count() - 1, button("Cancel", dialog.reject))
    panel.listen([], {})
    panel.saved.connect(dialog.accept)
    panel.show_case(adjudication.on_turn(page.session, conversation, turn))
    present(dialog)
    panel.home.setFocus()
