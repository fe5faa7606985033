"""Small shared controls, and laying them out. Qt guesses at markup, so all text is plain."""

import html
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from PySide6.QtCore import QDate, QModelIndex, QPersistentModelIndex, Qt, QTimer, Signal
from PySide6.QtGui import QFocusEvent, QKeyEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QApplication,
    QBoxLayout,
    QCheckBox,
    QComboBox,
    QDateEdit,
    QHBoxLayout,
    QLabel,
    QLayout,
    QLineEdit,
    QListWidget,
    QPushButton,
    QSizePolicy,
    QSpinBox,
    QSplitter,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

STRETCH = None
Index = QModelIndex | QPersistentModelIndex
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
        self._text = ""  # not the label's own, a change to which has its pane laid out again

    def text(self) -> str:
        return self._text

    def setText(self, text: str) -> None:
        if (text := " ".join(text[:1000].split())) != self._text:
            self._text = text
            self.setAccessibleName(text)
            self.setToolTip(tooltip(text))
            self.update()

    def clear(self) -> None:
        self.setText("")

    def paintEvent(self, event: QPaintEvent) -> None:
        shown = self.fontMetrics().elidedText(self._text, Qt.TextElideMode.ElideRight, self.width())
        with QPainter(self) as painter:
            painter.drawText(self.rect(), self.alignment(), shown)


def tooltip(*paragraphs: str) -> str:
    return "".join(f"<p>{html.escape(paragraph)}</p>" for paragraph in paragraphs if paragraph)


def caption(text: str) -> str:
    """Text for a button or menu, where an ampersand would otherwise mark a shortcut."""
    return text.replace("&", "&&")


def is_enter(event: QKeyEvent) -> bool:
    return event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)


class Button(QPushButton):
    """Enter presses it once Tab has reached it. After a click, Enter is the dialog's again."""

    def __init__(self, text: str, kind: str) -> None:
        super().__init__(text, autoDefault=False)
        self.setProperty("kind", kind)
        self._tabbed_to = False
        if kind == "link":  # a click leaves the keys with the view
            self.setFocusPolicy(Qt.FocusPolicy.TabFocus)

    def focusInEvent(self, event: QFocusEvent) -> None:
        reasons = Qt.FocusReason
        if event.reason() is not reasons.ActiveWindowFocusReason:
            self._tabbed_to = event.reason() in (reasons.TabFocusReason, reasons.BacktabFocusReason)
        super().focusInEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self._tabbed_to and is_enter(event):
            self.click()
        else:
            super().keyPressEvent(event)


def button(text: str, on_click: Callable[[], object], kind: str = "") -> QPushButton:
    made = Button(text, kind)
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
            self.add(text, value)
        for value in chosen:
            self.value = value

    def add(self, text: str, value: Any) -> None:
        self._values.append(value)
        self.addItem(text)

    @property
    def value(self) -> Any:
        return self._values[self.currentIndex()] if self._values else None

    @value.setter
    def value(self, value: Any) -> None:
        self.setCurrentIndex(self._values.index(value) if value in self._values else 0)


def text_field(name: str, text: str = "", hint: str = "") -> QLineEdit:
    made = QLineEdit(text, placeholderText=hint)
    made.setAccessibleName(name)
    return made


def number_field(name: str, value: int, least: int, most: int) -> QSpinBox:
    made = QSpinBox(minimum=least, maximum=most)
    made.setValue(value)
    made.setAccessibleName(name)
    return made


def day_field(name: str, day: QDate) -> QDateEdit:
    made = QDateEdit(day)
    made.setAccessibleName(name)
    made.setCalendarPopup(True)
    made.setDisplayFormat("yyyy-MM-dd")
    return made


def plain_list(name: str, *, wrap: bool = True, spacing: int = 0) -> QListWidget:
    """A list whose long lines wrap, or else end in an ellipsis."""
    made = QListWidget()
    made.setAccessibleName(name)
    made.setWordWrap(wrap)
    made.setTextElideMode(Qt.TextElideMode.ElideNone if wrap else Qt.TextElideMode.ElideRight)
    made.setSpacing(spacing)
    made.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    return made


def plain_table(name: str, widths: dict[str, int]) -> QTreeWidget:
    """Rows of text under these headings. The last column takes what room is left."""
    made = QTreeWidget()
    made.setAccessibleName(name)
    made.ensurePolished()  # or rows that are measured before it is shown lack their padding
    made.setRootIsDecorated(False)
    made.setHeaderLabels(list(widths))
    for index, width in enumerate(widths.values()):
        made.setColumnWidth(index, width)
    return made


class Search(QLineEdit):
    """Narrows a table to the rows that hold every word typed. The arrows move through those."""

    narrowed = Signal(bool)  # whether any row is left

    def __init__(self, name: str, table: QTreeWidget) -> None:
        super().__init__(placeholderText=name)
        self.setAccessibleName(name)
        self._table = table
        self.textChanged.connect(self.narrow)

    def narrow(self) -> None:
        table, typed = self._table, " ".join(self.text().casefold().split())
        left: list[tuple[bool, bool, int, QTreeWidgetItem]] = []
        for item in filter(None, map(table.topLevelItem, range(table.topLevelItemCount()))):
            text = " ".join(map(item.text, range(table.columnCount()))).casefold()
            item.setHidden(not all(word in text for word in typed.split()))
            if not item.isHidden():
                left.append((not text.startswith(typed), f" {typed}" not in text, len(left), item))
        table.setCurrentIndex(table.indexFromItem(min(left)[-1]) if left else table.rootIndex())
        table.scrollTo(table.currentIndex())  # which may be the same row, in another place
        self.narrowed.emit(bool(left))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown):
            QApplication.sendEvent(self._table, event)
        else:
            super().keyPressEvent(event)


class Banner(QWidget):
    """A line of news. It stays until it is dismissed, and takes no keys from a reviewer."""

    def __init__(self, links: Mapping[str, Callable[[], object]]) -> None:
        super().__init__()
        self.setObjectName("banner")
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self.line = Line()
        buttons = (
            button(text, act, "link") for text, act in {**links, "Dismiss": self.hide}.items()
        )
        layout = row(self.line, *buttons)
        layout.setStretchFactor(self.line, 1)
        layout.setContentsMargins(12, 3, 6, 3)
        self.setLayout(layout)
        self.hide()

    def tell(self, text: str) -> None:
        self.line.setText(text)
        self.show()


class Fold(QWidget):
    """Controls that few people need, hidden under a link until it is pressed."""

    def __init__(self, title: str, inside: QLayout) -> None:
        super().__init__()
        self._title, self._inside = title, panel(inside)
        self._link = button("", lambda: self.unfold(self._inside.isHidden()), "link")
        self.setLayout(column(row(self._link, STRETCH), self._inside))
        inside.setContentsMargins(0, 0, 0, 0)
        self.unfold(False)

    def unfold(self, wanted: bool) -> None:
        self._link.setText(f"{'▾' if wanted else '▸'} {self._title}")
        self._inside.setVisible(wanted)
        if self.isVisible():
            QTimer.singleShot(0, self, self.window().adjustSize)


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


def splitter(*panes: QWidget, stretched: int) -> QSplitter:
    """Panes side by side. The one at `stretched` takes whatever room the window gains."""
    made = QSplitter(childrenCollapsible=False, handleWidth=1)
    for pane in panes:
        made.addWidget(pane)
    made.setStretchFactor(stretched, 1)
    return made
