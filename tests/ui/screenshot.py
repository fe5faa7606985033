"""Takes the README's screenshot: the demo, really scanned, with one finding added by keys.

xvfb-run -s "-screen 0 1440x900x24" python -m tests.ui.screenshot docs/review.png
"""

import os
import sys
import tempfile

from PySide6.QtWidgets import QApplication

from affreview.records import Flag
from affreview.ui.window import MainWindow
from tests.ui.driving import press, settled, until

with tempfile.TemporaryDirectory() as folder:
    os.environ.update(XDG_DATA_HOME=folder, XDG_CONFIG_HOME=folder)
    app = QApplication([])
    window = MainWindow()
    window.settings.reviewer = "QA"
    window.resize(1366, 768)
    window.show()
    window.open_demo()
    settled(window)
    press("B")
    review = settled(window)
    pane = review.conversation
    for _ in review.queue.model.places:
        if set(pane.sheet.assessments[pane.turn.number].flags) == {Flag.MISREAD, Flag.MIXED}:
            break
        press("J")
    press("W", "W", "1")
    until(lambda: not review.busy)
    window.grab().save(sys.argv[1])
    window.close()
