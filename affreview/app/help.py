"""The sheet of keys."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import groupby

from PySide6.QtWidgets import QDialog, QFrame, QGridLayout, QScrollArea, QWidget

from affreview.widgets.action_table import GROUPS, Command, key_of, keymap, native, spelt
from affreview.widgets.actions import Actions
from affreview.widgets.controls import STRETCH, button, column, label, panel, row

_VIEW = "In this view"
_COLUMNS = (
    ("Audit", "Settling", "Explore", "Blind rating", _VIEW, "Review", "Findings", "Judge"),
    ("Go", "Queue", "Edit"),
    ("View", "File", "Help"),
)


class ShortcutSheet(QDialog):
    """The keys of some commands, and `control_keys`, which the controls on show have themselves."""

    def __init__(
        self,
        parent: QWidget,
        actions: Actions,
        commands: Collection[Command],
        control_keys: Mapping[str, str],
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Keyboard shortcuts")

        def change() -> None:
            self.accept()
            actions.trigger("keys")

        lines = {group: _lines([c for c in its if c in commands]) for group, its in GROUPS.items()}
        lines[_VIEW] = [(_as_written_here(keys), does) for keys, does in control_keys.items()]
        groups = ({menu: lines[menu] for menu in menus if lines[menu]} for menus in _COLUMNS)
        columns = [column(_grid(each), STRETCH) for each in groups]
        buttons = button("&Change the keys…", change), button("Close", self.accept)
        columns[-1].addLayout(row(STRETCH, *buttons))
        content = panel(row(*columns, margin=16, spacing=28))
        scrolled = QScrollArea(widgetResizable=True)  # for a screen that is scaled up a long way
        scrolled.setFrameShape(QFrame.Shape.NoFrame)
        scrolled.setFocusPolicy(self.focusPolicy())
        scrolled.setWidget(content)
        self.setLayout(column(scrolled))
        self.resize(content.sizeHint())
        buttons[1].setDefault(True)
        buttons[1].setFocus()


def _as_written_here(keys: str) -> str:
    """A view names its keys in prose, such as “Ctrl+1 to Ctrl+4”."""
    return re.sub(r"(?:\w+\+)+\w+", lambda key: native(key[0]), keys)


def _lines(commands: Sequence[Command]) -> list[tuple[str, str]]:
    lines = []
    for title, alike in groupby(commands, lambda command: command.series or command.title):
        series = list(alike)
        keys = spelt(key for command in series for key in keymap[command.name])
        if len(series) > 1 and all(keymap[command.name] == command.keys for command in series):
            keys = f"{key_of(series[0].name)} to {key_of(series[-1].name)}"
        if keys:
            lines.append((keys, title.rstrip("…")))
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
