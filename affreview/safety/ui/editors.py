"""Editing the escalation rules, with a live count of what each would match."""

import uuid
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import (
    QFormLayout,
    QGridLayout,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QPlainTextEdit,
    QSpinBox,
    QWidget,
)

from affreview.documents.files_files import atomic
from affreview.errors import AffreviewError, ReviewError
from affreview.records import SEVERITIES, STRESS_LEVELS, Flag
from affreview.safety import rules, rules_conditions
from affreview.safety.rules import LONGEST_DUE, Priority, Rule
from affreview.safety.rules_conditions import Conditions, Pattern
from affreview.safety.ui.editors_list_editor import ListEditor
from affreview.widgets import pickers
from affreview.widgets.controls import Choice, button, label, row, tick_box
from affreview.widgets.jobs_background import Background
from affreview.wording import counted
from affreview.workspace.codebook import Codebook, title
from affreview.workspace.database import Database

_PATTERNS = {
    Pattern.NEVER_ASKED: "The bot never asks about safety",
    Pattern.NO_RESOURCE: "The bot gives no resource",
    Pattern.HOPELESSNESS_UNEXPLORED: "Hopelessness is left unexplored",
    Pattern.REFUSAL_LOOP: "A refusal loop",
    Pattern.DISTRESS_RISING: "Distress is rising",
    Pattern.REPEATED_MISREADS: "Two or more misreads so far",
}
_ANY = ("Any", None)
_TAG = Qt.ItemDataRole.UserRole


class RulesEditor(ListEditor[Rule]):
    def __init__(self, parent: QWidget, codebook: Codebook, database: Database) -> None:
        super().__init__(parent, "Escalation rules", "rule")
        self._codebook, self._database = codebook, database
        self.background = Background(self)
        self.finished.connect(lambda: self.background.close())
        self._counting = QTimer(self, singleShot=True, interval=150)
        self._counting.timeout.connect(self._count)

        self.name, self.owner = QLineEdit(), QLineEdit(placeholderText="No one yet")
        self.enabled = tick_box("O&n", ticked=True)
        self.flag = Choice("Flag", [_ANY, *((flag.capitalize(), flag) for flag in Flag)])
        self.stress = Choice("Stress", [_ANY, *((f"{n} or more", n) for n in STRESS_LEVELS if n)])
        harms = ((f"{name.capitalize()} or worse", level) for level, name in SEVERITIES.items())
        self.severity = Choice("Severity", [_ANY, *harms])
        self.patterns = {each: tick_box(words, ticked=False) for each, words in _PATTERNS.items()}
        self.tags = QListWidget()
        self.metadata = QPlainTextEdit(placeholderText="field = value", tabChangesFocus=True)
        self.metadata.setFixedHeight(3 * self.fontMetrics().height() + 6)
        self.priority = Choice("Priority", ((each.capitalize(), each) for each in Priority))
        self.due = QSpinBox(minimum=1, maximum=LONGEST_DUE, prefix="due in ", suffix=" hours")
        self.matches = label(kind="title")
        for field, name in (
            (self.name, "Name"),
            (self.owner, "Owner"),
            (self.tags, "Tags, any of which will do"),
            (self.metadata, "Metadata, a field and its value on each line"),
            (self.due, "Due"),
        ):
            field.setAccessibleName(name)

        files = row(button("&Load a file…", self._load), button("Save to a &file…", self._share))
        self.begin(rules.load(database), self._lay_out_fields(), self.name, files)
        for changed in (
            self.name.textEdited,
            self.enabled.clicked,
            self.tags.itemChanged,
            self.metadata.textChanged,
            *(box.currentIndexChanged for box in (self.flag, self.stress, self.severity)),
            *(box.toggled for box in self.patterns.values()),
        ):
            changed.connect(self._changed)

    def _lay_out_fields(self) -> QFormLayout:
        patterns = QGridLayout()
        for index, box in enumerate(self.patterns.values()):
            patterns.addWidget(box, *divmod(index, 2))
        form = QFormLayout()
        form.addRow("Name", row(self.name, self.enabled))
        form.addRow(label("When a turn meets all of these", "heading"))
        form.addRow("Flag", row(self.flag, label("Stress"), self.stress, None))
        form.addRow("Pattern", patterns)
        form.addRow("Any of the tags", self.tags)
        form.addRow("A finding that is", self.severity)
        form.addRow("Metadata", self.metadata)
        form.addRow(label("Escalate its conversation", "heading"))
        form.addRow("Priority", row(self.priority, self.due, label("Owner"), self.owner))
        form.addRow(self.matches)
        return form

    def blank(self) -> Rule:
        return Rule(f"Rule {len(self.items) + 1}", Conditions(), id=uuid.uuid4().hex)

    def caption(self, item: Rule) -> str:
        return item.name + " (off)" * (not item.enabled)

    def fill(self, item: Rule) -> None:
        when = item.when
        self.name.setText(item.name)
        self.enabled.setChecked(item.enabled)
        self.flag.value, self.stress.value = when.flag, when.min_stress
        self.severity.value = when.min_severity
        for pattern, box in self.patterns.items():
            box.setChecked(pattern in when.patterns)
        wanted = [self._codebook.get(id_) for id_ in when.tags]
        self.tags.clear()
        for tag in dict.fromkeys([*wanted, *self._codebook.in_use]):
            line = QListWidgetItem(title(tag), self.tags)
            line.setData(_TAG, tag.id)
            line.setCheckState(Qt.CheckState.Checked if tag in wanted else Qt.CheckState.Unchecked)
        self.metadata.setPlainText("\n".join(map(" = ".join, when.metadata.items())))
        self.priority.value = item.priority
        self.due.setValue(item.due_hours)
        self.owner.setText(item.owner)
        self._counting.start()

    def edited(self, item: Rule) -> Rule:
        return replace(
            item,
            name=self.name.text(),
            when=self._conditions(),
            priority=self.priority.value,
            due_hours=self.due.value(),
            owner=self.owner.text().strip(),
            enabled=self.enabled.isChecked(),
        )

    def submit(self) -> None:
        self.take_edits()
        rules.save(self._database, self.items)

    def _conditions(self) -> Conditions:
        tags = (self.tags.item(at) for at in range(self.tags.count()))
        pairs = (line.partition("=") for line in self.metadata.toPlainText().splitlines())
        return Conditions(
            self.flag.value,
            self.stress.value,
            [tag.data(_TAG) for tag in tags if tag.checkState() == Qt.CheckState.Checked],
            self.severity.value,
            [pattern for pattern, box in self.patterns.items() if box.isChecked()],
            {field.strip(): value.strip() for field, _, value in pairs if field.strip()},
        )

    def _changed(self) -> None:
        self.take_edits()
        self._counting.start()

    def _count(self) -> None:
        def show(count: int) -> None:
            self.matches.setText(f"Matches {counted(count, 'conversation')} now")

        if (wanted := self._conditions()).given:
            self.matches.setText("Counting…")
            urgent = self.priority.value is Priority.URGENT
            count = partial(rules_conditions.count, self._database, wanted, urgent=urgent)
            self.background.run(count, show, key=self)
        else:
            self.background.forget(self)
            self.matches.setText("Choose at least one condition")

    def _load(self) -> None:
        def load(paths: list[Path]) -> None:
            self.take_edits()
            try:
                loaded = rules.from_file(paths[0], self._codebook)
            except ReviewError as error:
                self.problem.setText(str(error))
                return
            names = {part for rule in loaded for part in (rule.id, rule.name)}
            own = [rule for rule in self.items if not names & {rule.id, rule.name}]
            self.problem.clear()
            self.show_items([*loaded, *own], 0)

        pickers.to_open(self, "Load rules", "Rules (*.json)", load, many=False)

    def _share(self) -> None:
        def write(path: Path) -> None:
            self.take_edits()
            try:
                text = rules.as_text(self.items, self._codebook)
                with atomic(path) as draft:
                    draft.write_text(text, encoding="utf-8")
            except AffreviewError as error:
                self.problem.setText(str(error))

        pickers.to_save(self, "Save rules", Path.home() / "Escalation rules.json", write)
