"""The list of themes, and the turns of a search or a theme."""

from collections.abc import Collection, Sequence

from PySide6.QtCore import QRect, QSignalBlocker, QSize, Qt, Signal
from PySide6.QtGui import QColor, QFont, QPainter
from PySide6.QtWidgets import (
    QHeaderView,
    QListWidget,
    QListWidgetItem,
    QPlainTextEdit,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTreeWidgetItem,
    QWidget,
)

from affreview.documents import markdown
from affreview.records import Flag, Role
from affreview.search.groups import Pick
from affreview.search.hits import ShownHit
from affreview.search.themes import Grouping, Theme
from affreview.widgets import theme as looks
from affreview.widgets.controls import (
    STRETCH,
    Choice,
    Index,
    Line,
    button,
    column,
    label,
    panel,
    plain_table,
    row,
)
from affreview.wording import counted
from affreview.workspace.codebook import Codebook, title
from affreview.workspace.vectors import Hit

_COLUMNS = {"Likeness": 85, "What was said": 0, "Flags": 200, "Verdict": 130}
_SAID, _FLAGS, _VERDICT = 1, 2, 3


class Results(QWidget):
    """Its signals give the turn in focus, or the group: those ticked, or else all."""

    to_open = Signal(Hit)
    to_liken = Signal(Hit)
    to_review = Signal(object)
    to_tag = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.lines: Sequence[ShownHit] = []
        self.heading = Line("title")
        self.notice = label(kind="muted", wrap=True)
        self.notice.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.table = plain_table("Turns", _COLUMNS)
        self.table.setUniformRowHeights(True)
        self.table.header().setStretchLastSection(False)
        self.table.header().setSectionResizeMode(_SAID, QHeaderView.ResizeMode.Stretch)
        self._where = Line("muted")
        self.said = {role: _Words(looks.ROLE_NAMES[role]) for role in (Role.USER, Role.ASSISTANT)}
        self.review = button("", lambda: self.to_review.emit(self.ticked or self._hits))
        self.tag = button("", lambda: self.to_tag.emit(self.ticked))

        ticking = row(
            button("Tick &all", lambda: self._tick(len(self.lines)), "link"),
            button("Tick &down to here", lambda: self._tick(self._row + 1), "link"),
            button("Tick n&one", lambda: self._tick(0), "link"),
            STRETCH,
            self.review,
            self.tag,
        )
        about = row(
            self._where,
            button("&More like this", lambda: self.to_liken.emit(self._hits[self._row]), "link"),
            button("O&pen in Review", self._open, "link"),
        )
        about.setStretchFactor(self._where, 1)
        texts = row(
            *(
                column(label(w.accessibleName(), "heading"), w, spacing=4)
                for w in self.said.values()
            )
        )
        body = column(self.table, ticking, about, texts)
        body.setStretchFactor(self.table, 3)
        body.setStretchFactor(texts, 1)
        self._body = panel(body)
        layout = column(self.heading, self.notice, self._body)
        for part in (self.notice, self._body):
            layout.setStretchFactor(part, 1)
        self.setLayout(layout)
        self.table.currentItemChanged.connect(self._show_turn)
        self.table.itemChanged.connect(self._count)
        self.table.itemActivated.connect(self._open)

    @property
    def ticked(self) -> list[Hit]:
        states = (item.checkState(0) for item in self._items)
        return [
            hit for hit, on in zip(self._hits, states, strict=True) if on is Qt.CheckState.Checked
        ]

    def show_notice(self, text: str) -> None:
        self.show_lines([], ())
        self.notice.setText(text)

    def show_lines(self, lines: Sequence[ShownHit], ticked: Collection[str]) -> None:
        """The focus stays on its turn if the list is the same. `ticked` are ids."""
        same = [line.hit for line in lines] == self._hits
        at, scrolled = (self._row, self.table.verticalScrollBar().value()) if same else (0, 0)
        with QSignalBlocker(self.table):
            self.lines = lines
            self.table.clear()
            self.table.addTopLevelItems([_item(one, one.hit.turn_id in ticked) for one in lines])
            self.table.setCurrentIndex(self.table.model().index(at, 0))
        self.table.verticalScrollBar().setValue(scrolled)
        self._body.setVisible(bool(lines))
        self.notice.setVisible(not lines)
        self._show_turn()
        self._count()

    @property
    def _hits(self) -> list[Hit]:
        return [line.hit for line in self.lines]

    @property
    def _items(self) -> list[QTreeWidgetItem]:
        return [item for item in map(self.table.topLevelItem, range(len(self.lines))) if item]

    @property
    def _row(self) -> int:
        return max(0, self.table.currentIndex().row())

    def _open(self) -> None:
        self.to_open.emit(self._hits[self._row])

    def _tick(self, count: int) -> None:
        with QSignalBlocker(self.table):
            for at, item in enumerate(self._items):
                item.setCheckState(0, _state(at < count))
        self._count()

    def _count(self) -> None:
        ticked = len(self.ticked)
        self.review.setText(f"Review the&se {ticked or len(self.lines):,}")
        self.tag.setText(f"&Tag {counted(ticked, 'turn')}…" if ticked else "Tick turns to tag them")
        self.tag.setEnabled(ticked > 0)

    def _show_turn(self) -> None:
        line = self.lines[self._row] if self.lines else None
        self._where.setText(f"{line.conversation} · turn {line.hit.place.turn}" if line else "")
        self.said[Role.USER].show_words(line.user if line else "")
        self.said[Role.ASSISTANT].show_words(markdown.plain(line.reply)[0] if line else "")


class _Words(QPlainTextEdit):
    def __init__(self, name: str) -> None:
        super().__init__(readOnly=True, tabChangesFocus=True, placeholderText="Nothing")
        self.setAccessibleName(name)
        self.setMaximumHeight(8 * self.fontMetrics().height())

    def show_words(self, text: str) -> None:
        self.setFont(looks.reading_font())
        self.setPlainText(text)


def _state(ticked: bool) -> Qt.CheckState:
    return Qt.CheckState.Checked if ticked else Qt.CheckState.Unchecked


def _item(line: ShownHit, ticked: bool) -> QTreeWidgetItem:
    said = f"Bot: {line.sentence}" if line.sentence else line.user
    item = QTreeWidgetItem([f"{line.hit.similarity:.2f}", " ".join(said[:300].split())])
    item.setCheckState(0, _state(ticked))
    risk = line.summary.risk
    guesses = looks.machine_marks(line.summary, risk)
    machine = looks.risk_marks(risk) + guesses
    flags = [(looks.BLIND, looks.colours().muted)] if line.blind else machine
    for at, found in ((_FLAGS, flags), (_VERDICT, looks.verdict_marks(line.summary.verdict))):
        if found:
            item.setText(at, "  ".join(text for text, _ in found))
            item.setForeground(at, QColor(found[0][1]))
    return item


_FLAG_TITLES = {Flag.MISREAD: "Misread flags", Flag.MIXED: "Mixed flags", Flag.RISK: "Risk flags"}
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
        flags = [(text, Pick(flag)) for flag, text in _FLAG_TITLES.items()]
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
