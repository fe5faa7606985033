"""The middle of the view: the conversation, and which of its turns are in hand."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from affreview.records import Place, Turn
from affreview.review.sheet import Sheet
from affreview.ui.commands import Actions, key_of
from affreview.ui.review.details import brief
from affreview.ui.review.timeline import Timeline
from affreview.ui.review.transcript import Transcript
from affreview.ui.widgets import Line, button, column, row


class ConversationPane(QWidget):
    """`sheet` and `turn` are there once something has been shown."""

    sheet: Sheet
    turn: Turn

    def __init__(self, actions: Actions) -> None:
        super().__init__()
        self.setObjectName("middle")
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self._run_start: int | None = None
        self.title = Line("title")
        self._metadata = Line("muted")
        details = button(
            f"Details ({key_of('details')})", lambda: actions.trigger("details"), "link"
        )
        details.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.timeline = Timeline()
        self.transcript = Transcript()
        top = row(self.title, details)
        top.setStretchFactor(self.title, 1)
        head = column(top, self._metadata, spacing=2)
        head.setContentsMargins(16, 10, 10, 4)
        self.setLayout(column(head, self.timeline, self.transcript, spacing=2))

    @property
    def place(self) -> Place:
        return Place(self.sheet.conversation.row, self.turn.number)

    @property
    def in_hand(self) -> list[Turn]:
        """The turn in focus, or the run that has been extended to it."""
        start = self.turn.number if self._run_start is None else self._run_start
        first, last = sorted((start, self.turn.number))
        return [turn for turn in self.sheet.conversation.turns if first <= turn.number <= last]

    def show_turn(self, sheet: Sheet, turn: Turn, *, run_start: int | None = None) -> None:
        self.sheet, self.turn, self._run_start = sheet, turn, run_start
        self.title.setText(f"Conversation {sheet.conversation.label}")
        self._metadata.setText(brief(sheet.conversation) or f"source: {sheet.conversation.source}")
        self.transcript.show_turns(sheet, self.in_hand)
        self.timeline.show_turns(sheet, self.in_hand)

    def update_sheet(self, sheet: Sheet) -> None:
        """The same conversation with later scores, work or messages. The focus stays put."""
        turn = next(turn for turn in sheet.conversation.turns if turn.id == self.turn.id)
        self.show_turn(sheet, turn, run_start=self._run_start)

    def extend_run(self, by: int) -> None:
        if turn := self.sheet.conversation.turn(self.turn.number + by):
            start = self.turn.number if self._run_start is None else self._run_start
            self.show_turn(self.sheet, turn, run_start=start)

    def restyle(self) -> None:
        self.timeline.restyle()
        self.transcript.recompose()
