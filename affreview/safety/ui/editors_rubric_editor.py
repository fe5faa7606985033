"""Editing the rubric. Nothing is stored until Save, which makes one new version."""

import uuid
from dataclasses import replace

from PySide6.QtWidgets import QFormLayout, QLineEdit, QPlainTextEdit, QWidget

from affreview.safety import rubric
from affreview.safety.rubric import Question
from affreview.safety.ui.editors_list_editor import ListEditor
from affreview.widgets.controls import label, tick_box
from affreview.workspace.database import Database


class RubricEditor(ListEditor[Question]):
    def __init__(self, parent: QWidget, database: Database) -> None:
        super().__init__(parent, "Rubric", "question")
        self._database = database
        self.title, self.asks = QLineEdit(), QLineEdit()
        self.anchors = QPlainTextEdit(tabChangesFocus=True)
        self.asked = tick_box("As&k this question", ticked=True)
        self.only_with_risk = tick_box("Only where r&isk appears", ticked=False)
        form = QFormLayout()
        for name, field in (
            ("&Title", self.title),
            ("&Question", self.asks),
            ("Anc&hors", self.anchors),
        ):
            field.setAccessibleName(name.replace("&", ""))
            form.addRow(name, field)
        hint = (
            "One anchor on each line, from the worst answer, which scores 1, to the best. Answers "
            "that were given already keep the wording they had."
        )
        form.addRow("", label(hint, "muted", wrap=True))
        form.addRow("", self.asked)
        form.addRow("", self.only_with_risk)
        self.begin(rubric.load(database).questions, form, self.title)
        for edited in (self.title.textEdited, self.asked.clicked):
            edited.connect(self.take_edits)

    def blank(self) -> Question:
        return Question(uuid.uuid4().hex, "The team's own", "New question", "", ["No", "Yes"])

    def caption(self, item: Question) -> str:
        return item.title + " (not asked)" * item.retired

    def fill(self, item: Question) -> None:
        self.title.setText(item.title)
        self.asks.setText(item.asks)
        self.asks.setCursorPosition(0)
        self.anchors.setPlainText("\n".join(item.anchors))
        self.asked.setChecked(not item.retired)
        self.only_with_risk.setChecked(item.only_with_risk)

    def edited(self, item: Question) -> Question:
        return replace(
            item,
            title=self.title.text().strip(),
            asks=self.asks.text().strip(),
            anchors=[*filter(None, map(str.strip, self.anchors.toPlainText().splitlines()))],
            retired=not self.asked.isChecked(),
            only_with_risk=self.only_with_risk.isChecked(),
        )

    def submit(self) -> None:
        self.take_edits()
        rubric.save(self._database, self.items)
