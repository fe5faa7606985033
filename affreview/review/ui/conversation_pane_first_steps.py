"""Two sentences for someone who has never reviewed here. They go with the first tag."""

from __future__ import annotations

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from affreview.widgets.action_table import key_of
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.controls import button, label, row
from affreview.workspace.view_model import ConversationViewModel


class FirstSteps(QWidget):
    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__()
        self.setObjectName("hint")
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self._context = context
        self.text = label(wrap=True)
        dismiss = button("Got it", self._dismiss, "link")
        dismiss.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        layout = row(self.text, dismiss, margin=10)
        layout.setStretchFactor(self.text, 1)
        self.setLayout(layout)
        if context.settings.introduced:
            self.hide()

    def follow(self, sheet: ConversationViewModel) -> None:
        if self.isHidden():
            return
        if sheet.work.only(self._context.session.reviewer).findings:
            self._dismiss()
        self.text.setText(
            f"Did the reply in the marked turn understand the user? If so, press {key_of('fine')}. "
            f"If not, press a tag's number, such as {key_of('digit-1')}, and then "
            f"{key_of('next-unread')}. It is saved at once, and {key_of('undo')} takes it back."
        )

    def _dismiss(self) -> None:
        self._context.settings.introduced = True
        self.hide()
