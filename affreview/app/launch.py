"""Starting the window from the command line."""

import gc
import signal
import sys
from pathlib import Path

from affreview.app.preflight import check_desktop
from affreview.teamwork import packs
from affreview.workspace.access import SharedDatabase


def launch(workspace: Path | None = None, *, demo: bool = False) -> None:
    # Opened first, so that the command says why a workspace is refused, with its exit code.
    is_pack = workspace and workspace.suffix.lower() == packs.SUFFIX
    database = SharedDatabase(workspace, is_window=True) if workspace and not is_pack else None
    check_desktop()

    from PySide6.QtCore import QTimer
    from PySide6.QtWidgets import QApplication

    from affreview.app import crashes
    from affreview.app.window import MainWindow, Opener

    app = QApplication(["affreview"])
    app.setDesktopFileName("affreview")
    crashes.report_in_dialogs(app)
    # A key press takes the interpreter back from a job many times, and waits this long for each.
    sys.setswitchinterval(0.0002)
    # Python would otherwise collect on any thread, and Qt objects must die on their own.
    gc.disable()
    collector, timer = _Collector(), QTimer(app, interval=1_000)
    timer.timeout.connect(collector.collect)
    timer.start()
    signal.signal(signal.SIGINT, lambda *_: app.closeAllWindows())
    window = MainWindow()
    if database:
        window.show_workspace(database)
    window.show()
    if demo:
        window.open_demo()
    elif workspace and not database:
        window.take([workspace])
    if sys.platform == "darwin":
        app.installEventFilter(Opener(window))
    app.exec()


class _Collector:
    def __init__(self) -> None:
        self._modules = 0  # how many had been imported when it last looked

    def collect(self) -> None:
        """Collect the oldest generation that is due, as the interpreter would.

        What start-up and later imports make lasts. It is frozen, since walking it would hold up
        a key for a tenth of a second.
        """
        counts, thresholds = gc.get_count(), gc.get_threshold()
        if len(sys.modules) > self._modules:
            self._modules = len(sys.modules)
            gc.freeze()
        elif counts[0] > thresholds[0]:
            gc.collect(max(age for age in range(3) if counts[age] >= thresholds[age]))
