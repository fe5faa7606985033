"""The bars above and below an open workspace's views."""

from collections.abc import Mapping

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QProgressBar, QTabBar, QWidget

from affreview.jobs import Progress
from affreview.widgets.action_table import with_key
from affreview.widgets.actions import Actions
from affreview.widgets.controls import Line, row, tooltip
from affreview.widgets.jobs import IMPORT, JobManager
from affreview.wording import counted
from affreview.workspace.database import Database
from affreview.workspace.inventory import Overview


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
        jobs = {"import": "Import", "scan": "Scan", "judge": "Judge", "export": "Export"}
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
            scan.rename(text)

    def _name_keys(self) -> None:
        for at, view in enumerate(self._views):
            self.tabs.setTabToolTip(at, tooltip(with_key(self.tabs.tabText(at), f"view-{view}")))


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
