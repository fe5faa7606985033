"""Keys that are typed between the opening of a dialog and its getting the focus.

On X11 those still go to the window behind. Qt lets a plain letter run its command there, so the
first letters of a note would give verdicts, and it drops any key that is no shortcut unseen.
"""

import string

from PySide6.QtCore import QEvent, QKeyCombination, QObject, Qt
from PySide6.QtGui import QKeyEvent, QKeySequence, QShortcut, QShortcutEvent
from PySide6.QtWidgets import QApplication, QDialog

_TYPED = (
    *string.ascii_uppercase + string.digits + string.punctuation,
    *(f"Shift+{letter}" for letter in string.ascii_uppercase),
    *("Space", "Backspace", "Tab", "Up", "Down", "Return", "Enter", "Esc"),
)


class TypeAhead(QObject):
    """Makes a shortcut of every usual key, and hands those to the dialog until it has the focus."""

    def __init__(self, dialog: QDialog) -> None:
        super().__init__(dialog)
        self._dialog = dialog
        self._handing_on = False
        self._net = QShortcut(dialog)
        self._net.setContext(Qt.ShortcutContext.ApplicationShortcut)
        self._net.setKeys([QKeySequence(key) for key in _TYPED])
        self._app = QApplication.instance() or dialog
        self._app.installEventFilter(self)
        dialog.finished.connect(self._stop)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.WindowActivate and watched is self._dialog:
            self._stop()
        elif self._handing_on and event.type() == QEvent.Type.ShortcutOverride:
            event.accept()  # or Qt would make a shortcut of the key again, without end
            return True
        elif isinstance(event, QShortcutEvent) and QApplication.activeModalWidget() is self._dialog:
            self._hand_on(event.key()[0])  # type: ignore[index]
            return True
        return False

    def _hand_on(self, pressed: QKeyCombination) -> None:
        key, held = pressed.key(), pressed.keyboardModifiers()
        text = chr(key) if key < Qt.Key.Key_Escape else ""
        text = text if held & Qt.KeyboardModifier.ShiftModifier else text.lower()
        if not self._dialog.focusWidget():
            self._dialog.focusNextChild()
        target = self._dialog.focusWidget() or self._dialog
        self._handing_on = True
        for stroke in (QEvent.Type.KeyPress, QEvent.Type.KeyRelease):
            QApplication.sendEvent(target, QKeyEvent(stroke, key, held, text))
        self._handing_on = False

    def _stop(self) -> None:
        self._net.setEnabled(False)
        self._app.removeEventFilter(self)
