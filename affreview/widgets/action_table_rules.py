"""Which keys a command may be given."""

import sys
from collections.abc import Mapping
from string import ascii_uppercase

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence

from affreview.widgets.action_table import COMMANDS, Scope, native

Keymap = Mapping[str, tuple[str, ...]]

_RESERVED = {
    **dict.fromkeys(("Tab", "Shift+Tab", "Backtab", "Shift+Backtab"), "moves between controls"),
    **dict.fromkeys(("Ctrl+A", "Ctrl+C", "Ctrl+V", "Ctrl+X"), "edits or copies text"),
    **{f"Shift+{way}": "selects words to quote" for way in ("Left", "Right", "Up", "Down")},
    **{f"Alt+{letter}": "opens a menu or presses a button" for letter in ascii_uppercase},
}
if sys.platform == "darwin":  # where Qt's Ctrl is Cmd
    _RESERVED |= {f"Ctrl+{key}": "belongs to macOS" for key in ("H", "M", "Tab", "Space", "`")}
_HELD = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.AltModifier
_FUNCTION_KEYS = range(Qt.Key.Key_F1, Qt.Key.Key_F35 + 1)


def objection(name: str, key: str) -> str | None:
    """Why a command cannot have a key, whatever the other commands have."""
    sequence = QKeySequence(key)
    if sequence.count() != 1 or sequence.toString() != key:
        return "That is not a key."
    if key in _RESERVED:
        return f"{native(key)} {_RESERVED[key]}, so it cannot be used."
    command, pressed = COMMANDS[name], sequence[0]  # type: ignore[index]
    is_plain = not pressed.keyboardModifiers() & _HELD and pressed.key() not in _FUNCTION_KEYS
    if is_plain and command.scope in (Scope.WINDOW, Scope.REVIEW) and key not in command.keys:
        held = "⌘, ⌥" if sys.platform == "darwin" else "Ctrl, Alt"
        return f"This command also works in lists and fields. Use {held} or a function key."
    return None


def rivals(keymap: Keymap, name: str, key: str) -> list[str]:
    """The other commands that have this key somewhere that `name` works."""
    holders = (other for other, keys in keymap.items() if key in keys and other != name)
    return [other for other in holders if COMMANDS[name].scope.meets(COMMANDS[other].scope)]


def in_force(chosen: Keymap) -> dict[str, tuple[str, ...]]:
    """Every command's keys, none twice in a view. A chosen key outranks another's usual one."""
    keymap: dict[str, tuple[str, ...]] = {}
    for name in sorted(COMMANDS, key=lambda name: name not in chosen):
        wanted = dict.fromkeys(chosen.get(name, COMMANDS[name].keys))
        if name in chosen:
            wanted = {key: None for key in wanted if not objection(name, key)}
        keymap[name] = tuple(key for key in wanted if not rivals(keymap, name, key))
    return keymap
