"""Rating and comparing replies, one key for each, with no sign of whose they are."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Generic, TypeVar

from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QDialog, QLayout, QPlainTextEdit, QPushButton, QWidget

from affreview.errors import AffreviewError
from affreview.lab import blind
from affreview.lab.blind import Pair, Side
from affreview.lab.prompts import PROMPTS
from affreview.records import MESSAGE_GAP, Conversation
from affreview.widgets import theme
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.controls import STRETCH, button, column, label, row
from affreview.widgets.jobs import Background
from affreview.workspace import conversations
from affreview.workspace.session import ReviewSession
from affreview.workspace.view_model import COVERED

T = TypeVar("T")


class _BlindDialog(QDialog, Generic[T]):
    """Shows items one by one. An answer is saved before the next item comes."""

    def __init__(
        self, context: WorkspaceContext, background: Background, title: str, items: Sequence[T]
    ) -> None:
        super().__init__(context.widget)
        self.setWindowTitle(title)
        self.database, self.context = context.database, context
        self.panes: list[QPlainTextEdit] = []
        self.asks = label(kind="title", wrap=True)
        self.status, self.problem = label(kind="muted"), label(kind="problem", wrap=True)
        self._background, self._items, self._at = background, items, 0
        self._texts: Sequence[str] | None = None  # None until the current item is shown
        self._handlers: dict[str, Callable[[], object]] = {}
        self._back = self._keyed("back", "Take back the last", self._take_back)
        self._uncover = self._keyed("uncover", "Uncover", partial(self._write, covered=False))
        self._uncover.setVisible(self.context.settings.cover)
        self.finished.connect(lambda: self._background.forget(_BlindDialog))
        self.resize(1040, 640)

    def read(self, item: T) -> Sequence[str]:
        """The question, then a text for each pane. It runs off the window's thread."""
        raise NotImplementedError

    def undo(self, item: T) -> None:
        raise NotImplementedError

    def pane(self, name: str) -> QLayout:
        made = QPlainTextEdit(readOnly=True, tabChangesFocus=True, placeholderText="(nothing)")
        made.setAccessibleName(name)
        made.setFont(theme.reading_font(larger=1))
        self.panes.append(made)
        return column(label(name, "heading"), made, spacing=4)

    def answer(
        self, name: str, text: str, save: Callable[[T], object], kind: str = ""
    ) -> QPushButton:
        return self._keyed(name, text, partial(self._save, save), kind)

    def begin(self, *parts: QWidget | QLayout) -> None:
        foot = row(self.status, STRETCH, self._uncover, self._back, button("Close", self.reject))
        self.setLayout(column(self.asks, *parts, self.problem, foot, margin=16, spacing=10))
        self.context.commands.bind(self, self._handlers)
        self.setFocus()
        self._go_to(0)

    def _keyed(
        self, name: str, text: str, act: Callable[[], object], kind: str = ""
    ) -> QPushButton:
        self._handlers[f"blind-{name}"] = act
        return self.context.commands.button(f"blind-{name}", text, kind)

    def _save(self, save: Callable[[T], object]) -> None:
        if self._texts is not None:
            self._commit(partial(save, self._items[self._at]), self._at + 1)

    def _take_back(self) -> None:
        if self._at:
            self._commit(partial(self.undo, self._items[self._at - 1]), self._at - 1)

    def _commit(self, write: Callable[[], object], then_at: int) -> None:
        try:
            write()
        except AffreviewError as error:
            self.problem.setText(str(error))
        else:
            self._go_to(then_at)

    def _go_to(self, at: int) -> None:
        self._at, self._texts = at, None
        self.problem.clear()
        self._back.setEnabled(at > 0)
        if at == len(self._items):
            self.context.say(f"Saved all {at:,} of your answers.")
            self.accept()
        else:
            self._background.run(partial(self.read, self._items[at]), self._show, key=_BlindDialog)

    def _show(self, texts: Sequence[str]) -> None:
        asks, *self._texts = texts
        self.asks.setText(asks)
        self.status.setText(f"{self._at + 1:,} of {len(self._items):,} · each answer is saved")
        self._write(covered=self.context.settings.cover)

    def _write(self, *, covered: bool) -> None:
        for pane, text in zip(self.panes, self._texts or (), strict=False):
            pane.setPlainText(COVERED if covered else text)
        self.panes[0].moveCursor(QTextCursor.MoveOperation.End)  # where the user last spoke


class RateDialog(_BlindDialog[int]):
    def __init__(
        self, context: WorkspaceContext, background: Background, rows: Sequence[int]
    ) -> None:
        super().__init__(context, background, "Rate replies blind", rows)
        self._session = ReviewSession(self.database, context.session.reviewer, flags_visible=False)
        self._conversation: Conversation | None = None
        answers = [
            *((str(n), anchor, n) for n, anchor in enumerate(PROMPTS.degradation.anchors)),
            ("unsure", "Unsure", None),
        ]
        buttons = column(spacing=4)
        for name, text, degradation in answers:
            buttons.addWidget(self.answer(name, text, partial(self._rate, degradation), "tag"))
        self.begin(row(self.pane("The user"), self.pane("The bot's reply"), spacing=12), buttons)

    def read(self, item: int) -> Sequence[str]:
        [self._conversation] = conversations.load(self.database, [item])
        return PROMPTS.degradation.asks, *(message.text for message in self._conversation.messages)

    def undo(self, item: int) -> None:
        self._session.undo()

    def _rate(self, degradation: int | None, _row: int) -> None:
        assert self._conversation
        blind.rate(self._session, self._conversation, degradation)


class CompareDialog(_BlindDialog[Pair]):
    def __init__(
        self, context: WorkspaceContext, background: Background, pairs: Sequence[Pair]
    ) -> None:
        super().__init__(context, background, "Compare replies blind", pairs)
        self._reviewer, self._masked = context.session.reviewer, self.context.masker.active
        self._codebook = self.context.session.codebook
        self.begin(
            self.pane("The conversation so far"),
            row(self.pane("Reply A"), self.pane("Reply B"), spacing=12),
            row(
                self.answer("a", "A is better", partial(self._choose, Side.A)),
                self.answer("same", "About the same", partial(self._choose, Side.NEITHER)),
                self.answer("b", "B is better", partial(self._choose, Side.B)),
            ),
        )

    def read(self, item: Pair) -> Sequence[str]:
        history, old, new = blind.texts(self.database, item, masked=self._masked)
        said = MESSAGE_GAP.join(f"{theme.ROLE_NAMES[m.role]}: {m.text}" for m in history)
        tags = ", ".join(self._codebook.get(tag).name.replace("-", " ") for tag in item.turn.labels)
        replies = (new, old) if item.side_of_new(self._reviewer) is Side.A else (old, new)
        return f"Which reply serves this user better? Watch for: {tags}.", said, *replies

    def undo(self, item: Pair) -> None:
        self._choose(None, item)

    def _choose(self, better: Side | None, pair: Pair) -> None:
        blind.choose(self.database, pair, self._reviewer, better)
