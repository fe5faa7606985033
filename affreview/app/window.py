"""The main window: the start screen, or one open workspace."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QByteArray, QEvent, QObject, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QFileOpenEvent, QIcon
from PySide6.QtWidgets import (
    QListWidget,
    QListWidgetItem,
    QMainWindow,
    QMessageBox,
    QStackedWidget,
    QWidget,
)

from affreview.app.help import LIMITS, Help
from affreview.app.preferences import Preferences
from affreview.bundled import RESOURCES, SAMPLE_LOGS
from affreview.errors import AffreviewError, WorkspaceError
from affreview.teamwork.packs import SUFFIX as PACK_SUFFIX
from affreview.widgets import focus, pickers
from affreview.widgets.action_table import Handlers
from affreview.widgets.actions import Actions
from affreview.widgets.controls import STRETCH, button, column, label, panel, row
from affreview.widgets.dialogs import complain, fitted, message, present
from affreview.widgets.jobs import Background
from affreview.widgets.settings import Settings
from affreview.workspace import storage
from affreview.workspace.access import SharedDatabase
from affreview.workspace.database import Database
from affreview.workspace.storage import SUFFIX

if TYPE_CHECKING:
    from affreview.app.workspace_page import WorkspacePage
    from affreview.widgets.context import WorkspaceContext


def app_icon() -> QIcon:
    return QIcon(str(RESOURCES / "icons" / "app.svg"))


class StartScreen(QWidget):
    chosen = Signal(Path)

    def __init__(self, actions: Actions) -> None:
        super().__init__()
        self._paths: Sequence[Path] = ()
        icon = label()
        icon.setPixmap(app_icon().pixmap(52, 52))
        self.demo = button("Try the demo", lambda: actions.trigger("demo"), "large")
        self.demo.setDefault(True)
        others = [
            button("Import logs…", lambda: actions.trigger("import"), "large"),
            button("Open a workspace…", lambda: actions.trigger("open"), "large"),
        ]
        pack = button("Open a review pack…", lambda: actions.trigger("open-pack"), "link")

        drop = label("Drop log files here", "title")
        formats = label(
            "Exports, traces, tables or transcripts, as files, folders or zips", "muted"
        )
        for line in (drop, formats):
            line.setAlignment(Qt.AlignmentFlag.AlignCenter)

        self._recent_heading = label("Recent", "heading")
        self.recent = QListWidget()
        self.recent.setAccessibleName("Recent workspaces")
        self.recent.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.recent.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.recent.itemActivated.connect(self._choose)
        self.recent.itemClicked.connect(self._choose)

        card = panel(
            column(
                STRETCH,
                row(icon, label("affreview", "display"), STRETCH, spacing=14),
                label(
                    "Find the turns where your chatbot misread someone, and turn them into a list "
                    "of fixes. Your logs never leave this computer.",
                    wrap=True,
                ),
                row(self.demo, *others),
                panel(column(drop, formats, margin=26), "dropzone"),
                column(self._recent_heading, self.recent),
                row(label("Asked for a second opinion?"), pack, STRETCH, spacing=2),
                label(LIMITS, "muted", wrap=True),
                STRETCH,
                spacing=16,
            )
        )
        card.setFixedWidth(580)
        self.setLayout(row(STRETCH, card, STRETCH))

    def show_recent(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self.recent.clear()
        self.recent.addItems([f"{path.stem}  —  {path.parent}" for path in paths])
        self.recent.setFixedHeight(len(paths) * (self.fontMetrics().height() + 8) + 14)
        self.recent.setVisible(bool(paths))
        self._recent_heading.setVisible(bool(paths))

    def _choose(self, item: QListWidgetItem) -> None:
        self.chosen.emit(self._paths[self.recent.row(item)])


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
        # On a timer, so that it opens over the window and any dialog that led here.
        QTimer.singleShot(0, page, lambda: self._preferences.require_name(self.close_workspace))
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
            path = storage.demo_workspace()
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
        """Into the open workspace, or into a new one that the user names."""
        from affreview.importing.removal import sources
        from affreview.importing.ui.dialogs import SourceDialog

        if self.context and self.context.in_pack:
            complain(self, WorkspaceError("A review pack takes no logs. Close it first."))
            return

        def create(name: str) -> None:
            self.show_workspace(
                SharedDatabase(storage.new_workspace(name), create=True, is_window=True)
            )

        def begin(source: str, by_hand: bool) -> None:
            if self.page and by_hand:
                self.page.importing.choose_fields(paths, source)
            elif self.page:
                self.page.importing.start(paths, source)

        known = sources(self.page.database if self.page else None, paths)
        present(SourceDialog(self, paths, known, begin, None if self.page else create))

    def _while_closed(self, doing: str, work: Callable[[Path], str]) -> None:
        assert self.page
        self._wait_for(doing, self.page.database.path, work)

    def _restore(self) -> None:
        from affreview.privacy.ui.feature import ask_to_restore_unopened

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
        return focus.step_focus(self, forwards=forwards)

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
        from affreview.teamwork.ui.pack_dialogs import open_packs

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


class Opener(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window = window

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QFileOpenEvent) and event.file():
            self._window.take([Path(event.file())])
            return True
        return False
