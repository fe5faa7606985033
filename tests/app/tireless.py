"""Reviews a workspace in the real window until killed, and prints what it is shown as saved."""

import sys
from itertools import cycle
from pathlib import Path

from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from affreview.app.window import MainWindow
from tests.driving import press, settled

app = QApplication([])
window = MainWindow()
window.settings.reviewer = "qa"
window.show()
window.open_workspace(Path(sys.argv[1]))
QTest.qWaitForWindowActive(window)
page = window.page
press("Ctrl+4")
settled(window)
for key, verdict in cycle([("F", "fine"), ("1", "misread")]):
    pane = page.review.conversation
    while pane.view_model.work.verdict(pane.turn):
        press("Return")
    turn = pane.turn.id
    page.status.news.setText("")
    press(key)
    if page.status.news.text().startswith("Saved"):
        print(turn, verdict, flush=True)
