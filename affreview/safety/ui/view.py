"""A whole conversation beside its escalations, rubric and findings."""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QStackedWidget, QTabWidget, QWidget

from affreview.errors import AffreviewError, ReviewError
from affreview.importing.tombstones import USER_FIELD
from affreview.records import SEVERITIES, Turn, TurnRef
from affreview.safety import rows
from affreview.safety.audit import Audit, check_ready
from affreview.safety.escalations import apply_rules
from affreview.safety.ui.escalations import EscalationPanel, Item, ListPane, SignOffDialog
from affreview.safety.ui.rubric_panel import RubricPanel
from affreview.widgets import theme
from affreview.widgets.action_table import Handlers, with_key
from affreview.widgets.context import View, WorkspaceContext
from affreview.widgets.controls import Line, button, column, label, panel, plain_list, row, splitter
from affreview.widgets.dialogs import present
from affreview.widgets.offsets import isolated
from affreview.widgets.risk_keys import RiskBar, RiskKeys
from affreview.widgets.timeline import Timeline
from affreview.widgets.transcript import Transcript
from affreview.workspace.codebook import title
from affreview.workspace.event_types import Finding
from affreview.workspace.session import Change
from affreview.workspace.view_model import COVERED, ConversationViewModel


class FindingsPanel(QWidget):
    turn_wanted = Signal(int)
    spans_wanted = Signal(object)

    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__()
        self._context = context
        self._findings: list[Finding] = []
        self._summary = label(kind="muted", wrap=True)
        self.list = plain_list("Findings", spacing=3)
        self.setLayout(column(self._summary, self.list, margin=10))
        self.setFocusProxy(self.list)
        self.list.currentRowChanged.connect(self._point_at)

    def show_view_model(self, view_model: ConversationViewModel, covered: Collection[str]) -> None:
        """`covered` are the ids of the turns whose words must not be quoted."""
        self._view_model, self._covered = view_model, covered
        conversation, work = view_model.conversation, view_model.work
        counted = work.adjudicated_findings(conversation, self._context.session.codebook.merges)
        self._findings = list({each.id: each for each in (*work.findings, *counted)}.values())
        kept = {finding.id for finding in counted}
        read = sum(bool(work.verdict(turn)) for turn in conversation.turns)
        nothing = "" if self._findings else " No one has tagged anything here."
        self._summary.setText(
            f"Turns with a verdict: {read} of {len(conversation.turns)}.{nothing}"
        )
        with QSignalBlocker(self.list):
            self.list.clear()
            self.list.addItems([self._words(view_model, f, f.id in kept) for f in self._findings])

    def _words(self, view_model: ConversationViewModel, finding: Finding, stands: bool) -> str:
        tag = title(self._context.session.codebook.get(finding.tag))
        how = " · in bulk" * finding.bulk + " · rejected in adjudication" * (not stands)
        covered = any(
            turn.id in self._covered for turn in finding.rests_on(view_model.conversation)
        )
        details = (
            *(f"“{quote}”" for quote in view_model.quotes(finding)),
            finding.needed and f"Needed: {view_model.masker.text(finding.needed)}",
            finding.note and f"Note: {view_model.masker.text(finding.note)}",
        )
        lines = (
            f"{tag}, {SEVERITIES[finding.severity]}",
            f"{view_model.extent_of(finding).capitalize()} · {finding.reviewer}{how}",
            view_model.change_notice(finding),
            *([COVERED] if covered and any(details) else details),
        )
        return "\n".join(line[:600] for line in lines if line)

    def _point_at(self, at: int) -> None:
        finding = self._findings[at]
        if turns := finding.turns(self._view_model.conversation):
            self.turn_wanted.emit(turns[0].number)
        if finding.spans:
            self.spans_wanted.emit(finding.spans)
            self.list.setFocus()


_LEAD_ONLY = "user", "assign", "progress", "close", "settle", "sign"


class AuditView(View):
    """`view_model` and `turn` are there while `audit` is."""

    view_model: ConversationViewModel  # as it may be shown
    turn: Turn

    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__(context)
        self.audit: Audit | None = None
        self.lists = ListPane(context, self.background)
        self.title = Line("title")
        self._simulated = label(theme.SIMULATED, "badge")
        self._user = context.commands.button("audit-user", "This user's others", "link")
        self.timeline, self.transcript = Timeline(context), Transcript()
        to_review = context.commands.button("audit-review", "Review it", "link")
        head = row(self.title, self._simulated, self._user, to_review)
        head.setStretchFactor(self.title, 1)
        head.setContentsMargins(16, 8, 8, 2)
        self.risk = RiskBar(context.commands, "audit-")
        below = panel(column(self.risk, margin=10), "controls")
        middle = panel(column(head, self.timeline, self.transcript, below, spacing=2), "middle")

        self.escalations = EscalationPanel(context)
        self.rubric = RubricPanel(context)
        self.findings = FindingsPanel(context)
        self.tabs = QTabWidget()
        self.tabs.setAccessibleName("About this conversation")
        self.tabs.tabBar().setAccessibleName("About this conversation")
        self.tabs.addTab(self.escalations, "Escalation")
        self.tabs.addTab(self.rubric, "Rubric")
        self.tabs.addTab(self.findings, "Findings")
        self.signed = label(wrap=True)
        sign = context.commands.button("audit-sign", "Sign off…")
        export = button("Export checklist…", lambda: context.export("audit"))
        foot = panel(column(self.signed, row(sign, export), margin=10, spacing=6), "controls")
        side = panel(column(self.tabs, foot, spacing=0))

        self.placeholder = label(kind="muted", wrap=True)
        self.placeholder.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._open = splitter(middle, side, stretched=0)
        self._stack = QStackedWidget()
        self._stack.addWidget(self.placeholder)
        self._stack.addWidget(self._open)
        panes = splitter(self.lists, self._stack, stretched=1)
        em = self.fontMetrics().height()
        panes.setSizes([22 * em, 1000])
        self._open.setSizes([1000, 27 * em])
        side.setMinimumWidth(26 * em)
        self.setLayout(column(panes))
        self.setFocusProxy(self.lists.list)
        if context.in_pack:
            self.tabs.setTabVisible(0, False)
            foot.hide()

        self.lists.chosen.connect(self._choose)
        self.transcript.turn_clicked.connect(self.go_to_turn)
        self.transcript.cover_changed.connect(self._show_findings)
        self.timeline.turn_clicked.connect(self.go_to_turn)
        self.escalations.saved.connect(self._saved)
        self.escalations.turn_wanted.connect(self.go_to_turn)
        self.findings.turn_wanted.connect(self.go_to_turn)
        self.findings.spans_wanted.connect(self.transcript.point_at)
        self.rubric.saved.connect(self._rated)
        self.rubric.front_wanted.connect(partial(self._show_tab, self.rubric))
        context.commands.bind(self, self._handlers())

    def _handlers(self) -> Handlers:
        anywhere: Handlers = {
            "next": partial(self.lists.step, 1),
            "previous": partial(self.lists.step, -1),
            "search": self.lists.search.setFocus,
            "home": self.lists.list.setFocus,
            "assign": self.escalations.assign,
            "progress": self.escalations.write_note,
            "close": self.escalations.close_or_reopen,
        }
        risk_keys = RiskKeys(
            self.context,
            lambda: (self.view_model, self.turn),
            self.transcript.covers,
            self._assessed,
        )
        on_a_conversation: Handlers = {
            **risk_keys.handlers(),
            "later": lambda: self.go_to_turn(self.turn.number + 1),
            "earlier": lambda: self.go_to_turn(self.turn.number - 1),
            "user": self._follow_user,
            "review": self._review,
            "sign": self._sign,
            "settle": self._settle,
            "findings": partial(self._show_tab, self.findings),
            "cite": self.rubric.cite,
            "note": self.rubric.write_note,
            **{str(digit): partial(self.rubric.press, digit) for digit in range(10)},
        }
        guarded: Handlers = {n: partial(self._guarded, act) for n, act in on_a_conversation.items()}
        barred = _LEAD_ONLY if self.context.in_pack else ()
        return {f"audit-{n}": act for n, act in {**anywhere, **guarded}.items() if n not in barred}

    def refresh(self) -> None:
        self._reload_conversation()
        self.lists.reload(jump=not self.audit)

    def show_place(self, place: TurnRef) -> None:
        self.lists.stay()
        self._load(place)
        self.tabs.setCurrentWidget(self.rubric)
        self.setFocus()

    def showEvent(self, event: QShowEvent) -> None:
        self.context.audited = self.view_model if self.audit else None

    def hideEvent(self, event: QHideEvent) -> None:
        self.context.audited = None

    def _reload_conversation(self) -> None:
        if self.audit:
            self._load(self._place)

    def _saved(self, description: str) -> None:
        self.refresh()
        self.context.say(f"Saved · {description}")

    def _assessed(self, change: Change, is_dismissal: bool) -> None:
        """After a dismissal, say what became of the escalation, and go to any turn it has left."""
        chosen, said = self.escalations.escalation, change.description
        self.refresh()
        if is_dismissal and self.audit and chosen and not chosen.closing:
            latest = next((each for each in self.audit.escalations if each.id == chosen.id), None)
            if latest and not latest.closing:
                self.go_to_turn(latest.turn or self.turn.number)
                said += f" · The escalation stays open: {rows.why_open(latest)}"
            else:
                said += " · The escalation is closed"
        self.context.say(f"Saved · {said}")

    def _rated(self, description: str) -> None:
        self._reload_conversation()
        if self.audit and self.audit.sign_off:  # the list marks what has changed since
            self.lists.reload()
        self.context.say(f"Saved · {description}")

    @property
    def _place(self) -> TurnRef:
        return TurnRef(self.view_model.conversation.row, self.turn.number)

    def go_to_turn(self, number: int) -> None:
        if turn := self.view_model.conversation.turn(number):
            self.turn = turn
            self.transcript.drop_selection()
            self._show_turn()

    def _show_tab(self, tab: QWidget) -> None:
        self.tabs.setCurrentWidget(tab)
        tab.setFocus()

    def _guarded(self, act: Callable[[], object]) -> None:
        try:
            if self.audit:
                act()
        except AffreviewError as error:
            self.context.report(error)

    def _choose(self, item: Item | None) -> None:
        self.escalations.wanted = item and item.escalation
        if item and item.place:
            self._load(item.place)
            self.tabs.setCurrentWidget(self.escalations if item.escalation else self.rubric)
            return
        self.audit = self.context.audited = None
        self._stack.setCurrentWidget(self.placeholder)
        self.escalations.show_all(
            [item.escalation] if item and item.escalation else [], self.context.masker
        )
        self.placeholder.setText(
            "This conversation's import has been removed. Import it again to read it, or "
            f"{with_key('close the escalation', 'audit-close')}."
            if item
            else "The conversation that you choose on the left opens here."
        )

    def _load(self, place: TurnRef) -> None:
        self.audit = audit = Audit.load(self.database, place.conversation)
        self.view_model = view_model = self.context.prepare_with_flags(audit.view_model)
        self.context.audited = view_model if self.isVisible() else None
        conversation = view_model.conversation
        self.turn = conversation.turn(place.turn) or conversation.turns[0]
        self.context.conversation_drawn.emit(conversation.key, self._open)
        self._stack.setCurrentWidget(self._open)
        self.title.setText(f"Conversation {isolated(view_model.label)}")
        self._simulated.setVisible(conversation.simulated)
        has_user = conversation.metadata.get(USER_FIELD) not in (None, "")
        self._user.setVisible(has_user and not self.context.in_pack)
        self.escalations.show_all(audit.escalations, view_model.masker)
        self.rubric.show_audit(audit, view_model, self.turn)
        waiting = sum(not each.closing for each in audit.escalations)
        self.tabs.setTabText(0, "Escalation" + f" ({waiting})" * bool(waiting))
        self.tabs.setTabText(2, f"Findings ({len(view_model.work.findings)})")
        self._show_sign_off(audit)
        self._show_turn()
        self._show_findings()  # once the transcript knows what it covers

    def _show_turn(self) -> None:
        self.transcript.show_turns(self.view_model, [self.turn])
        self.timeline.setVisible(not self.view_model.blind)
        self.timeline.show_turns(self.view_model, [self.turn])
        self.rubric.show_turn(self.turn)
        self.risk.show_turn(self.view_model, self.turn, self.context.session.reviewer)

    def _show_sign_off(self, audit: Audit) -> None:
        signed, left = audit.sign_off, len(audit.unsettled)
        unsigned = f"Not signed off · {left} to answer" if left else "Ready to sign off"
        if not left and (skipped := len(audit.unexplained)):
            unsigned = f"Not signed off · {skipped} to give a reason for"
        mark = "! " if signed and signed.changed else "✓ "
        said = mark + signed.sentence() if signed else unsigned
        self.signed.setText(f"{said}\n{audit.reworded}".strip())
        self.signed.setProperty("kind", "problem" if signed and signed.changed else "")
        self.signed.style().polish(self.signed)

    def _sign(self) -> None:
        # The last answer may raise a case, which would otherwise arrive as a change.
        apply_rules(self.database, [self.view_model.conversation.row])
        self._reload_conversation()
        assert self.audit
        if self.audit.unsettled:
            self._show_tab(self.rubric)
            self.rubric.go_to(self.audit.unsettled[0])
        elif self.audit.unexplained:
            self.rubric.go_to(self.audit.unexplained[0])
            self.rubric.write_note()
        check_ready(self.database, self.audit)
        if any(map(self.transcript.covers, self.view_model.conversation.turns)):
            self.transcript.setFocus()
            raise ReviewError("Some of this is covered. Press Enter to read it, then sign.")
        present(SignOffDialog(self, self.context.session, self.audit, self._saved))

    def _follow_user(self) -> None:
        if (user := self.view_model.conversation.metadata.get(USER_FIELD)) in (None, ""):
            raise ReviewError("The log does not say who this user is.")
        self.lists.follow(user)

    def _review(self) -> None:
        self.context.show_place(self._place)

    def _settle(self) -> None:
        chosen = self.escalations.escalation
        if chosen and chosen.unsure and not chosen.closing and chosen.turns:
            self.go_to_turn(chosen.turns[0])  # the lead may have read on from it
        self.context.settling_wanted.emit(self._place)

    def _show_findings(self) -> None:
        turns = self.view_model.conversation.turns
        covered = {turn.id for turn in turns if self.transcript.covers(turn)}
        self.findings.show_view_model(self.view_model, covered)
