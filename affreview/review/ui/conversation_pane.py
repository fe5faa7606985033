"""The middle of the view: the conversation, and which of its turns are selected."""

from __future__ import annotations

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QApplication, QWidget

from affreview.errors import ReviewError
from affreview.records import Place, Turn
from affreview.review.ui.conversation_pane_details import DetailsDialog, brief
from affreview.review.ui.conversation_pane_first_steps import FirstSteps
from affreview.widgets import theme
from affreview.widgets.action_table import Handlers
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.controls import Line, column, label, row
from affreview.widgets.dialogs import present
from affreview.widgets.offsets import isolated
from affreview.widgets.timeline import Timeline
from affreview.widgets.transcript_transcript import Transcript
from affreview.workspace.view_model import ConversationViewModel


class ConversationPane(QWidget):
    """`sheet` and `turn` are there once something has been shown."""

    sheet: ConversationViewModel
    turn: Turn

    changed = Signal()

    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__()
        self.setObjectName("middle")
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self._context = context
        self._run_start: int | None = None
        self._headed: object = None  # what the heading was made from
        self.title = Line("title")
        self.badge = label(kind="badge")
        self.metadata = Line("muted")
        self.timeline = Timeline()
        self.transcript = Transcript()
        self.first_steps = FirstSteps(context)
        top = row(self.title, self.badge, context.commands.button("details", "Details", "link"))
        top.setStretchFactor(self.title, 1)
        head = column(top, self.metadata, spacing=2)
        head.setContentsMargins(16, 8, 10, 4)
        self.setLayout(column(head, self.timeline, self.transcript, self.first_steps, spacing=2))
        self.transcript.cover_changed.connect(self.changed)

    @property
    def place(self) -> Place:
        return Place(self.sheet.conversation.row, self.turn.number)

    @property
    def selected_turns(self) -> list[Turn]:
        """The turn in focus, or the run that has been extended to it."""
        start = self.turn.number if self._run_start is None else self._run_start
        first, last = sorted((start, self.turn.number))
        return [turn for turn in self.sheet.conversation.turns if first <= turn.number <= last]

    def handlers(self) -> Handlers:
        transcript = self.transcript
        return {
            "run-later": partial(self._extend_run, 1),
            "run-earlier": partial(self._extend_run, -1),
            "next-words": partial(transcript.step_selection, 1),
            "previous-words": partial(transcript.step_selection, -1),
            "keep-words": transcript.keep_selection,
            "scroll-down": partial(transcript.scroll_pages, 0.8),
            "scroll-up": partial(transcript.scroll_pages, -0.8),
            "fold": transcript.toggle_folds,
            "uncover": self._toggle_cover,
            "details": lambda: present(DetailsDialog(self, self.sheet, self.turn)),
            "copy-turn": self._copy,
        }

    def show_turn(
        self, sheet: ConversationViewModel, turn: Turn, *, run_start: int | None = None
    ) -> None:
        self.sheet, self.turn, self._run_start = sheet, turn, run_start
        self._context.conversation_drawn.emit(sheet.conversation.key, self.transcript)
        self._head(sheet)
        self.transcript.show_turns(sheet, self.selected_turns)
        self.timeline.setVisible(self._context.settings.timeline and not sheet.blind)
        self.timeline.show_turns(sheet, self.selected_turns)
        self.first_steps.follow(sheet)
        self.changed.emit()

    def update_sheet(self, sheet: ConversationViewModel) -> None:
        """The same conversation with later scores, work or messages. The focus stays put."""
        turn = next(turn for turn in sheet.conversation.turns if turn.id == self.turn.id)
        self.show_turn(sheet, turn, run_start=self._run_start)

    def mark_escalated(self) -> None:
        """This reviewer's alone. To show a rule's or a colleague's would spoil a blind review."""
        escalated, reviewer = self._context.escalated, self._context.session.reviewer
        turns = self.sheet.conversation.turns
        self.transcript.escalated = {turn.id for turn in turns if (reviewer, turn.id) in escalated}
        self.transcript.viewport().update()

    def point_at_reason(self, index: int) -> None:
        self.transcript.drop_selection()
        self.transcript.point_at(self.sheet.assessments[self.turn.number].reasons[index].spans)

    def _head(self, sheet: ConversationViewModel) -> None:
        made_from = sheet.conversation, sheet.masker, sheet.blind
        if made_from == self._headed:
            return
        self._headed = made_from
        self.title.setText(f"Conversation {isolated(sheet.label)}")
        self.metadata.setText(brief(sheet))
        badges = [theme.SIMULATED] * sheet.conversation.simulated + [theme.BLIND] * sheet.blind
        self.badge.setText("   ".join(badges))
        self.badge.setVisible(bool(badges))

    def _extend_run(self, by: int) -> None:
        if turn := self.sheet.conversation.turn(self.turn.number + by):
            start = self.turn.number if self._run_start is None else self._run_start
            self.show_turn(self.sheet, turn, run_start=start)

    def _toggle_cover(self) -> None:
        if not self.sheet.covered:
            raise ReviewError("Nothing is covered here. The View menu can cover distressing text.")
        self.transcript.toggle_cover()

    def _copy(self) -> None:
        QApplication.clipboard().setText(self.sheet.cited(self.selected_turns))
        self._context.say(f"Copied with its reference{', masked' * self.sheet.masker.active}")
