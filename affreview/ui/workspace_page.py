"""An open workspace: its views, its features and what they share."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QStackedWidget, QWidget

from affreview.errors import AffreviewError
from affreview.privacy.masking import Masker
from affreview.records import Place
from affreview.review.session import Change, ReviewSession
from affreview.review.showing import Showing
from affreview.review.view_model import ConversationViewModel
from affreview.ui.actions import Actions
from affreview.ui.audit.feature import Auditing
from affreview.ui.bars import StatusBar, TopBar
from affreview.ui.codebook_editor import CodebookEditor
from affreview.ui.commands import Handlers
from affreview.ui.dialogs import complain, present
from affreview.ui.explore.feature import Exploring
from affreview.ui.exporting import Exporting
from affreview.ui.feature import Feature, View
from affreview.ui.importing.flow import Importing
from affreview.ui.jobs import Jobs
from affreview.ui.judge.feature import Judging
from affreview.ui.learning.feature import Learning
from affreview.ui.privacy.feature import Privacy
from affreview.ui.review.lists import PICKED
from affreview.ui.review.lookups import Lookups
from affreview.ui.review.view import ReviewView
from affreview.ui.settings import Settings
from affreview.ui.teamwork.feature import Teamwork
from affreview.ui.type_ahead import relay
from affreview.ui.widgets import column
from affreview.workspace import policies
from affreview.workspace.database import Database
from affreview.workspace.filters import Filter

REVIEW = "review"
_VIEWS = {
    "audit": ("Audit", "affreview.ui.audit.view:AuditView"),
    "insights": ("Insights", "affreview.ui.insights.view:InsightsView"),
    "explore": ("Explore", "affreview.ui.explore.view:ExploreView"),
    "lab": ("Stress lab", "affreview.ui.lab.view:LabView"),
}
"""The tabs after Review. Each is imported when first shown, so that the window opens quickly."""

_NOT_IN_A_PACK = frozenset(
    (
        *("import", "import-folder", "imports", "scan", "merge-packs"),
        *("models", "judge", "explain", "draft", "more-like-this", "learning"),
        *("show-risk", "show-mixed", "show-misread", "show-unscreened", "alike"),
        *("another-batch", "codebook", "rules", "rubric"),
        *("view-insights", "view-explore", "view-lab"),
    )
)
"""Commands that need a model or scores, or that would change what the lead has settled."""


class WorkspacePage(QWidget):
    work_saved = Signal()  # a reviewer's action has been committed
    closing_for = Signal(str, object)

    def __init__(self, database: Database, settings: Settings, actions: Actions) -> None:
        super().__init__()
        self.database, self.settings, self.commands = database, settings, actions
        assignment = policies.latest(database, policies.ASSIGNMENT)
        self.in_pack = assignment is not None
        self._use_name(assignment.value["reviewer"] if assignment else settings.reviewer)
        self._barred = _NOT_IN_A_PACK if self.in_pack else frozenset()
        self._views: dict[str, View] = {}
        self._front = REVIEW
        titles = {n: title for n, (title, _) in _VIEWS.items() if f"view-{n}" not in self._barred}
        self.top = TopBar(database, actions, {REVIEW: "Review", **titles}, in_pack=self.in_pack)
        self.status = StatusBar(actions)
        self.privacy = Privacy(self)
        self.review = ReviewView(self)
        self.jobs = Jobs(database, self)
        self.importing = Importing(self)
        self.exporting = Exporting(self)
        self.auditing = Auditing(self)
        self.teamwork = Teamwork(self)
        self.learning = Learning(self)
        self._features: list[Feature] = [
            *(self.exporting, self.privacy, self.auditing, self.teamwork, self.learning),
            *(Exploring(self), Judging(self), Lookups(self)),
        ]

        self._stack = QStackedWidget()
        self._stack.addWidget(self.review)
        layout = column(self.top, self.importing.banner, self._stack, self.status, spacing=0)
        layout.setStretchFactor(self._stack, 1)
        self.setLayout(layout)

        self.top.view_chosen.connect(self.show_view)
        self.review.queue.listed.connect(lambda: self.top.show_totals(self.review.queue.overview))
        self.jobs.changed.connect(self._show_jobs)
        self.jobs.stored.connect(self.review.refresh_soon)
        self.jobs.ended.connect(self.refresh)
        self.importing.imported.connect(self.review.turns_changed)
        self.jobs.failed.connect(self.complain)
        relay().refused.connect(self.refuse)
        self._show_reader()

    @property
    def busy(self) -> bool:
        jobs = self.jobs.busy or self.importing.busy
        return jobs or self.review.busy or any(part.busy for part in self._parts)

    @property
    def _parts(self) -> list[Feature | View]:
        return [*self._features, *self._views.values()]

    @property
    def front(self) -> View | ReviewView:
        return self._views.get(self._front, self.review)

    @property
    def masker(self) -> Masker:
        """What the logs' words and ids go through on their way to the screen."""
        return self.privacy.masker

    @property
    def showing(self) -> Showing:
        return self.showing_blind(frozenset())

    def showing_blind(self, rows: frozenset[int]) -> Showing:
        cover, markdown = self.settings.cover, self.settings.markdown
        return Showing(self.session.reviewer, self.masker, cover, markdown, rows, self.in_pack)

    def dressed(self, sheet: ConversationViewModel) -> ConversationViewModel:
        """A freshly loaded sheet, made ready for a view that shows flags where there are any."""
        self.review.queue.seen.add(sheet.conversation.row)
        return self.showing.dressed(sheet)

    def say(self, text: str) -> None:
        self.status.tell(text)

    def refuse(self, why: object) -> None:
        """Say why a key did nothing, so that it is not taken for the usual “Saved”."""
        self.status.tell(str(why), refusal=True)

    def complain(self, error: AffreviewError) -> None:
        self.refuse(error)
        complain(self, error)

    def show_view(self, name: str) -> QWidget:
        if name != REVIEW and name not in self._views:
            self._views[name] = resolve_name(_VIEWS[name][1])(self)
            self._stack.addWidget(self._views[name])
        if name != self._front:
            self._front, by_arrow_keys = name, self.top.tabs.hasFocus()
            self.session.flags_visible = not self.in_pack
            self.commands.review_in_front(name == REVIEW)
            self._stack.setCurrentWidget(self.front)
            self.top.mark(name)
            self.status.drop_refusal()
            self._refresh(self.front)
            if not by_arrow_keys:
                self.front.setFocus()
        return self.front

    def show_list(self, name: str) -> None:
        self.show_view(REVIEW)
        self.review.queue.chooser.show_list(name)

    def show_saved(self, name: str) -> None:
        self.show_view(REVIEW)
        self.review.queue.chooser.show_saved(name)

    def show_turns(self, chosen: Filter, title: str) -> None:
        """List turns in the Review view, with a way back to the view that is in front."""
        origin = self._front
        self.show_view(REVIEW)
        self.review.queue.chooser.show_picked(chosen, title, origin)

    def show_place(self, place: Place) -> None:
        self.show_view(REVIEW)
        self.review.go_to(place)
        self.review.setFocus()

    def refresh(self) -> None:
        """Take in a change to the workspace, or to how it is shown. Other views do when shown."""
        self._refresh(self.review)
        if self._front != REVIEW:
            self._refresh(self.front)
        self._show_reader()

    def while_closed(self, doing: str, task: Callable[[Path], str]) -> None:
        """Close the workspace, run a task on its file, open it again and show what that says."""
        self.closing_for.emit(doing, task)

    def handlers(self, of_the_window: Handlers) -> Handlers:
        handlers: Handlers = {
            **of_the_window,
            **self.review.handlers(),
            **{name: act for feature in self._features for name, act in feature.handlers().items()},
            **{f"view-{name}": partial(self.show_view, name) for name in (REVIEW, *_VIEWS)},
            "imports": self.importing.show_imports,
            "scan": self.jobs.toggle,
            "codebook": self._edit_codebook,
            "back": self._go_back,
            "undo": lambda: self._replay(self.session.undo, "Undone", "undo"),
            "redo": lambda: self._replay(self.session.redo, "Redone", "redo"),
        }
        return {name: act for name, act in handlers.items() if name not in self._barred}

    def begin(self) -> None:
        self.review.begin()
        if not self.in_pack:
            once = Qt.ConnectionType.SingleShotConnection
            self.review.queue.listed.connect(self._resume_scan, once)  # the queue comes first

    def finish(self) -> None:
        self.jobs.close()
        for part in self._parts:
            part.finish()
        self.importing.finish()
        self.review.finish()
        self.database.close()

    def review_as(self, reviewer: str) -> None:
        self._use_name(reviewer)
        self.review.queue.chooser.load_saved()
        self.refresh()

    def _use_name(self, reviewer: str) -> None:
        self.session = ReviewSession(self.database, reviewer, flags_visible=not self.in_pack)
        self.database.actor = self.session.reviewer

    def _refresh(self, view: View | ReviewView) -> None:
        if isinstance(view, View):
            view.refresh()
        else:
            view.redraw()
            view.turns_changed()

    def _resume_scan(self) -> None:
        if not self.jobs.busy:
            self.jobs.scan()

    def _go_back(self) -> None:
        chooser = self.review.queue.chooser
        if chooser.picked and chooser.name == PICKED:
            chooser.go_to(chooser.picked.before)
            self.show_view(chooser.picked.view)

    def _replay(self, step: Callable[[], Change | None], verb: str, command: str) -> None:
        try:
            change = step()
        except AffreviewError as error:
            self.complain(error)
            return
        if not change:
            self.say(f"There is nothing to {command}.")
            return
        if self._front == REVIEW:
            self.review.go_to(change.place)
        self.refresh()  # a step may have touched any number of conversations
        if self.review.has_turn:
            self.review.saved(change, verb)
        else:
            self.say(f"{verb} · {change.description}")
            self.work_saved.emit()

    def _edit_codebook(self) -> None:
        editor = CodebookEditor(self, self.session)
        editor.accepted.connect(self.review.codebook_changed)
        present(editor)

    def _show_jobs(self) -> None:
        self.top.show_jobs(self.jobs)
        self.status.show_jobs(self.jobs)

    def _show_reader(self) -> None:
        self.status.show_reader(self.session.reviewer, masked=self.masker.active)
        self.commands.tick("mask", self.masker.active)
