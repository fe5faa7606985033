"""Telling when a conversation is really on the screen, and not just drawn in a hidden view."""

from PySide6.QtCore import QEvent, QObject, Signal
from PySide6.QtWidgets import QWidget


class Sightings(QObject):
    seen = Signal(str)  # the conversation's key

    def drawn(self, key: str, widget: QWidget) -> None:
        widget.setProperty("conversation", key)
        widget.installEventFilter(self)  # Qt keeps it once, however often it is installed
        if widget.isVisible():
            self.seen.emit(key)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() is QEvent.Type.Show:
            self.seen.emit(watched.property("conversation"))
        return False
