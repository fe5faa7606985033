"""The controls that narrow a list."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date
from typing import Any

from PySide6.QtCore import QDate, QSignalBlocker, Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QDateEdit, QFormLayout, QWidget

from affreview.emotions import EMOTIONS
from affreview.records import Flag, Verdict
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.controls import Choice
from affreview.widgets.jobs_background import Background
from affreview.workspace import inventory
from affreview.workspace.codebook import Codebook, title
from affreview.workspace.filters import Filter

_ANY = ("Any", None)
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
        self.flag = Choice("Flag", [_ANY, *flags, ("Not screened", _UNSCREENED)])
        self.emotion = Choice("Emotion", [_ANY, *((e.capitalize(), e) for e in EMOTIONS)])
        self.tag = Choice("Tag", [_ANY])
        self.verdict = Choice("Verdict", [_ANY, ("Unread", _UNREAD), *verdicts])
        self.since, self.until = _Day("From"), _Day("Until")
        self.field = Choice("Metadata field", [_ANY])
        self.value = QComboBox(editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert)
        self.value.setSizeAdjustPolicy(self.field.sizeAdjustPolicy())
        self.value.setAccessibleName("Metadata value")
        self.value.setEnabled(False)

        form = QFormLayout(self)
        form.setContentsMargins(0, 0, 0, 0)
        form.setVerticalSpacing(4)
        for name, choice in (
            ("Flag", self.flag),
            ("Emotion", self.emotion),
            ("Tag", self.tag),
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

    @property
    def filter(self) -> Filter:
        flag, verdict = self.flag.value, self.verdict.value
        field, value = self.field.value, self._value
        return Filter(
            flag=flag if isinstance(flag, Flag) else None,
            unscreened=flag == _UNSCREENED,
            emotion=self.emotion.value,
            tag=self.tag.value,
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


_CHOICES = ("flag", "emotion", "tag", "verdict", "field")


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
