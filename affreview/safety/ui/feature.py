"""Escalating and auditing from anywhere in the window."""

from functools import partial

from PySide6.QtCore import QTimer

from affreview.errors import ReviewError
from affreview.widgets.action_table import Handlers
from affreview.widgets.context import AUDIT_VIEW, Feature, WorkspaceContext
from affreview.widgets.dialogs import present
from affreview.widgets.jobs import AFTER_PAINTING_MS
from affreview.wording import counted
from affreview.workspace.changes import Changes, Topic

_SETTLE_MS = 5_000  # so that a severity passed through on the way to another raises nothing


class Auditing(Feature):
    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__(context)
        self._settling = QTimer(self, singleShot=True)
        self._settling.timeout.connect(self._apply_rules)
        context.changed.connect(self._on_change)
        context.view_shown.connect(self._on_view_shown)
        self.background.run(self._load_escalated, self._mark_escalated)

    @property
    def busy(self) -> bool:
        return self._settling.isActive() and self.context.front == AUDIT_VIEW

    def handlers(self) -> Handlers:
        return {
            "escalate": self._escalate,
            "audit": self._audit,
            "rules": self._edit_rules,
            "rubric": self._edit_rubric,
        }

    def _on_change(self, changes: Changes) -> None:
        if Topic.REVIEW in changes.topics:
            in_audit = self.context.front == AUDIT_VIEW
            self._settling.start(AFTER_PAINTING_MS if in_audit else _SETTLE_MS)

    def _on_view_shown(self, name: str) -> None:
        if name == AUDIT_VIEW:  # what a scan has found so far need not wait for its end
            self._apply_rules()

    def _apply_rules(self) -> None:
        def apply() -> None:
            from affreview.safety.escalations import apply_rules

            apply_rules(self.database)

        self._settling.stop()
        self.background.run(apply)

    def _edit_rules(self) -> None:
        from affreview.safety.escalations import apply_rules
        from affreview.safety.ui.editors import RulesEditor

        def applied(count: int) -> None:
            self.context.say(f"Saved · The rules escalated {counted(count, 'conversation')}.")

        editor = RulesEditor(self.context.widget, self.context.session.codebook, self.database)
        apply = partial(apply_rules, self.database)
        editor.accepted.connect(lambda: self.background.run(apply, applied))
        present(editor)

    def _edit_rubric(self) -> None:
        from affreview.safety.ui.editors import RubricEditor

        present(RubricEditor(self.context.widget, self.database))

    def _escalate(self) -> None:
        from affreview.safety.escalations import escalate

        context = self.context
        if not context.current:
            return
        turn = context.current.turn
        try:
            escalate(context.session, context.current.view_model.conversation, turn)
        except ReviewError as refusal:
            context.refuse(refusal)
        else:
            self._mark_escalated({(context.session.reviewer, turn.id)})
            reaches = "once this pack is merged" if context.in_pack else "in the Audit view"
            context.say(f"Saved · Turn {turn.number} escalated. The lead sees it {reaches}.")

    def _audit(self) -> None:
        if self.context.current:
            self.context.show_place(self.context.current.place, AUDIT_VIEW)

    def _load_escalated(self) -> set[tuple[str, str]]:
        from affreview.safety.escalations import raised_by_hand

        return raised_by_hand(self.database)

    def _mark_escalated(self, escalated: set[tuple[str, str]]) -> None:
        if escalated:
            self.context.escalated |= escalated
            self.context.announce(Topic.ESCALATIONS)
