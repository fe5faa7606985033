"""The sheet of keys."""

from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QDialog, QGridLayout, QWidget

from affreview.ui.commands import MENUS
from affreview.ui.widgets import STRETCH, column, label, row

_COLUMNS = (("Review", "Findings"), ("Go", "Edit", "File"), ("View", "Judge", "Help"))


class ShortcutSheet(QDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Keyboard shortcuts")
        grids = (column(_grid(menus), STRETCH) for menus in _COLUMNS)
        self.setLayout(row(*grids, margin=20, spacing=32))


def _grid(menus: tuple[str, ...]) -> QGridLayout:
    grid = QGridLayout()
    grid.setHorizontalSpacing(14)
    grid.setVerticalSpacing(5)
    for menu in menus:
        lines = [(_keys(c.keys), c.title.rstrip("…")) for c in MENUS[menu] if c.keys]
        if menu == "Findings":
            lines.insert(0, ("1 to 9", "Add or remove that tag"))
        heading = label(menu, "title")
        heading.setContentsMargins(0, 0 if menu == menus[0] else 12, 0, 2)
        grid.addWidget(heading, grid.rowCount(), 0, 1, 2)
        for keys, title in lines:
            line = grid.rowCount()
            grid.addWidget(label(keys, "heading"), line, 0)
            grid.addWidget(label(title), line, 1)
    return grid


def _keys(keys: tuple[str, ...]) -> str:
    native = QKeySequence.SequenceFormat.NativeText
    # Return and Enter are one key to the reader.
    return ", ".join(QKeySequence(key).toString(native) for key in keys if key != "Return")
