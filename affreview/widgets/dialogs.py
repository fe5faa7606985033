"""Showing dialogs, and the kinds that every view needs."""

from collections.abc import Callable

from PySide6.QtCore import QPoint, QSize, Qt
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QLineEdit,
    QMessageBox,
    QWidget,
)

from affreview.errors import AffreviewError
from affreview.widgets.controls import Part, column, label
from affreview.widgets.focus import keep_keys_for


def present(dialog: QDialog) -> None:
    """Show a dialog over its window, without a nested event loop."""
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    if dialog.testAttribute(Qt.WidgetAttribute.WA_Resized):
        dialog.resize(fitted(dialog.size(), dialog))
    dialog.open()
    keep_keys_for(dialog)


def fitted(size: QSize, window: QWidget) -> QSize:
    """No larger than its screen has room for, with a frame."""
    return size.boundedTo(window.screen().availableSize() - QSize(8, 32))


def message(parent: QWidget, text: str, icon: QMessageBox.Icon) -> QMessageBox:
    box = QMessageBox(icon, "affreview", text, parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    return box


def notify(parent: QWidget, text: str) -> None:
    """News that can wait, so it does not take the keys from a reviewer who is typing."""
    box = message(parent, text, QMessageBox.Icon.Information)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.setAttribute(Qt.WidgetAttribute.WA_ShowWithoutActivating)
    box.setModal(False)
    box.show()


def confirm(parent: QWidget, question: str, verb: str, then: Callable[[], object]) -> None:
    """Ask before something is lost. Enter and Esc both leave things as they are."""
    box = message(parent, question, QMessageBox.Icon.Question)
    go_ahead = box.addButton(verb, QMessageBox.ButtonRole.DestructiveRole)
    box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Cancel))
    box.finished.connect(lambda: box.clickedButton() is go_ahead and then())
    present(box)


def place_aside(dialog: QDialog, view: QWidget, height: int) -> None:
    """Narrow, and at the view's right edge, so that the conversation can still be read."""
    dialog.resize(380, height)
    dialog.move(view.mapToGlobal(view.rect().topRight()) - QPoint(dialog.width() + 8, 0))


def complain(parent: QWidget, error: Exception) -> None:
    present(message(parent, str(error), QMessageBox.Icon.Warning))


class Form(QDialog):
    """A dialog that stays open, with the reason, when what was entered is refused."""

    def __init__(self, parent: QWidget, title: str, accept: str = "Save") -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.problem = label(kind="problem", wrap=True)
        self.buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.accept_button = self.buttons.addButton(accept, QDialogButtonBox.ButtonRole.AcceptRole)
        self.buttons.accepted.connect(self.accept)
        self.buttons.rejected.connect(self.reject)

    def lay_out(self, *parts: Part) -> None:
        self.setLayout(column(*parts, self.problem, self.buttons, margin=16, spacing=10))
        self.accept_button.setDefault(True)  # which holds only once it is inside the dialog

    def submit(self) -> None:
        raise NotImplementedError

    def accept(self) -> None:
        try:
            self.submit()
        except AffreviewError as error:
            self.problem.setText(str(error))
        else:
            super().accept()


class Prompt(Form):
    """Asks for one line. One that `waits` stays open until whoever was given the line closes it."""

    def __init__(
        self,
        parent: QWidget,
        title: str,
        question: str,
        accept: str,
        then: Callable[[str], object],
        *,
        waits: bool = False,
    ) -> None:
        super().__init__(parent, title, accept)
        self._then, self._waits = then, waits
        self.answer = QLineEdit()
        self.answer.setAccessibleName(title)
        self.answer.textEdited.connect(self.problem.clear)
        self.lay_out(label(question), self.answer)
        self.answer.setFocus()
        self.setMinimumWidth(420)

    def submit(self) -> None:
        self._then(" ".join(self.answer.text().split()))

    def accept(self) -> None:
        if self._waits:
            self.submit()
        else:
            super().accept()
