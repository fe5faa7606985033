"""What the review keys do to the current turn, and the dialogs for findings and emotions."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import (
    QApplication,
    QCheckBox,
    QDialogButtonBox,
    QFormLayout,
    QLabel,
    QLineEdit,
    QListWidget,
    QMenu,
    QSpinBox,
    QWidget,
)

from affreview.emotions import FAMILIES, WITHOUT_FAMILY
from affreview.errors import ReviewError
from affreview.records import (
    DEGRADATIONS,
    SEVERITIES,
    STRESS_LEVELS,
    Flag,
    Role,
    Turn,
    TurnRef,
    Verdict,
)
from affreview.review.ui.conversation_pane import ConversationPane
from affreview.widgets.action_table import DIGITS, Handlers, with_key
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.controls import (
    STRETCH,
    Choice,
    Line,
    button,
    caption,
    column,
    label,
    panel,
    row,
    tick_box,
)
from affreview.widgets.dialogs import Form, place_aside, present
from affreview.widgets.risk_keys import RiskKeys
from affreview.workspace.codebook import OTHER, Tag, tag_name, title
from affreview.workspace.event_types import Finding
from affreview.workspace.session import Change, ReviewSession
from affreview.workspace.view_model import ConversationViewModel

_COLUMNS = (("sadness", "anger"), ("fear", "shame", "confusion"), ("positive",), ("other",))


class EmotionsDialog(Form):
    def __init__(
        self,
        parent: QWidget,
        session: ReviewSession,
        view_model: ConversationViewModel,
        turn: Turn,
        saved: Callable[[Change], object],
    ) -> None:
        super().__init__(parent, f"Feelings in turn {turn.number}")
        self._session, self._view_model, self._turn, self._saved = session, view_model, turn, saved
        emotions, stress = view_model.feelings(turn)
        self._boxes: dict[str, QCheckBox] = {}
        columns = []
        for families in _COLUMNS:
            parts: list[QWidget] = []
            for family in families:
                parts.append(label(family.capitalize(), "heading"))
                for emotion in FAMILIES.get(family, WITHOUT_FAMILY):
                    self._boxes[emotion] = tick_box(emotion, ticked=emotion in emotions)
                    parts.append(self._boxes[emotion])
            columns.append(column(*parts, STRETCH, spacing=5))
        self._stress = Choice("Stress", ((f"{n} {name}", n) for n, name in STRESS_LEVELS.items()))
        self._stress.value = stress
        form = QFormLayout()
        form.addRow("&Stress: how hard it is to read", self._stress)
        words = " ".join(
            " ".join(view_model.masker.text(m.text) for m in turn.said_by(Role.USER)).split()
        )
        self.lay_out(
            label(f"“{words[:400]}{'…' * (len(words) > 400)}”", wrap=True),
            row(*columns, spacing=28),
            form,
            label("Arrow keys move and Space ticks. The app's own guess is kept too.", "muted"),
        )
        next(iter(self._boxes.values())).setFocus()

    def submit(self) -> None:
        emotions = [emotion for emotion, box in self._boxes.items() if box.isChecked()]
        conversation = self._view_model.conversation
        self._saved(self._session.correct(conversation, self._turn, emotions, self._stress.value))


class FindingDialog(Form):
    def __init__(
        self,
        parent: QWidget,
        session: ReviewSession,
        view_model: ConversationViewModel,
        turn: Turn,
        finding: Finding,
        saved: Callable[[Change], object],
    ) -> None:
        self._is_new = all(other.id != finding.id for other in view_model.work.findings)
        super().__init__(parent, "Add a finding" if self._is_new else "Edit the finding")
        self._session, self._conversation = session, view_model.conversation
        self._finding, self._saved = finding, saved
        current = session.codebook.get(finding.tag)
        self._tags = [t for t in session.codebook.tags if t in (current, *session.codebook.in_use)]
        self._listed: list[Tag] = []

        self._search = QLineEdit(placeholderText="Type to find a tag")
        self._search.setAccessibleName("Find a tag")
        self._search.installEventFilter(self)
        self._list = QListWidget()
        self._list.setAccessibleName("Tags")
        self._list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._test, self._example = label(wrap=True), label(kind="muted", wrap=True)

        self._note = QLineEdit(view_model.masker.text(finding.note))
        self._needed = QLineEdit(view_model.masker.text(finding.needed))
        self._needed.setPlaceholderText("What would have helped")
        self._severity = Choice("Severity", ((f"{n} {name}", n) for n, name in SEVERITIES.items()))
        self._severity.value = finding.severity
        turns, covered = (
            view_model.conversation.turns,
            finding.turns(view_model.conversation) or [turn],
        )
        self._first, self._last = (
            QSpinBox(minimum=turns[0].number, maximum=turns[-1].number) for _ in range(2)
        )
        self._whole = QCheckBox("&Whole conversation")
        for box, at, name in ((self._first, 0, "First turn"), (self._last, -1, "Last turn")):
            box.setValue(covered[at].number)
            box.setAccessibleName(name)
            self._whole.toggled.connect(box.setDisabled)
        self._whole.setChecked(finding.turn_id is None)
        self._quoted = tick_box("&Quote", ticked=True)
        quotes = Line("muted")
        quotes.setText(" ".join(f"“{quote}”" for quote in view_model.quotes(finding)))

        form = QFormLayout()
        form.addRow("&Note", self._note)
        form.addRow("User n&eeded", self._needed)
        form.addRow("&Severity", self._severity)
        form.addRow("Turns", row(self._first, label("to"), self._last, STRETCH))
        form.addRow("", self._whole)
        form.addRow(self._quoted, quotes)
        form.setRowVisible(self._quoted, bool(finding.quotes))
        if notice := view_model.change_notice(finding):
            form.addRow("", QLabel(notice))
        definition = panel(column(self._test, self._example, STRETCH, spacing=4))
        definition.setMinimumHeight(5 * self.fontMetrics().height() + 8)
        self.lay_out(self._search, self._list, definition, form)
        place_aside(self, parent, height=580)

        self._search.textChanged.connect(self._narrow)
        self._list.currentRowChanged.connect(self._describe)
        self._narrow("")
        self._list.setCurrentRow(self._listed.index(current))
        if not self._is_new:
            remove = button("&Remove", self._remove)
            self.buttons.addButton(remove, QDialogButtonBox.ButtonRole.DestructiveRole)
        (self._search if self._is_new else self._note).setFocus()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Up and Down move through the tags while the name is being typed."""
        if isinstance(event, QKeyEvent) and event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            return event.type() == QEvent.Type.KeyPress and QApplication.sendEvent(
                self._list, event
            )
        return False

    def submit(self) -> None:
        if not self._listed:
            raise ReviewError("A finding needs a tag.")
        ends = sorted((self._first.value(), self._last.value()))
        turns = [] if self._whole.isChecked() else map(self._conversation.turn, ends)
        first, last = [turn.id for turn in turns if turn] or (None, None)
        finding = replace(
            self._finding,
            tag=self._listed[self._list.currentRow()].id,
            severity=self._severity.value,
            turn_id=first,
            last_turn_id=last,
            note=_as_edited(self._note, self._finding.note),
            needed=_as_edited(self._needed, self._finding.needed),
        )
        if not self._quoted.isChecked():
            finding = replace(finding, spans=(), quotes=())
        self._saved(self._session.save_finding(self._conversation, finding))

    def _remove(self) -> None:
        self._saved(self._session.remove_finding(self._conversation, self._finding))
        self.reject()

    def _narrow(self, typed: str) -> None:
        words = tag_name(typed).split("-")
        found = [tag for tag in self._tags if all(word in tag.name for word in words)]
        self._listed = sorted(found, key=lambda tag: not tag.name.startswith(words[0]))
        self._list.clear()
        self._list.addItems([title(tag) for tag in self._listed])
        self._list.setCurrentRow(0)
        if not found:
            add = with_key("close this and add it to the codebook", "codebook")
            self._test.setText(f"No tag matches. Type less, or {add}.")
            self._example.clear()

    def _describe(self, index: int) -> None:
        if 0 <= index < len(self._listed):
            tag = self._listed[index]
            self._test.setText(tag.test)
            self._example.setText(tag.example and f"For example: {tag.example}")
            if self._is_new:
                self._severity.value = tag.severity


def _as_edited(field: QLineEdit, stored: str) -> str:
    """The field may hold the words masked, and that must not replace them."""
    return field.text().strip() if field.isModified() else stored


_SECONDS_TO_READ = 1.0
"""A key that comes sooner than this after a turn opens cannot be about that turn."""


class Labelling(QObject):
    """Every verdict key saves and moves on. Tags and their details stay on the turn."""

    saved = Signal(Change, bool)  # and whether to move on to the next turn
    place_wanted = Signal(TurnRef)
    next_wanted = Signal()

    def __init__(
        self, context: WorkspaceContext, pane: ConversationPane, menu_anchor: QWidget
    ) -> None:
        super().__init__(pane)
        self._context, self._pane, self._menu_anchor = context, pane, menu_anchor
        self._just_faulted: tuple[TurnRef, float] | None = None  # and when, by the monotonic clock

    def handlers(self) -> Handlers:
        pane = self._pane
        risk_keys = RiskKeys(
            self._context,
            lambda: (pane.view_model, pane.turn),
            pane.transcript.covers,
            self._assessed,
        )
        details: Handlers = {
            **risk_keys.handlers(),
            "degradation": self._step_degradation,
            "tag": self._add,
            "edit-finding": self._choose_to_edit,
            "severity": self._step_severity,
        }
        on_what_was_read: Handlers = {
            **{verdict.value: partial(self._give, verdict) for verdict in Verdict},
            "rest-fine": self._rest_fine,
            "correct": self._correct,
            "tag-conversation": partial(self._add, whole=True),
        }
        return {
            **{name: partial(self._add_detail, act) for name, act in details.items()},
            **{f"digit-{digit}": partial(self._press_digit, digit) for digit in DIGITS},
            **{name: partial(self._once_read, act) for name, act in on_what_was_read.items()},
            "unsure": partial(self._give, Verdict.UNSURE),  # which passes a covered turn on
        }

    def forget_last_verdict(self) -> None:
        """The reviewer has chosen a turn, so the next tag is for that one however soon it comes."""
        self._just_faulted = None

    def edit(self, finding_id: str) -> None:
        self._ask(self._with_selection(next(f for f in self._own() if f.id == finding_id)))

    def _go_back(self) -> bool:
        """“Misread, 1” typed in one go tags the misread, and not the turn that has just opened."""
        if self._just_faulted and time.monotonic() - self._just_faulted[1] < _SECONDS_TO_READ:
            self.place_wanted.emit(self._just_faulted[0])
            return True
        return False

    def _add_detail(self, act: Callable[[], object]) -> None:
        self._go_back()
        self._once_read(act)

    def _press_digit(self, digit: int) -> None:
        """A key that goes back takes no tag off, since it may have been meant for the next turn."""
        self._once_read(partial(self._toggle, digit, may_remove=not self._go_back()))

    def _once_read(self, act: Callable[[], object]) -> None:
        self._need_uncovered(self._pane.selected_turns)
        act()

    def _need_uncovered(self, turns: Sequence[Turn]) -> None:
        if any(map(self._pane.transcript.covers, turns)):
            uncover, unsure = with_key("Uncover it", "uncover"), with_key("unsure", "unsure")
            raise ReviewError(
                f"Some of this is covered. {uncover} first, or pass it on as {unsure}."
            )

    def _give(self, verdict: Verdict) -> None:
        conversation, turn = self._pane.view_model.conversation, self._pane.turn
        change = self._context.session.change_verdict(conversation, turn, verdict)
        self.saved.emit(change, True)
        is_fault = verdict in (Verdict.MISREAD, Verdict.OTHER_PROBLEM)
        self._just_faulted = (change.place, time.monotonic()) if is_fault else None

    def _assessed(self, change: Change, is_dismissal: bool) -> None:
        """Dismissing a flag moves on. Any other turn still wants its tags and verdict."""
        flags = self._pane.view_model.assessments[self._pane.turn.number].flags
        self.saved.emit(change, is_dismissal and Flag.RISK in flags)

    def _step_degradation(self) -> None:
        session, view_model, turn = self._context.session, self._pane.view_model, self._pane.turn
        own = view_model.work.answer(turn, session.reviewer)
        lost = (own.degradation or 0 if own else 0) % len(DEGRADATIONS) + 1
        self._show_saved(session.give_verdict(view_model.conversation, turn, Verdict.MISREAD, lost))

    def _rest_fine(self) -> None:
        self._need_uncovered(self._pane.view_model.conversation.turns)
        change = self._context.session.mark_rest_fine(
            self._pane.view_model.conversation, self._pane.turn
        )
        self._show_saved(change)
        view_model = self._pane.view_model
        if left := [turn for turn in view_model.conversation.turns if not view_model.verdict(turn)]:
            self.place_wanted.emit(self._pane.place._replace(turn=left[0].number))
            self._context.say(f"Saved · {change.description}. This one needs its own verdict.")
        else:
            self.next_wanted.emit()

    def _correct(self) -> None:
        context, pane = self._context, self._pane
        present(
            EmotionsDialog(
                context.widget, context.session, pane.view_model, pane.turn, self._show_saved
            )
        )

    def _toggle(self, digit: int, *, may_remove: bool) -> None:
        """Add a digit's tag or take it off. With words selected, it quotes them instead."""
        session, conversation = self._context.session, self._pane.view_model.conversation
        tag = session.codebook.on_digit(digit)
        if tag is None:
            raise ReviewError(f"No tag is on {digit}. Put one there in the codebook.")
        draft = session.draft(
            conversation, tag, self._pane.selected_turns, self._pane.transcript.spans()
        )
        given = session.find_duplicate(conversation, draft)
        if len(self._pane.selected_turns) == 1 and not given:
            on_a_run = (f for f in self._own() if f.turn_id and session.codebook.get(f.tag) == tag)
            given = next(on_a_run, None)
        if given and not may_remove:
            self._context.say("The turn that you just marked has this tag already.")
        elif given and not draft.spans:
            self._finding_saved(session.remove_finding(conversation, given))
        elif given:
            self._finding_saved(session.save_finding(conversation, self._with_selection(given)))
        elif tag.id == OTHER:
            self._ask(draft)
        else:
            self._finding_saved(session.save_finding(conversation, draft))

    def _add(self, *, whole: bool = False) -> None:
        session, pane = self._context.session, self._pane
        if not session.codebook.in_use:
            raise ReviewError("Every tag is retired. Add one in the codebook.")
        turns, spans = [] if whole else pane.selected_turns, pane.transcript.spans()
        self._ask(
            session.draft(pane.view_model.conversation, session.codebook.in_use[0], turns, spans)
        )

    def _choose_to_edit(self) -> None:
        own = self._own()
        if not own:
            self._add()
        elif len(own) == 1:
            self.edit(own[0].id)
        else:
            menu = QMenu(self._pane)
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            for finding in reversed(own):
                name = title(self._context.session.codebook.get(finding.tag))
                text = caption(f"{name}, {self._pane.view_model.extent_of(finding)}")
                menu.addAction(text, partial(self.edit, finding.id))
            anchor = self._menu_anchor
            menu.popup(anchor.mapToGlobal(anchor.rect().topLeft()))
            menu.setActiveAction(menu.actions()[0])

    def _step_severity(self) -> None:
        if not (own := self._own()):
            raise ReviewError("Add a tag first. Severity belongs to a finding.")
        stepped = replace(own[-1], severity=own[-1].severity % len(SEVERITIES) + 1)
        self._show_saved(
            self._context.session.save_finding(self._pane.view_model.conversation, stepped)
        )

    def _own(self) -> list[Finding]:
        findings = self._pane.view_model.findings_on(self._pane.turn)
        return [
            finding for finding in findings if finding.reviewer == self._context.session.reviewer
        ]

    def _with_selection(self, finding: Finding) -> Finding:
        return finding.quoting(self._pane.view_model.conversation, self._pane.transcript.spans())

    def _ask(self, finding: Finding) -> None:
        context, pane = self._context, self._pane
        saved = self._finding_saved
        present(
            FindingDialog(
                context.widget, context.session, pane.view_model, pane.turn, finding, saved
            )
        )

    def _finding_saved(self, change: Change) -> None:
        self._pane.transcript.drop_selection()
        self._show_saved(change)

    def _show_saved(self, change: Change) -> None:
        self.saved.emit(change, False)
