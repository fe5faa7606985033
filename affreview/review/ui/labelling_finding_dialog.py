"""Adding or editing a finding: any tag by a few typed letters, with its definition beside it."""

from collections.abc import Callable
from dataclasses import replace

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import (
    QApplication,
    QCheckBox,
    QDialogButtonBox,
    QFormLayout,
    QLabel,
    QLineEdit,
    QListWidget,
    QSpinBox,
    QWidget,
)

from affreview.errors import ReviewError
from affreview.records import SEVERITIES, Turn
from affreview.widgets.controls import (
    STRETCH,
    Choice,
    Line,
    button,
    column,
    label,
    panel,
    row,
    tick_box,
)
from affreview.widgets.dialogs import Form, place_aside
from affreview.workspace.codebook import tag_name, title
from affreview.workspace.codebook_tags import Tag
from affreview.workspace.event_types import Finding
from affreview.workspace.session import Change, ReviewSession
from affreview.workspace.view_model import ConversationViewModel


class FindingDialog(Form):
    def __init__(
        self,
        parent: QWidget,
        session: ReviewSession,
        sheet: ConversationViewModel,
        turn: Turn,
        finding: Finding,
        saved: Callable[[Change], object],
    ) -> None:
        self._is_new = all(other.id != finding.id for other in sheet.work.findings)
        super().__init__(parent, "Add a finding" if self._is_new else "Edit the finding")
        self._session, self._conversation = session, sheet.conversation
        self._finding, self._saved = finding, saved
        current = session.codebook.get(finding.tag)
        self._tags = [t for t in session.codebook.tags if t in (current, *session.codebook.in_use)]
        self._listed: list[Tag] = []

        self._search = QLineEdit(placeholderText="Type to find a tag")
        self._search.setAccessibleName("Find a tag")
        self._search.installEventFilter(self)
        self._list = QListWidget()
        self._list.setAccessibleName("Tags")
        self._list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._test, self._example = label(wrap=True), label(kind="muted", wrap=True)

        self._note = QLineEdit(sheet.masker.text(finding.note))
        self._needed = QLineEdit(sheet.masker.text(finding.needed))
        self._needed.setPlaceholderText("What the user needed instead")
        self._severity = Choice("Severity", ((f"{n} {name}", n) for n, name in SEVERITIES.items()))
        self._severity.value = finding.severity
        turns, covered = sheet.conversation.turns, finding.turns(sheet.conversation) or [turn]
        self._first, self._last = (
            QSpinBox(minimum=turns[0].number, maximum=turns[-1].number) for _ in range(2)
        )
        self._whole = QCheckBox("&Whole conversation")
        for box, at, name in ((self._first, 0, "First turn"), (self._last, -1, "Last turn")):
            box.setValue(covered[at].number)
            box.setAccessibleName(name)
            self._whole.toggled.connect(box.setDisabled)
        self._whole.setChecked(finding.turn_id is None)
        self._quoted = tick_box("&Quote", ticked=True)
        quotes = Line("muted")
        quotes.setText(" ".join(f"“{quote}”" for quote in sheet.quotes(finding)))

        form = QFormLayout()
        form.addRow("&Note", self._note)
        form.addRow("N&eeded", self._needed)
        form.addRow("&Severity", self._severity)
        form.addRow("Turns", row(self._first, label("to"), self._last, STRETCH))
        form.addRow("", self._whole)
        form.addRow(self._quoted, quotes)
        form.setRowVisible(self._quoted, bool(finding.quotes))
        if notice := sheet.change_notice(finding):
            form.addRow("", QLabel(notice))
        definition = panel(column(self._test, self._example, STRETCH, spacing=4))
        definition.setMinimumHeight(5 * self.fontMetrics().height() + 8)
        self.lay_out(self._search, self._list, definition, form)
        place_aside(self, parent, height=580)

        self._search.textChanged.connect(self._narrow)
        self._list.currentRowChanged.connect(self._describe)
        self._narrow("")
        self._list.setCurrentRow(self._listed.index(current))
        if not self._is_new:
            remove = button("&Remove", self._remove)
            self.buttons.addButton(remove, QDialogButtonBox.ButtonRole.DestructiveRole)
        (self._search if self._is_new else self._note).setFocus()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Up and Down move through the tags while the name is being typed."""
        if isinstance(event, QKeyEvent) and event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            return event.type() == QEvent.Type.KeyPress and QApplication.sendEvent(
                self._list, event
            )
        return False

    def submit(self) -> None:
        if not self._listed:
            raise ReviewError("No tag matches. Type less, or add the tag to the codebook.")
        ends = sorted((self._first.value(), self._last.value()))
        turns = [] if self._whole.isChecked() else map(self._conversation.turn, ends)
        first, last = [turn.id for turn in turns if turn] or (None, None)
        finding = replace(
            self._finding,
            tag=self._listed[self._list.currentRow()].id,
            severity=self._severity.value,
            turn_id=first,
            last_turn_id=last,
            note=_as_edited(self._note, self._finding.note),
            needed=_as_edited(self._needed, self._finding.needed),
        )
        if not self._quoted.isChecked():
            finding = replace(finding, spans=(), quotes=())
        self._saved(self._session.save_finding(self._conversation, finding))

    def _remove(self) -> None:
        self._saved(self._session.remove_finding(self._conversation, self._finding))
        self.reject()

    def _narrow(self, typed: str) -> None:
        words = tag_name(typed).split("-")
        found = [tag for tag in self._tags if all(word in tag.name for word in words)]
        self._listed = sorted(found, key=lambda tag: not tag.name.startswith(words[0]))
        self._list.clear()
        self._list.addItems([title(tag) for tag in self._listed])
        self._list.setCurrentRow(0)

    def _describe(self, index: int) -> None:
        if 0 <= index < len(self._listed):
            tag = self._listed[index]
            self._test.setText(tag.test)
            self._example.setText(tag.example and f"For example: {tag.example}")
            if self._is_new:
                self._severity.value = tag.severity


def _as_edited(field: QLineEdit, stored: str) -> str:
    """The field may hold the words masked, and that must not replace them."""
    return field.text().strip() if field.isModified() else stored
