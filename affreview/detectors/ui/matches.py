"""The preview's list of turns, and the current one in full with its matching sentence marked."""

from __future__ import annotations

from collections.abc import Sequence

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QColor, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QPlainTextEdit, QTreeWidgetItem, QWidget

from affreview.detectors.preview import MarkedText, Match
from affreview.documents import markdown
from affreview.records import Side
from affreview.widgets import theme
from affreview.widgets.controls import Line, column, plain_table
from affreview.workspace.view_model import COVERED

_LONGEST_SHOWN = 3_000  # characters on either side of the marked sentence


def _parts(said: MarkedText, side: Side) -> Sequence[str]:
    """Return what comes before the marked sentence, that sentence, and the rest."""
    start, end = said.edges or (0, 0)
    if side is Side.REPLY:
        return markdown.plain(said.text, (start, end))
    return said.text[:start], said.text[start:end], said.text[end:]


class MatchList(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.matches: list[Match] = []
        self._side = Side.REPLY
        self._uncovered: set[str] = set()
        self.table = plain_table("Turns to answer", {"Its guess": 110, "Closest sentence": 0})
        self.table.setUniformRowHeights(True)
        self.table.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._where = Line("muted")
        self.words = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.words.setAccessibleName("The turn")
        self.words.setFont(theme.reading_font())
        layout = column(self.table, self._where, self.words, spacing=4)
        layout.setStretchFactor(self.table, 1)
        layout.setStretchFactor(self.words, 1)
        self.setLayout(layout)
        self.setFocusProxy(self.table)
        self.table.currentItemChanged.connect(self._show_current)

    @property
    def current(self) -> Match | None:
        return self.matches[max(0, self.table.currentIndex().row())] if self.matches else None

    def is_covered(self, match: Match) -> bool:
        return match.covered and match.turn_id not in self._uncovered

    def uncover(self) -> None:
        if current := self.current:
            self._uncovered.add(current.turn_id)
            self.show_matches(self.matches, self._side, self.matches.index(current))

    def show_matches(self, matches: Sequence[Match], side: Side, at: int = 0) -> None:
        self.matches, self._side = list(matches), side
        with QSignalBlocker(self.table):
            self.table.clear()
            for match in matches:
                said = match.sides[side]
                words = said.sentence or " ".join(said.text[:300].split())
                words = COVERED if self.is_covered(match) else words
                item = QTreeWidgetItem(self.table, ["Match" if match.fires else "Near miss", words])
                colour = theme.colours().accent if match.fires else theme.colours().muted
                item.setForeground(0, QColor(colour))
            self.table.setCurrentIndex(self.table.model().index(min(at, len(matches) - 1), 0))
        self._show_current()

    def take_current(self) -> None:
        """Remove the current turn, which makes the next one current."""
        at = max(0, self.table.currentIndex().row())
        self.show_matches(self.matches[:at] + self.matches[at + 1 :], self._side, at)

    def put_first(self, match: Match, others: Sequence[Match]) -> None:
        rest = (each for each in others if each.turn_id != match.turn_id)
        self.show_matches([match, *rest], self._side)

    def _show_current(self) -> None:
        match = self.current
        self._where.setText(match.where if match else "")
        self.words.setPlainText(COVERED if match and self.is_covered(match) else "")
        if not match or self.is_covered(match):
            return
        plain, speaker, marked = QTextCharFormat(), QTextCharFormat(), QTextCharFormat()
        speaker.setForeground(QColor(theme.colours().muted))
        marked.setBackground(QColor(theme.colours().accent))
        marked.setForeground(QColor(theme.colours().on_accent))
        cursor, after_mark = self.words.textCursor(), 0
        for side, text in match.sides.items():
            gap = "\n\n" * (not cursor.atStart())
            cursor.insertText(f"{gap}{theme.ROLE_NAMES[side.role]}: ", speaker)
            before, sentence, after = _parts(text, side)
            cursor.insertText(before[-_LONGEST_SHOWN:], plain)
            cursor.insertText(sentence, marked)
            after_mark = cursor.position() if sentence else after_mark
            cursor.insertText(after[:_LONGEST_SHOWN], plain)
        cursor.setPosition(after_mark, QTextCursor.MoveMode.MoveAnchor)
        self.words.setTextCursor(cursor)
        self.words.centerCursor()
