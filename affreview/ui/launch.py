"""Starting the window from the command line."""

import signal
from pathlib import Path

from affreview.ui.preflight import check_desktop
from affreview.workspace.database import Database


def launch(workspace: Path | None = None, *, demo: bool = False) -> None:
    # Opened first, so that the command says why a workspace is refused, with its exit code.
    database = Database(workspace) if workspace else None
    check_desktop()

    from pyqtgraph.util.garbage_collector import GarbageCollector
    from PySide6.QtWidgets import QApplication

    from affreview.ui.window import MainWindow

    app = QApplication(["affreview"])
    # Python would otherwise collect on any thread, and Qt objects must die on their own.
    collector = GarbageCollector()
    signal.signal(signal.SIGINT, lambda *_: app.closeAllWindows())
    window = MainWindow()
    if database:
        window.show_workspace(database)
    window.show()
    if demo:
        window.open_demo()
    app.exec()
    collector.timer.stop()
