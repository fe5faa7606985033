"""The controls that narrow a list."""

from collections.abc import Sequence
from datetime import date
from typing import Any

from PySide6.QtCore import QDate, QSignalBlocker, Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QDateEdit, QFormLayout, QWidget

from affreview.emotions import EMOTIONS
from affreview.records import Flag, Verdict
from affreview.review.codebook import Codebook, title
from affreview.ui.background import Background
from affreview.ui.widgets import Choice, button
from affreview.workspace import listing
from affreview.workspace.database import Database
from affreview.workspace.filters import Filter

_ANY = ("Any", None)
_UNREAD, _UNSCREENED = "unread", "unscreened"


class FilterPanel(QWidget):
    changed = Signal()
    typed = Signal()  # a change that more are likely to follow

    def __init__(self, database: Database, background: Background) -> None:
        super().__init__()
        self._database, self._background = database, background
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
        form.addRow("", button("Clear filters", self._clear, "link"))
        self.field.activated.connect(self._choose_field)
        self.value.currentTextChanged.connect(self.typed)
        self.value.activated.connect(self.changed)

    @property
    def filter(self) -> Filter:
        flag, verdict = self.flag.value, self.verdict.value
        field, value = self.field.value, self.value.currentText()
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
        return {**choices, **days, "value": self.value.currentText()}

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
            self.value.setCurrentText(state.get("value", ""))

    def show_codebook(self, codebook: Codebook) -> None:
        chosen = self.tag.value and codebook.get(self.tag.value).id
        self.tag.offer([_ANY, *((title(t), t.id) for t in codebook.tags if not t.merged_into)])
        self.tag.value = chosen

    def find_fields(self) -> None:
        database = self._database
        self._background.run(
            lambda: listing.metadata_fields(database), self._offer_fields, key=self
        )

    def _offer_fields(self, fields: Sequence[str]) -> None:
        self.field.offer([_ANY, *((field, field) for field in fields)])

    def _choose_field(self) -> None:
        field, database = self.field.value, self._database
        self.value.clear()
        self.value.setEnabled(field is not None)
        if field is not None:
            self._background.run(
                lambda: listing.metadata_values(database, field), self._offer_values, key=self.value
            )

    def _offer_values(self, values: Sequence[str]) -> None:
        typed = self.value.currentText()
        with QSignalBlocker(self.value):
            self.value.addItems(["", *values])
            self.value.setCurrentText(typed)

    def _clear(self) -> None:
        self.state = {}
        self.changed.emit()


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
