"""The choices that make up a mapping."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFormLayout, QFrame, QScrollArea, QWidget

from affreview.importing.logs.inspection_inspection import Inspection
from affreview.importing.logs.mapping import Mapping
from affreview.importing.ui.report import DATE_ORDERS
from affreview.masking.masker import Masker
from affreview.widgets.controls import STRETCH, Choice, Line, column, label, panel, row
from affreview.widgets.theme import ROLE_NAMES

_MESSAGE, _EXCHANGE = ("speaker", "text"), ("user_text", "reply_text")
_FIELDS = {
    "conversation": "&Conversation id",
    "speaker": "&Speaker",
    "text": "Te&xt",
    "user_text": "&User's text",
    "reply_text": "&Bot's reply",
    "time": "&Time",
}
# Parts of a mapping that the form has no place for. They stay while the choice they go with does.
_NOT_SHOWN = {
    "conversation": ("reply_conversation",),
    "speaker": ("participant", "participant_role", "rules"),
    "text": ("message_id",),
    "time": ("start",),
}
_AUTOMATIC = "automatic"
_ENTRY_LENGTH = 46  # characters that fit a closed list


class FieldForm(QWidget):
    changed = Signal()

    def __init__(self, inspection: Inspection, mapping: Mapping, masker: Masker) -> None:
        super().__init__()
        self._inspection, self._first = inspection, mapping
        self._roles = dict(mapping.roles)  # also of speakers that this file's opening lacks
        shapes = ("A speaker and a text", _MESSAGE), ("The user's text and the reply", _EXCHANGE)
        self.shape = Choice("Each entry has", shapes)
        self.shape.value = _EXCHANGE if mapping.user_text else _MESSAGE
        self._form = QFormLayout()
        self._form.addRow("&Each entry has", self.shape)

        paths = [
            (_entry(path, masker.field(path, examples[:1])), path)
            for path, examples in inspection.fields.items()
        ]
        self.fields: dict[str, Choice] = {}
        for name, title in _FIELDS.items():
            nothing = "Choose…" if name in (*_MESSAGE, *_EXCHANGE) else "None"
            chosen = getattr(mapping, name)
            joined = [(chosen, chosen)] if chosen and chosen not in inspection.values else []
            options = [(nothing, None), *joined, *paths]
            choice = self.fields[name] = Choice(title.replace("&", ""), options)
            choice.value = chosen
            self._form.addRow(title, choice)
        orders = [(text.replace("&", ""), order) for order, text in DATE_ORDERS.items()]
        self.date_order = Choice("Date order", [("Tell from the other dates", None), *orders])
        self.date_order.value = mapping.date_order
        self._form.addRow("01/02 &means", self.date_order)

        self.speakers: dict[str, Choice] = {}
        self._cast_heading = label("&Who is who", "heading")
        self._cast = QScrollArea(widgetResizable=True)
        self._cast.setFrameShape(QFrame.Shape.NoFrame)
        self._cast.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        layout = column(self._form, self._cast_heading, self._cast, spacing=10)
        layout.setStretchFactor(self._cast, 1)
        self.setLayout(layout)
        self._rearrange()

        self.fields["speaker"].currentIndexChanged.connect(self._roles.clear)
        for choice in (self.shape, self.fields["speaker"]):
            choice.currentIndexChanged.connect(self._rearrange)
        for choice in (self.shape, *self.fields.values(), self.date_order):
            choice.currentIndexChanged.connect(self.changed)

    def mapping(self) -> Mapping:
        """Raises MappingError where the choices do not make one."""
        paths = {n: self.fields[n].value for n in ("conversation", "time", *self.shape.value)}
        roles = self._roles if self.shape.value == _MESSAGE else {}
        first = self._first
        for chosen, dependents in _NOT_SHOWN.items():
            if paths.get(chosen) == getattr(first, chosen):
                paths |= {name: getattr(first, name) for name in dependents}
        return Mapping(**paths, roles=tuple(roles.items()), date_order=self.date_order.value)

    def _rearrange(self) -> None:
        for name in (*_MESSAGE, *_EXCHANGE):
            self._form.setRowVisible(self.fields[name], name in self.shape.value)
        field = self.fields["speaker"].value if self.shape.value == _MESSAGE else None
        if field and field == self._first.speaker:
            field = self._first.participant_role or field
        names = self._inspection.speakers(field) if field else []
        self.speakers = {name: self._role_choice(name) for name in names}
        lines = [row(_name_line(name), choice) for name, choice in self.speakers.items()]
        self._cast.setWidget(panel(column(*lines, STRETCH, spacing=4)))
        self._cast_heading.setVisible(bool(names))
        choices = list(self.speakers.values())
        for before, after in zip([self.date_order, *choices], choices, strict=False):
            self.setTabOrder(before, after)
        self._cast_heading.setBuddy(choices[0] if choices else self.date_order)

    def _role_choice(self, speaker: str) -> Choice:
        roles = [(text, role) for role, text in ROLE_NAMES.items()]
        choice = Choice(speaker, [("Automatic", _AUTOMATIC), *roles, ("Leave out", None)])
        choice.value = self._roles.get(speaker, _AUTOMATIC)
        choice.setFixedWidth(150)

        def chosen() -> None:
            self._roles[speaker] = choice.value
            if choice.value == _AUTOMATIC:
                del self._roles[speaker]
            self.changed.emit()

        choice.currentIndexChanged.connect(chosen)
        return choice


def _entry(path: str, examples: list[str]) -> str:
    """A field's whole path, and as much of an example as there is room for."""
    text = " · ".join([" ".join(path[:100].split()), *examples])
    room = max(_ENTRY_LENGTH, len(path) + 8)
    return text if len(text) <= room else f"{text[: room - 1]}…"


def _name_line(speaker: str) -> Line:
    line = Line()
    line.setText(speaker)
    return line
