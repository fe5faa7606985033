"""A whole conversation beside its escalations, rubric and findings."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QStackedWidget, QTabWidget, QWidget

from affreview.errors import AffreviewError, ReviewError
from affreview.exports.catalogue import AUDIT
from affreview.records import Place, Turn
from affreview.review.audit import Audit, check_ready
from affreview.review.view_model import ConversationViewModel
from affreview.ui import theme
from affreview.ui.audit.dialogs import SignOffDialog
from affreview.ui.audit.escalation_panel import EscalationPanel
from affreview.ui.audit.findings_panel import FindingsPanel
from affreview.ui.audit.lists import Item, ListPane
from affreview.ui.audit.rubric_panel import RubricPanel
from affreview.ui.commands import Handlers, with_key
from affreview.ui.dialogs import present
from affreview.ui.feature import View
from affreview.ui.review.offsets import isolated
from affreview.ui.review.timeline import Timeline
from affreview.ui.review.transcript import Transcript
from affreview.ui.widgets import Line, button, column, label, panel, row, splitter
from affreview.workspace.fingerprints import USER_FIELD

if TYPE_CHECKING:
    from affreview.ui.workspace_page import WorkspacePage

_THE_LEADS = "user", "assign", "close", "settle", "sign"


class Desk(View):
    """`sheet` and `turn` are there while `audit` is."""

    sheet: ConversationViewModel  # as it may be shown
    turn: Turn

    def __init__(self, page: WorkspacePage) -> None:
        super().__init__(page)
        self.audit: Audit | None = None
        self.lists = ListPane(page, self.background)
        self.title = Line("title")
        self._simulated = label(theme.SIMULATED, "badge")
        self._user = page.commands.button("audit-user", "This user's others", "link")
        self.timeline, self.transcript = Timeline(), Transcript()
        to_review = page.commands.button("audit-review", "Review it", "link")
        head = row(self.title, self._simulated, self._user, to_review)
        head.setStretchFactor(self.title, 1)
        head.setContentsMargins(16, 8, 8, 2)
        middle = panel(column(head, self.timeline, self.transcript, spacing=2), "middle")

        self.escalations = EscalationPanel(self)
        self.rubric = RubricPanel(self)
        self.findings = FindingsPanel(self)
        self.tabs = QTabWidget()
        self.tabs.setAccessibleName("About this conversation")
        self.tabs.tabBar().setAccessibleName("About this conversation")
        self.tabs.addTab(self.escalations, "Escalation")
        self.tabs.addTab(self.rubric, "Rubric")
        self.tabs.addTab(self.findings, "Findings")
        self.signed = label(wrap=True)
        sign = page.commands.button("audit-sign", "Sign off…")
        export = button("Export checklist…", lambda: page.exporting.ask(AUDIT))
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
        panes.setSizes([19 * em, 1000])
        self._open.setSizes([1000, 27 * em])
        side.setMinimumWidth(26 * em)
        self.setLayout(column(panes))
        self.setFocusProxy(self.lists.list)
        if page.in_pack:
            self.tabs.setTabVisible(0, False)
            foot.hide()

        self.lists.chosen.connect(self._choose)
        self.transcript.turn_clicked.connect(self.go_to_turn)
        self.transcript.cover_changed.connect(lambda: self.findings.show_sheet(self.sheet))
        self.timeline.turn_clicked.connect(self.go_to_turn)
        page.work_saved.connect(lambda: self.refresh() if self.isVisible() else None)
        page.commands.bind(self, self._handlers())

    def _handlers(self) -> Handlers:
        anywhere: Handlers = {
            "next": partial(self.lists.step, 1),
            "previous": partial(self.lists.step, -1),
            "search": self.lists.search.setFocus,
            "home": self.lists.list.setFocus,
            "assign": self.escalations.assign,
            "close": self.escalations.close_or_reopen,
        }
        on_a_conversation: Handlers = {
            "later": lambda: self.go_to_turn(self.turn.number + 1),
            "earlier": lambda: self.go_to_turn(self.turn.number - 1),
            "user": self._follow_user,
            "review": self._review,
            "sign": self._sign,
            "settle": self.escalations.settle,
            "findings": partial(self.bring, self.findings),
            "cite": self.rubric.cite,
            "note": self.rubric.write_note,
            **{str(digit): partial(self.rubric.press, digit) for digit in range(10)},
        }
        guarded: Handlers = {n: partial(self.guarded, act) for n, act in on_a_conversation.items()}
        barred = _THE_LEADS if self.page.in_pack else ()
        return {f"audit-{n}": act for n, act in {**anywhere, **guarded}.items() if n not in barred}

    def refresh(self) -> None:
        self.page.auditing.apply_rules()
        self.changed()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        if self.page.jobs.scanning:  # what it has found need not wait for its end
            self.page.auditing.apply_rules(everywhere=True)

    def changed(self, said: str = "", *, relist: bool = True) -> None:
        """Show what has been committed."""
        if self.audit:
            self._load(Place(self.audit.sheet.conversation.row, self.turn.number))
        if relist:
            self.lists.reload(jump=not self.audit)
        if said:
            self.page.say(f"Saved · {said}")

    def open(self, place: Place) -> None:
        self.lists.stay()
        self._load(place)
        self.tabs.setCurrentWidget(self.rubric)

    def go_to_turn(self, number: int) -> None:
        if turn := self.sheet.conversation.turn(number):
            self.turn = turn
            self.transcript.drop_selection()
            self._show_turn()

    def bring(self, tab: QWidget) -> None:
        self.tabs.setCurrentWidget(tab)
        tab.setFocus()

    def guarded(self, act: Callable[[], object]) -> None:
        try:
            if self.audit:
                act()
        except ReviewError as refusal:
            self.page.refuse(refusal)
        except AffreviewError as error:
            self.page.complain(error)

    def _choose(self, item: Item | None) -> None:
        self.escalations.wanted = item and item.escalation
        if item and item.place:
            self._load(item.place)
            self.tabs.setCurrentWidget(self.escalations if item.escalation else self.rubric)
            return
        self.audit = None
        self._stack.setCurrentWidget(self.placeholder)
        self.escalations.show_all([item.escalation] if item and item.escalation else [])
        self.placeholder.setText(
            "This conversation's import has been removed. Import it again to read it, or "
            f"{with_key('close the escalation', 'audit-close')}."
            if item
            else "The conversation that you choose on the left opens here."
        )

    def _load(self, place: Place) -> None:
        self.audit = audit = Audit.load(self.database, place.conversation)
        self.sheet = sheet = self.page.dressed(audit.sheet)
        conversation = sheet.conversation
        self.turn = conversation.turn(place.turn) or conversation.turns[0]
        self.page.privacy.opened(conversation, self._open)
        self._stack.setCurrentWidget(self._open)
        self.title.setText(f"Conversation {isolated(sheet.label)}")
        self._simulated.setVisible(conversation.simulated)
        has_user = conversation.metadata.get(USER_FIELD) not in (None, "")
        self._user.setVisible(has_user and not self.page.in_pack)
        self.escalations.show_all(audit.escalations)
        self.rubric.show_audit(audit)
        waiting = sum(not each.closing for each in audit.escalations)
        self.tabs.setTabText(0, "Escalation" + f" ({waiting})" * bool(waiting))
        self.tabs.setTabText(2, f"Findings ({len(sheet.work.findings)})")
        self._show_sign_off(audit)
        self._show_turn()
        self.findings.show_sheet(sheet)  # once the transcript knows what it covers

    def _show_turn(self) -> None:
        self.transcript.show_turns(self.sheet, [self.turn])
        self.timeline.setVisible(not self.sheet.blind)
        self.timeline.show_turns(self.sheet, [self.turn])
        self.rubric.show_question()

    def _show_sign_off(self, audit: Audit) -> None:
        signed, left = audit.sign_off, len(audit.unsettled)
        unsigned = f"Not signed off · {left} to answer" if left else "Ready to sign off"
        mark = "! " if signed and signed.changed else "✓ "
        said = mark + signed.sentence() if signed else unsigned
        self.signed.setText(f"{said}\n{audit.reworded}".strip())
        self.signed.setProperty("kind", "problem" if signed and signed.changed else "")
        self.signed.style().polish(self.signed)

    def _sign(self) -> None:
        assert self.audit
        if self.audit.unsettled:
            self.bring(self.rubric)
            self.rubric.go_to(self.audit.unsettled[0])
        check_ready(self.database, self.audit)
        if any(map(self.transcript.covers, self.sheet.conversation.turns)):
            self.transcript.setFocus()
            raise ReviewError("Some of this is covered. Press Enter to read it, then sign.")
        present(SignOffDialog(self, self.page.session, self.audit, self.changed))

    def _follow_user(self) -> None:
        if (user := self.sheet.conversation.metadata.get(USER_FIELD)) in (None, ""):
            raise ReviewError("The log does not say who this user is.")
        self.lists.follow(user)

    def _review(self) -> None:
        self.page.show_place(Place(self.sheet.conversation.row, self.turn.number))
