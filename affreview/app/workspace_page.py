"""An open workspace: its views, its features, and the bars above and below them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from pkgutil import resolve_name

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QProgressBar, QStackedWidget, QTabBar, QWidget

from affreview.app.glossary import PURPOSES
from affreview.detectors.ui.feature import Detecting
from affreview.errors import AffreviewError
from affreview.exporting.ui.feature import Exporting
from affreview.importing.ui.feature import Importing
from affreview.insights.ui.feature import Following
from affreview.jobs import Progress
from affreview.learning.ui.feature import Learning
from affreview.privacy.ui.feature import Privacy
from affreview.records import TurnRef
from affreview.review.ui.codebook_editor import CodebookEditor
from affreview.review.ui.lookups import Lookups
from affreview.review.ui.view import ReviewView
from affreview.safety.ui.feature import Auditing
from affreview.scanning.ui.feature import Scanning
from affreview.scanning.ui.judge_feature import Judging
from affreview.search.ui.feature import Exploring
from affreview.teamwork.ui.feature import Teamwork
from affreview.widgets.action_table import Handlers, with_key
from affreview.widgets.actions import Actions
from affreview.widgets.context import AUDIT_VIEW, EXPLORE, REVIEW, Feature, View, WorkspaceContext
from affreview.widgets.controls import Line, column, row, tooltip
from affreview.widgets.dialogs import present
from affreview.widgets.focus import relay
from affreview.widgets.jobs import IMPORT, MAIN, JobManager
from affreview.widgets.settings import Settings
from affreview.wording import counted
from affreview.workspace.changes import Changes, Topic
from affreview.workspace.database import Database
from affreview.workspace.filters import Filter
from affreview.workspace.inventory import Overview
from affreview.workspace.session import Change, ReviewSession


class TopBar(QWidget):
    view_chosen = Signal(str)

    def __init__(
        self, database: Database, actions: Actions, views: Mapping[str, str], *, in_pack: bool
    ) -> None:
        super().__init__()
        self.setObjectName("topbar")
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self._database, self._views, self._in_pack = database, list(views), in_pack
        self.tabs = QTabBar(drawBase=False, expanding=False, usesScrollButtons=False)
        self.tabs.setAccessibleName("Views")
        for title in views.values():
            self.tabs.addTab(title)
        self.tabs.currentChanged.connect(lambda at: self.view_chosen.emit(self._views[at]))
        self.totals = Line("muted")
        self.totals.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        jobs = {
            "digest": "What's new",
            "import": "Import",
            "scan": "Scan",
            "judge": "Judge",
            "export": "Export",
        }
        if in_pack:
            jobs = {"return-pack": "Send back…"}
        self.buttons = {name: actions.button(name, text, hint=False) for name, text in jobs.items()}
        for each in self.buttons.values():
            each.setMinimumWidth(76)
        layout = row(self.tabs, self.totals, *self.buttons.values(), spacing=6)
        layout.insertSpacing(2, 8)
        layout.setStretchFactor(self.totals, 1)
        layout.setContentsMargins(4, 0, 12, 0)
        self.setLayout(layout)
        actions.rekeyed.connect(self._name_keys)
        self._name_keys()
        self.show_totals(None)

    def mark(self, view: str) -> None:
        self.tabs.setCurrentIndex(self._views.index(view))

    def show_totals(self, overview: Overview | None) -> None:
        facts = [self._database.name]
        if overview and not self._in_pack:
            facts += [counted(overview.turns, "turn"), f"{overview.reviewed:,} reviewed"]
            if unknown := overview.not_scanned + overview.unscreened:
                facts.append(f"{unknown:,} not screened")
        self.totals.setText(" · ".join(facts + ["review pack"] * self._in_pack))
        self.totals.setToolTip(tooltip(str(self._database.path)))

    def show_jobs(self, jobs: JobManager) -> None:
        if jobs.current():
            text = "Stop" if jobs.has(IMPORT) else "Pause"
        else:
            text = "Scan" if jobs.status().share is None else "Resume"
        if scan := self.buttons.get("scan"):
            scan.rename(text, _purpose("scan"))

    def _name_keys(self) -> None:
        for at, view in enumerate(self._views):
            self.tabs.setTabToolTip(at, tooltip(_purpose(f"view-{view}")))
        for name, each in self.buttons.items():
            each.rename(each.text(), _purpose(name))


def _purpose(command: str) -> str:
    return with_key(PURPOSES[command].rstrip("."), command)


class StatusBar(QWidget):
    def __init__(self, actions: Actions) -> None:
        super().__init__()
        self.setObjectName("bottombar")
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self._progress = QProgressBar(textVisible=False, maximum=1000)
        self._progress.setAccessibleName("Progress of the job")
        self._progress.setFixedWidth(110)
        self._progress.hide()
        self.job = Line("muted")
        self.news = Line()
        self._masked = actions.button("mask", "Masked", "link", hint=False)
        self._reviewer = actions.button("reviewer", "", "link", hint=False)
        helps = {"palette": "Commands", "shortcuts": "Keys"}
        links = [actions.button(name, text, "link") for name, text in helps.items()]
        parts = self._progress, self.job, self.news, self._masked, self._reviewer, *links
        layout = row(*parts, spacing=6)
        layout.setStretchFactor(self.job, 4)
        layout.setStretchFactor(self.news, 6)
        layout.setContentsMargins(12, 3, 6, 3)
        self.setLayout(layout)

    def clear_refusal(self) -> None:
        if self.news.property("kind"):
            self.tell("")

    def tell(self, text: str, refusal: bool = False) -> None:
        self.news.setText("✗ " * refusal + text)
        if (kind := "refusal" * refusal) != self.news.property("kind"):
            self.news.setProperty("kind", kind)
            self.news.style().polish(self.news)

    def show_progress(self, progress: Progress) -> None:
        self.job.setText(progress.text)
        self._progress.setVisible(progress.share is not None)
        self._progress.setValue(round(1000 * (progress.share or 0)))

    def show_reader(self, reviewer: str, *, masked: bool) -> None:
        self._reviewer.rename(f"Reviewer: {reviewer[:40]}")
        self._masked.setVisible(masked)


_VIEWS = {
    AUDIT_VIEW: ("Audit", "affreview.app.audit_page:AuditPage"),
    "insights": ("Insights", "affreview.insights.ui.view:InsightsView"),
    EXPLORE: ("Explore", "affreview.search.ui.view:ExploreView"),
    "lab": ("Stress lab", "affreview.lab.ui.view:LabView"),
}
"""The tabs after Review. Each is imported when first shown, so that the window opens quickly."""

_NOT_IN_A_PACK = frozenset(
    (
        *("import", "import-folder", "imports", "scan", "merge-packs"),
        *("models", "gpu", "judge", "explain", "draft", "more-like-this", "learning"),
        *("show-risk", "show-mixed", "show-misread", "show-unscreened", "alike"),
        *("another-batch", "codebook", "rules", "rubric", "detectors", "make-detector"),
        *("digest", "show-recurrences", "send-list"),
        *("view-insights", "view-explore", "view-lab"),
    )
)
"""Commands that need a model or scores, or that would change what the lead has settled."""


class WorkspacePage(QWidget):
    """Lists the features, and carries out what they ask for through the context."""

    def __init__(self, database: Database, settings: Settings, actions: Actions) -> None:
        super().__init__()
        self.database, self.commands = database, actions
        self.context = context = WorkspaceContext(self, database, settings, actions)
        in_pack = context.in_pack
        self._barred = _NOT_IN_A_PACK if in_pack else frozenset()
        titles = {n: title for n, (title, _) in _VIEWS.items() if f"view-{n}" not in self._barred}
        self.top = TopBar(database, actions, {REVIEW: "Review", **titles}, in_pack=in_pack)
        self.status = StatusBar(actions)
        privacy = Privacy(context)  # first, since it sets the masker that the rest draw with
        self.review = ReviewView(context)
        self._views: dict[str, View] = {REVIEW: self.review}
        self.importing, self.learning = Importing(context), Learning(context)
        others = Scanning, Exporting, Auditing, Teamwork, Exploring, Detecting, Lookups
        self._features: list[Feature] = [privacy, self.importing, self.learning]
        self.following, self.judging = Following(context), Judging(context)
        self._features += [self.following, self.judging]
        self._features += [feature(context) for feature in others]

        self._stack = QStackedWidget()
        self._stack.addWidget(self.review)
        banners = self.importing.banner, self.following.banner, self.judging.bar
        layout = column(self.top, *banners, self._stack, self.status, spacing=0)
        layout.setStretchFactor(self._stack, 1)
        self.setLayout(layout)

        context.changed.connect(self._on_change)
        context.status_wanted.connect(self.status.tell)
        context.refusal_outdated.connect(self.status.clear_refusal)
        context.view_wanted.connect(self.show_view)
        context.place_wanted.connect(self._show_place)
        context.turns_wanted.connect(self._show_turns)
        context.jobs.changed.connect(self._show_jobs)
        self.top.view_chosen.connect(self.show_view)
        self.review.queue.listed.connect(lambda: self.top.show_totals(self.review.queue.overview))
        relay().refused.connect(context.refuse)
        self._show_reader()

    @property
    def busy(self) -> bool:
        return self.context.busy or any(part.busy for part in self._parts)

    @property
    def front(self) -> View:
        return self._views[self.context.front]

    @property
    def _parts(self) -> list[Feature | View]:
        return [*self._features, *self._views.values()]

    def handlers(self, of_the_window: Handlers) -> Handlers:
        undo = partial(self._replay, ReviewSession.undo, "Undone", "undo")
        handlers: Handlers = {
            **of_the_window,
            **self.review.handlers(),
            **{name: act for feature in self._features for name, act in feature.handlers().items()},
            **{f"view-{name}": partial(self.show_view, name) for name in (REVIEW, *_VIEWS)},
            "codebook": lambda: present(CodebookEditor(self, self.context.session)),
            "home": self._go_home,
            "undo": undo,
            "take-back": undo,
            "redo": partial(self._replay, ReviewSession.redo, "Redone", "redo"),
        }
        return {name: act for name, act in handlers.items() if name not in self._barred}

    def begin(self) -> None:
        self.review.begin()
        self.review.queue.listed.connect(
            self._begin_features, Qt.ConnectionType.SingleShotConnection
        )

    def finish(self) -> None:
        self.context.close()
        for part in self._parts:
            part.finish()
        self.database.close()

    def show_view(self, name: str) -> View:
        context = self.context
        if name not in self._views:
            self._views[name] = resolve_name(_VIEWS[name][1])(context)
            self._stack.addWidget(self._views[name])
        if name != context.front:
            context.front, by_arrow_keys = name, self.top.tabs.hasFocus()
            context.session.flags_visible = not context.in_pack
            self.commands.review_in_front(name == REVIEW)
            self._stack.setCurrentWidget(self.front)
            self.top.mark(name)
            self.status.clear_refusal()
            context.view_shown.emit(name)
            self.front.refresh()
            if not by_arrow_keys:
                self.front.setFocus()
        return self.front

    def _begin_features(self) -> None:
        for feature in self._features:
            feature.begin()

    def _on_change(self, changes: Changes) -> None:
        if Topic.DISPLAY in changes.topics:
            self._show_reader()

    def _show_place(self, place: TurnRef, view: str) -> None:
        self.show_view(view).show_place(place)

    def _show_turns(self, chosen: Filter, title: str) -> None:
        origin = self.context.front
        self.show_view(REVIEW)
        self.review.queue.chooser.show_picked(chosen, title, origin)

    def _go_home(self) -> None:
        self.importing.banner.hide()
        self.following.banner.hide()
        self.review.go_home()

    def _replay(
        self, step: Callable[[ReviewSession], Change | None], verb: str, command: str
    ) -> None:
        context = self.context
        try:
            change = step(context.session)
        except AffreviewError as error:
            context.complain(error)
            return
        if not change:
            context.say(f"There is nothing to {command}.")
            return
        if context.front == REVIEW:
            self.review.go_to(change.place)
        context.announce(Topic.REVIEW)  # a step may have touched any number of conversations
        if self.review.has_turn:
            self.review.saved(change, verb)
        else:
            context.say(f"{verb} · {change.description}")

    def _show_jobs(self, lane: str) -> None:
        if lane == MAIN:
            self.top.show_jobs(self.context.jobs)
            self.status.show_progress(self.context.jobs.status())

    def _show_reader(self) -> None:
        is_masked = self.context.masker.active
        self.status.show_reader(self.context.session.reviewer, masked=is_masked)
        self.commands.tick("mask", is_masked)
