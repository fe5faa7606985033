"""The main window: the start screen, or one open workspace."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QByteArray, QSize, Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QMainWindow, QMessageBox, QStackedWidget

from affreview.app.help_help import Help
from affreview.app.preferences_preferences import Preferences
from affreview.app.window_start import StartScreen, app_icon
from affreview.bundled import SAMPLE_LOGS
from affreview.errors import AffreviewError, WorkspaceError
from affreview.teamwork.packs import SUFFIX as PACK_SUFFIX
from affreview.widgets import focus_tab_order, pickers
from affreview.widgets.action_table import Handlers
from affreview.widgets.actions import Actions
from affreview.widgets.controls import label
from affreview.widgets.dialogs import complain, fitted, message, present
from affreview.widgets.jobs_background import Background
from affreview.widgets.settings import Settings
from affreview.workspace import storage_locations
from affreview.workspace.access import SharedDatabase
from affreview.workspace.database import Database
from affreview.workspace.storage import SUFFIX

if TYPE_CHECKING:
    from affreview.app.workspace_page import WorkspacePage
    from affreview.widgets.context import WorkspaceContext


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self.settings = Settings()
        self.page: WorkspacePage | None = None
        self._actions = Actions(self, self.menuBar())
        self._preferences = Preferences(self, self.settings, self._actions, lambda: self.context)
        self._help = Help(self, self._actions, lambda: self.page)
        self.start = StartScreen(self._actions)
        self.start.chosen.connect(self.open_workspace)
        self._stack = QStackedWidget()
        self._stack.addWidget(self.start)
        self._waiting = label(kind="title")
        self._waiting.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._stack.addWidget(self._waiting)
        self._background = Background(self)
        self._background.crashed.connect(self.close_workspace)
        self.setCentralWidget(self._stack)
        self.setWindowIcon(app_icon())
        self.setAcceptDrops(True)
        self.resize(fitted(QSize(1440, 880), self))
        geometry = self.settings.store.value("geometry")
        if isinstance(geometry, QByteArray):
            self.restoreGeometry(geometry)
        self.close_workspace()

    @property
    def context(self) -> WorkspaceContext | None:
        return self.page.context if self.page else None

    def open_workspace(self, path: Path, *, create: bool = False) -> bool:
        """False where it cannot be opened. The user is told why, and keeps what they had."""
        if self.page and self.page.database.path == path.resolve():
            return True
        try:
            self.show_workspace(SharedDatabase(path, create=create, is_window=True))
        except AffreviewError as error:
            complain(self, error)
            return False
        return True

    def show_workspace(self, database: Database) -> None:
        from affreview.app.workspace_page import WorkspacePage

        try:
            page = WorkspacePage(database, self.settings, self._actions)
        except BaseException:
            database.close()
            raise
        self.close_workspace()
        self.page = page
        # Queued, since the question's dialog belongs to the page that the answer closes.
        page.context.closing_wanted.connect(self._while_closed, Qt.ConnectionType.QueuedConnection)
        self._stack.addWidget(page)
        self._stack.setCurrentWidget(page)
        self._actions.handle(page.handlers({**self._handlers(), "close": self.close_workspace}))
        self.setWindowTitle(f"{database.name} – affreview")
        self.settings.opened(database.path)
        page.begin()
        if database.notices:
            complain(self, WorkspaceError(" ".join(database.notices)))

    def close_workspace(self) -> None:
        page, self.page = self.page, None
        if page:
            page.finish()
            self._stack.removeWidget(page)
            page.deleteLater()
        self._stack.setCurrentWidget(self.start)
        self.start.show_recent(self.settings.recent)
        self.start.demo.setFocus()
        self._actions.handle(self._handlers())
        self.setWindowTitle("affreview")

    def open_demo(self) -> None:
        try:
            path = storage_locations.demo_workspace()
        except WorkspaceError as error:
            complain(self, error)
            return
        if self.open_workspace(path, create=True) and self.page:
            self.page.importing.start([SAMPLE_LOGS], "samples", quiet=True)

    def take(self, paths: Sequence[Path]) -> None:
        """Open a workspace or review packs, or import logs, as each path's name suggests."""
        workspaces = [path for path in paths if path.suffix.lower() == SUFFIX]
        packs = [path for path in paths if path.suffix.lower() == PACK_SUFFIX]
        logs = [path for path in paths if path not in workspaces + packs]
        if workspaces and not self.open_workspace(workspaces[0]):
            return
        if packs:
            self._open_packs(packs)
        elif logs:
            self.import_logs(logs)

    def import_logs(self, paths: Sequence[Path]) -> None:
        """Into the open workspace, or into a new one named after the logs."""
        from affreview.importing.removal_past_imports import sources
        from affreview.importing.ui.dialogs_source_dialog import SourceDialog

        if self.context and self.context.in_pack:
            complain(self, WorkspaceError("A review pack takes no logs. Close it first."))
            return

        def begin(source: str, by_hand: bool) -> None:
            try:
                if not self.page:
                    self.open_workspace(storage_locations.new_workspace(paths), create=True)
            except WorkspaceError as error:
                complain(self, error)
            if self.page and by_hand:
                self.page.importing.choose_fields(paths, source)
            elif self.page:
                self.page.importing.start(paths, source)

        known = sources(self.page.database if self.page else None, paths)
        present(SourceDialog(self, paths, known, begin))

    def _while_closed(self, doing: str, work: Callable[[Path], str]) -> None:
        assert self.page
        self._wait_for(doing, self.page.database.path, work)

    def _restore(self) -> None:
        from affreview.privacy.ui.feature_backups import ask_to_restore_unopened

        def begin(path: Path, task: Callable[[], str]) -> None:
            self._wait_for("Restoring the backup…", path, lambda _: task())

        ask_to_restore_unopened(self, begin)

    def _wait_for(self, doing: str, path: Path, work: Callable[[Path], str]) -> None:
        """With the workspace closed, so that no job or view holds anything that is to go."""
        self._waiting.setText(doing)
        existed = path.exists()

        def task() -> str:
            try:
                return work(path)
            except AffreviewError as error:
                return f"That was not done. {error}"

        def reopen(outcome: str) -> None:
            self.close_workspace()
            if path.exists() and self.open_workspace(path) and self.page:
                self.page.importing.banner.tell(outcome)
            elif existed and not path.exists():  # the work was to delete it
                present(message(self, outcome, QMessageBox.Icon.Information))
            else:
                complain(self, WorkspaceError(outcome))

        self.close_workspace()
        self._actions.handle({"quit": self.close})
        self._stack.setCurrentWidget(self._waiting)
        self._background.run(task, reopen)

    def focusNextPrevChild(self, forwards: bool) -> bool:
        return focus_tab_order.step(self, forwards=forwards)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if _local_paths(event) and not self._background.busy:
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self.take(_local_paths(event))

    def closeEvent(self, event: QCloseEvent) -> None:
        self.settings.store.setValue("geometry", self.saveGeometry())
        self._background.close()
        self.close_workspace()

    def _handlers(self) -> Handlers:
        return {
            "new": self._ask_for_new,
            "open": self._ask_for_workspace,
            "demo": self.open_demo,
            "import": self._ask_for_logs,
            "import-folder": lambda: pickers.for_folder(self, "Import a folder", self.import_logs),
            "quit": self.close,
            "restore": self._restore,
            "open-pack": self._open_packs,
            **self._preferences.handlers(),
            **self._help.handlers(),
        }

    def _open_packs(self, paths: Sequence[Path] = ()) -> None:
        from affreview.teamwork.ui.pack_dialogs_opening import open_packs

        open_packs(self, self.context, self.open_workspace, paths)

    def _ask_for_new(self) -> None:
        def create(path: Path) -> None:
            if path.exists():
                complain(self, WorkspaceError(f"{path.name} exists already. Choose another name."))
            else:
                self.open_workspace(path, create=True)

        suggested = Path.home() / f"Review{SUFFIX}"
        pickers.to_save(self, "New workspace", suggested, create, replaces=False)

    def _ask_for_workspace(self) -> None:
        def open_first(paths: list[Path]) -> None:
            self.open_workspace(paths[0])

        pickers.to_open(self, "Open a workspace", f"Workspaces (*{SUFFIX})", open_first, many=False)

    def _ask_for_logs(self) -> None:
        from affreview.importing.logs.files.archives import SUFFIXES

        kinds = f"Logs ({' '.join(f'*{suffix}' for suffix in sorted(SUFFIXES))})"
        pickers.to_open(self, "Import logs", kinds, self.import_logs, many=True)


def _local_paths(event: QDropEvent) -> list[Path]:
    return [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
