"""Escalating and auditing from anywhere in the window."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, cast

from PySide6.QtCore import QTimer

from affreview.errors import ReviewError
from affreview.review.view_model import ConversationViewModel
from affreview.ui.commands import Handlers
from affreview.ui.dialogs import present
from affreview.ui.feature import Feature
from affreview.wording import counted
from affreview.workspace import trail

if TYPE_CHECKING:
    from affreview.ui.audit.view import AuditView
    from affreview.ui.workspace_page import WorkspacePage

_SETTLE_MS = 5_000  # so that a severity passed through on the way to another raises nothing


class Auditing(Feature):
    def __init__(self, page: WorkspacePage) -> None:
        super().__init__(page)
        self.view: AuditView | None = None  # once it has been shown
        self._raised: set[tuple[str, str]] = set()
        self._ruled_until = trail.head(self.database).entry  # a scan on opening sees to the rest
        self._settling = QTimer(page, singleShot=True, interval=_SETTLE_MS)
        self._settling.timeout.connect(self.apply_rules)
        page.work_saved.connect(self._settling.start)
        self.background.run(self._load_raised, self._show_raised)

    def handlers(self) -> Handlers:
        leads = {"rules": self.edit_rules, "rubric": self.edit_rubric}
        return {"escalate": self._escalate, "audit": self._audit} | (
            {} if self.page.in_pack else leads
        )

    def finish(self) -> None:
        self._settling.stop()  # the next scan, which comes with the next opening, applies the rules
        super().finish()

    @property
    def in_hand(self) -> ConversationViewModel | None:
        """The conversation that the Audit view shows, or else that of the Review view."""
        if self.view and self.view.isVisible() and self.view.desk.audit:
            return self.view.desk.sheet
        review = self.page.review
        return review.conversation.sheet if review.has_turn else None

    def escalated(self, turn_id: str) -> bool:
        """By this reviewer. To show a rule's or a colleague's would spoil a blind review."""
        return (self.page.session.reviewer, turn_id) in self._raised

    def apply_rules(self, *, everywhere: bool = False) -> None:
        """To the work done since the last time, unless it is to the whole workspace."""
        from affreview.review import escalations

        def to_new_work() -> int:
            count, self._ruled_until = escalations.apply_since(self.database, self._ruled_until)
            return count

        def show(count: int) -> None:
            # A scan may have got there first.
            if (count or everywhere) and self.view and self.view.desk.isVisible():
                self.view.desk.changed()

        self._settling.stop()
        task = partial(escalations.apply_rules, self.database) if everywhere else to_new_work
        self.background.run(task, show, key=everywhere and "everywhere")

    def edit_rules(self) -> None:
        from affreview.ui.audit.rules_editor import RulesEditor

        editor = RulesEditor(self.page, self.page.session.codebook, self.database)
        editor.accepted.connect(self._rules_changed)
        present(editor)

    def edit_rubric(self) -> None:
        from affreview.ui.audit.rubric_editor import RubricEditor

        editor = RubricEditor(self.page, self.database)
        editor.accepted.connect(self.page.refresh)
        present(editor)

    def _escalate(self) -> None:
        from affreview.review.escalations import escalate

        review, session = self.page.review, self.page.session
        if not review.has_turn:
            return
        turn = review.conversation.turn
        try:
            escalate(session, review.conversation.sheet.conversation, turn)
        except ReviewError as refusal:
            self.page.refuse(refusal)
        else:
            self._show_raised({(session.reviewer, turn.id)})
            reaches = "once this pack is merged" if self.page.in_pack else "in the Audit view"
            self.page.say(f"Saved · Turn {turn.number} escalated. The lead sees it {reaches}.")

    def _audit(self) -> None:
        if self.page.review.has_turn:
            place = self.page.review.conversation.place
            cast("AuditView", self.page.show_view("audit")).open(place)

    def _load_raised(self) -> set[tuple[str, str]]:
        from affreview.review.escalations import raised_by_hand

        return raised_by_hand(self.database)

    def _show_raised(self, raised: set[tuple[str, str]]) -> None:
        if raised:
            self._raised |= raised
            self.page.review.redraw()

    def _rules_changed(self) -> None:
        from affreview.review.escalations import apply_rules

        def applied(count: int) -> None:
            self.page.say(f"Saved · The rules escalated {counted(count, 'conversation')}.")
            self.page.refresh()

        self.background.run(partial(apply_rules, self.database), applied)
