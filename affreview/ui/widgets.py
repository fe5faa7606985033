"""Small shared widgets. Qt guesses at markup, so all text goes in as plain text."""

import html
from collections.abc import Callable, Iterable
from typing import Any

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QCheckBox,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QHBoxLayout,
    QLabel,
    QLayout,
    QMessageBox,
    QPushButton,
    QSizePolicy,
    QTreeWidget,
    QVBoxLayout,
    QWidget,
)

from affreview.errors import AffreviewError

STRETCH = None
Part = QWidget | QLayout | None


def label(text: str = "", kind: str = "", *, wrap: bool = False) -> QLabel:
    made = QLabel(text)
    made.setTextFormat(Qt.TextFormat.PlainText)
    made.setProperty("kind", kind)
    made.setWordWrap(wrap)
    return made


class Line(QLabel):
    """One line of text that is shortened to fit, and never widens its pane."""

    def __init__(self, kind: str = "") -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setProperty("kind", kind)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def setText(self, text: str) -> None:
        super().setText(" ".join(text[:1000].split()))
        self.setToolTip(tooltip(self.text()) if text else "")

    def paintEvent(self, event: QPaintEvent) -> None:
        shown = self.fontMetrics().elidedText(
            self.text(), Qt.TextElideMode.ElideRight, self.width()
        )
        with QPainter(self) as painter:
            painter.drawText(self.rect(), self.alignment(), shown)


def tooltip(*paragraphs: str) -> str:
    return "".join(f"<p>{html.escape(paragraph)}</p>" for paragraph in paragraphs if paragraph)


def caption(text: str) -> str:
    """Text for a button or menu, where an ampersand would otherwise mark a shortcut."""
    return text.replace("&", "&&")


def button(text: str, on_click: Callable[[], object], kind: str = "") -> QPushButton:
    made = QPushButton(text)
    made.setProperty("kind", kind)
    made.setAutoDefault(False)
    made.clicked.connect(lambda: on_click())
    return made


def tick_box(text: str, *, ticked: bool) -> QCheckBox:
    made = QCheckBox(text)
    made.setChecked(ticked)
    return made


class Choice(QComboBox):
    """A drop-down list of Python values, which Qt would otherwise convert."""

    def __init__(self, name: str, options: Iterable[tuple[str, Any]] = ()) -> None:
        super().__init__()
        self._values: list[Any] = []
        self.setAccessibleName(name)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(8)
        self.setMaxVisibleItems(20)
        self.offer(options)

    def offer(self, options: Iterable[tuple[str, Any]]) -> None:
        """Replace the options, keeping the choice where it is still among them."""
        chosen = [self.value] if self._values else []
        self.clear()
        self._values = []
        for text, value in options:
            self._values.append(value)
            self.addItem(text)
        for value in chosen:
            self.value = value

    @property
    def value(self) -> Any:
        return self._values[self.currentIndex()] if self._values else None

    @value.setter
    def value(self, value: Any) -> None:
        self.setCurrentIndex(self._values.index(value) if value in self._values else 0)


def plain_table(name: str, widths: dict[str, int]) -> QTreeWidget:
    """Rows of text under these headings. The last column takes what room is left."""
    made = QTreeWidget()
    made.setAccessibleName(name)
    made.setRootIsDecorated(False)
    made.setHeaderLabels(list(widths))
    for index, width in enumerate(widths.values()):
        made.setColumnWidth(index, width)
    return made


def row(*parts: Part, margin: int = 0, spacing: int = 8) -> QBoxLayout:
    return _filled(QHBoxLayout(), parts, margin, spacing)


def column(*parts: Part, margin: int = 0, spacing: int = 8) -> QBoxLayout:
    return _filled(QVBoxLayout(), parts, margin, spacing)


def _filled(layout: QBoxLayout, parts: Iterable[Part], margin: int, spacing: int) -> QBoxLayout:
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(spacing)
    for part in parts:
        if isinstance(part, QWidget):
            layout.addWidget(part)
        elif isinstance(part, QLayout):
            layout.addLayout(part)
        else:
            layout.addStretch(1)
    return layout


def panel(layout: QLayout, name: str = "") -> QWidget:
    made = QWidget()
    made.setObjectName(name)
    made.setLayout(layout)
    return made


def present(dialog: QDialog) -> None:
    """Show a dialog over its window, without a nested event loop."""
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.open()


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
