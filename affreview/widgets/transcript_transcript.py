"""The conversation, with the selected turns picked out and words that can be quoted."""

import re
from collections.abc import Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QTextCharFormat
from PySide6.QtWidgets import QTextEdit

from affreview.records import SPEAKERS, Span, Turn
from affreview.widgets import theme
from affreview.widgets.controls import is_enter
from affreview.widgets.transcript import Bubbles
from affreview.widgets.typesetting import cursor_over
from affreview.workspace.view_model import ConversationViewModel

# A Latin stop ends one only before a space, so “2.5 mg” and addresses stay whole.
_SENTENCE = re.compile(r"(?m)\S.*?(?:[。！？؟]+[」』”]?|[.!?;][\"'”’)*_]*(?=\s)|(?=\r?$))")
_MATCHES_MARKED = 200


class Transcript(Bubbles):
    turn_clicked = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.searched = ""
        self._kept: list[Span] = []
        # Markup and masks blur the way back from a selection, so a span pointed at is remembered.
        self._pointed: tuple[tuple[int, int], list[Span]] = (0, 0), []

    def show_turns(self, sheet: ConversationViewModel, selected_turns: Sequence[Turn]) -> None:
        if not self.shows(sheet):
            self.drop_selection()
        super().show_turns(sheet, selected_turns)
        self._underline()

    def recompose(self) -> None:
        selected = self._selected()
        super().recompose()
        self._select(selected)
        self._underline()

    def spans(self) -> list[Span]:
        """The words that the next finding will quote."""
        return list(dict.fromkeys([*self._kept, *self._selected()]))

    def keep_selection(self) -> None:
        self._kept = self.spans()
        self._underline()

    def drop_selection(self) -> None:
        self._kept = []
        self._select([])
        self._underline()

    def step_selection(self, step: int) -> None:
        """Select the next or previous sentence of the selected turns, marked phrases first."""
        if not (self.sheet and self.selected_turns):
            return
        self.bring_in(self.selected_turns[0].messages[0].id)
        pieces = [
            span
            for turn in self.selected_turns
            for span in (
                *(phrase.span for phrase in self.sheet.assessments[turn.number].phrases),
                *(
                    Span(message.id, *sentence.span())
                    for message in turn.messages
                    if message.role in SPEAKERS
                    for sentence in _SENTENCE.finditer(message.text)
                    if any(map(str.isalpha, sentence[0])) or sentence[0] == message.text
                ),
            )
        ]
        if pieces := [span for span in dict.fromkeys(pieces) if self._positions([span])]:
            selected = self._selected()
            at = pieces.index(selected[0]) if selected and selected[0] in pieces else None
            self.point_at([pieces[min(step, 0) if at is None else (at + step) % len(pieces)]])

    def point_at(self, spans: Sequence[Span]) -> None:
        """Select the first of some spans, and keep the rest beside it."""
        if spans:
            self.bring_in(spans[0].message_id)
        self._kept += spans[1:]
        self._select(spans[:1])
        self._underline()
        if self.textCursor().hasSelection():
            self.ensureCursorVisible()
        self.setFocus()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Enter uncovers, in the views that have no key for that."""
        if is_enter(event) and self.sheet and self.sheet.covered:
            self.toggle_cover()
        else:
            super().keyPressEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        cursor = self.textCursor()
        # Words are often quoted from a neighbouring turn, so a selection leaves the focus alone.
        if not self.bubbles or event.button() != Qt.MouseButton.LeftButton or cursor.hasSelection():
            return
        bubble = self.bubbles[self.index_at(event.position().toPoint())]
        on_heading = cursor.block().position() == bubble.start
        if bubble.turn and self.covers(bubble.turn):
            self.toggle_cover()
        elif bubble.message.role not in SPEAKERS and on_heading:
            self.toggle_fold(bubble.message.id)
        elif bubble.turn and bubble.turn.id not in (turn.id for turn in self.selected_turns):
            with self.held_still():
                self.turn_clicked.emit(bubble.turn.number)

    def _selected(self) -> list[Span]:
        selection = self.textCursor().selectionStart(), self.textCursor().selectionEnd()
        if selection[0] == selection[1]:
            return []
        if selection == self._pointed[0]:
            return self._pointed[1]
        return [span for bubble in self.bubbles if (span := bubble.span(*selection))]

    def _select(self, spans: Sequence[Span]) -> None:
        cursor = self.textCursor()
        cursor.clearSelection()
        if found := self._positions(spans):
            cursor = cursor_over(self.document(), found[0][0], found[-1][1])
        self._pointed = (cursor.selectionStart(), cursor.selectionEnd()), list(spans)
        with self.held_still():
            self.setTextCursor(cursor)

    def _positions(self, spans: Sequence[Span]) -> list[tuple[int, int]]:
        return [
            positions
            for span in spans
            for bubble in self.bubbles
            if bubble.message.id == span.message_id
            for positions in bubble.positions(span)
        ]

    def _underline(self) -> None:
        """Mark what reviewers have quoted, what is kept for quoting, and what was searched for."""
        colours = theme.colours()
        quoted, kept, found = QTextCharFormat(), QTextCharFormat(), QTextCharFormat()
        quoted.setFontUnderline(True)
        quoted.setUnderlineColor(QColor(colours.accent))
        for filled, colour in ((kept, colours.accent), (found, colours.misread)):
            filled.setBackground(QColor(colour))
            filled.setForeground(QColor(colours.on_accent))
        findings = self.sheet.work.findings if self.sheet else ()
        matches = [
            Span(bubble.message.id, *match.span())
            for bubble in (self.bubbles if self.searched else ())
            for match in re.finditer(re.escape(self.searched), bubble.message.text, re.IGNORECASE)
        ]
        selections = []
        for spans, look in (
            ([span for finding in findings for span in finding.spans], quoted),
            (matches[:_MATCHES_MARKED], found),
            (self._kept, kept),
        ):
            for positions in self._positions(spans):
                selection = QTextEdit.ExtraSelection()
                selection.cursor, selection.format = cursor_over(self.document(), *positions), look
                selections.append(selection)
        self.setExtraSelections(selections)
