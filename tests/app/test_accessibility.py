"""Walks every view, and every dialog that a command or a button opens, with the Tab key."""

from itertools import pairwise

import pytest
from PySide6.QtCore import QPoint, QRect, Qt
from PySide6.QtGui import QAccessible, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractItemView,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QLineEdit,
    QPlainTextEdit,
    QPushButton,
    QTabBar,
    QWidget,
)
from shiboken6 import isValid

from affreview.widgets import action_table
from tests.driving import drop, focus, press, until, words_in
from tests.support import ODD_LOG

_NEED_REACHING = QLineEdit, QComboBox, QAbstractSpinBox, QPlainTextEdit
_SMALL_SCREEN = 1366, 720  # less a title bar and a task bar


@pytest.fixture(autouse=True)
def keys_as_on_a_mac(monkeypatch):
    """Qt writes ⌘ there, so any “Ctrl” that is left on screen has not gone through Qt."""

    class Mac(QKeySequence):
        def toString(self, how):
            return super().toString(how).replace("Ctrl+", "⌘").replace("Alt+", "⌥")

    monkeypatch.setattr(action_table, "QKeySequence", Mac)


def name_of(control):
    """What a screen reader is told. On Linux a drop-down list's name is its value, though."""
    if isinstance(control, QComboBox):
        labels = QAccessible.queryAccessibleInterface(control).relations(QAccessible.Label)
        return control.accessibleName() or "".join(by.text(QAccessible.Name) for by, _ in labels)
    return QAccessible.queryAccessibleInterface(control).text(QAccessible.Name)


def called(control):
    return f"{type(control).__name__} “{name_of(control)}” in {type(control.parent()).__name__}"


def goes_backwards(one, other):
    """Reading order is down a column or along a row, and then on to the next."""
    if one.isAncestorOf(other):
        return False
    a, b = (QRect(w.mapTo(w.window(), QPoint()), w.size()) for w in (one, other))
    above, level = b.bottom() < a.top(), b.top() < a.bottom() and a.top() < b.bottom()
    return b.left() < a.center().x() if above else level and b.right() < a.left()


def tab_stops(top):
    """Up to the first that comes round again, which is given twice."""
    stops = []
    while len(stops) == len(set(stops)):
        QTest.keyClick(before := top.focusWidget() or top, Qt.Key.Key_Tab)
        for _ in range(6 * before.inherits("QDateTimeEdit")):  # Tab visits each of its parts
            if top.focusWidget() is before:
                QTest.keyClick(before, Qt.Key.Key_Tab)
        stops.append(top.focusWidget())
    return stops


def faults(top):
    *stops, again = tab_stops(top)
    yield from (f"{called(each)} has no name" for each in stops if not name_of(each).strip())
    if again is not stops[0]:
        yield f"Tab is trapped: after {called(stops[-1])} it returns to {called(again)}"
    for each in top.findChildren(QWidget):
        is_part = isinstance(each.parent(), (*_NEED_REACHING, QAbstractItemView))
        usable = each.isVisible() and each.isEnabled() and each.window() is top and not is_part
        if usable and isinstance(each, _NEED_REACHING) and each not in stops:
            yield f"Tab misses {called(each)}"
    backwards = [pair for pair in pairwise([*stops, stops[0]]) if goes_backwards(*pair)]
    if len(backwards) > 1:  # one is the way round from the last to the first
        yield from (f"Tab goes back from {called(a)} to {called(b)}" for a, b in backwards)
    if top.width() > _SMALL_SCREEN[0] or top.height() > _SMALL_SCREEN[1]:
        yield f"it is {top.width()} by {top.height()}, too large for a small screen"
    for line in words_in(top).splitlines():
        if "Ctrl" in line or "Alt+" in line:
            yield f"“{line}” names a key that a Mac does not have"


class Walk:
    def __init__(self, window):
        self.window, self.found = window, []
        self.dialogs, self.bars = set(), []  # that have been walked

    def through(self, where, widget):
        """A view or dialog, each of its tabs, and whatever their buttons open."""
        self.settle()
        bars = widget.findChildren(QTabBar)
        self.page_of(where, widget)
        for bar in bars:
            if isValid(bar) and bar.isVisible() and bar not in self.bars:
                self.bars.append(bar)
                first = bar.currentIndex()
                for index in set(filter(bar.isTabVisible, range(bar.count()))) - {first}:
                    bar.setCurrentIndex(index)
                    self.through(f"{where}, {bar.tabText(index)}", widget)
                bar.setCurrentIndex(first)

    def page_of(self, where, widget):
        self.found += [f"{where}: {fault}" for fault in faults(focus().window())]
        for each in widget.findChildren(QPushButton):
            if isValid(each) and "…" in each.text() and each.isVisible() and each.isEnabled():
                self.opened_by(f"{where}, {each.text()}", each.click)

    def opened_by(self, where, act):
        under = QApplication.activeModalWidget()
        act()
        self.settle()
        dialog = QApplication.activeModalWidget()
        if dialog in (None, under):
            return
        kind = type(dialog), dialog.windowTitle()
        if kind not in self.dialogs and not dialog.inherits("QFileDialog"):  # the system's own
            self.dialogs.add(kind)
            self.through(where, dialog)
        if isValid(dialog):  # some give way to the dialog that they open
            dialog.reject()

    def settle(self):
        until(lambda: not (self.window.page and self.window.page.busy))

    def through_everything(self):
        page = self.window.page
        for index in range(page.top.tabs.count()):
            press(f"Alt+{index + 1}")
            self.through(page.top.tabs.tabText(index), page.front)
            self.opened_by("shortcuts", lambda: press("F1"))
        press("Alt+1")
        for each in page.commands.enabled:
            if each.title.endswith("…") or each.name == "about":
                self.opened_by(each.name, lambda name=each.name: page.commands.trigger(name))


def test_every_view_and_dialog(window, workspace, tmp_path, monkeypatch):
    monkeypatch.setattr("affreview.scanning.ui.feature.Scanning.scan", lambda *_: None)
    monkeypatch.setattr("affreview.widgets.pickers.present", lambda dialog: dialog.deleteLater())
    window.resize(*_SMALL_SCREEN)
    walk = Walk(window)
    walk.through("start", window.start)
    window.open_workspace(workspace)
    walk.settle()
    press("!", "Ctrl+L", "/", *"JOB", "Return")
    walk.through_everything()
    (tmp_path / "odd.csv").write_text(ODD_LOG)
    walk.opened_by("import", lambda: drop(window, tmp_path / "odd.csv"))
    assert not walk.found, "\n".join(walk.found)
    assert len(walk.dialogs) > 25
