"""Pressing keys wherever the focus is, as a person does."""

import time

from PySide6.QtCore import QEvent, QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the window never got there"
        QApplication.processEvents()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        time.sleep(0.002)
    return result


def focus():
    """The widget that keys go to. Off screen no window manager hands the focus on."""
    QApplication.processEvents()
    if popup := QApplication.activePopupWidget():
        return popup
    shown = [w for w in QApplication.topLevelWidgets() if w.isVisible()]
    window = QApplication.activeModalWidget() or next(w for w in shown if w.inherits("QMainWindow"))
    if QApplication.activeWindow() is not window:
        window.activateWindow()
        until(lambda: QApplication.activeWindow() is window)
    return window.focusWidget() or window


def press(*keys):
    for key in keys:
        combination = QKeySequence(key)[0]
        QTest.keyClick(focus(), combination.key(), combination.keyboardModifiers())
        if key.startswith("Alt+"):
            QTest.qWait(150)  # a button is shown pressed for a moment before it acts
    QApplication.processEvents()


def write(text):
    QTest.keyClicks(focus(), text)
    QApplication.processEvents()


def click(widget):
    QTest.mouseClick(widget, Qt.MouseButton.LeftButton)
    QApplication.processEvents()


def drop(window, *paths):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(path) for path in paths])
    how = Qt.DropAction.CopyAction, data, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    for event in (QDragEnterEvent, QDropEvent):
        QApplication.sendEvent(window, event(QPointF(600, 400), *how))


def dialog():
    return until(QApplication.activeModalWidget)


def settled(window):
    until(lambda: not window.page.busy)
    return window.page.review
