"""Setting a conversation as a Qt document, and knowing where each message went."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from PySide6.QtCore import Qt
from PySide6.QtGui import (
    QColor,
    QFont,
    QTextBlockFormat,
    QTextCharFormat,
    QTextCursor,
    QTextDocument,
)

from affreview.records import SPEAKERS, Flag, Message, Role, Span, Turn
from affreview.widgets import markdown, theme
from affreview.widgets.offsets import Body, shown
from affreview.widgets.typesetting_typesetting import Typesetter
from affreview.wording import counted
from affreview.workspace.view_model import ConversationViewModel

MARGIN = 16  # around the page
PADDING = 9  # inside a bubble
SMALL = 0.85  # of the text's size, for headings
_INDENT = 56  # the side that a bubble leaves free
_GAP = 6
_COVER = "░░░░░░░░  Covered. Click to read it.  ░░░░░░░░"


@dataclass(frozen=True, slots=True)
class Bubble:
    message: Message
    turn: Turn | None
    start: int
    end: int
    body: Body | None  # None while it is folded or covered

    @property
    def indents(self) -> tuple[int, int]:
        return _indents(self.message.role)

    def positions(self, span: Span) -> list[tuple[int, int]]:
        return self.body.positions(span.start, span.end) if self.body else []

    def span(self, start: int, end: int) -> Span | None:
        """The part of its text that lies between two positions of the document."""
        if not self.body or end <= self.start or start >= self.end:
            return None
        offsets = self.body.offsets(start, end)
        return Span(self.message.id, *offsets) if offsets else None


def header_height(document: QTextDocument) -> float:
    """The room above a turn, for its heading."""
    return 10 + 1.8 * document.defaultFont().pointSizeF()


def cursor_over(document: QTextDocument, start: int, end: int) -> QTextCursor:
    cursor = QTextCursor(document)
    cursor.setPosition(start)
    cursor.setPosition(end, QTextCursor.MoveMode.KeepAnchor)
    return cursor


def compose(
    document: QTextDocument,
    sheet: ConversationViewModel,
    stretch: range,
    unfolded: Collection[str] = (),
) -> list[Bubble]:
    """Fill an empty document with a stretch of the conversation's messages."""
    messages = sheet.conversation.messages
    turn_of = {message.id: turn for turn in sheet.conversation.turns for message in turn.messages}
    document.setDocumentMargin(MARGIN)
    page = _Page(document, sheet)
    page.cursor.beginEditBlock()
    page.note_left_out(stretch.start, "earlier")
    bubbles = [
        page.add(message, turn_of.get(message.id), message.id in unfolded)
        for message in messages[stretch.start : stretch.stop]
    ]
    page.note_left_out(len(messages) - stretch.stop, "later")
    by_id = {bubble.message.id: bubble for bubble in bubbles}
    for span, mark in _marks(sheet, by_id):
        for positions in by_id[span.message_id].positions(span):
            cursor_over(document, *positions).mergeCharFormat(mark)
    page.cursor.endEditBlock()
    return bubbles


class _Page:
    def __init__(self, document: QTextDocument, sheet: ConversationViewModel) -> None:
        self.cursor = QTextCursor(document)
        self._sheet = sheet
        self._typesetter = Typesetter(self.cursor)
        self._header = header_height(document)
        self._above = 0
        self._small = QTextCharFormat()
        self._small.setForeground(QColor(theme.colours().muted))
        self._small.setFontPointSize(document.defaultFont().pointSizeF() * SMALL)
        self._feelings: defaultdict[str, dict[str, None]] = defaultdict(dict)
        for assessment in sheet.assessments.values():
            for phrase in assessment.phrases:
                self._feelings[phrase.span.message_id][phrase.emotion] = None
        # Qt ignores the margin above a document's first block, so that one stays empty.
        first = QTextBlockFormat()
        first.setLineHeight(1, QTextBlockFormat.LineHeightTypes.FixedHeight.value)
        self.cursor.setBlockFormat(first)

    def add(self, message: Message, turn: Turn | None, unfolded: bool) -> Bubble:
        cursor, sheet, body = self.cursor, self._sheet, None
        opens_turn = turn and turn.messages[0].id == message.id
        heading = _margins(message.role)
        heading.setTopMargin(self._above + (self._header if opens_turn else 0))
        heading.setBottomMargin(3 * (message.role in SPEAKERS or unfolded))
        heading.setLayoutDirection(Qt.LayoutDirection.LeftToRight)
        self._above = 2 * PADDING + _GAP
        cursor.insertBlock(heading, self._small)
        start = cursor.position()
        covered = bool(turn and turn.number in sheet.covered)
        self._head(message, is_open=unfolded, covered=covered)
        if message.role in SPEAKERS or unfolded:
            if covered:
                cursor.insertBlock(_margins(message.role), self._small)
                cursor.insertText(_COVER, self._small)
            else:
                masked = sheet.masker.mask(message.text)
                is_reply = message.role in (Role.ASSISTANT, Role.AGENT)
                read = markdown.rendered if is_reply and sheet.markdown else markdown.as_typed
                body = Body(masked, self._typesetter.set(read(masked.text), _margins(message.role)))
        return Bubble(message, turn, start, cursor.position(), body)

    def note_left_out(self, messages: int, which: str) -> None:
        if messages > 0:
            block = QTextBlockFormat()
            block.setAlignment(Qt.AlignmentFlag.AlignHCenter)
            block.setTopMargin(self._above)
            self._above = 2 * PADDING
            self.cursor.insertBlock(block, self._small)
            self.cursor.insertText(counted(messages, f"{which} message"), self._small)

    def _head(self, message: Message, *, is_open: bool, covered: bool) -> None:
        text = theme.ROLE_NAMES[message.role] + " · edited in the source" * bool(message.revision)
        if message.role not in SPEAKERS:
            text = f"{'▾' if is_open else '▸'} {text}"
            if not (is_open or covered):
                opening = " ".join(self._sheet.masker.text(message.text[:400]).split())
                text += f" · {opening[:48]}{'…' * (len(opening) > 48)}"
        self.cursor.insertText(shown(text), self._small)
        for emotion in self._feelings[message.id]:
            chip = QTextCharFormat(self._small)
            chip.setBackground(theme.emotion_wash(emotion))
            chip.setForeground(QColor(theme.colours().text))
            self.cursor.insertText("  ", self._small)
            self.cursor.insertText(f"\u00a0{emotion}\u00a0", chip)


def _indents(role: Role) -> tuple[int, int]:
    return (0, _INDENT) if role is Role.USER else (_INDENT, 0)


def _margins(role: Role) -> QTextBlockFormat:
    block = QTextBlockFormat()
    left, right = _indents(role)
    block.setLeftMargin(left + PADDING + 2)
    block.setRightMargin(right + PADDING + 2)
    return block


def _marks(
    sheet: ConversationViewModel, among: Collection[str]
) -> Iterable[tuple[Span, QTextCharFormat]]:
    """The screener's marks: a wash on feelings, and a line under a user's words of risk."""
    by_user = {m.id for m in sheet.conversation.messages if m.role is Role.USER and m.id in among}
    line = QTextCharFormat()
    line.setUnderlineStyle(QTextCharFormat.UnderlineStyle.WaveUnderline)
    line.setUnderlineColor(QColor(theme.colours().risk))
    line.setFontWeight(QFont.Weight.DemiBold)
    for assessment in sheet.assessments.values():
        for phrase in assessment.phrases:
            if phrase.span.message_id in among:
                wash = QTextCharFormat()
                wash.setBackground(theme.emotion_wash(phrase.emotion))
                yield phrase.span, wash
        for reason in assessment.reasons:
            if reason.flag is Flag.RISK:
                yield from ((span, line) for span in reason.spans if span.message_id in by_user)
