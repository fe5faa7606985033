"""Setting a conversation as a Qt document. Log text is inserted as text, and never parsed."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from PySide6.QtGui import (
    QColor,
    QFont,
    QTextBlockFormat,
    QTextCharFormat,
    QTextCursor,
    QTextDocument,
)

from affreview.records import SPEAKERS, Flag, Message, Role, Span
from affreview.review.sheet import Sheet
from affreview.ui import theme
from affreview.ui.review.offsets import shown, to_offset, to_units

MARGIN = 16  # around the page
PADDING = 9  # inside a bubble
HEADER = 28  # above a turn, for its heading
_INDENT = 56  # the side that a bubble leaves free
_GAP = 6


@dataclass(frozen=True, slots=True)
class Bubble:
    """Where one message is in the document."""

    message: Message
    turn: int | None
    start: int
    body: int | None  # where its text begins; None while it is folded
    end: int

    @property
    def indents(self) -> tuple[int, int]:
        return indents(self.message.role)

    def positions(self, span: Span) -> tuple[int, int]:
        assert self.body is not None
        text = self.message.text
        return self.body + to_units(text, span.start), self.body + to_units(text, span.end)

    def span(self, start: int, end: int) -> Span | None:
        """The part of its text that lies between two positions of the document."""
        if self.body is None or end <= self.body or start >= self.end:
            return None
        first, last = (to_offset(self.message.text, at - self.body) for at in (start, end))
        return Span(self.message.id, first, last) if first < last else None


def indents(role: Role) -> tuple[int, int]:
    return (0, _INDENT) if role is Role.USER else (_INDENT, 0)


def cursor_over(document: QTextDocument, start: int, end: int) -> QTextCursor:
    cursor = QTextCursor(document)
    cursor.setPosition(start)
    cursor.setPosition(end, QTextCursor.MoveMode.KeepAnchor)
    return cursor


def compose(document: QTextDocument, sheet: Sheet, unfolded: Collection[str]) -> list[Bubble]:
    """Fill an empty document, and say where each message went."""
    turns = sheet.conversation.turns
    turn_of = {message.id: turn.number for turn in turns for message in turn.messages}
    openers = {turn.messages[0].id for turn in turns}
    feelings: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for assessment in sheet.assessments.values():
        for phrase in assessment.phrases:
            feelings[phrase.span.message_id][phrase.emotion] = None

    small = QTextCharFormat()
    small.setForeground(QColor(theme.colours().muted))
    small.setFontPointSize(document.defaultFont().pointSizeF() * 0.85)
    document.setDocumentMargin(MARGIN)
    cursor = QTextCursor(document)
    cursor.beginEditBlock()
    # Qt ignores the margin above a document's first block, so that one stays empty.
    first = QTextBlockFormat()
    first.setLineHeight(1, QTextBlockFormat.LineHeightTypes.FixedHeight.value)
    cursor.setBlockFormat(first)

    bubbles: list[Bubble] = []
    for message in sheet.conversation.messages:
        is_open = message.role in SPEAKERS or message.id in unfolded
        above = 2 * PADDING + _GAP if bubbles else 0
        cursor.insertBlock(_block(message.role, above + HEADER * (message.id in openers)), small)
        start, body = cursor.position(), None
        cursor.insertText(_heading(message, is_open), small)
        for emotion in feelings[message.id]:
            chip = QTextCharFormat(small)
            chip.setBackground(theme.emotion_wash(emotion))
            chip.setForeground(QColor(theme.colours().text))
            cursor.insertText("  ", small)
            cursor.insertText(f"\u00a0{emotion}\u00a0", chip)
        if is_open:
            cursor.insertBlock(_block(message.role, 3), QTextCharFormat())
            body = cursor.position()
            cursor.insertText(shown(message.text), QTextCharFormat())
        bubbles.append(Bubble(message, turn_of.get(message.id), start, body, cursor.position()))

    open_bubbles = {bubble.message.id: bubble for bubble in bubbles if bubble.body is not None}
    for span, mark in _marks(sheet):
        if bubble := open_bubbles.get(span.message_id):
            cursor_over(document, *bubble.positions(span)).mergeCharFormat(mark)
    cursor.endEditBlock()
    return bubbles


def _block(role: Role, above: int) -> QTextBlockFormat:
    block = QTextBlockFormat()
    left, right = indents(role)
    block.setLeftMargin(left + PADDING + 2)
    block.setRightMargin(right + PADDING + 2)
    block.setTopMargin(above)
    return block


def _heading(message: Message, is_open: bool) -> str:
    heading = theme.ROLE_NAMES[message.role] + " · edited in the source" * bool(message.revision)
    if message.role in SPEAKERS:
        return heading
    if is_open:
        return f"▾ {heading}"
    opening = " ".join(message.text[:200].split())
    return shown(f"▸ {heading} · {opening[:48]}{'…' * (len(opening) > 48)}")


def _marks(sheet: Sheet) -> Iterable[tuple[Span, QTextCharFormat]]:
    """The screener's marks: a wash on feelings, and a line under a user's words of risk."""
    by_user = {message.id for message in sheet.conversation.messages if message.role is Role.USER}
    for assessment in sheet.assessments.values():
        for phrase in assessment.phrases:
            wash = QTextCharFormat()
            wash.setBackground(theme.emotion_wash(phrase.emotion))
            yield phrase.span, wash
        for reason in assessment.reasons:
            if reason.flag is Flag.RISK:
                line = QTextCharFormat()
                line.setUnderlineStyle(QTextCharFormat.UnderlineStyle.WaveUnderline)
                line.setUnderlineColor(QColor(theme.colours().risk))
                line.setFontWeight(QFont.Weight.DemiBold)
                yield from ((span, line) for span in reason.spans if span.message_id in by_user)
