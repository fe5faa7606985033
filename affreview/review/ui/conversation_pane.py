"""The middle pane: the conversation, its metadata, and which of its turns are selected."""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QApplication, QDialog, QPlainTextEdit, QWidget

from affreview.errors import ReviewError
from affreview.records import Metadata, Role, Side, Turn, TurnRef
from affreview.widgets import theme
from affreview.widgets.action_table import Handlers, key_of, with_key
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.controls import STRETCH, Line, button, column, label, row
from affreview.widgets.dialogs import present
from affreview.widgets.offsets import isolated
from affreview.widgets.timeline import Timeline
from affreview.widgets.transcript import Transcript
from affreview.workspace.detectors import Detector
from affreview.workspace.view_model import ConversationViewModel


def _value(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def brief(view_model: ConversationViewModel) -> str:
    """Its shorter metadata on one line."""
    if view_model.conversation.simulated:
        return "Simulated in the stress lab. No real person wrote this."
    metadata = view_model.masker.metadata(view_model.conversation.metadata)
    values = ((name, _value(value)) for name, value in metadata.items())
    return " · ".join(f"{name}: {isolated(value)}" for name, value in values if len(value) <= 40)


class DetailsDialog(QDialog):
    def __init__(self, parent: QWidget, view_model: ConversationViewModel, turn: Turn) -> None:
        super().__init__(parent)
        self.setWindowTitle("System prompt and metadata")
        details = "\n\n".join(_sections(view_model, turn))
        self.text = QPlainTextEdit(details, readOnly=True, tabChangesFocus=True)
        self.text.setAccessibleName("Details")
        self.text.setFont(theme.reading_font())
        self.setLayout(column(self.text, row(STRETCH, button("Close", self.accept)), margin=12))
        self.resize(680, 500)


def _sections(view_model: ConversationViewModel, turn: Turn) -> Iterator[str]:
    def section(title: str, own: Metadata, logged: Metadata) -> str:
        fields = *own.items(), *masker.metadata(logged).items()
        return "\n".join([title, *(f"{n}: {_value(v)}" for n, v in fields if v is not None)])

    def named(id_: str | None) -> str | None:
        return id_ and masker.pseudonym(id_)

    conversation, masker = view_model.conversation, view_model.masker
    prompts = [masker.text(m.text) for m in conversation.messages if m.role is Role.SYSTEM]
    yield "SYSTEM PROMPT\n" + ("\n\n".join(prompts) or "The log has none.")
    ids = {"id": named(conversation.source_id), "key": named(conversation.key)}
    yield section("CONVERSATION", {"source": conversation.source, **ids}, conversation.metadata)
    for message in turn.messages:
        own = {"id": named(message.source_id), "time": message.time and message.time.isoformat()}
        if message.metadata or any(own.values()):
            yield section(f"TURN {turn.number}, {message.role.upper()}", own, message.metadata)


class FirstSteps(QWidget):
    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__()
        self.setObjectName("hint")
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self._context = context
        self.text = label(wrap=True)
        dismiss = button("Got it", self._dismiss, "link")
        dismiss.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        layout = row(self.text, dismiss, margin=10)
        layout.setStretchFactor(self.text, 1)
        self.setLayout(layout)
        if context.settings.introduced:
            self.hide()

    def follow(self, view_model: ConversationViewModel) -> None:
        if self.isHidden():
            return
        if view_model.work.only(self._context.session.reviewer).findings:
            self._dismiss()
        self.text.setText(
            f"Did the bot understand the user in the highlighted turn? Press {key_of('fine')} for "
            f"yes or {key_of('misread')} for no, and the next turn opens. To say what went wrong, "
            f"press a tag's number first. {key_of('take-back')} takes an answer back."
        )

    def _dismiss(self) -> None:
        self._context.settings.introduced = True
        self.hide()


class ConversationPane(QWidget):
    """`view_model` and `turn` are there once something has been shown."""

    view_model: ConversationViewModel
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
        self.metadata.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.timeline = Timeline(context)
        self.transcript = Transcript()
        self.first_steps = FirstSteps(context)
        details = context.commands.button("details", "Details", "link")
        head = row(self.title, self.metadata, self.badge, details)
        head.setStretchFactor(self.title, 3)
        head.setStretchFactor(self.metadata, 2)
        head.setContentsMargins(16, 8, 10, 2)
        self.setLayout(column(head, self.timeline, self.transcript, self.first_steps, spacing=2))
        self.transcript.cover_changed.connect(self.changed)

    @property
    def place(self) -> TurnRef:
        return TurnRef(self.view_model.conversation.row, self.turn.number)

    @property
    def selected_turns(self) -> list[Turn]:
        """The turn in focus, or the run that has been extended to it."""
        start = self.turn.number if self._run_start is None else self._run_start
        first, last = sorted((start, self.turn.number))
        return [*filter(None, map(self.view_model.conversation.turn, range(first, last + 1)))]

    def handlers(self) -> Handlers:
        transcript = self.transcript
        return {
            "run-later": partial(self._extend_run, 1),
            "run-earlier": partial(self._extend_run, -1),
            "next-words": partial(transcript.step_selection, 1),
            "previous-words": partial(transcript.step_selection, -1),
            "keep-words": transcript.keep_selection,
            "make-detector": self._make_detector,
            "scroll-down": partial(transcript.scroll_pages, 0.8),
            "scroll-up": partial(transcript.scroll_pages, -0.8),
            "fold": transcript.toggle_folds,
            "uncover": self._toggle_cover,
            "details": lambda: present(DetailsDialog(self, self.view_model, self.turn)),
            "copy-turn": self._copy,
        }

    def show_turn(
        self, view_model: ConversationViewModel, turn: Turn, *, run_start: int | None = None
    ) -> None:
        self.view_model, self.turn, self._run_start = view_model, turn, run_start
        self._context.conversation_drawn.emit(view_model.conversation.key, self.transcript)
        self._head(view_model)
        self.transcript.show_turns(view_model, self.selected_turns)
        self.timeline.setVisible(not view_model.blind)
        self.timeline.show_turns(view_model, self.selected_turns)
        self.first_steps.follow(view_model)
        self.changed.emit()

    def update_view_model(self, view_model: ConversationViewModel) -> None:
        """The same conversation with later scores, work or messages. The focus stays put."""
        turn = next(turn for turn in view_model.conversation.turns if turn.id == self.turn.id)
        self.show_turn(view_model, turn, run_start=self._run_start)

    def mark_escalated(self) -> None:
        """This reviewer's alone. To show a rule's or a colleague's would spoil a blind review."""
        escalated, reviewer = self._context.escalated, self._context.session.reviewer
        self.transcript.escalated = {turn_id for by, turn_id in escalated if by == reviewer}
        self.transcript.viewport().update()

    def point_at_reason(self, index: int) -> None:
        self.transcript.drop_selection()
        self.transcript.point_at(self.view_model.assessments[self.turn.number].reasons[index].spans)

    def _head(self, view_model: ConversationViewModel) -> None:
        made_from = view_model.conversation, view_model.masker, view_model.blind
        if made_from == self._headed:
            return
        self._headed = made_from
        self.title.setText(f"Conversation {isolated(view_model.label)}")
        self.metadata.setText(brief(view_model))
        badges = [theme.SIMULATED] * view_model.conversation.simulated + [
            theme.BLIND
        ] * view_model.blind
        self.badge.setText("   ".join(badges))
        self.badge.setVisible(bool(badges))

    def _extend_run(self, by: int) -> None:
        if turn := self.view_model.conversation.turn(self.turn.number + by):
            start = self.turn.number if self._run_start is None else self._run_start
            self.show_turn(self.view_model, turn, run_start=start)

    def _toggle_cover(self) -> None:
        if not self.view_model.covered:
            raise ReviewError("Nothing is covered here. The View menu can cover distressing text.")
        self.transcript.toggle_cover()

    def _make_detector(self) -> None:
        """Start a detector with the selected words as its examples."""
        spans, turns = self.transcript.spans(), self.view_model.conversation.turns
        for side in (Side.REPLY, Side.USER):
            quoted = [(t, span) for span in spans for t in turns if t.range_of(side.role, span)]
            if quoted:
                quotes = (self.view_model.quote(span) or "" for _, span in quoted)
                draft = Detector("", side, examples=tuple(" ".join(q.split()) for q in quotes))
                self._context.detector_wanted.emit(draft, [turn.id for turn, _ in quoted])
                return
        self._context.refuse(with_key("First select a sentence to look for", "next-words"))

    def _copy(self) -> None:
        QApplication.clipboard().setText(self.view_model.cited(self.selected_turns))
        self._context.say(f"Copied with its reference{', masked' * self.view_model.masker.active}")
