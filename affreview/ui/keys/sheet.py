"""The sheet of keys."""

import re
from collections.abc import Mapping, Sequence

from PySide6.QtWidgets import QDialog, QGridLayout, QWidget

from affreview.ui.actions import Actions
from affreview.ui.commands import DIGITS, MENUS, Scope, key_of, keymap, native, spelt
from affreview.ui.widgets import STRETCH, button, column, label, row

_VIEW = "In this view"
_COLUMNS = (_VIEW, "Review", "Findings", "Judge"), ("Go", "Queue", "Edit"), ("View", "File", "Help")


class ShortcutSheet(QDialog):
    """`view_keys` are those of the view in front, where that is not Review."""

    def __init__(
        self, parent: QWidget, actions: Actions, view_keys: Mapping[str, str] | None
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Keyboard shortcuts")

        def change() -> None:
            self.accept()
            actions.trigger("keys")

        in_review = view_keys is None
        own = [(_as_written_here(keys), does) for keys, does in (view_keys or {}).items()]
        lines = _lines(in_review=in_review) | {_VIEW: own}
        groups = ({menu: lines[menu] for menu in menus if lines[menu]} for menus in _COLUMNS)
        columns = [column(_grid(each), STRETCH) for each in groups]
        buttons = button("&Change the keys…", change), button("Close", self.accept)
        columns[-1].addLayout(row(STRETCH, *buttons))
        self.setLayout(row(*columns, margin=16, spacing=28))
        buttons[1].setDefault(True)
        buttons[1].setFocus()


def _as_written_here(keys: str) -> str:
    """A view names its keys in prose, such as “Ctrl+1 to Ctrl+4”."""
    return re.sub(r"(?:\w+\+)+\w+", lambda key: native(key[0]), keys)


def _lines(*, in_review: bool) -> dict[str, list[tuple[str, str]]]:
    lines = {
        menu.replace("&", ""): [
            (spelt(keymap[command.name]), command.title.rstrip("…"))
            for command in filter(None, commands)
            if keymap[command.name] and (in_review or command.scope is Scope.WINDOW)
        ]
        for menu, commands in MENUS.items()
    }
    if in_review:
        first, last = (key_of(f"digit-{DIGITS[at]}") for at in (0, -1))
        lines["Findings"].insert(0, (f"{first} to {last}", "Add or remove that tag"))
    return lines


def _grid(groups: Mapping[str, Sequence[tuple[str, str]]]) -> QGridLayout:
    grid = QGridLayout()
    grid.setHorizontalSpacing(14)
    grid.setVerticalSpacing(3)
    for menu, lines in groups.items():
        heading = label(menu, "title")
        heading.setContentsMargins(0, 8 if grid.count() else 0, 0, 0)
        grid.addWidget(heading, grid.rowCount(), 0, 1, 2)
        for keys, title in lines:
            at = grid.rowCount()
            grid.addWidget(label(keys, "heading"), at, 0)
            grid.addWidget(label(title), at, 1)
    return grid
