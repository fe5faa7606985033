"""Editing the codebook. Nothing is stored until Save, which makes one new version."""

from dataclasses import replace

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFormLayout,
    QLineEdit,
    QListWidget,
    QPlainTextEdit,
    QWidget,
)

from affreview.errors import ReviewError
from affreview.records import SEVERITIES
from affreview.widgets.action_table import DIGITS
from affreview.widgets.controls import Choice, button, column, label, row
from affreview.widgets.dialogs import Form
from affreview.workspace.codebook import INTERPRETATION, UNGROUPED, Tag, new_tag, title
from affreview.workspace.session import ReviewSession


class CodebookEditor(Form):
    def __init__(self, parent: QWidget, session: ReviewSession) -> None:
        super().__init__(parent, f"Codebook: your tags (version {session.codebook.version})")
        self._session = session
        self._draft = session.codebook
        self._listed: list[Tag] = []
        self._tag = self._draft.get(self._draft.tags[0].id)

        self._list = QListWidget()
        self._list.setAccessibleName("Tags")
        self._list.setFixedWidth(290)
        self._name = QLineEdit()
        self._group = QComboBox(editable=True)
        self._group.addItems(list(dict.fromkeys(tag.group for tag in self._draft.tags)))
        self._is_misread = QCheckBox("&Counts as a misread, and so raises the misread rate")
        self._test, self._example, self._fix = (
            QPlainTextEdit(tabChangesFocus=True) for _ in range(3)
        )
        self._severity = Choice("Severity", ((f"{n} {name}", n) for n, name in SEVERITIES.items()))
        self._digit = Choice("Key", [("None", None), *((str(d), d) for d in DIGITS)])
        self._retired = QCheckBox("&Retired: no longer offered, but its findings are kept")
        self._into = Choice("Merge into")

        form = QFormLayout()
        form.addRow("&Name", self._name)
        form.addRow("&Group", self._group)
        form.addRow("", self._is_misread)
        form.addRow("Applies &when", self._test)
        form.addRow("&Example", self._example)
        form.addRow("Suggested &fix", self._fix)
        form.addRow("&Usual severity", self._severity)
        form.addRow("&Key", self._digit)
        form.addRow("", self._retired)
        merge = row(self._into, button("&Merge", self._merge))
        merge.setStretchFactor(self._into, 1)
        form.addRow(merge_label := label("Merge &into"), merge)
        merge_label.setBuddy(self._into)
        form.addRow("", label("Earlier findings follow a tag that is renamed or merged.", "muted"))
        self.lay_out(row(column(self._list, button("&Add a tag", self._add)), form, spacing=16))
        self.resize(900, 600)

        self._group.currentTextChanged.connect(
            lambda group: self._is_misread.setChecked(group.strip() == INTERPRETATION)
        )
        self._is_misread.clicked.connect(
            lambda ticked: self._group.setCurrentText(INTERPRETATION if ticked else UNGROUPED)
        )
        self._list.currentRowChanged.connect(self._select)
        self._show(self._tag.id)
        self._list.setFocus()

    def submit(self) -> None:
        self._take_edits()
        if self._draft != self._session.codebook:
            self._session.save_codebook(self._draft)

    def _take_edits(self) -> None:
        edited = replace(
            self._tag,
            name=self._name.text(),
            group=self._group.currentText().strip() or self._tag.group,
            test=self._test.toPlainText().strip(),
            example=self._example.toPlainText().strip(),
            fix=self._fix.toPlainText().strip(),
            severity=self._severity.value,
            digit=self._digit.value,
            retired=self._retired.isChecked(),
        )
        self._draft = self._draft.with_tag(edited)

    def _edits_taken(self) -> bool:
        try:
            self._take_edits()
        except ReviewError as error:
            self.problem.setText(str(error))
            return False
        self.problem.clear()
        return True

    def _select(self, index: int) -> None:
        if self._edits_taken():
            self._show(self._listed[index].id)
        else:
            with QSignalBlocker(self._list):
                self._list.setCurrentRow(self._listed.index(self._tag))

    def _add(self) -> None:
        if self._edits_taken():
            tag = new_tag(self._draft)
            self._draft = self._draft.with_tag(tag)
            self._show(tag.id)
            self._name.setFocus()
            self._name.selectAll()

    def _merge(self) -> None:
        if self._into.value is None:
            self.problem.setText("Choose the tag to merge into first.")
        elif self._edits_taken():
            self._draft = self._draft.merged(self._tag.id, self._into.value)
            self._show(self._into.value)

    def _show(self, tag_id: str) -> None:
        tag = self._tag = self._draft.get(tag_id)
        self._listed = [each for each in self._draft.tags if not each.merged_into]
        with QSignalBlocker(self._list):
            while self._list.count() > len(self._listed):
                self._list.takeItem(0)
            self._list.addItems([""] * (len(self._listed) - self._list.count()))
            for index, each in enumerate(self._listed):
                note = "  (retired)" if each.retired else f"  [{each.digit}]" if each.digit else ""
                self._list.item(index).setText(title(each) + note)
            self._list.setCurrentRow(self._listed.index(tag))
        self._name.setText(title(tag))
        self._group.setCurrentText(tag.group)
        self._is_misread.setChecked(tag.group == INTERPRETATION)
        self._test.setPlainText(tag.test)
        self._example.setPlainText(tag.example)
        self._fix.setPlainText(tag.fix)
        self._severity.value = tag.severity
        self._digit.value = tag.digit
        self._retired.setChecked(tag.retired)
        others = ((title(other), other.id) for other in self._draft.in_use if other.id != tag.id)
        self._into.offer([("Choose a tag", None), *others])
        self._into.value = None
