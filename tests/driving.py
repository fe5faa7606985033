"""Pressing keys wherever the focus is, as a person does."""

import time

from PySide6.QtCore import QEvent, QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QComboBox,
    QLabel,
    QLineEdit,
    QPlainTextEdit,
    QTextEdit,
    QTreeWidget,
    QWidget,
)
from shiboken6 import isValid

from affreview.widgets.focus import relay
from tests.support import table

_POPUP = []  # PySide disowns a pop-up's list once nothing refers to the pop-up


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
        _POPUP[:] = [popup]
        return popup.focusWidget() or popup
    if QApplication.activeWindow() is not (window := _in_front()) or relay().busy:
        window.activateWindow()
        until(lambda: _in_front() is not window or _has_the_keys(window))
        return focus()
    return window.focusWidget() or window


def _has_the_keys(window):
    return QApplication.activeWindow() is window and not relay().busy


def _in_front():
    shown = (w for w in QApplication.topLevelWidgets() if w.isVisible())
    return QApplication.activeModalWidget() or next(w for w in shown if w.inherits("QMainWindow"))


def press(*keys):
    for key in keys:
        combination = QKeySequence(key)[0]
        window = (target := focus()).window()
        QTest.keyClick(target, combination.key(), combination.keyboardModifiers())
        if key.startswith("Alt+"):
            _let_go(window)
    QApplication.processEvents()


def _let_go(window):
    """A button is shown pressed for a moment before its mnemonic acts."""
    buttons = window.findChildren(QAbstractButton) if isValid(window) else []
    down = [each for each in buttons if each.isDown() and not each.inherits("QToolButton")]
    until(lambda: not any(isValid(each) and each.isDown() for each in down))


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


def command(title):
    """Run a command that has no key, through the palette."""
    press("Ctrl+K")
    write(title)
    press("Return")
    QApplication.processEvents()


def words_in(window):
    """All that a window and its dialogs show or offer."""
    words = []
    for each in filter(QWidget.isVisible, window.findChildren(QWidget)):
        words += [each.toolTip(), each.windowTitle()]
        if isinstance(each, QLabel | QLineEdit | QAbstractButton):
            words.append(each.text())
        elif isinstance(each, QTextEdit | QPlainTextEdit):
            words.append(each.toPlainText())
        elif isinstance(each, QComboBox):
            words += map(each.itemText, range(each.count()))
        elif isinstance(each, QTreeWidget):
            for item in map(each.topLevelItem, range(each.topLevelItemCount())):
                words += map(item.text, range(each.columnCount()))
    return "\n".join(words)


def at(review):
    return review.conversation.view_model.conversation.label, review.conversation.turn.number


def tags(review, *fields):
    return [tuple(row[f] for f in fields) for row in table(review.session.database, "tags")]


def verdicts(review):
    return [row["verdict"] for row in table(review.session.database, "turns")]
