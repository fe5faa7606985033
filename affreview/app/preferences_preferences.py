"""The commands that suit the window to its user."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from affreview.app.preferences import KeysDialog
from affreview.errors import ReviewError
from affreview.widgets import theme
from affreview.widgets.action_table import COMMANDS, Handlers
from affreview.widgets.action_table_rules import Keymap
from affreview.widgets.actions import Actions
from affreview.widgets.dialogs import Prompt, present
from affreview.widgets.settings import Settings
from affreview.workspace.changes import Topic

if TYPE_CHECKING:
    from affreview.widgets.context import WorkspaceContext

_SWITCHES = "dark", "cover", "markdown", "timeline"
"""Each is a command, and the setting that it turns over."""


class Preferences:
    def __init__(
        self,
        window: QWidget,
        settings: Settings,
        actions: Actions,
        context: Callable[[], WorkspaceContext | None],
    ) -> None:
        self._window, self._settings, self._actions = window, settings, actions
        self._context = context  # of the workspace that is open, if one is
        theme.apply(dark=self._settings.dark)
        theme.zoom(self._settings.zoom)
        actions.rekey(self._settings.keys)
        for name in _SWITCHES:
            actions.tick(name, getattr(self._settings, name))

    def handlers(self) -> Handlers:
        window = self._window
        return {
            **{name: partial(self._switch, name) for name in _SWITCHES},
            "zoom-in": partial(self._zoom, 1),
            "zoom-out": partial(self._zoom, -1),
            "zoom-reset": partial(self._zoom, 0),
            "keys": lambda: present(KeysDialog(window, self._rekey)),
            "reviewer": self._ask_for_name,
            "models": self._choose_judge,
        }

    def _switch(self, name: str) -> None:
        setattr(self._settings, name, not getattr(self._settings, name))
        if name == "dark":
            theme.apply(dark=self._settings.dark)
        self._announce()
        if context := self._context():  # since nothing in sight may have changed
            context.say(
                f"{COMMANDS[name].title}: {'on' if getattr(self._settings, name) else 'off'}"
            )

    def _zoom(self, step: int) -> None:
        at = theme.ZOOMS.index(self._settings.zoom) + step
        self._settings.zoom = theme.ZOOMS[max(0, min(at, len(theme.ZOOMS) - 1))] if step else 100
        theme.zoom(self._settings.zoom)
        if context := self._context():
            context.say(f"Text at {self._settings.zoom}%")

    def _rekey(self, chosen: Keymap) -> None:
        self._settings.keys = chosen
        self._actions.rekey(chosen)
        self._announce()

    def _announce(self) -> None:
        if context := self._context():
            context.announce(Topic.DISPLAY)

    def _ask_for_name(self) -> None:
        about = "Your verdicts and findings are saved under this name:"
        prompt = Prompt(self._window, "Your name", about, "Save", self._rename)
        context = self._context()
        prompt.answer.setText(context.session.reviewer if context else self._settings.reviewer)
        prompt.answer.selectAll()
        present(prompt)

    def _rename(self, name: str) -> None:
        context = self._context()
        if context and context.in_pack and name != context.session.reviewer:
            raise ReviewError("This pack was assigned to that name, and is reviewed under it.")
        if not name:
            raise ReviewError("A reviewer needs a name.")
        self._settings.reviewer = name
        if context and name != context.session.reviewer:
            context.review_as(name)

    def _choose_judge(self) -> None:
        from affreview.scanning.ui.feature import choose_judge

        choose_judge(self._window, self._settings)
