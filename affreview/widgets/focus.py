"""Keyboard focus: the Tab order, and keys that are typed while a dialog is opening or closing."""

import string
from collections import deque
from collections.abc import Iterator
from functools import cache

from PySide6.QtCore import QEvent, QKeyCombination, QObject, Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence, QShortcut, QShortcutEvent
from PySide6.QtWidgets import QApplication, QDialog, QSplitterHandle, QWidget

# Keys that are typed while the focus is on its way to a dialog, or back from one.
#
# On X11 those go to the window that is losing the focus. Qt drops some and runs others as commands,
# so a note would lose its first letters, and “next, fine” could give the verdict to the wrong turn.
# Here they are held, and played in their order once the right window has the focus. A window
# manager can still lose one on the way, so no key saves anything until the typing has paused.

_LETTERS = string.ascii_uppercase + "".join(filter(str.isupper, map(chr, range(0xC0, 0x100))))
_TYPED = (
    *_LETTERS + string.digits + string.punctuation,
    *(f"Shift+{letter}" for letter in _LETTERS),
    *(f"{held}+{letter}" for held in ("Ctrl", "Alt") for letter in string.ascii_uppercase),
    *("Space", "Backspace", "Del", "Tab", "Return", "Enter", "Esc"),
    *("Up", "Down", "Left", "Right", "Home", "End"),
)
_PATIENCE_MS = 2_000  # after which the focus is taken to have gone to another program
_PAUSE_MS = 250
_TOO_SOON = "That key came just as a dialog closed, so nothing was saved. Press it again."

SAVES = "saves"
"""The property of an action whose key saves work at once."""


def keep_keys_for(dialog: QDialog) -> None:
    """From now until a dialog that has just been opened has the focus, and again as it closes."""
    if not _is_ready(dialog):
        relay().ended.connect(_Net(dialog).lift)
        relay().begin()
    dialog.finished.connect(relay().begin)
    if handle := dialog.windowHandle():
        handle.installEventFilter(_Lingering(dialog))


class _Net(QShortcut):
    """A window behind a dialog hears of no key but a shortcut, so every usual key is made one."""

    def __init__(self, dialog: QDialog) -> None:
        super().__init__(dialog)
        self.setContext(Qt.ShortcutContext.ApplicationShortcut)
        self.setAutoRepeat(False)
        self.setKeys([QKeySequence(key) for key in _TYPED])

    def lift(self) -> None:
        self.setKeys([])


class _Lingering(QObject):
    """Hides an accepted dialog. Closing it would lose the keys typed while it was saving."""

    def __init__(self, dialog: QDialog) -> None:
        super().__init__(dialog)
        self._dialog = dialog

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() != QEvent.Type.Close or not self._dialog.result():
            return False
        self._dialog.hide()
        relay().ended.connect(self._dialog.deleteLater)
        return True


class KeyRelay(QObject):
    ended = Signal()
    refused = Signal(str)

    def __init__(self, app: QApplication) -> None:
        super().__init__(app)
        self._app = app
        self._held: deque[QKeyEvent] = deque()
        self._waiting = QTimer(self, interval=_PATIENCE_MS)
        self._waiting.timeout.connect(self._give_up)
        self._typing = QTimer(self, singleShot=True)
        self._typing.timeout.connect(lambda: app.removeEventFilter(self))
        app.focusWindowChanged.connect(self._look_soon)

    @property
    def busy(self) -> bool:
        return self._waiting.isActive() or self._typing.isActive()

    def begin(self) -> None:
        self._app.installEventFilter(self)
        self._typing.stop()
        self._waiting.start()
        self._look_soon()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QShortcutEvent):
            if self._waiting.isActive():
                self._held.append(_press_of(event.key()[0]))  # type: ignore[index]
            elif watched.property(SAVES):
                self.refused.emit(_TOO_SOON)
            else:
                return False
        elif not (isinstance(event, QKeyEvent) and watched.isWindowType()):
            return False
        elif not self._waiting.isActive():
            if event.type() != QEvent.Type.KeyRelease:
                self._typing.start(_PAUSE_MS)
            return False
        elif event.type() == QEvent.Type.KeyPress and not event.isAutoRepeat():
            self._held.append(QKeyEvent(event.type(), event.key(), event.modifiers(), event.text()))
        event.accept()  # which keeps a key from being taken for a shortcut
        return True

    def _look_soon(self) -> None:
        """After whatever the closing dialog has left to be done, which may open another."""
        QTimer.singleShot(0, self, self._look)

    def _look(self) -> None:
        if self._waiting.isActive() and _is_ready(_due()):
            self._end()

    def _give_up(self) -> None:
        if not _due():
            self._held.clear()
            self._end()

    def _end(self) -> None:
        self._waiting.stop()
        self._typing.start(_PAUSE_MS)
        self.ended.emit()
        while self._held and not self._waiting.isActive():
            press = self._held.popleft()
            if window := QApplication.activePopupWidget() or _due():
                target = window.focusWidget() or window
                release = QKeyEvent(QEvent.Type.KeyRelease, press.key(), press.modifiers())
                QApplication.sendEvent(target, press)
                QApplication.sendEvent(target, release)


@cache
def relay() -> KeyRelay:
    app = QApplication.instance()
    assert isinstance(app, QApplication)
    return KeyRelay(app)


def _due() -> QWidget | None:
    return QApplication.activeModalWidget() or QApplication.activeWindow()


def _is_ready(window: QWidget | None) -> bool:
    return window is not None and window is QApplication.activeWindow() and window.isVisible()


def _press_of(shortcut: QKeyCombination) -> QKeyEvent:
    key, held = shortcut.key(), shortcut.keyboardModifiers()
    is_shifted = held == Qt.KeyboardModifier.ShiftModifier
    text = chr(key) if key < Qt.Key.Key_Escape and (is_shifted or not held) else ""
    return QKeyEvent(QEvent.Type.KeyPress, key, held, text if is_shifted else text.lower())


def step_focus(window: QWidget, *, forwards: bool) -> bool:
    """Focus the next control in reading order. False where there is none."""
    current = window.focusWidget()
    stops = [each for each in _within(window) if each is current or _takes_tab(each)]
    if not stops:
        return False
    if not forwards:
        stops.reverse()
    at = stops.index(current) + 1 if current in stops else 0
    reason = Qt.FocusReason.TabFocusReason if forwards else Qt.FocusReason.BacktabFocusReason
    stops[at % len(stops)].setFocus(reason)
    return True


def _takes_tab(widget: QWidget) -> bool:
    wants = widget.focusPolicy() & Qt.FocusPolicy.TabFocus
    return bool(wants) and widget.isEnabled() and not widget.focusProxy()


def _within(widget: QWidget) -> Iterator[QWidget]:
    children = widget.findChildren(QWidget, options=Qt.FindChildOption.FindDirectChildrenOnly)
    shown = (each for each in children if each.isVisible() and not each.isWindow())
    # A splitter's handle reaches over both its panes, and would hide the gap between them.
    for child in _as_read([each for each in shown if not isinstance(each, QSplitterHandle)]):
        yield child
        yield from _within(child)


def _as_read(siblings: list[QWidget]) -> list[QWidget]:
    """Cut into rows where a gap runs right across, or else into columns, and so on within each."""
    for start, size in ((QWidget.y, QWidget.height), (QWidget.x, QWidget.width)):
        bands: list[list[QWidget]] = []
        reached = 0
        for each in sorted(siblings, key=start):
            if not bands or start(each) >= reached:
                bands.append([])
            bands[-1].append(each)
            reached = max(reached, start(each) + size(each))
        if len(bands) > 1:
            return [each for band in bands for each in _as_read(band)]
    return sorted(siblings, key=QWidget.y)
