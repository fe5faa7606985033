"""The commands that suit the window to its user, and the editor for keys."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, QKeyCombination, Qt
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QDialogButtonBox, QTreeWidgetItem, QWidget

from affreview.errors import ModelError, ReviewError
from affreview.inference import devices
from affreview.user import login_name
from affreview.widgets import action_table, theme
from affreview.widgets.action_table import (
    COMMANDS,
    ENTER,
    GROUPS,
    Handlers,
    Keymap,
    keymap,
    native,
    spelt,
)
from affreview.widgets.actions import Actions
from affreview.widgets.controls import STRETCH, Search, button, label, plain_table, row
from affreview.widgets.dialogs import Form, Prompt, complain, present
from affreview.widgets.settings import Settings
from affreview.workspace import events
from affreview.workspace.changes import Topic

if TYPE_CHECKING:
    from affreview.widgets.context import WorkspaceContext


_MODIFIERS = Qt.Key.Key_Shift, Qt.Key.Key_Control, Qt.Key.Key_Alt, Qt.Key.Key_Meta, Qt.Key.Key_AltGr
_HOW = "Choose a command and press Enter, then the key that you want for it."


class KeysDialog(Form):
    def __init__(self, parent: QWidget, then: Callable[[Keymap], object]) -> None:
        super().__init__(parent, "Change the keys", "&Save")
        self._then = then
        self._keys = dict(keymap)
        self._waiting: str | None = None  # the command whose new key is about to be pressed
        self._contested: str | None = None  # a key that another command has, pressed once
        self.table = plain_table("Commands", {"Command": 330, "Group": 110, "Keys": 120})
        self._items = {
            command.name: QTreeWidgetItem(self.table, [_title(command.name), group])
            for group, commands in GROUPS.items()
            for command in commands
        }
        self._search = Search("Find a command or a key", self.table)
        self.status = label(_HOW, "muted", wrap=True)
        self._change = button("&Change…", self._wait_for_key)
        edits = row(
            self._change,
            button("&No key", lambda: self._assign(self._current, None)),
            STRETCH,
        )
        restore = button("&Usual keys for all", self._restore)
        self.buttons.addButton(restore, QDialogButtonBox.ButtonRole.ResetRole)
        self.lay_out(self._search, self.table, edits, self.status)
        self._change.setDefault(True)
        self.resize(660, 600)
        self.table.itemDoubleClicked.connect(self._wait_for_key)
        self._list()
        self._search.narrow()

    def submit(self) -> None:
        self._then({name: its for name, its in self._keys.items() if its != COMMANDS[name].keys})

    def event(self, event: QEvent) -> bool:
        if not (isinstance(event, QKeyEvent) and self._waiting):
            return super().event(event)
        event.accept()  # so that no mnemonic or shortcut takes it
        if event.type() == QEvent.Type.KeyPress and event.key() not in _MODIFIERS:
            self._offer(self._waiting, _name_of(event))
        return True

    @property
    def _current(self) -> str | None:
        current = self.table.currentItem()
        return next((n for n, item in self._items.items() if item is current), None)

    def _wait_for_key(self) -> None:
        if name := self._current:
            self._waiting, self._contested = name, None
            self.status.setText(f"Press the key for “{_title(name)}”, or Esc to leave it.")
            self.setFocus()

    def _offer(self, name: str, key: str) -> None:
        others = " and ".join(
            f"“{_title(other)}”" for other in action_table.key_conflicts(self._keys, name, key)
        )
        if key == "Esc":
            self._stop_waiting()
        elif objection := action_table.key_objection(name, key):
            self.problem.setText(objection)
        elif others and key != self._contested:
            self._contested = key
            self.problem.setText(
                f"{native(key)} is the key for {others}. Press it again to take it "
                "from there, or press another key."
            )
        else:
            self._assign(name, key)

    def _assign(self, name: str | None, key: str | None) -> None:
        if name:
            new = ENTER if key in ENTER else (key,) if key else ()
            for taken in new:
                for other in action_table.key_conflicts(self._keys, name, taken):
                    self._keys[other] = tuple(k for k in self._keys[other] if k != taken)
            self._keys[name] = new
        self._stop_waiting()

    def _restore(self) -> None:
        self._keys = action_table.in_force({})
        self._stop_waiting()

    def _stop_waiting(self) -> None:
        self._waiting = None
        self.problem.clear()
        self.status.setText(_HOW)
        self._list()
        self._search.setFocus()
        self._search.selectAll()

    def _list(self) -> None:
        for name, item in self._items.items():
            changed = set(self._keys[name]) != set(COMMANDS[name].keys)
            item.setText(2, f"{spelt(self._keys[name]) or 'None'}{' (changed)' * changed}")


def _title(name: str) -> str:
    return COMMANDS[name].title.rstrip("…")


def _name_of(event: QKeyEvent) -> str:
    held = event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier
    # Shift is part of typing “!”, and which signs need it depends on the keyboard.
    if event.key() < Qt.Key.Key_Escape and not chr(event.key()).isalpha() and event.text() != " ":
        held &= ~Qt.KeyboardModifier.ShiftModifier
    return QKeySequence(QKeyCombination(held, Qt.Key(event.key()))).toString()


_SWITCHES = "dark", "cover", "markdown", "timeline"
"""Each is a command, and the setting that it turns over."""


_SAVED_UNDER = "Your verdicts, findings and sign-offs are saved under this name."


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
        actions.tick("gpu", not devices.switched_off_by())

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
            "gpu": self._switch_gpu,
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

    def _switch_gpu(self) -> None:
        on = bool(devices.switched_off_by())
        try:
            devices.switch_gpu(on)
        except ModelError as error:
            complain(self._window, error)
        else:
            if context := self._context():
                context.say(f"Use the GPU: {'on' if on else 'off'}, from the next scan")
        self._actions.tick("gpu", not devices.switched_off_by())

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

    def require_name(self, declined: Callable[[], object]) -> None:
        """Ask for the user's name if they have never given it. No work is saved without one."""
        context = self._context()
        if not context or context.in_pack or self._settings.reviewer:
            return
        about = f"What is your name?\n{_SAVED_UNDER}\nCancel closes the workspace."
        login = login_name()  # 0.1.0 saved work under it without asking
        is_known = events.has_work_by(context.database, login)
        if is_known:
            about += f"\nEarlier work here is by “{login}”, and only that name can edit it."
        prompt = Prompt(context.widget, "Your name", about, "Save", self._rename)
        prompt.answer.setText(login if is_known else "")
        prompt.answer.selectAll()
        prompt.rejected.connect(declined)
        present(prompt)

    def _ask_for_name(self) -> None:
        prompt = Prompt(self._window, "Your name", _SAVED_UNDER, "Save", self._rename)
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
        from affreview.scanning.ui.judge_dialogs import choose_judge

        choose_judge(self._window, self._settings)
