"""What the user sees of an error that nobody expected, on whichever thread it was raised."""

import sys
import threading
from pathlib import Path

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QApplication, QDialog, QPlainTextEdit, QWidget

from affreview.errors import AffreviewError
from affreview.widgets.controls import STRETCH, button, column, label, row
from affreview.widgets.dialogs import complain, present


def report_in_dialogs(app: QObject) -> None:
    """In place of Python's own reports, whose messages can quote a log."""
    reporter = _Reporter(app)
    sys.excepthook = lambda _, error, __: reporter.raised.emit(error)
    threading.excepthook = lambda raised: reporter.raised.emit(raised.exc_value)
    sys.unraisablehook = lambda raised: reporter.raised.emit(raised.exc_value)


class _Reporter(QObject):
    raised = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._is_showing = False
        self._silenced: set[str] = set()
        self.raised.connect(self._report, Qt.ConnectionType.QueuedConnection)

    def _report(self, error: BaseException | None) -> None:
        from affreview.app import diagnostics

        windows = [each for each in QApplication.topLevelWidgets() if each.inherits("QMainWindow")]
        parent = QApplication.activeModalWidget() or next(iter(windows), None)
        if isinstance(error, AffreviewError) and parent:
            complain(parent, error)
        elif isinstance(error, Exception):
            # One fault brings others, and one in painting comes again as its dialog closes.
            if self._is_showing or (trace := diagnostics.trace(error)) in self._silenced:
                return
            report = diagnostics.report(error)
            dialog = CrashDialog(parent, diagnostics.APOLOGY, report, diagnostics.save(report))
            self._is_showing = True
            dialog.finished.connect(self._closed)
            dialog.accepted.connect(lambda: self._silenced.add(trace))
            present(dialog)

    def _closed(self) -> None:
        self._is_showing = False


class CrashDialog(QDialog):
    """It is accepted where the user wants to hear no more of this error."""

    def __init__(
        self, parent: QWidget | None, apology: str, report: str, path: Path | None
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Something went wrong")
        self.report = QPlainTextEdit(report, readOnly=True, tabChangesFocus=True)
        self.report.setAccessibleName("Diagnostic report")
        about = (
            "You can carry on. If it happens again, close affreview and open it afresh. The report "
            "below is for whoever supports you: it holds no message text, and is sent nowhere."
        )
        saved = label(f"Saved as {path}" if path else "It could not be saved.", "muted", wrap=True)
        saved.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        copy = button("&Copy the report", lambda: QApplication.clipboard().setText(report))
        close = button("Carry on", self.reject)
        buttons = row(copy, STRETCH, button("&Ignore it from now on", self.accept), close)
        words = label(apology, "title", wrap=True), label(about, wrap=True)
        self.setLayout(column(*words, self.report, saved, buttons, margin=16, spacing=10))
        self.resize(680, 440)
        close.setDefault(True)
        close.setFocus()
