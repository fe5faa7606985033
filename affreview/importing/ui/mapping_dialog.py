"""Choosing which field of a log holds what, beside a preview of how the log is then read."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QFrame,
    QLineEdit,
    QScrollArea,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from affreview.errors import AffreviewError
from affreview.importing import saved_mappings
from affreview.importing.logs.inspection import Inspection
from affreview.importing.logs.mapping import Mapping, MappingError
from affreview.importing.logs.reader import Preview, preview
from affreview.importing.saved_mappings import Start
from affreview.importing.ui.report import DATE_ORDERS
from affreview.masking.masker import Masker
from affreview.records import LoggedConversation
from affreview.widgets.controls import (
    STRETCH,
    Choice,
    Line,
    button,
    column,
    label,
    panel,
    plain_table,
    row,
    tick_box,
)
from affreview.widgets.dialogs import Form
from affreview.widgets.jobs import Background
from affreview.widgets.theme import ROLE_NAMES
from affreview.wording import listed_files

CONVERSATIONS_SHOWN = 10
_MESSAGES_SHOWN = 30  # of each


def preview_table() -> QTreeWidget:
    return plain_table("Preview", {"Speaker": 120, "Time (UTC)": 140, "Text": 200})


def show_conversations(
    table: QTreeWidget, conversations: Sequence[LoggedConversation], masker: Masker
) -> None:
    table.clear()
    for conversation in conversations:
        name = conversation.source_id and masker.pseudonym(conversation.source_id)
        name = " ".join((name or "without an id")[:100].split())
        heading = QTreeWidgetItem(table, [f"Conversation {name}"])
        heading.setFirstColumnSpanned(True)
        font = heading.font(0)
        font.setBold(True)
        heading.setFont(0, font)
        for message in conversation.messages[:_MESSAGES_SHOWN]:
            time = f"{message.time:%d %b %Y %H:%M}" if message.time else ""
            text = " ".join(masker.text(message.text[:400])[:300].split())
            QTreeWidgetItem(table, [ROLE_NAMES[message.role], time, text])


class DoubtDialog(QDialog):
    """`shown` is the preview of the first of the files."""

    def __init__(
        self,
        parent: QWidget,
        paths: Sequence[Path],
        shown: Preview,
        masker: Masker,
        *,
        import_as_shown: Callable[[], object],
        choose_fields: Callable[[], object],
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Is this read correctly?")
        title = Line("title")
        title.setText(listed_files(paths))
        self.preview = preview_table()
        show_conversations(self.preview, shown.conversations, masker)
        cause = shown.doubt.cause if shown.doubt else "Some later conversations look wrong."
        self.doubt = label(f"{cause} Nothing has been imported from it yet.", "problem", wrap=True)

        def answer(then: Callable[[], object]) -> None:
            self.accept()
            then()

        choose = button("Choose the &fields…", lambda: answer(choose_fields))
        as_shown = button("&Import as shown", lambda: answer(import_as_shown))
        buttons = row(as_shown, STRETCH, choose, button("Cancel", self.reject))
        self.setLayout(column(title, self.doubt, self.preview, buttons, margin=16, spacing=10))
        self.resize(860, 520)
        choose.setDefault(True)
        choose.setFocus()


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


_NOTICES_SHOWN = 2


class MappingDialog(Form):
    def __init__(
        self,
        parent: QWidget,
        start: Start,
        background: Background,
        masker: Masker,
        then: Callable[[Mapping], object],
    ) -> None:
        super().__init__(parent, "Choose the fields", "Import")
        self._start, self._background, self._then = start, background, then
        self._masker = masker
        self._obstacle: str | None = None  # to importing, as the latest preview found
        self._import_is_due = False  # asked for before the preview had come
        self._is_previewing = False
        self._is_doubtful = False

        title = Line("title")
        title.setText(start.path.name)
        self.form = FieldForm(start.inspection, start.mapping, masker)
        self.form.setFixedWidth(430)
        self.preview = preview_table()
        self._notices = label(kind="muted", wrap=True)
        heading = label("How the first records are read", "heading")

        self.remember = tick_box("&Remember for files like this one, as", ticked=True)
        self.name = QLineEdit(start.name)
        self.name.setAccessibleName("The mapping's name")
        self.name.setFixedWidth(220)
        self.remember.toggled.connect(self.name.setEnabled)
        self._forget_button = button("For&get the saved mapping", self._forget)
        if start.is_saved:
            self.buttons.addButton(self._forget_button, QDialogButtonBox.ButtonRole.ResetRole)

        halves = row(self.form, column(heading, self.preview, self._notices), spacing=18)
        about = label("Say which field holds what. The choices start as guesses.", "muted")
        self.lay_out(
            column(title, about, spacing=2), halves, row(self.remember, self.name, STRETCH)
        )
        self.resize(1120, 650)
        self.form.changed.connect(self._read_again)
        self.finished.connect(lambda: background.forget(self))
        self.form.shape.setFocus()
        self._read_again()

    def accept(self) -> None:
        self._import_is_due = self._is_previewing
        if not self._import_is_due:
            super().accept()

    def submit(self) -> None:
        if self._obstacle:
            raise MappingError(self._obstacle)
        mapping = replace(self.form.mapping(), accepted=self._is_doubtful)
        if self.remember.isChecked():
            saved_mappings.save(self.name.text(), self._start.inspection.layout, mapping)
        self.hide()
        self._then(mapping)

    def _read_again(self) -> None:
        self._import_is_due = False
        try:
            mapping, path = self.form.mapping(), self._start.path
        except MappingError as error:
            self._background.forget(self)
            self._show(Preview(problem=str(error)))
        else:
            self._is_previewing = True
            self._background.run(
                lambda: preview(path, mapping, most=CONVERSATIONS_SHOWN), self._show, key=self
            )

    def _show(self, shown: Preview) -> None:
        self._is_previewing = False
        self._obstacle = shown.problem
        if shown.needs_date_order:
            self._obstacle = "The dates could be read in two ways. Say what 01/02 means."
        self._is_doubtful = shown.doubt is not None
        self.problem.setText(self._obstacle or (shown.doubt.cause if shown.doubt else ""))
        reasons = {("Skipped: " if n.skipped else "") + n.reason: None for n in shown.notices}
        self._notices.setText("\n".join(list(reasons)[:_NOTICES_SHOWN]))
        self._notices.setVisible(bool(reasons))
        show_conversations(self.preview, shown.conversations, self._masker)
        if self._import_is_due and not shown.doubt:  # which has to be seen first
            self.accept()

    def _forget(self) -> None:
        try:
            saved_mappings.forget(self._start.name)
        except AffreviewError as error:
            self.problem.setText(str(error))
        else:
            self._forget_button.setText("Forgotten")
            self._forget_button.setEnabled(False)
            self.remember.setChecked(False)
