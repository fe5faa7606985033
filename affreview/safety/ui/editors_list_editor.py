"""A list of things on the left, and a form for the chosen one on the right."""

from collections.abc import Sequence
from typing import Generic, TypeVar

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QLayout, QLineEdit, QWidget

from affreview.widgets.controls import Part, button, column, panel, plain_list, row
from affreview.widgets.dialogs import Form

T = TypeVar("T")


class ListEditor(Form, Generic[T]):
    def __init__(self, parent: QWidget, title: str, noun: str) -> None:
        super().__init__(parent, title)
        self.items: list[T] = []
        self._at = -1  # the item that the form shows
        self.list = plain_list(f"{noun.capitalize()}s")
        self.list.currentRowChanged.connect(self._choose)
        self._buttons = row(button(f"&Add a {noun}", self._add), button("&Remove", self._remove))

    def blank(self) -> T:
        raise NotImplementedError

    def caption(self, item: T) -> str:
        raise NotImplementedError

    def fill(self, item: T) -> None:
        """Show an item in the form."""
        raise NotImplementedError

    def edited(self, item: T) -> T:
        """The item as the form now has it."""
        raise NotImplementedError

    def begin(self, items: Sequence[T], form: QLayout, name: QLineEdit, *below: Part) -> None:
        self._name, self._form = name, panel(form)
        both = row(panel(column(self.list, self._buttons, *below)), self._form, spacing=16)
        both.setStretch(0, 2)
        both.setStretch(1, 4)
        self.lay_out(both)
        self.resize(980, 600)
        self.show_items(items, 0)
        self.list.setFocus()

    def show_items(self, items: Sequence[T], at: int) -> None:
        self.items, self._at = list(items), -1
        with QSignalBlocker(self.list):
            self.list.clear()
            self.list.addItems([self.caption(item) for item in items])
        self._form.setEnabled(bool(items))
        self.list.setCurrentRow(min(at, len(items) - 1))

    def take_edits(self) -> None:
        if self._at >= 0:
            self.items[self._at] = item = self.edited(self.items[self._at])
            self.list.item(self._at).setText(self.caption(item))

    def _choose(self, at: int) -> None:
        self.take_edits()
        self._at = -1  # while the form is half filled
        self.fill(self.items[at])
        self._at = at

    def _add(self) -> None:
        self.take_edits()
        self.show_items([*self.items, self.blank()], len(self.items))
        self._name.setFocus()
        self._name.selectAll()

    def _remove(self) -> None:
        at = self._at
        self.show_items([item for index, item in enumerate(self.items) if index != at], at)
