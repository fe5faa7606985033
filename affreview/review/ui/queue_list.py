"""The lists that the queue can show. Their rows are fetched as they come into view."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from PySide6.QtCore import QAbstractListModel, QModelIndex, QRectF, Qt
from PySide6.QtGui import QColor, QFocusEvent, QFont, QFontMetrics, QPainter, QPalette
from PySide6.QtWidgets import (
    QAbstractItemView,
    QFrame,
    QHeaderView,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
)

from affreview.records import Flag, RiskLevel, Turn, TurnRef, Verdict
from affreview.review import batch
from affreview.review.batch import Batch
from affreview.stats.chart import shortened
from affreview.widgets import theme
from affreview.widgets.controls import Index
from affreview.widgets.jobs import Background
from affreview.widgets.offsets import isolated, shown
from affreview.workspace import listing, remarks
from affreview.workspace.database import Database
from affreview.workspace.filters import Filter
from affreview.workspace.listing import Summary, TurnRefs
from affreview.workspace.view_model import ConversationViewModel, DisplayOptions

BATCH, RISK, MIXED, ALL, PICKED = "batch", "risk", "mixed", "all", "picked"
MISREAD, UNSCREENED = "misread", "unscreened"

TITLES = {
    BATCH: "Today's batch",
    RISK: "Unread risk",
    MIXED: "Mixed emotions",
    ALL: "All turns",
    MISREAD: "Possible misreads",
    UNSCREENED: "Not screened",
}
TITLES_IN_A_PACK = {BATCH: "Assigned to you", ALL: "All turns"}
PRESETS = {
    RISK: Filter(flag=Flag.RISK, unread=True),
    MIXED: Filter(flag=Flag.MIXED),
    MISREAD: Filter(flag=Flag.MISREAD, as_learnt=True),
    UNSCREENED: Filter(unscreened=True, unread=True),
}

PAGE = 100
_LONGEST_DETECTOR = 20  # letters of its name, which fit in a row


class QueueContents(NamedTuple):
    places: TurnRefs
    lines: Mapping[TurnRef, Summary]
    whole: bool
    batch: Batch | None = None


def narrowed(base: Filter, by: Filter) -> Filter:
    """A list's own conditions, with those of the reviewer's that it leaves open."""
    everything = Filter()
    unset = [f.name for f in fields(base) if getattr(base, f.name) == getattr(everything, f.name)]
    return replace(
        replace(base, **{name: getattr(by, name) for name in unset}),
        since=max(filter(None, (base.since, by.since)), default=None),
        until=min(filter(None, (base.until, by.until)), default=None),
        metadata=base.metadata + by.metadata,
    )


def todays(
    database: Database, showing: DisplayOptions, seen: frozenset[int], **options: Any
) -> Iterator[QueueContents]:
    """`seen` are conversations whose flags have been shown, and so cannot be read blind."""
    today = batch.todays(database, showing.reviewer, **options)
    rows = [place.conversation for place in today.places]
    lines = replace(showing, blind=today.blind - seen).lines(database, rows)
    yield QueueContents(today.places, lines, True, today)


def assigned(database: Database, showing: DisplayOptions) -> Iterator[QueueContents]:
    """A pack's turns come as one list, so that the count of what is done is right."""
    *_, (places, _) = listing.places(database, remarks.assigned_turns(database))
    lines = showing.lines(database, [place.conversation for place in places])
    yield QueueContents(places, lines, True)


def matching(
    database: Database, showing: DisplayOptions, chosen: Filter
) -> Iterator[QueueContents]:
    lines: dict[TurnRef, Summary] = {}
    for places, whole in listing.places(database, chosen):
        rows = [place.conversation for place in islice(places, PAGE) if place not in lines]
        lines = lines | (showing.lines(database, rows) if rows else {})
        yield QueueContents(places, lines, whole)


class _Answers(NamedTuple):
    verdict: Verdict | None = None
    risk: RiskLevel | None = None
    is_read: bool = False


_UNANSWERED = _Answers()


def _answers_on(view_model: ConversationViewModel, turn: Turn) -> _Answers:
    verdict, risk = view_model.verdict(turn), view_model.work.risk_level(turn)
    is_flagged = Flag.RISK in view_model.assessments[turn.number].flags
    return _Answers(verdict, risk, bool(verdict or (risk and is_flagged)))


class QueueModel(QAbstractListModel):
    def __init__(self, database: Database, background: Background) -> None:
        super().__init__(background)
        self.places = TurnRefs()
        self.showing = DisplayOptions("")
        self._database, self._background = database, background
        self._lines: dict[TurnRef, Summary] = {}
        self._asked: set[int] = set()
        # Answers seen at first hand outrank any line that was being fetched meanwhile.
        self._answers: dict[int, dict[int, _Answers]] = {}  # by conversation, then by turn
        self._noted: ConversationViewModel | None = None
        self.read = 0  # rows that are known to have been read

    def list(
        self, places: TurnRefs, lines: Mapping[TurnRef, Summary], showing: DisplayOptions
    ) -> None:
        self.beginResetModel()
        self.showing = showing
        self.places, self._lines, self._asked = places, dict(lines), set()
        known = {place for place, line in lines.items() if line.is_read}
        known |= {TurnRef(row, turn) for row, turns in self._answers.items() for turn in turns}
        self.read = places.count_of(place for place in known if self._answers_at(place).is_read)
        self.endResetModel()

    def note(self, view_model: ConversationViewModel) -> None:
        if view_model is self._noted:
            return
        self._noted = view_model
        conversation, work = view_model.conversation, view_model.work
        answered = work.turn_answers.keys() | work.turn_risks.keys()
        latest = {
            t.number: _answers_on(view_model, t) for t in conversation.turns if t.id in answered
        }
        earlier = self._answers.get(conversation.row)
        # Most turns of a long conversation have no answer, and only its first note looks at those.
        numbers = [t.number for t in conversation.turns] if earlier is None else earlier | latest
        before = {n: self._answers_at(TurnRef(conversation.row, n)) for n in numbers}
        self._answers[conversation.row] = latest
        for number, was in before.items():
            now = latest.get(number, _UNANSWERED)
            place = TurnRef(conversation.row, number)
            if now != was and (row := self.places.index(place)) is not None:
                self.read += now.is_read - was.is_read
                self.dataChanged.emit(self.index(row), self.index(row))

    def forget_verdicts(self) -> None:
        self._answers.clear()
        self._noted = None

    def blank_for(self, showing: DisplayOptions) -> None:
        """Wipe the words of lines that were fetched before masking or covering was turned on."""
        before = self.showing
        if self._lines and (showing.masker, showing.cover) != (before.masker, before.cover):
            blank = {
                p: replace(line, conversation="", preview="", reply="")
                for p, line in self._lines.items()
            }
            self._lines, self.showing = blank, showing
            self.dataChanged.emit(self.index(0), self.index(len(self.places) - 1))

    def is_read(self, row: int) -> bool:
        """False also where the line has yet to be fetched."""
        return self._answers_at(self.places[row]).is_read

    def _answers_at(self, place: TurnRef) -> _Answers:
        if place.conversation in self._answers:
            return self._answers[place.conversation].get(place.turn, _UNANSWERED)
        line = self._lines.get(place)
        return _Answers(line.verdict, line.risk, line.is_read) if line else _UNANSWERED

    def line(self, row: int) -> Summary | None:
        if line := self._lines.get(self.places[row]):
            verdict, risk, _ = self._answers_at(self.places[row])
            return replace(line, verdict=verdict, risk=risk)
        self._fetch(row // PAGE)
        return None

    def rowCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return 0 if parent.isValid() else len(self.places)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        if role != Qt.ItemDataRole.AccessibleTextRole or not (line := self.line(index.row())):
            return None
        marks = [*_answer_marks(line), *self.marks(index.row(), line)]
        said = (text for text, _ in marks)
        where = f"{line.conversation}, turn {self.places[index.row()].turn}"
        return ", ".join(
            [*said, *["unread"] * (not line.is_read), where, line.preview, _reply(line)]
        )

    def marks(self, row: int, line: Summary) -> Sequence[theme.Mark]:
        """Why a turn is listed. The machine's guesses are left out once it has a verdict."""
        muted = theme.colours().muted
        marks = [(theme.SIMULATED, muted)] * line.simulated
        if self.showing.is_blind(self.places[row].conversation):
            marks += [(theme.BLIND, muted)] * (not line.sampled and not line.verdict)
        elif not line.verdict:
            marks += theme.machine_marks(line, line.risk)
            if line.brought_in:
                marks.append((theme.BROUGHT_IN, theme.flag_colour(Flag.MISREAD)))
            names = (shortened(name, _LONGEST_DETECTOR) for name in line.detected)
            marks += [(theme.DETECTED.format(name), theme.colours().accent) for name in names]
        return marks + [(theme.SAMPLED, muted)] * line.sampled

    def _fetch(self, page: int) -> None:
        if page in self._asked:
            return
        self._asked.add(page)
        places, showing = self.places, self.showing
        rows = range(page * PAGE, min(len(places), (page + 1) * PAGE))

        def arrived(lines: dict[TurnRef, Summary]) -> None:
            if places is self.places and showing is self.showing:
                self._lines |= lines
                self.dataChanged.emit(self.index(rows[0]), self.index(rows[-1]))

        wanted = [places[row].conversation for row in rows]
        self._background.run(partial(showing.lines, self._database, wanted), arrived)


def _answer_marks(line: Summary) -> list[theme.Mark]:
    is_doubtful = line.verdict and line.risk is RiskLevel.NONE  # a finding may contradict it
    return theme.risk_marks(None if is_doubtful else line.risk) + theme.verdict_marks(line.verdict)


def _reply(line: Summary) -> str:
    return line.reply and f"Bot: {isolated(shown(line.reply))}"


class QueueList(QTableView):
    """A table with one column, since a list view measures every row."""

    def __init__(self, model: QueueModel) -> None:
        super().__init__(showGrid=False)
        self.setTabKeyNavigation(False)
        self.setAccessibleName("Queue")
        self.setModel(model)
        self.setItemDelegate(_LineDelegate(model))
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.viewport().setBackgroundRole(QPalette.ColorRole.Window)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.horizontalHeader().hide()
        self.horizontalHeader().setStretchLastSection(True)
        self.verticalHeader().hide()
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        theme.changes.happened.connect(self._resize_text)
        self._resize_text()

    def _resize_text(self) -> None:
        self.setFont(theme.reading_font())
        self.verticalHeader().setDefaultSectionSize(3 * QFontMetrics(self.font()).height() + 16)

    def focusInEvent(self, event: QFocusEvent) -> None:
        """Qt would go to the first row, and so away from a current turn that is not listed."""
        if self.currentIndex().isValid():
            super().focusInEvent(event)

    def keyboardSearch(self, search: str) -> None:
        """Letters are commands here, and a stray one must not walk a million rows."""


class _LineDelegate(QStyledItemDelegate):
    def __init__(self, model: QueueModel) -> None:
        super().__init__(model)
        self._model = model

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        colours, box, row = theme.colours(), QRectF(option.rect), index.row()
        place, line = self._model.places[row], self._model.line(row)
        opens_group = row == 0 or self._model.places[row - 1].conversation != place.conversation
        painter.save()
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(box, QColor(colours.focus))
            painter.fillRect(QRectF(box.left(), box.top(), 4, box.height()), QColor(colours.accent))
        if opens_group:
            painter.fillRect(QRectF(box.left(), box.top(), box.width(), 1), QColor(colours.border))
        if line:
            label = isolated(" ".join(line.conversation[:200].split()))
            where = f"\u200e{label} · {place.turn}" if opens_group else f"↳ turn {place.turn}"
            self._paint_line(painter, box.adjusted(12, 6, -10, -6), option.font, row, line, where)
        painter.restore()

    def _paint_line(
        self, painter: QPainter, box: QRectF, font: QFont, row: int, line: Summary, where: str
    ) -> None:
        colours, third = theme.colours(), box.height() / 3
        top, user, bot = (
            QRectF(box.left(), box.top() + at * third, box.width(), third) for at in range(3)
        )
        painter.setFont(font)
        theme.paint_text(
            painter,
            user,
            isolated(shown(line.preview)),
            colours.muted if line.is_read else colours.text,
        )
        theme.paint_text(painter, bot, _reply(line), colours.muted)
        small = QFont(font)
        small.setPointSizeF(font.pointSizeF() * 0.88)
        painter.setFont(small)
        kept_free = theme.text_width("↳ turn 00", small)
        answers = theme.fitted_marks(painter, _answer_marks(line), top.width() - kept_free)
        top.adjust(theme.paint_answers(painter, top, answers), 0, 0, 0)
        marks = theme.fitted_marks(painter, self._model.marks(row, line), top.width() - kept_free)
        if marks and top.width() - kept_free < theme.text_width(marks[0][0], small):
            marks = theme.symbols(marks)
        top.adjust(theme.paint_marks(painter, top, marks), 0, 0, 0)
        middle = Qt.TextElideMode.ElideMiddle  # which keeps the turn's number
        theme.paint_text(painter, top, shown(where), colours.muted, right=True, elide=middle)
