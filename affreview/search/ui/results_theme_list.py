"""The themes of the findings or of a flag, each with its label and typical examples."""

from collections.abc import Sequence

from PySide6.QtCore import QRect, QSignalBlocker, QSize, Qt, Signal
from PySide6.QtGui import QColor, QFont, QPainter
from PySide6.QtWidgets import (
    QListWidget,
    QListWidgetItem,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QWidget,
)

from affreview.records import Flag
from affreview.search.groups_groups import Pick
from affreview.search.themes import Grouping, Theme
from affreview.widgets import theme as looks
from affreview.widgets.controls import Choice, Index, column, label, row
from affreview.workspace.codebook import Codebook, title

_FLAGS = {Flag.MISREAD: "Misread flags", Flag.MIXED: "Mixed flags", Flag.RISK: "Risk flags"}
_EXAMPLES = 2
_MARGIN = 8


class ThemeList(QWidget):
    chosen = Signal(Theme)

    def __init__(self) -> None:
        super().__init__()
        self.themes: Sequence[Theme] = []
        self.pick = Choice("Themes of")
        self.list = QListWidget()
        self.list.setAccessibleName("Themes")
        self.list.setItemDelegate(_ThemeDelegate(self))
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setVerticalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        self.note = label(kind="muted", wrap=True)
        top = row(label("Themes of", "heading"), self.pick)
        top.setStretchFactor(self.pick, 1)
        self.setLayout(column(top, self.list, self.note))
        self.list.currentRowChanged.connect(self._choose)

    def offer(self, book: Codebook) -> None:
        flags = [(text, Pick(flag)) for flag, text in _FLAGS.items()]
        tags = [(f"Findings: {title(tag)}", Pick(tag=tag.id)) for tag in book.in_use]
        self.pick.offer([*flags, ("All findings", Pick()), *tags])

    def wait(self) -> None:
        self._list([])
        self.note.setText("Grouping…")

    def show_grouping(self, grouping: Grouping, current: str | None) -> None:
        """`current` is the id of the most typical turn of the theme to mark."""
        scrolled = self.list.verticalScrollBar().value()
        self._list(grouping.themes)
        known = [theme.members[0].turn_id for theme in grouping.themes]
        with QSignalBlocker(self.list):
            self.list.setCurrentRow(known.index(current) if current in known else -1)
        self.list.verticalScrollBar().setValue(scrolled)
        if grouping.total:
            self.note.setText(str(grouping))
        elif self.pick.value.flag:
            self.note.setText("No turn has this flag. Scan the logs, or choose another above.")
        else:
            self.note.setText("There are no such findings yet. Tag some turns in Review.")

    def _list(self, themes: Sequence[Theme]) -> None:
        self.themes = themes
        with QSignalBlocker(self.list):
            self.list.clear()
            for theme in themes:
                said = f"{theme.label}. {len(theme.members)} turns, such as: {theme.examples[0]}"
                self.list.addItem(QListWidgetItem(said[:400]))

    def _choose(self, at: int) -> None:
        if at >= 0:
            self.chosen.emit(self.themes[at])


class _ThemeDelegate(QStyledItemDelegate):
    def __init__(self, owner: ThemeList) -> None:
        super().__init__(owner)
        self._owner = owner

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(1, (1 + _EXAMPLES) * (option.fontMetrics.height() + 2) + 2 * _MARGIN)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        theme, colours, box = self._owner.themes[index.row()], looks.colours(), option.rect
        height, count = option.fontMetrics.height() + 2, f"{len(theme.members):,}"
        line = QRect(box.left() + 12, box.top() + _MARGIN, box.width() - 20, height)

        def write(area: QRect, text: str) -> None:
            words, elide = " ".join(text[:400].split()), Qt.TextElideMode.ElideRight
            painter.drawText(area, painter.fontMetrics().elidedText(words, elide, area.width()))

        painter.save()
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(box, QColor(colours.focus))
            painter.fillRect(box.left(), box.top(), 4, box.height(), QColor(colours.accent))
        painter.fillRect(box.left(), box.bottom(), box.width(), 1, QColor(colours.border))
        painter.setPen(QColor(colours.muted))
        painter.drawText(line, Qt.AlignmentFlag.AlignRight, count)
        for below, example in enumerate(theme.examples[:_EXAMPLES], 1):
            write(line.translated(0, below * height), example)
        bold = QFont(option.font)
        bold.setWeight(QFont.Weight.DemiBold)
        painter.setFont(bold)
        painter.setPen(QColor(colours.text))
        write(line.adjusted(0, 0, -option.fontMetrics.horizontalAdvance(count) - 8, 0), theme.label)
        painter.restore()
