"""A conversation as bubbles, with the current turns highlighted and words that can be quoted."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from PySide6.QtCore import QPoint, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import (
    QColor,
    QFont,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QShowEvent,
    QTextCharFormat,
    QTextDocument,
)
from PySide6.QtWidgets import QFrame, QTextEdit

from affreview.records import SPEAKERS, Role, Span, Turn
from affreview.widgets import theme
from affreview.widgets.controls import is_enter
from affreview.widgets.typesetting import (
    MARGIN,
    PADDING,
    SMALL,
    Bubble,
    compose,
    cursor_over,
    header_height,
)
from affreview.workspace.view_model import ConversationViewModel

_REACH = 30  # messages that are set on either side of the reader
_SLACK = 12  # how near the end of those the reader may come


class Bubbles(QTextEdit):
    cover_changed = Signal()

    def __init__(self) -> None:
        super().__init__(readOnly=True, undoRedoEnabled=False, tabChangesFocus=True)
        self.setAccessibleName("Conversation")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setAcceptDrops(False)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        selectable = Qt.TextInteractionFlag
        self.setTextInteractionFlags(
            selectable.TextSelectableByMouse | selectable.TextSelectableByKeyboard
        )
        self.view_model: ConversationViewModel | None = None
        self.selected_turns: Sequence[Turn] = ()
        self.bubbles: list[Bubble] = []
        self.escalated: Collection[str] = ()  # turns, by id
        # Two documents take turns: one is on show while the next conversation is set in the other.
        shown, self._spare = (QTextDocument(self, undoRedoEnabled=False) for _ in range(2))
        self.setDocument(shown)
        self._prepared: tuple[object, list[Bubble]] | None = None
        self._stretch = range(0)
        self._unfolded: set[str] = set()
        self._uncovered = False
        self._reveal_due = False  # it was asked for while there was nothing on screen to scroll
        self._scrolled = QTimer(self, singleShot=True, interval=0)
        self._scrolled.timeout.connect(self._read_on)
        self.verticalScrollBar().valueChanged.connect(lambda: self._scrolled.start())
        self.verticalScrollBar().sliderReleased.connect(self._scrolled.start)
        theme.changes.happened.connect(self._restyle)
        self.setFont(theme.reading_font(larger=1))

    def shows(self, view_model: ConversationViewModel) -> bool:
        """Whether it has this conversation already, in any state."""
        return bool(
            self.view_model and self.view_model.conversation.key == view_model.conversation.key
        )

    def show_turns(self, view_model: ConversationViewModel, selected_turns: Sequence[Turn]) -> None:
        moved = [turn.id for turn in selected_turns] != [turn.id for turn in self.selected_turns]
        stale = not self.view_model or _content(self.view_model) != _content(view_model)
        if not self.shows(view_model):
            self._unfolded, self._uncovered, self._stretch, moved = set(), False, range(0), True
        self.view_model, self.selected_turns = view_model, selected_turns
        first = (
            selected_turns[0].messages[0] if selected_turns else view_model.conversation.messages[0]
        )
        stale |= moved and self._centre_on(first.id)
        if stale and not (moved and self._show_prepared(view_model)):
            self.recompose()
        if moved:
            self.reveal()
        self.viewport().update()

    def prepare(self, view_model: ConversationViewModel, turn: Turn) -> None:
        """Set the text around a turn ahead of time, so that the key that opens it need not."""
        current = self._stretch if self.shows(view_model) else range(0)
        stretch = _stretch_around(view_model, turn.messages[0].id, current)
        wanted = _content(view_model), stretch
        if stretch != current and not (self._prepared and self._prepared[0] == wanted):
            self._spare.clear()
            self._spare.setDefaultFont(self.font())
            self._prepared = wanted, compose(self._spare, view_model, stretch)

    def recompose(self) -> None:
        """Set the text again, and keep the reader's place."""
        if view_model := self.view_model:
            if len(view_model.conversation.messages) <= 2 * _REACH:
                self._stretch = range(2 * _REACH)
            with self.held_still():
                self.clear()
                dressed = (
                    replace(view_model, covered=frozenset()) if self._uncovered else view_model
                )
                self.bubbles = compose(self.document(), dressed, self._stretch, self._unfolded)

    def reveal(self) -> None:
        """Scroll to the selected turns, with what surrounds them where there is room."""
        self._reveal_due |= not self.isVisible()
        if self.selected_turns:
            self.bring_in(self.selected_turns[0].messages[0].id)
        if band := self._band():
            top, bottom = band
            spare = max(0, self.viewport().height() - (bottom - top))
            self._extent(self.bubbles[-1])
            self.verticalScrollBar().setValue(round(top - spare * 0.4))

    def bring_in(self, message_id: str) -> None:
        if self._centre_on(message_id):
            self.recompose()

    def covers(self, turn: Turn) -> bool:
        return bool(
            self.view_model and turn.number in self.view_model.covered and not self._uncovered
        )

    def toggle_cover(self) -> None:
        self._uncovered = not self._uncovered
        self.recompose()
        self.reveal()
        self.cover_changed.emit()

    def toggle_fold(self, message_id: str) -> None:
        self._unfolded ^= {message_id}
        self.recompose()

    def toggle_folds(self) -> None:
        messages = self.view_model.conversation.messages if self.view_model else ()
        folded = {message.id for message in messages if message.role not in SPEAKERS}
        self._unfolded = set() if self._unfolded else folded
        self.recompose()
        self.reveal()

    def scroll_pages(self, pages: float) -> None:
        bar = self.verticalScrollBar()
        bar.setValue(bar.value() + round(pages * bar.pageStep()))

    def index_at(self, point: QPoint) -> int:
        position = self.cursorForPosition(point).position()
        return max(0, bisect_right(self.bubbles, position, key=lambda b: b.start) - 1)

    @contextmanager
    def held_still(self) -> Iterator[None]:
        """Keep the message at the top where it is, whatever happens to the text around it."""
        bar, before = self.verticalScrollBar(), self.bubbles
        scrolled = bar.value()
        top = before[self.index_at(QPoint(0, 0))] if before else None
        was_at = self._extent(top)[0] if top else 0
        yield
        if self.bubbles is not before:
            self._extent(self.bubbles[-1])  # lays the text out, which gives the bar its range
            same = (b for b in self.bubbles if top and b.message.id == top.message.id)
            scrolled += next((round(self._extent(bubble)[0] - was_at) for bubble in same), 0)
        bar.setValue(scrolled)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.reveal()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)  # which the first time scrolls to the cursor, at the end
        if self._reveal_due:
            self._reveal_due = False
            self.reveal()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.view_model:
            with QPainter(self.viewport()) as painter:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                painter.translate(0, -self.verticalScrollBar().value())
                self._paint_behind(painter, self.view_model)
        super().paintEvent(event)

    def _restyle(self) -> None:
        self._prepared = None
        self.setFont(theme.reading_font(larger=1))
        self.recompose()
        self.reveal()

    def _centre_on(self, message_id: str) -> bool:
        """Choose a stretch with room around this message. False where it has that already."""
        before = self._stretch
        if self.view_model:
            self._stretch = _stretch_around(self.view_model, message_id, before)
        return self._stretch != before

    def _show_prepared(self, view_model: ConversationViewModel) -> bool:
        """Swap the documents, if the spare one holds just what is wanted."""
        wanted = _content(view_model), self._stretch
        if not self._prepared or self._prepared[0] != wanted or self._unfolded or self._uncovered:
            return False
        ready, self._spare = self._spare, self.document()
        self.bubbles, self._prepared = self._prepared[1], None
        self.setDocument(ready)
        return True

    def _read_on(self) -> None:
        bar = self.verticalScrollBar()
        above, below = bar.value(), bar.maximum() - bar.value()
        if min(above, below) < bar.pageStep() and self.bubbles and not bar.isSliderDown():
            self.bring_in(self.bubbles[0 if above < below else -1].message.id)

    def _extent(self, bubble: Bubble) -> tuple[float, float]:
        """A bubble's top and bottom in the document."""
        layout, find = self.document().documentLayout(), self.document().findBlock
        top = layout.blockBoundingRect(find(bubble.start)).top()
        return top - PADDING, layout.blockBoundingRect(find(bubble.end)).bottom() + PADDING

    def _band(self) -> tuple[float, float] | None:
        numbers = {turn.number for turn in self.selected_turns}
        held = [bubble for bubble in self.bubbles if bubble.turn and bubble.turn.number in numbers]
        if not held:
            return None
        top = self._extent(held[0])[0] - header_height(self.document())
        return top, self._extent(held[-1])[1] + PADDING

    def _paint_behind(self, painter: QPainter, view_model: ConversationViewModel) -> None:
        colours, width = theme.colours(), self.viewport().width()
        if band := self._band():
            top, bottom = band
            painter.fillRect(QRectF(0, top, width, bottom - top), QColor(colours.focus))
            painter.fillRect(QRectF(0, top, 4, bottom - top), QColor(colours.accent))
        font = QFont(self.font())
        font.setPointSizeF(font.pointSizeF() * SMALL)
        painter.setFont(font)
        header = header_height(self.document()) - 4
        first = self.index_at(QPoint(0, 0))
        last = self.index_at(QPoint(width, self.viewport().height()))
        for bubble in self.bubbles[max(0, first - 1) : last + 2]:
            top, bottom = self._extent(bubble)
            left, right = bubble.indents
            by_user = bubble.message.role is Role.USER
            painter.setPen(QColor(colours.border))
            painter.setBrush(QColor(colours.user_bubble if by_user else colours.bot_bubble))
            box = QRectF(MARGIN + left, top, width - 2 * MARGIN - left - right, bottom - top)
            painter.drawRoundedRect(box, 9, 9)
            if bubble.turn and bubble.turn.messages[0].id == bubble.message.id:
                heading = QRectF(MARGIN + 2, top - header, width - 2 * MARGIN - 4, header)
                self._paint_heading(painter, heading, view_model, bubble.turn)

    def _paint_heading(
        self, painter: QPainter, box: QRectF, view_model: ConversationViewModel, turn: Turn
    ) -> None:
        assessment, colours = view_model.assessments[turn.number], theme.colours()
        time = next((message.time for message in turn.messages if message.time), None)
        title = f"Turn {turn.number}" + (f" · {time:%d %b %H:%M}" if time else "")
        level = view_model.risk_level(turn)
        found: list[theme.Mark] = []
        if not view_model.blind:
            found += theme.machine_marks(assessment, level)
        if turn.id in view_model.sampled:
            found.append((theme.SAMPLED, colours.muted))
        answers = theme.verdict_marks(view_model.verdict(turn)) + theme.risk_marks(level)
        answers += [(theme.ESCALATED, colours.risk)] * (turn.id in self.escalated)
        taken = theme.paint_answers(painter, box, answers, right=True)
        room = box.adjusted(0, 0, -taken, 0)
        marks = theme.fitted_marks(painter, [(title, colours.muted), *found], room.width())
        theme.paint_marks(painter, room, marks)


def _stretch_around(view_model: ConversationViewModel, message_id: str, current: range) -> range:
    """The messages to set so that this one has room: the `current` ones, if they will do."""
    messages = view_model.conversation.messages
    at = next((at for at, message in enumerate(messages) if message.id == message_id), 0)
    if max(at - _SLACK, 0) in current and min(at + _SLACK, len(messages) - 1) in current:
        return current
    start = max(0, min(at - _REACH, len(messages) - 2 * _REACH))
    return range(start, start + 2 * _REACH)


def _content(view_model: ConversationViewModel) -> tuple[object, ...]:
    """All that goes into the document's text."""
    return (
        view_model.conversation,
        view_model.assessments,
        view_model.masker,
        view_model.covered,
        view_model.markdown,
    )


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

    def show_turns(self, view_model: ConversationViewModel, selected_turns: Sequence[Turn]) -> None:
        if not self.shows(view_model):
            self.drop_selection()
        super().show_turns(view_model, selected_turns)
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
        if self._kept or self.textCursor().hasSelection():
            self._kept = []
            self._select([])
            self._underline()

    def step_selection(self, step: int) -> None:
        """Select the next or previous sentence of the selected turns, marked phrases first."""
        if not (self.view_model and self.selected_turns):
            return
        self.bring_in(self.selected_turns[0].messages[0].id)
        pieces = [
            span
            for turn in self.selected_turns
            for span in (
                *(phrase.span for phrase in self.view_model.assessments[turn.number].phrases),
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
        if is_enter(event) and self.view_model and self.view_model.covered:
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
        findings = self.view_model.work.findings if self.view_model else ()
        if not (findings or self.searched or self._kept or self.extraSelections()):
            return
        colours = theme.colours()
        quoted, kept, found = QTextCharFormat(), QTextCharFormat(), QTextCharFormat()
        quoted.setFontUnderline(True)
        quoted.setUnderlineColor(QColor(colours.accent))
        for filled, colour in ((kept, colours.accent), (found, colours.misread)):
            filled.setBackground(QColor(colour))
            filled.setForeground(QColor(colours.on_accent))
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
