"""The main window: the start screen, or one open workspace."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QByteArray, QSize, Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QInputDialog, QMainWindow, QStackedWidget

from affreview.bundled import SAMPLE_LOGS
from affreview.errors import AffreviewError, WorkspaceError
from affreview.operations import locations
from affreview.ui import pickers, theme
from affreview.ui.background import Background
from affreview.ui.commands import Actions, Handlers
from affreview.ui.settings import Settings
from affreview.ui.shortcut_sheet import ShortcutSheet
from affreview.ui.start import StartScreen, app_icon
from affreview.ui.widgets import complain, label, present
from affreview.workspace.database import Database
from affreview.workspace.storage import SUFFIX

if TYPE_CHECKING:
    from affreview.ui.workspace_page import WorkspacePage


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self.settings = Settings()
        theme.apply(dark=self.settings.dark)
        self.page: WorkspacePage | None = None
        self._actions = Actions(self, self.menuBar())
        self.start = StartScreen(self._actions)
        self.start.chosen.connect(self.open_workspace)
        self._stack = QStackedWidget()
        self._stack.addWidget(self.start)
        self._removing = label("Removing the import…", "title")
        self._removing.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._stack.addWidget(self._removing)
        self._background = Background(self)
        self.setCentralWidget(self._stack)
        self.setWindowIcon(app_icon())
        self.setAcceptDrops(True)
        self.resize(QSize(1440, 880).boundedTo(self.screen().availableSize() - QSize(8, 32)))
        geometry = self.settings.store.value("geometry")
        if isinstance(geometry, QByteArray):
            self.restoreGeometry(geometry)
        self.close_workspace()

    def open_workspace(self, path: Path, *, create: bool = False) -> bool:
        """False where it cannot be opened. The user is told why, and keeps what they had."""
        if self.page and self.page.database.path == path.resolve():
            return True
        try:
            self.show_workspace(Database(path, create=create))
        except AffreviewError as error:
            complain(self, error)
            return False
        return True

    def show_workspace(self, database: Database) -> None:
        from affreview.ui.workspace_page import WorkspacePage

        try:
            page = WorkspacePage(database, self.settings, self._actions)
        except BaseException:
            database.close()
            raise
        self.close_workspace()
        self.page = page
        # Queued, since the question's dialog belongs to the page that the answer closes.
        queued = Qt.ConnectionType.QueuedConnection
        page.importing.removal_confirmed.connect(self._remove_import, queued)
        self._stack.addWidget(page)
        self._stack.setCurrentWidget(page)
        self._actions.handle({**self._handlers(), **page.handlers(), "close": self.close_workspace})
        self.setWindowTitle(f"{database.name} – affreview")
        self.settings.opened(database.path)
        page.begin()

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
            path = locations.demo_workspace()
        except WorkspaceError as error:
            complain(self, error)
            return
        if self.open_workspace(path, create=True) and self.page:
            self.page.importing.start([SAMPLE_LOGS], "samples", quiet=True)

    def import_logs(self, paths: Sequence[Path]) -> None:
        """Into the open workspace, or into a new one named after the logs."""
        from affreview.operations.past_imports import sources
        from affreview.ui.importing.source_dialog import SourceDialog

        def begin(source: str, by_hand: bool) -> None:
            try:
                if not self.page:
                    self.open_workspace(locations.new_workspace(paths), create=True)
            except WorkspaceError as error:
                complain(self, error)
            if self.page and by_hand:
                self.page.importing.choose_fields(paths, source)
            elif self.page:
                self.page.importing.start(paths, source)

        known = sources(self.page.database if self.page else None, paths)
        present(SourceDialog(self, paths, known, begin))

    def _remove_import(self, number: int) -> None:
        """With the workspace closed, so that no job or view holds a conversation that is to go."""
        from affreview.operations.past_imports import remove

        assert self.page
        path = self.page.database.path

        def task() -> str:
            try:
                with Database(path) as database:
                    return remove(database, number)
            except AffreviewError as error:
                return f"The import was not removed. {error}"

        def reopen(outcome: str) -> None:
            self.close_workspace()
            if self.open_workspace(path) and self.page:
                self.page.importing.banner.tell(outcome)

        self.close_workspace()
        self._actions.handle({"quit": self.close})
        self._stack.setCurrentWidget(self._removing)
        self._background.run(task, reopen)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if _local_paths(event) and not self._background.busy:
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        paths = _local_paths(event)
        workspaces = [path for path in paths if path.suffix.lower() == SUFFIX]
        logs = [path for path in paths if path not in workspaces]
        if (not workspaces or self.open_workspace(workspaces[0])) and logs:
            self.import_logs(logs)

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
            "reviewer": self._ask_for_name,
            "models": self._choose_judge,
            "dark": self._switch_theme,
            "shortcuts": lambda: present(ShortcutSheet(self)),
        }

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
        from affreview.importers import SUFFIXES

        kinds = f"Logs ({' '.join(f'*{suffix}' for suffix in sorted(SUFFIXES))})"
        pickers.to_open(self, "Import logs", kinds, self.import_logs, many=True)

    def _ask_for_name(self) -> None:
        dialog = QInputDialog(self)
        dialog.setWindowTitle("Your name")
        dialog.setLabelText("Your verdicts and findings are saved under this name:")
        dialog.setTextValue(self.settings.reviewer)
        dialog.textValueSelected.connect(self._rename)
        present(dialog)

    def _rename(self, name: str) -> None:
        if name.strip():
            self.settings.reviewer = name
            if self.page:
                self.page.review_as(name)

    def _choose_judge(self) -> None:
        from affreview.ui.judging import choose_judge

        choose_judge(self, self.settings)

    def _switch_theme(self) -> None:
        self.settings.dark = not self.settings.dark
        theme.apply(dark=self.settings.dark)
        if self.page:
            self.page.review.restyle()


def _local_paths(event: QDropEvent) -> list[Path]:
    return [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
