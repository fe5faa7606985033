"""The controls above the queue, which say what it lists."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QLineEdit, QSpinBox, QWidget

from affreview.errors import ReviewError
from affreview.review import batch, batch_bookmarks
from affreview.review.ui import queue_list_lists
from affreview.review.ui.filters_filter_panel import FilterPanel
from affreview.review.ui.queue_list_lists import ALL, BATCH, PICKED
from affreview.widgets.action_table import key_of
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.controls import STRETCH, Choice, button, column, row
from affreview.widgets.dialogs import Prompt, present
from affreview.widgets.jobs_background import Background
from affreview.workspace.filters import Filter

State = dict[str, Any]
"""The controls as plain values, for a bookmark or a saved filter."""

_LONGEST_NAME = 60


class Picked(NamedTuple):
    """Turns that were chosen elsewhere, and the way back."""

    chosen: Filter
    title: str
    view: str
    before: State


class Chooser(QWidget):
    changed = Signal()
    left = Signal()  # the reviewer has finished with the controls

    def __init__(self, context: WorkspaceContext, background: Background) -> None:
        super().__init__()
        self._context = context
        self._titles = (
            queue_list_lists.TITLES_IN_A_PACK if context.in_pack else queue_list_lists.TITLES
        )
        self._saved: dict[str, State] = {}
        self.name = BATCH
        self.picked: Picked | None = None

        self.which = Choice("List")
        self.minutes = QSpinBox(minimum=5, maximum=480, singleStep=5, suffix=" min")
        self.minutes.setValue(batch.DEFAULT_MINUTES)
        self.minutes.setKeyboardTracking(False)
        self.minutes.setAccessibleName("Time you have")
        self.minutes.setToolTip("The time you have. The batch is sized to your pace.")
        self.search = QLineEdit(clearButtonEnabled=True)
        self.search.setAccessibleName("Search")
        self._opener = button("Filters", lambda: self._show_filters(self.filters.isHidden()))
        self.filters = FilterPanel(context, background)
        self.filters.hide()
        self._back = context.commands.button("back", "← Back", "link")
        self._save = button("Save this filter…", self.ask_to_save, "link")
        self._forget = button("Forget this filter", self._forget_filter, "link")
        self._clear = button("Clear", self._clear_filters, "link")

        top = row(self.which, self.minutes)
        top.setStretchFactor(self.which, 1)
        links = row(self._back, self._save, self._forget, STRETCH, self._clear, spacing=0)
        self.setLayout(column(top, row(self.search, self._opener), self.filters, links, spacing=6))

        self.typing = QTimer(self, singleShot=True, interval=250)
        self.typing.timeout.connect(self._narrow)
        self.which.activated.connect(self._choose)
        self.search.textChanged.connect(lambda: self.typing.start())
        self.search.returnPressed.connect(self._finish_typing)
        self.filters.typed.connect(self.typing.start)
        self.filters.changed.connect(self._narrow)
        context.commands.rekeyed.connect(self._describe)
        self.load_saved()

    @property
    def filter(self) -> Filter:
        own = replace(self.filters.filter, text=self.search.text().strip())
        return queue_list_lists.narrowed(self._base, own)

    @property
    def is_narrowed(self) -> bool:
        return bool(self.filters.in_force or self.search.text())

    @property
    def saved_names(self) -> list[str]:
        return sorted(self._saved, key=str.casefold)

    @property
    def state(self) -> State:
        return {"list": self.name, "search": self.search.text(), **self.filters.state}

    @state.setter
    def state(self, state: State) -> None:
        known = [*self._titles, *[PICKED] * bool(self.picked)]
        self.name = state["list"] if state.get("list") in known else BATCH
        self.filters.state = state
        self.filters.leave_to(self._base)
        self.search.setEnabled(not self._base.text)
        self.search.setText(state.get("search", ""))  # its signal also shows the clear button
        self.typing.stop()
        self._describe()

    @property
    def lasting_state(self) -> State:
        """What to come back to, since a list that was picked elsewhere lasts only for now."""
        return self.picked.before if self.picked and self.name == PICKED else self.state

    def show_list(self, name: str) -> None:
        """Go to a list as it stands, with no filter on it."""
        self.go_to({"list": name})

    def show_saved(self, name: str) -> None:
        self.go_to(self._saved[name])

    def show_picked(self, chosen: Filter, title: str, view: str) -> None:
        self.picked = Picked(chosen, title, view, self.lasting_state)
        self._offer_lists()
        self.show_list(PICKED)

    def go_to(self, state: State) -> None:
        self.state = state
        self.changed.emit()
        self.left.emit()

    def go_to_search(self) -> None:
        self.search.setFocus()
        self.search.selectAll()

    def go_to_filters(self) -> None:
        """Open the filters, or close them if they have the focus already."""
        self._show_filters(not self.filters.isAncestorOf(self.window().focusWidget()))

    def load_saved(self) -> None:
        reviewer = self._context.session.reviewer
        self._saved = batch_bookmarks.recall(self._context.database, reviewer, "filters") or {}
        self._offer_lists()

    def ask_to_save(self) -> None:
        if self.name == PICKED or not self.is_narrowed:
            self._context.refuse(
                "Search or filter one of the usual lists first, and then save that."
            )
            return
        about = "It will be among the lists, under this name:"
        present(Prompt(self, "Save this filter", about, "Save", self._save_filter))

    @property
    def _base(self) -> Filter:
        if self.picked and self.name == PICKED:
            return self.picked.chosen
        return queue_list_lists.PRESETS.get(self.name, Filter())

    @property
    def _saved_as(self) -> str | None:
        state = self.state
        return next((name for name, saved in self._saved.items() if saved == state), None)

    def _save_filter(self, name: str) -> None:
        if not 0 < len(name) <= _LONGEST_NAME:
            raise ReviewError(f"Give it a name of up to {_LONGEST_NAME} characters.")
        if name in self._saved and name != self._saved_as:
            raise ReviewError("You have a filter of that name. Forget it, or choose another name.")
        others = {its: state for its, state in self._saved.items() if state != self.state}
        self._store(others | {name: self.state}, f"Saved the filter “{name}”")

    def _forget_filter(self) -> None:
        name = self._saved_as
        others = {its: state for its, state in self._saved.items() if its != name}
        self._store(others, f"Forgot the filter “{name}”")

    def _store(self, saved: dict[str, State], news: str) -> None:
        batch_bookmarks.remember(
            self._context.database, self._context.session.reviewer, "filters", saved
        )
        self.load_saved()
        self._context.say(news)
        self.left.emit()

    def _offer_lists(self) -> None:
        titles = self._titles | ({PICKED: self.picked.title} if self.picked else {})
        usual = [(title, (name, None)) for name, title in titles.items()]
        self.which.offer([*usual, *((f"★ {name}", (None, name)) for name in self.saved_names)])
        self._describe()

    def _choose(self) -> None:
        name, saved = self.which.value
        self.go_to(self._saved[saved] if saved else {"list": name})

    def _clear_filters(self) -> None:
        self.show_list(self.name)

    def _show_filters(self, wanted: bool) -> None:
        self.filters.setVisible(wanted)
        if wanted:
            self.filters.enter()
        else:
            self.left.emit()

    def _narrow(self) -> None:
        if self.name == BATCH and self.is_narrowed:
            self.name = ALL
        self._describe()
        self.changed.emit()

    def _finish_typing(self) -> None:
        if self.typing.isActive():
            self._narrow()
        self.left.emit()

    def _describe(self) -> None:
        saved, is_picked = self._saved_as, self.name == PICKED
        self.which.value = (None, saved) if saved else (self.name, None)
        self.minutes.setVisible(self.name == BATCH and not self._context.in_pack)
        self.search.setPlaceholderText(f"Search{' these turns' * is_picked}  {key_of('search')}")
        active = self.filters.in_force
        self._opener.setText(f"Filters ({active})" if active else "Filters")
        self._back.setVisible(is_picked)
        self._save.setVisible(self.is_narrowed and not (saved or is_picked))
        self._forget.setVisible(bool(saved))
        self._clear.setVisible(self.is_narrowed)
