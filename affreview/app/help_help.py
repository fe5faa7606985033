"""The Help menu: finding a command, the sheet of keys, and what the app is."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QMessageBox, QWidget

from affreview.app.help import ShortcutSheet
from affreview.app.help_palette import Offer, Palette
from affreview.app.window_start import LIMITS
from affreview.widgets.action_table import (
    COMMANDS,
    GROUPS,
    IN_REVIEW,
    Handlers,
    Scope,
    keymap,
    spelt,
)
from affreview.widgets.actions import Actions
from affreview.widgets.dialogs import message, present
from affreview.workspace.codebook import title

if TYPE_CHECKING:
    from affreview.app.workspace_page import WorkspacePage


class Help:
    def __init__(
        self, window: QWidget, actions: Actions, page: Callable[[], WorkspacePage | None]
    ) -> None:
        self._window, self._actions, self._page = window, actions, page

    def handlers(self) -> Handlers:
        return {
            "palette": lambda: present(Palette(self._window, list(self._offers()))),
            "shortcuts": self._show_keys,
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
                    yield offer(f"digit-{tag.digit}", title(tag), "Tag")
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
