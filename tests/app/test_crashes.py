import sys
import threading

import pytest
from PySide6.QtWidgets import QApplication

from affreview.app import crashes
from tests.driving import dialog, press, tags, until


@pytest.mark.qt_no_exception_capture
def test_an_error_on_any_thread_gives_one_plain_dialog(window, review, monkeypatch, capfd):
    for module, hook in ((sys, "excepthook"), (sys, "unraisablehook"), (threading, "excepthook")):
        monkeypatch.setattr(module, hook, getattr(module, hook))
    crashes.report_in_dialogs(window)

    def fail(*_, **__):
        raise KeyError(review.conversation.turn.messages[0].text)

    def on_a_thread():
        for target in (fail, lambda: 1 / 0):  # the second waits for no dialog of its own
            (thread := threading.Thread(target=target)).start()
            thread.join()

    monkeypatch.setattr("affreview.scanning.service.scan", fail)
    monkeypatch.setattr(review.session, "give_verdict", fail)
    for cause in (lambda: press("F"), lambda: press("Ctrl+R"), on_a_thread):
        cause()
        report = dialog().report.toPlainText()
        assert "KeyError" in report and "in test_an_error" in report and "no way" not in report
        press("Alt+C")
        assert QApplication.clipboard().text() == report
        press("Alt+I")
        until(lambda: not QApplication.activeModalWidget())
    press("F", "1")
    assert tags(review, "tag") == [("missed-emotion",)] and not QApplication.activeModalWidget()
    assert window.page.status.job.text() == "Stopped by an error."
    assert "no way" not in capfd.readouterr().err
