"""Changing the keys."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QKeyCombination, Qt
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QDialogButtonBox, QTreeWidgetItem, QWidget

from affreview.widgets import action_table_rules
from affreview.widgets.action_table import COMMANDS, ENTER, GROUPS, keymap, native, spelt
from affreview.widgets.action_table_rules import Keymap
from affreview.widgets.controls import STRETCH, Search, button, label, plain_table, row
from affreview.widgets.dialogs import Form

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
            f"“{_title(other)}”" for other in action_table_rules.rivals(self._keys, name, key)
        )
        if key == "Esc":
            self._stop_waiting()
        elif objection := action_table_rules.objection(name, key):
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
                for other in action_table_rules.rivals(self._keys, name, taken):
                    self._keys[other] = tuple(k for k in self._keys[other] if k != taken)
            self._keys[name] = new
        self._stop_waiting()

    def _restore(self) -> None:
        self._keys = action_table_rules.in_force({})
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
