"""The controls above the queue, which choose a list and filter it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import Any, NamedTuple

from PySide6.QtCore import QDate, QSignalBlocker, QTimer, Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDateEdit,
    QFormLayout,
    QLineEdit,
    QSpinBox,
    QWidget,
)

from affreview.emotions import EMOTIONS
from affreview.errors import ReviewError
from affreview.records import Among, Flag, Verdict
from affreview.review import batch
from affreview.review.ui import queue_list
from affreview.review.ui.queue_list import ALL, BATCH, PICKED
from affreview.widgets.action_table import key_of
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.controls import STRETCH, Choice, button, column, row, tooltip
from affreview.widgets.dialogs import Prompt, present
from affreview.widgets.jobs import Background
from affreview.workspace import detectors, inventory
from affreview.workspace.codebook import Codebook, title
from affreview.workspace.filters import Filter

_ANY = ("Any", None)
_ASSESSED = ("Confirmed risk", Among.CONFIRMED_RISK), ("Assessed as no risk", Among.NO_RISK)
_UNREAD, _UNSCREENED = "unread", "unscreened"


class FilterPanel(QWidget):
    changed = Signal()
    typed = Signal()  # a change that more are likely to follow

    def __init__(self, context: WorkspaceContext, background: Background) -> None:
        super().__init__()
        self._context, self._database, self._background = context, context.database, background
        self._stored: dict[str, str] = {}  # the values on offer, under what is shown for each
        self._masker = context.masker
        flags = [(flag.capitalize(), flag) for flag in Flag]
        verdicts = [(verdict.replace("-", " ").capitalize(), verdict) for verdict in Verdict]
        self.flag = Choice("Flag", [_ANY, *flags, *_ASSESSED, ("Not screened", _UNSCREENED)])
        self.emotion = Choice("Emotion", [_ANY, *((e.capitalize(), e) for e in EMOTIONS)])
        self.tag = Choice("Tag", [_ANY])
        self.detector = Choice("Detector", [_ANY])
        self.verdict = Choice("Verdict", [_ANY, ("Unread", _UNREAD), *verdicts])
        self.since, self.until = _Day("From"), _Day("Until")
        self.field = Choice("Metadata field", [_ANY])
        self.value = QComboBox(editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert)
        self.value.setSizeAdjustPolicy(self.field.sizeAdjustPolicy())
        self.value.setAccessibleName("Metadata value")
        self.value.setEnabled(False)

        form = self._form = QFormLayout(self)
        form.setContentsMargins(0, 0, 0, 0)
        form.setVerticalSpacing(4)
        for name, choice in (
            ("Flag", self.flag),
            ("Emotion", self.emotion),
            ("Tag", self.tag),
            ("Detector", self.detector),
            ("Verdict", self.verdict),
        ):
            form.addRow(name, choice)
            choice.activated.connect(self.changed)
        for day in (self.since, self.until):
            form.addRow(day.wanted, day)
            day.wanted.clicked.connect(self.changed)
            day.dateChanged.connect(self.typed)
        form.addRow("Metadata", self.field)
        form.addRow("Value", self.value)
        for by_scores in (self.flag, self.emotion):
            form.setRowVisible(by_scores, not context.in_pack)
        self.field.activated.connect(self._choose_field)
        self.value.currentTextChanged.connect(self.typed)
        self.value.activated.connect(self.changed)
        self.show_detectors()

    @property
    def filter(self) -> Filter:
        flag, verdict = self.flag.value, self.verdict.value
        field, value = self.field.value, self._value
        return Filter(
            flag=flag if isinstance(flag, Flag) else None,
            among=flag if isinstance(flag, Among) else None,
            unscreened=flag == _UNSCREENED,
            emotion=self.emotion.value,
            tag=self.tag.value,
            detector=self.detector.value,
            verdict=verdict if isinstance(verdict, Verdict) else None,
            unread=verdict == _UNREAD,
            since=self.since.day,
            until=self.until.day,
            metadata=((field, value),) if field is not None and value else (),
        )

    @property
    def in_force(self) -> int:
        """How many conditions are set."""
        return sum(bool(value) for name, value in self.state.items() if name != "field")

    @property
    def state(self) -> dict[str, Any]:
        """The controls as plain values, for a bookmark."""
        choices = {name: getattr(self, name).value for name in _CHOICES}
        days = {name: str(getattr(self, name).day or "") for name in ("since", "until")}
        return {**choices, **days, "value": self._value}

    @state.setter
    def state(self, state: dict[str, Any]) -> None:
        with QSignalBlocker(self):
            if field := state.get("field"):
                self._offer_fields([field])
            for name in _CHOICES:
                getattr(self, name).value = state.get(name)
            for name in ("since", "until"):
                day = state.get(name)
                getattr(self, name).day = date.fromisoformat(day) if day else None
            self.value.setEnabled(bool(field))
            self.value.clear()
            self._show_values([], state.get("value", ""))

    def leave_to(self, base: Filter) -> None:
        """Turn off the controls for whatever the list has settled."""
        self.flag.setEnabled(not (base.flag or base.unscreened))
        self.emotion.setEnabled(not base.emotion)
        self.tag.setEnabled(not base.tag)
        self.detector.setEnabled(not base.detector)
        self.verdict.setEnabled(not base.verdict)

    def show_value(self) -> None:
        """Show the values afresh, since masking may have been turned on or off."""
        if self._masker is not self._context.masker:
            self._offer_fields([self.field.value] if self.field.value else [])
            self._offer_values(list(self._stored.values()))

    def show_codebook(self, codebook: Codebook) -> None:
        chosen = self.tag.value and codebook.get(self.tag.value).id
        self.tag.offer([_ANY, *((title(t), t.id) for t in codebook.tags if not t.merged_into)])
        self.tag.value = chosen

    def show_detectors(self) -> None:
        names = [detector.name for detector in detectors.load(self._database)]
        self.detector.offer([_ANY, *((name, name) for name in names)])
        self._form.setRowVisible(self.detector, bool(names))

    def enter(self) -> None:
        database = self._database
        self._background.run(
            lambda: inventory.metadata_fields(database), self._offer_fields, key=self
        )
        choices = (getattr(self, name) for name in _CHOICES)
        next(
            choice for choice in choices if choice.isEnabled() and not choice.isHidden()
        ).setFocus()

    @property
    def _value(self) -> str:
        typed = self.value.currentText()
        return self._stored.get(typed, typed)

    def _offer_fields(self, fields: Sequence[str]) -> None:
        shown = self._context.masker.metadata(dict.fromkeys(fields))
        self.field.offer([_ANY, *zip(shown, fields, strict=True)])

    def _choose_field(self) -> None:
        field, database = self.field.value, self._database
        self.value.clear()
        self.value.setEnabled(field is not None)
        if field is not None:
            self._background.run(
                lambda: inventory.metadata_values(database, field),
                self._offer_values,
                key=self.value,
            )

    def _offer_values(self, values: Sequence[str]) -> None:
        self._show_values(values, self._value)

    def _show_values(self, values: Sequence[str], chosen: str) -> None:
        masker = self._masker = self._context.masker
        field = self.field.value or ""
        # Values that are masked alike are one line, which stands for the chosen one if it can.
        self._stored = {masker.field(field, value): value for value in ("", *values, chosen)}
        with QSignalBlocker(self.value):
            self.value.clear()
            self.value.addItems(list(self._stored))
            self.value.setCurrentText(masker.field(field, chosen))


_CHOICES = ("flag", "emotion", "tag", "detector", "verdict", "field")


class _Day(QDateEdit):
    """A date that counts only while the box beside it is ticked."""

    def __init__(self, name: str) -> None:
        super().__init__(QDate.currentDate())
        self.setCalendarPopup(True)
        self.setDisplayFormat("yyyy-MM-dd")
        self.setAccessibleName(name)
        self.setEnabled(False)
        self.wanted = QCheckBox(name)
        self.wanted.toggled.connect(self.setEnabled)

    @property
    def day(self) -> date | None:
        shown = self.date()
        return date(shown.year(), shown.month(), shown.day()) if self.wanted.isChecked() else None

    @day.setter
    def day(self, day: date | None) -> None:
        self.wanted.setChecked(day is not None)
        if day:
            self.setDate(QDate(day.year, day.month, day.day))


State = dict[str, Any]
"""The controls as plain values, for a bookmark or a saved filter."""

_LONGEST_NAME = 60
_SEARCH_HELP = (
    "Words, or a conversation's id. Begin with user: or bot: to search one side, and put | between "
    "phrases to find any of them, as in “bot: refund | money back”."
)


class PickedTurns(NamedTuple):
    """Turns that were chosen elsewhere, and the way back."""

    chosen: Filter
    title: str
    view: str
    before: State


class QueueControls(QWidget):
    changed = Signal()
    left = Signal()  # the reviewer has finished with the controls

    def __init__(self, context: WorkspaceContext, background: Background) -> None:
        super().__init__()
        self._context = context
        self._titles = queue_list.TITLES_IN_A_PACK if context.in_pack else queue_list.TITLES
        self._saved: dict[str, State] = {}
        self._applied: State = {}  # what the queue was last asked to list
        self.name = BATCH
        self.picked: PickedTurns | None = None

        self.which = Choice("List")
        self.minutes = QSpinBox(minimum=5, maximum=480, singleStep=5, suffix=" min")
        self.minutes.setValue(batch.DEFAULT_MINUTES)
        self.minutes.setKeyboardTracking(False)
        self.minutes.setAccessibleName("Time you have")
        self.minutes.setToolTip("The time you have. The batch is sized to your pace.")
        self.search = QLineEdit(clearButtonEnabled=True)
        self.search.setAccessibleName("Search")
        self.search.setToolTip(tooltip(_SEARCH_HELP))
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
        return queue_list.narrowed(self._base, own)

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
        self._applied = self.state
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
        self.picked = PickedTurns(chosen, title, view, self.lasting_state)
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
        self._saved = batch.recall_bookmark(self._context.database, reviewer, "filters") or {}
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
        return queue_list.PRESETS.get(self.name, Filter())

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
        batch.remember_bookmark(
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
        if self.state != self._applied:  # Qt also reports a field that has only lost the focus
            self._applied = self.state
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
