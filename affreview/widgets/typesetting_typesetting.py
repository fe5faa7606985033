"""Putting one message's lines and tables into a Qt document, always as text and never as markup."""

from collections.abc import Iterable, Sequence

from PySide6.QtGui import (
    QColor,
    QFont,
    QFontDatabase,
    QFontMetricsF,
    QTextBlockFormat,
    QTextCharFormat,
    QTextCursor,
    QTextTableFormat,
)

from affreview.widgets import markdown, theme
from affreview.widgets.markdown import Line, Run, Table
from affreview.widgets.offsets import Piece, shown

_MOST_COLUMNS = 12  # the cells of a wider table share its last column


class Typesetter:
    def __init__(self, cursor: QTextCursor) -> None:
        self._cursor = cursor
        self._font = cursor.document().defaultFont()
        self._metrics = QFontMetricsF(self._font)
        self._formats: dict[int, QTextCharFormat] = {}
        indent, document = self._metrics.horizontalAdvance("10. "), cursor.document()
        document.setIndentWidth(indent)
        option = document.defaultTextOption()
        option.setTabStopDistance(indent)  # a list from a word processor has a tab after each mark
        document.setDefaultTextOption(option)

    def set(self, parts: Iterable[Line | Table], margins: QTextBlockFormat) -> list[Piece]:
        pieces = []
        for part in parts:
            if isinstance(part, Table):
                pieces += self._table(part, margins)
            else:
                self._cursor.insertBlock(self._block(part, margins), self._format(0))
                pieces += self._insert(self._cursor, part.runs)
        return pieces

    def _insert(self, cursor: QTextCursor, runs: Sequence[Run]) -> list[Piece]:
        pieces = []
        for run in runs:
            pieces.append(Piece(cursor.position(), run.offset, run.text))
            cursor.insertText(shown(run.text), self._format(run.style))
        return pieces

    def _block(self, line: Line, margins: QTextBlockFormat) -> QTextBlockFormat:
        block = QTextBlockFormat(margins)
        if line.set_off:
            block.setBackground(QColor(theme.colours().surface))
        elif not any(run.text.strip() for run in line.runs):
            block.setLineHeight(50, QTextBlockFormat.LineHeightTypes.ProportionalHeight.value)
        if line.depth:
            block.setIndent(min(line.depth, 6))
            hang = self._metrics.horizontalAdvance(line.marker)
            block.setTextIndent(-min(hang, self._cursor.document().indentWidth()))
        return block

    def _table(self, table: Table, margins: QTextBlockFormat) -> list[Piece]:
        look = QTextTableFormat()
        look.setLeftMargin(margins.leftMargin())
        look.setRightMargin(margins.rightMargin())
        look.setTopMargin(10)
        look.setBorder(1)
        look.setBorderCollapse(True)
        look.setBorderBrush(QColor(theme.colours().edge))
        look.setCellPadding(4)
        columns = min(max(1, *map(len, table.rows)), _MOST_COLUMNS)
        made = self._cursor.insertTable(len(table.rows), columns, look)
        pieces = []
        for row, cells in enumerate(table.rows):
            for column, runs in enumerate(cells):
                cursor = made.cellAt(row, min(column, columns - 1)).lastCursorPosition()
                if column >= columns:
                    cursor.insertBlock()
                pieces += self._insert(cursor, runs)
        self._cursor.movePosition(QTextCursor.MoveOperation.End)
        self._cursor.setBlockFormat(self._block(Line(), margins))
        return pieces

    def _format(self, style: int) -> QTextCharFormat:
        if style not in self._formats:
            look = self._formats[style] = QTextCharFormat()
            if style & markdown.BOLD:
                look.setFontWeight(QFont.Weight.Bold)
            if style & markdown.HEADING:
                look.setFontPointSize(self._font.pointSizeF() * 1.1)
            if style & markdown.CODE:
                fixed = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
                look.setFontFamilies([fixed.family()])
                look.setFontPointSize(self._font.pointSizeF() * 0.92)
            if style & markdown.LINK:
                look.setForeground(QColor(theme.colours().accent))
            look.setFontItalic(bool(style & markdown.ITALIC))
            look.setFontStrikeOut(bool(style & markdown.STRUCK))
        return self._formats[style]
