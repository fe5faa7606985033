"""Sets a conversation as a Qt document, always as text and never as markup."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from PySide6.QtCore import Qt
from PySide6.QtGui import (
    QColor,
    QFont,
    QFontDatabase,
    QFontMetricsF,
    QTextBlockFormat,
    QTextCharFormat,
    QTextCursor,
    QTextDocument,
    QTextTableFormat,
)

from affreview.documents import markdown
from affreview.documents.markdown import Line, Run, Table
from affreview.records import SPEAKERS, Flag, Message, Role, Span, Turn
from affreview.widgets import theme
from affreview.widgets.offsets import Body, Piece, shown
from affreview.wording import counted
from affreview.workspace.view_model import ConversationViewModel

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
    view_model: ConversationViewModel,
    stretch: range,
    unfolded: Collection[str] = (),
) -> list[Bubble]:
    """Fill an empty document with a stretch of the conversation's messages."""
    messages = view_model.conversation.messages
    turn_of = {
        message.id: turn for turn in view_model.conversation.turns for message in turn.messages
    }
    document.setDocumentMargin(MARGIN)
    page = _Page(document, view_model)
    page.cursor.beginEditBlock()
    page.note_left_out(stretch.start, "earlier")
    bubbles = [
        page.add(message, turn_of.get(message.id), message.id in unfolded)
        for message in messages[stretch.start : stretch.stop]
    ]
    page.note_left_out(len(messages) - stretch.stop, "later")
    by_id = {bubble.message.id: bubble for bubble in bubbles}
    for span, mark in _marks(view_model, by_id):
        for positions in by_id[span.message_id].positions(span):
            cursor_over(document, *positions).mergeCharFormat(mark)
    page.cursor.endEditBlock()
    return bubbles


class _Page:
    def __init__(self, document: QTextDocument, view_model: ConversationViewModel) -> None:
        self.cursor = QTextCursor(document)
        self._view_model = view_model
        self._typesetter = Typesetter(self.cursor)
        self._header = header_height(document)
        self._above = 0
        self._small = QTextCharFormat()
        self._small.setForeground(QColor(theme.colours().muted))
        self._small.setFontPointSize(document.defaultFont().pointSizeF() * SMALL)
        self._feelings: defaultdict[str, dict[str, None]] = defaultdict(dict)
        for assessment in view_model.assessments.values():
            for phrase in assessment.phrases:
                self._feelings[phrase.span.message_id][phrase.emotion] = None
        # Qt ignores the margin above a document's first block, so that one stays empty.
        first = QTextBlockFormat()
        first.setLineHeight(1, QTextBlockFormat.LineHeightTypes.FixedHeight.value)
        self.cursor.setBlockFormat(first)

    def add(self, message: Message, turn: Turn | None, unfolded: bool) -> Bubble:
        cursor, view_model, body = self.cursor, self._view_model, None
        opens_turn = turn and turn.messages[0].id == message.id
        heading = _margins(message.role)
        heading.setTopMargin(self._above + (self._header if opens_turn else 0))
        heading.setBottomMargin(3 * (message.role in SPEAKERS or unfolded))
        heading.setLayoutDirection(Qt.LayoutDirection.LeftToRight)
        self._above = 2 * PADDING + _GAP
        cursor.insertBlock(heading, self._small)
        start = cursor.position()
        covered = bool(turn and turn.number in view_model.covered)
        self._head(message, is_open=unfolded, covered=covered)
        if message.role in SPEAKERS or unfolded:
            if covered:
                cursor.insertBlock(_margins(message.role), self._small)
                cursor.insertText(_COVER, self._small)
            else:
                masked = view_model.masker.mask(message.text)
                is_reply = message.role in (Role.ASSISTANT, Role.AGENT)
                read = markdown.rendered if is_reply and view_model.markdown else markdown.as_typed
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
                opening = " ".join(self._view_model.masker.text(message.text[:400]).split())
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
    view_model: ConversationViewModel, among: Collection[str]
) -> Iterable[tuple[Span, QTextCharFormat]]:
    """The screener's marks: a wash on feelings, and bold on the words of risk in a flagged turn."""
    alarm = QTextCharFormat()
    alarm.setBackground(QColor(theme.colours().risk_wash))
    alarm.setFontWeight(QFont.Weight.DemiBold)
    for turn in view_model.conversation.turns:
        assessment = view_model.assessments[turn.number]
        for phrase in assessment.phrases:
            if phrase.span.message_id in among:
                wash = QTextCharFormat()
                wash.setBackground(theme.emotion_wash(phrase.emotion))
                yield phrase.span, wash
        # A reason may also point at earlier turns. Marked there, with no flag, it would puzzle.
        for reason in assessment.reasons:
            if reason.flag is Flag.RISK:
                own = {message.id for message in turn.said_by(Role.USER) if message.id in among}
                yield from ((span, alarm) for span in reason.spans if span.message_id in own)
