"""The Help menu: the command palette, the sheet of keys, and what the app is."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import (
    QDialog,
    QFrame,
    QGridLayout,
    QMessageBox,
    QScrollArea,
    QTreeWidgetItem,
    QWidget,
)

from affreview.app.glossary import Glossary
from affreview.widgets.action_table import (
    COMMANDS,
    GROUPS,
    IN_REVIEW,
    Command,
    Handlers,
    Scope,
    key_of,
    keymap,
    native,
    spelt,
)
from affreview.widgets.actions import Actions
from affreview.widgets.controls import (
    STRETCH,
    Search,
    button,
    column,
    label,
    panel,
    plain_table,
    row,
)
from affreview.widgets.dialogs import message, present
from affreview.wording import AFTER_THE_FACT
from affreview.workspace import codebook

if TYPE_CHECKING:
    from affreview.app.workspace_page import WorkspacePage


LIMITS = f"{AFTER_THE_FACT} A turn without a flag is not known to be safe."


class Offer(NamedTuple):
    title: str
    group: str
    keys: str
    also: str  # other words that find it, and are not shown
    run: Callable[[], object]


class Palette(QDialog):
    def __init__(self, window: QWidget, offers: Sequence[Offer]) -> None:
        super().__init__(window)
        self.setWindowTitle("Find a command")
        self._window, self._offers = window, offers
        self.table = plain_table("Commands", {"Command": 350, "Menu": 90, "Keys": 100, "": 0})
        self.table.hideColumn(3)
        self.table.setHeaderHidden(True)
        self.table.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        for offer in offers:
            QTreeWidgetItem(self.table, list(offer[:4]))
        search = Search("Type a command", self.table)
        nothing = label("No command matches. Some need a workspace, or another view.", "muted")
        self.setLayout(column(search, self.table, nothing, margin=12))
        self.resize(620, 420)
        search.narrowed.connect(lambda found: nothing.setVisible(not found))
        search.returnPressed.connect(self._run)
        self.table.itemClicked.connect(self._run)
        search.narrow()

    def _run(self) -> None:
        if item := self.table.currentItem():
            chosen = self._offers[self.table.indexOfTopLevelItem(item)]
            self.accept()
            QTimer.singleShot(0, self._window, chosen.run)  # once the focus is back where it was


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


class Help:
    def __init__(
        self, window: QWidget, actions: Actions, page: Callable[[], WorkspacePage | None]
    ) -> None:
        self._window, self._actions, self._page = window, actions, page

    def handlers(self) -> Handlers:
        return {
            "palette": lambda: present(Palette(self._window, list(self._offers()))),
            "shortcuts": self._show_keys,
            "glossary": lambda: present(Glossary(self._window)),
            "about": self._tell_about,
        }

    def _show_keys(self) -> None:
        shown, control_keys = set(self._actions.enabled), {}
        if page := self._page():
            scopes, control_keys = page.front.DIALOG_SCOPES, dict(page.front.own_keys())
        else:
            scopes = IN_REVIEW | {Scope.WINDOW}
        shown |= {command for command in COMMANDS.values() if command.scope in scopes}
        present(ShortcutSheet(self._window, self._actions, shown, control_keys))

    def _offers(self) -> Iterator[Offer]:
        def offer(name: str, text: str, group: str) -> Offer:
            run = partial(self._actions.trigger, name)
            text += " ✓" * self._actions.is_on(name)
            return Offer(text, group, spelt(keymap[name]), name, run)

        enabled = {command.name for command in self._actions.enabled} - {"palette"}
        named = {name for name in enabled if not name.startswith("digit-")}
        for group, commands in GROUPS.items():
            yield from (offer(c.name, c.title, group) for c in commands if c.name in named)
        if page := self._page():
            for tag in page.context.session.codebook.in_use:
                if f"digit-{tag.digit}" in enabled:
                    yield offer(f"digit-{tag.digit}", codebook.title(tag), "Tag")
            for name in page.review.queue.chooser.saved_names:
                yield Offer(name, "Saved filter", "", "", partial(page.review.show_saved, name))

    def _tell_about(self) -> None:
        from importlib.metadata import version

        offline = "Nothing leaves this computer unless you download a model or name a server."
        flags = (
            "A flag only sets the reading order, and is often wrong. A person gives the verdict."
        )
        about = "\n\n".join([f"affreview {version('affreview')}", LIMITS, flags, offline])
        present(message(self._window, about, QMessageBox.Icon.Information))
