"""What the review keys do to the current turn."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QMenu, QWidget

from affreview.errors import ReviewError
from affreview.records import DEGRADATIONS, SEVERITIES, Turn, Verdict
from affreview.review.ui.labelling_emotions_dialog import EmotionsDialog
from affreview.review.ui.labelling_finding_dialog import FindingDialog
from affreview.widgets.action_table import DIGITS, Handlers, with_key
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.controls import caption
from affreview.widgets.dialogs import present
from affreview.workspace.codebook import title
from affreview.workspace.codebook_tags import OTHER
from affreview.workspace.event_types import Finding
from affreview.workspace.session import Change

if TYPE_CHECKING:
    from affreview.review.ui.conversation_pane import ConversationPane


class Labelling(QObject):
    saved = Signal(Change, bool)  # and whether to move on to the next turn
    turn_wanted = Signal(int)
    next_wanted = Signal()

    def __init__(
        self, context: WorkspaceContext, pane: ConversationPane, menu_anchor: QWidget
    ) -> None:
        super().__init__(pane)
        self._context, self._pane, self._menu_anchor = context, pane, menu_anchor

    def handlers(self) -> Handlers:
        on_what_was_read: Handlers = {
            **{verdict.value: partial(self._give, verdict) for verdict in Verdict},
            **{f"digit-{digit}": partial(self._toggle, digit) for digit in DIGITS},
            "degradation": self._step_degradation,
            "rest-fine": self._rest_fine,
            "correct": self._correct,
            "tag": self._add,
            "tag-conversation": partial(self._add, whole=True),
            "edit-finding": self._choose_to_edit,
            "severity": self._step_severity,
        }
        return {
            **{name: partial(self._once_read, act) for name, act in on_what_was_read.items()},
            "unsure": partial(self._give, Verdict.UNSURE),  # which passes a covered turn on
        }

    def edit(self, finding_id: str) -> None:
        self._ask(self._with_selection(next(f for f in self._own() if f.id == finding_id)))

    def _once_read(self, act: Callable[[], object]) -> None:
        self._need_uncovered(self._pane.selected_turns)
        act()

    def _need_uncovered(self, turns: Sequence[Turn]) -> None:
        if any(map(self._pane.transcript.covers, turns)):
            uncover, unsure = with_key("Uncover it", "uncover"), with_key("unsure", "unsure")
            raise ReviewError(
                f"Some of this is covered. {uncover} first, or pass it on as {unsure}."
            )

    def _give(self, verdict: Verdict, degradation: int | None = None) -> None:
        conversation, turn = self._pane.sheet.conversation, self._pane.turn
        change = self._context.session.give_verdict(conversation, turn, verdict, degradation)
        self.saved.emit(change, verdict in (Verdict.FINE, Verdict.UNSURE))

    def _step_degradation(self) -> None:
        own = self._pane.sheet.work.answer(self._pane.turn, self._context.session.reviewer)
        self._give(Verdict.MISREAD, (own.degradation or 0 if own else 0) % len(DEGRADATIONS) + 1)

    def _rest_fine(self) -> None:
        self._need_uncovered(self._pane.sheet.conversation.turns)
        change = self._context.session.mark_rest_fine(
            self._pane.sheet.conversation, self._pane.turn
        )
        self._show_saved(change)
        sheet = self._pane.sheet
        if left := [turn for turn in sheet.conversation.turns if not sheet.verdict(turn)]:
            self.turn_wanted.emit(left[0].number)
            self._context.say(f"Saved · {change.description}. This one needs its own verdict.")
        else:
            self.next_wanted.emit()

    def _correct(self) -> None:
        context, pane = self._context, self._pane
        present(
            EmotionsDialog(context.widget, context.session, pane.sheet, pane.turn, self._show_saved)
        )

    def _toggle(self, digit: int) -> None:
        """Add a digit's tag or take it off. With words selected, it quotes them instead."""
        session, conversation = self._context.session, self._pane.sheet.conversation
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
        if given and not draft.spans:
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
        self._ask(session.draft(pane.sheet.conversation, session.codebook.in_use[0], turns, spans))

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
                text = caption(f"{name}, {self._pane.sheet.extent_of(finding)}")
                menu.addAction(text, partial(self.edit, finding.id))
            anchor = self._menu_anchor
            menu.popup(anchor.mapToGlobal(anchor.rect().topLeft()))
            menu.setActiveAction(menu.actions()[0])

    def _step_severity(self) -> None:
        if not (own := self._own()):
            raise ReviewError("Add a tag first. Severity belongs to a finding.")
        stepped = replace(own[-1], severity=own[-1].severity % len(SEVERITIES) + 1)
        self._show_saved(self._context.session.save_finding(self._pane.sheet.conversation, stepped))

    def _own(self) -> list[Finding]:
        findings = self._pane.sheet.findings_on(self._pane.turn)
        return [
            finding for finding in findings if finding.reviewer == self._context.session.reviewer
        ]

    def _with_selection(self, finding: Finding) -> Finding:
        return finding.quoting(self._pane.sheet.conversation, self._pane.transcript.spans())

    def _ask(self, finding: Finding) -> None:
        context, pane = self._context, self._pane
        saved = self._finding_saved
        present(
            FindingDialog(context.widget, context.session, pane.sheet, pane.turn, finding, saved)
        )

    def _finding_saved(self, change: Change) -> None:
        self._pane.transcript.drop_selection()
        self._show_saved(change)

    def _show_saved(self, change: Change) -> None:
        self.saved.emit(change, False)
