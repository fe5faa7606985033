"""The commands as Qt actions, menus and buttons."""

from collections.abc import Mapping

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenuBar, QWidget

from affreview.widgets import action_table
from affreview.widgets.action_table import (
    COMMANDS,
    IN_REVIEW,
    MENUS,
    Command,
    Handlers,
    Scope,
    after_key,
    keymap,
    with_key,
)
from affreview.widgets.controls import Button, caption, tooltip
from affreview.widgets.focus import SAVES


class Actions(QObject):
    """A command is enabled while it has a handler and its view is in front."""

    rekeyed = Signal()

    def __init__(self, window: QWidget, menu_bar: QMenuBar) -> None:
        super().__init__(window)
        self._handlers: Handlers = {}
        self._in_review = True
        self._lent: Handlers = {}  # by the other views and dialogs that are on show
        self._actions = {name: self._make(command, window) for name, command in COMMANDS.items()}
        self._menus = [menu_bar.addMenu(title) for title in MENUS]
        for menu, commands in zip(self._menus, MENUS.values(), strict=True):
            for command in commands:
                if command:
                    menu.addAction(self._actions[command.name])
                else:
                    menu.addSeparator()

    @property
    def enabled(self) -> list[Command]:
        return [COMMANDS[name] for name, action in self._actions.items() if action.isEnabled()]

    def handle(self, handlers: Handlers) -> None:
        self._handlers = handlers
        self.review_in_front(True)

    def review_in_front(self, in_front: bool) -> None:
        self._in_review = in_front
        self._enable()

    def bind(self, owner: QWidget, handlers: Handlers, *listening: QWidget) -> None:
        """Offer these commands while `owner` is on show, with keys in it or in `listening`."""
        for widget in listening or [owner]:
            widget.addActions([self._actions[name] for name in handlers])
        _Loan(owner, handlers, self)

    def lend(self, handlers: Handlers, *, lent: bool) -> None:
        others = {name: act for name, act in self._lent.items() if handlers.get(name) is not act}
        self._lent = {**others, **handlers} if lent else others
        self._enable()

    def trigger(self, name: str) -> None:
        self._actions[name].trigger()

    def tick(self, name: str, on: bool) -> None:
        """Show in its menu whether an option is on."""
        self._actions[name].setCheckable(True)
        self._actions[name].setChecked(on)

    def is_on(self, name: str) -> bool:
        return self._actions[name].isChecked()

    def rekey(self, chosen: Mapping[str, tuple[str, ...]]) -> None:
        """Use the keys that the user has chosen, and the usual ones for all other commands."""
        keymap.update(action_table.in_force(chosen))
        for name, action in self._actions.items():
            action.setShortcuts([QKeySequence(key) for key in keymap[name]])
        self.rekeyed.emit()

    def listen_in(self, *widgets: QWidget) -> None:
        """Let the review's plain keys work while any of these widgets has the focus."""
        on_turn = [a for name, a in self._actions.items() if COMMANDS[name].scope is Scope.TURN]
        for widget in widgets:
            widget.addActions(on_turn)

    def button(self, name: str, text: str, kind: str = "", *, hint: bool = True) -> "CommandButton":
        return CommandButton(self, name, text, kind, hint=hint)

    def _enable(self) -> None:
        for name, action in self._actions.items():
            applies = self._in_review or COMMANDS[name].scope not in IN_REVIEW
            action.setEnabled(name in self._lent or (applies and name in self._handlers))
        for menu in self._menus:
            menu.setEnabled(any(a.isEnabled() and not a.isSeparator() for a in menu.actions()))

    def _run(self, name: str) -> None:
        (self._lent.get(name) or self._handlers[name])()

    def _make(self, command: Command, window: QWidget) -> QAction:
        action = QAction(command.title, window)
        if command.name != "quit":  # or macOS would move some of them, going by their titles
            action.setMenuRole(QAction.MenuRole.NoRole)
        action.setProperty(SAVES, command.saves)
        action.setAutoRepeat(command.repeats)
        action.triggered.connect(lambda: self._run(command.name))
        if command.scope in (Scope.WINDOW, Scope.REVIEW):
            window.addAction(action)
        elif command.scope is Scope.RULING:  # whose drop-down lists have their own use for keys
            action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        else:
            action.setShortcutContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
        return action


class _Loan(QObject):
    def __init__(self, owner: QWidget, handlers: Handlers, actions: Actions) -> None:
        super().__init__(owner)
        self._handlers, self._actions = handlers, actions
        owner.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Show, QEvent.Type.Hide):
            self._actions.lend(self._handlers, lent=event.type() == QEvent.Type.Show)
        return False


class CommandButton(Button):
    """Runs a command, and names whichever key does the same."""

    def __init__(self, actions: Actions, name: str, text: str, kind: str, *, hint: bool) -> None:
        super().__init__("", kind)
        self._name, self._kind, self._hint = name, kind, hint
        # A click leaves the keys with the view. Among a turn's, it would take Space from “Fine”.
        on_turn = COMMANDS[name].scope is Scope.TURN
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus if on_turn else Qt.FocusPolicy.TabFocus)
        self.clicked.connect(lambda: actions.trigger(name))
        actions.rekeyed.connect(self._label)
        self._text = text
        self._explanation: tuple[str, ...] = ()
        self._label()

    def rename(self, text: str, *explanation: str) -> None:
        if (text, explanation) != (self._text, self._explanation):
            self._text, self._explanation = text, explanation
            self._label()

    def light(self, on: bool) -> None:
        """Show whether its answer is the one given."""
        if on or self.isCheckable():
            self.setCheckable(on)  # never otherwise, or a click would light it before it is saved
            self.setChecked(on)
            self.update()

    def _label(self) -> None:
        text = self._text
        if self._hint and self._kind in ("verdict", "tag"):
            text = after_key(text, self._name)
        elif self._hint:
            text = with_key(text, self._name)
        self.setText(caption(text))
        usual = with_key(COMMANDS[self._name].title.rstrip("…"), self._name)
        self.setToolTip(tooltip(*self._explanation or [usual]))
