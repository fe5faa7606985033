"""Everything a key or menu can do. This one table feeds the menus, the keys and the sheet."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenuBar, QWidget

Handlers = Mapping[str, Callable[[], object]]


@dataclass(frozen=True)
class Command:
    name: str
    title: str
    keys: tuple[str, ...] = ()
    # Plain keys act only while the review itself has the focus, and never in a filter.
    in_review: bool = False
    repeats: bool = False


def _move(name: str, title: str, *keys: str) -> Command:
    return Command(name, title, keys, in_review=True, repeats=True)


def _act(name: str, title: str, *keys: str) -> Command:
    return Command(name, title, keys, in_review=True)


DIGITS = range(1, 10)

MENUS = {
    "File": [
        Command("new", "New workspace…", ("Ctrl+N",)),
        Command("open", "Open workspace…", ("Ctrl+O",)),
        Command("demo", "Try the demo"),
        Command("import", "Import logs…", ("Ctrl+I",)),
        Command("import-folder", "Import a folder…", ("Ctrl+Shift+I",)),
        Command("imports", "Imports…", ("Ctrl+Shift+H",)),
        Command("scan", "Scan, pause or resume", ("Ctrl+R",)),
        Command("export", "Export…", ("Ctrl+E",)),
        Command("close", "Close workspace", ("Ctrl+W",)),
        Command("quit", "Quit", ("Ctrl+Q",)),
    ],
    "Edit": [
        Command("undo", "Undo", ("Ctrl+Z",)),
        Command("redo", "Redo", ("Ctrl+Shift+Z", "Ctrl+Y")),
        Command("codebook", "Codebook…", ("Ctrl+B",)),
        Command("reviewer", "Your name…"),
    ],
    "Review": [
        _act("fine", "Fine, and move on", "F", "Space"),
        _act("misread", "Misread", "M"),
        _act("degradation", "Step how much was lost", "D"),
        _act("other-problem", "Other problem", "O"),
        _act("unsure", "Unsure, and move on", "U"),
        _act("rest-fine", "Rest of the conversation is fine", "Shift+F"),
        _act("correct", "Correct emotions and stress…", "E"),
    ],
    "Findings": [
        _act("tag", "Add any tag…", "T"),
        _act("tag-conversation", "Tag the whole conversation…", "C"),
        _act("edit-finding", "Edit a finding or its note…", "N"),
        _act("severity", "Step the last finding's severity", "S"),
        _move("next-words", "Select the next words to quote", "W"),
        _move("previous-words", "Select the previous words", "Shift+W"),
        _act("keep-words", "Keep these words, to quote more", "Q"),
        _move("run-later", "Extend to the next turn", "Shift+L"),
        _move("run-earlier", "Extend to the previous turn", "Shift+H"),
    ],
    "Judge": [
        Command("models", "Models…", ("Ctrl+Shift+M",)),
        Command("judge", "Read with the judge…", ("Ctrl+J",)),
        _act("explain", "Ask the judge why…", "Y"),
        _act("draft", "Draft a better reply…", "R"),
    ],
    "Go": [
        _move("next", "Next in the queue", "J", "Down"),
        _move("previous", "Previous in the queue", "K", "Up"),
        _act("next-unread", "Next unread", "Return", "Enter"),
        _move("later", "Next turn of the conversation", "L", "Right"),
        _move("earlier", "Previous turn of the conversation", "H", "Left"),
        _move("scroll-down", "Scroll down", "PgDown"),
        _move("scroll-up", "Scroll up", "PgUp"),
        Command("home", "Back to the queue", ("Esc",)),
    ],
    "View": [
        Command("show-batch", "Today's batch", ("Ctrl+1",)),
        Command("show-risk", "Unread risk", ("Ctrl+2",)),
        Command("show-mixed", "Mixed emotions", ("Ctrl+3",)),
        Command("show-all", "All turns", ("Ctrl+4",)),
        _act("another-batch", "Take another batch", "B"),
        Command("search", "Search", ("/", "Ctrl+F")),
        Command("filters", "Filters", ("Ctrl+L",)),
        _act("fold", "Fold or unfold tool messages", "X"),
        _act("details", "System prompt and metadata…", "I"),
        Command("dark", "Switch light and dark"),
    ],
    "Help": [Command("shortcuts", "Keyboard shortcuts", ("?", "F1"))],
}

COMMANDS = {command.name: command for commands in MENUS.values() for command in commands} | {
    f"digit-{digit}": _act(f"digit-{digit}", f"Tag {digit}", str(digit)) for digit in DIGITS
}


def key_of(name: str) -> str:
    """A command's first key, as this system writes it."""
    return QKeySequence(COMMANDS[name].keys[0]).toString(QKeySequence.SequenceFormat.NativeText)


class Actions:
    """The commands as Qt actions. One is enabled while it has a handler."""

    def __init__(self, window: QWidget, menu_bar: QMenuBar) -> None:
        self._handlers: Handlers = {}
        self._actions = {name: self._make(command, window) for name, command in COMMANDS.items()}
        for title, commands in MENUS.items():
            # Findings and File share a first letter.
            menu = menu_bar.addMenu("Fi&ndings" if title == "Findings" else f"&{title}")
            menu.addActions([self._actions[command.name] for command in commands])

    def handle(self, handlers: Handlers) -> None:
        self._handlers = handlers
        for name, action in self._actions.items():
            action.setEnabled(name in handlers)

    def trigger(self, name: str) -> None:
        self._actions[name].trigger()

    def listen_in(self, *widgets: QWidget) -> None:
        """Let the review's plain keys work while any of these widgets has the focus."""
        for widget in widgets:
            widget.addActions([a for name, a in self._actions.items() if COMMANDS[name].in_review])

    def _make(self, command: Command, window: QWidget) -> QAction:
        action = QAction(command.title, window)
        action.setShortcuts([QKeySequence(key) for key in command.keys])
        action.setAutoRepeat(command.repeats)
        action.triggered.connect(lambda: self._handlers[command.name]())
        if command.in_review:
            action.setShortcutContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
        else:
            window.addAction(action)
        return action
