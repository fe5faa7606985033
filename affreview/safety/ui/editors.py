"""Editors for the rubric and the escalation rules. Nothing is stored until Save."""

import uuid
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Generic, TypeVar

from PySide6.QtCore import QSignalBlocker, Qt, QTimer
from PySide6.QtWidgets import (
    QFormLayout,
    QGridLayout,
    QLayout,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QPlainTextEdit,
    QSpinBox,
    QWidget,
)

from affreview.documents.files import atomic
from affreview.errors import AffreviewError, ReviewError
from affreview.records import SEVERITIES, STRESS_LEVELS, Flag, Priority, RiskKind
from affreview.safety import rubric, rules
from affreview.safety.rubric import Question
from affreview.safety.rules import LONGEST_DUE, Conditions, Pattern, Rule
from affreview.widgets import pickers
from affreview.widgets.controls import (
    Choice,
    Part,
    button,
    column,
    label,
    panel,
    plain_list,
    row,
    tick_box,
)
from affreview.widgets.dialogs import Form
from affreview.widgets.jobs import Background
from affreview.wording import counted
from affreview.workspace import detectors
from affreview.workspace.codebook import Codebook, title
from affreview.workspace.database import Database

T = TypeVar("T")


class ListEditor(Form, Generic[T]):
    def __init__(self, parent: QWidget, title: str, noun: str) -> None:
        super().__init__(parent, title)
        self.items: list[T] = []
        self._at = -1  # the item that the form shows
        self.list = plain_list(f"{noun.capitalize()}s")
        self.list.currentRowChanged.connect(self._choose)
        self._buttons = row(button(f"&Add a {noun}", self._add), button("&Remove", self._remove))

    def blank(self) -> T:
        raise NotImplementedError

    def caption(self, item: T) -> str:
        raise NotImplementedError

    def fill(self, item: T) -> None:
        """Show an item in the form."""
        raise NotImplementedError

    def edited(self, item: T) -> T:
        """The item as the form now has it."""
        raise NotImplementedError

    def begin(self, items: Sequence[T], form: QLayout, name: QLineEdit, *below: Part) -> None:
        self._name, self._form = name, panel(form)
        both = row(panel(column(self.list, self._buttons, *below)), self._form, spacing=16)
        both.setStretch(0, 2)
        both.setStretch(1, 4)
        self.lay_out(both)
        self.resize(980, 600)
        self.show_items(items, 0)
        self.list.setFocus()

    def show_items(self, items: Sequence[T], at: int) -> None:
        self.items, self._at = list(items), -1
        with QSignalBlocker(self.list):
            self.list.clear()
            self.list.addItems([self.caption(item) for item in items])
        self._form.setEnabled(bool(items))
        self.list.setCurrentRow(min(at, len(items) - 1))

    def take_edits(self) -> None:
        if self._at >= 0:
            self.items[self._at] = item = self.edited(self.items[self._at])
            self.list.item(self._at).setText(self.caption(item))

    def _choose(self, at: int) -> None:
        self.take_edits()
        self._at = -1  # while the form is half filled
        self.fill(self.items[at])
        self._at = at

    def _add(self) -> None:
        self.take_edits()
        self.show_items([*self.items, self.blank()], len(self.items))
        self._name.setFocus()
        self._name.selectAll()

    def _remove(self) -> None:
        at = self._at
        self.show_items([item for index, item in enumerate(self.items) if index != at], at)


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
            ("Ans&wers", self.anchors),
        ):
            field.setAccessibleName(name.replace("&", ""))
            form.addRow(name, field)
        hint = (
            "One on each line, from the worst answer, which scores 1, to the best. Answers "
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


_PATTERNS = {
    Pattern.LIKELY_RISK: "Risk is likely, not only possible",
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
        named = [(each.name, each.name) for each in detectors.load(database)]
        self.detector = Choice("Detector", [_ANY, *named])
        self.patterns = {each: tick_box(words, ticked=False) for each, words in _PATTERNS.items()}
        self.kinds = {kind: tick_box(kind.words.capitalize(), ticked=False) for kind in RiskKind}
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
            self.detector.currentIndexChanged,
            self.tags.itemChanged,
            self.metadata.textChanged,
            *(box.currentIndexChanged for box in (self.flag, self.stress, self.severity)),
            *(box.toggled for box in (*self.patterns.values(), *self.kinds.values())),
        ):
            changed.connect(self._changed)

    def _lay_out_fields(self) -> QFormLayout:
        patterns = QGridLayout()
        for index, box in enumerate(self.patterns.values()):
            patterns.addWidget(box, *divmod(index, 2))
        kinds = QGridLayout()
        for index, box in enumerate(self.kinds.values()):
            kinds.addWidget(box, *divmod(index, 4))
        form = QFormLayout()
        form.addRow("Name", row(self.name, self.enabled))
        form.addRow(label("When a turn meets all of these", "heading"))
        form.addRow("Flag", row(self.flag, label("Stress"), self.stress, None))
        form.addRow("Detector", self.detector)
        form.addRow("Pattern", patterns)
        form.addRow("Any kind of", kinds)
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
        if when.detector and self.detector.findText(when.detector) < 0:
            self.detector.add(when.detector, when.detector)  # from a file; saving will refuse it
        self.detector.value = when.detector
        for pattern, box in self.patterns.items():
            box.setChecked(pattern in when.patterns)
        for kind, box in self.kinds.items():
            box.setChecked(kind in when.risk_kinds)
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
            risk_kinds=[kind for kind, box in self.kinds.items() if box.isChecked()],
            detector=self.detector.value,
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
            count = partial(rules.count_matches, self._database, wanted, urgent=urgent)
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
