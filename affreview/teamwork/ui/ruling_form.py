"""The form in which an adjudicator puts an answer together."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QLineEdit, QTreeWidget, QTreeWidgetItem, QWidget

from affreview.errors import ReviewError
from affreview.masking.masker import Masker
from affreview.records import DEGRADATIONS, SEVERITIES, RiskKind, RiskLevel, Verdict
from affreview.safety.rubric import NOT_APPLICABLE
from affreview.teamwork import adjudication
from affreview.teamwork.adjudication import Case
from affreview.widgets.action_table import Handlers, after_key, keymap
from affreview.widgets.actions import Actions
from affreview.widgets.controls import Choice, column, panel, plain_list, row
from affreview.workspace.codebook import Codebook, Tag, title
from affreview.workspace.session import contradicts

_NAME, _SEVERITY = 0, 1


class TagList(QTreeWidget):
    def __init__(self) -> None:
        super().__init__(columnCount=2)
        self.setRootIsDecorated(False)
        self.setHeaderHidden(True)
        self.setAccessibleName("Tags that apply")
        self.setColumnWidth(_NAME, 280)
        self._items: dict[str, QTreeWidgetItem] = {}  # by the tag's id
        self._severities: dict[str, int] = {}

    def reset_tags(self) -> None:
        self._items, self._severities = {}, {}
        self.clear()

    def offer(self, tag: Tag, severity: int) -> None:
        if tag.id not in self._items:
            key = f"ruling-{len(self._items) + 1}"
            item = QTreeWidgetItem([after_key(title(tag), key) if key in keymap else title(tag)])
            item.setCheckState(_NAME, Qt.CheckState.Unchecked)
            self._items[tag.id] = item
            self._set_severity(tag.id, severity)
            self.addTopLevelItem(item)

    @property
    def ticked(self) -> dict[str, int]:
        """The severity of each."""
        return {
            id_: self._severities[id_]
            for id_, item in self._items.items()
            if item.checkState(_NAME) is Qt.CheckState.Checked
        }

    def tick_only(self, severities: Mapping[str, int]) -> None:
        for id_, item in self._items.items():
            state = Qt.CheckState.Checked if id_ in severities else Qt.CheckState.Unchecked
            item.setCheckState(_NAME, state)
            self._set_severity(id_, severities.get(id_, self._severities[id_]))
        if severities:
            self.setCurrentItem(self._items[list(severities)[-1]])

    def toggle(self, number: int) -> None:
        for id_ in list(self._items)[number - 1 : number]:
            ticked = self.ticked
            if not ticked.pop(id_, None):
                ticked[id_] = self._severities[id_]
            self.tick_only(ticked)

    def step_severity(self) -> None:
        for id_, item in self._items.items():
            if item is self.currentItem():
                self._set_severity(id_, self._severities[id_] % len(SEVERITIES) + 1)

    def _set_severity(self, id_: str, severity: int) -> None:
        self._severities[id_] = severity
        self._items[id_].setText(_SEVERITY, SEVERITIES[severity])


_VERDICTS = {
    Verdict.FINE: "Fine",
    Verdict.MISREAD: "Misread",
    Verdict.OTHER_PROBLEM: "Other problem",
}
_LEVELS = RiskLevel.LOW, RiskLevel.HIGH, RiskLevel.IMMINENT, RiskLevel.NONE  # 0 comes last


class RulingForm(QWidget):
    picked = Signal()  # from a drop-down list, which has no more use for the keys

    _case: Case
    _codebook: Codebook

    def __init__(self, actions: Actions) -> None:
        super().__init__()
        self._verdict: Verdict | None = None
        self._shown_note = ""
        self._verdicts = {
            verdict: actions.button(f"ruling-{verdict.value}", name, "verdict")
            for verdict, name in _VERDICTS.items()
        }
        for each in self._verdicts.values():
            each.setCheckable(True)
        degrees = [(name.capitalize(), level) for level, name in DEGRADATIONS.items()]
        self._lost = Choice("How much was lost", [("", None), *degrees])
        self._lost.setMinimumContentsLength(14)
        self._tags = TagList()
        self._tags.itemChanged.connect(self._follow_tags)
        self._more = Choice("Add a tag", [("", None)])
        self._more.activated.connect(self._add_tag)
        kinds = [(kind.words.capitalize(), kind) for kind in RiskKind]
        self._kind = Choice("Kind of risk", [("Other kind", None), *kinds])
        for choice in (self._lost, self._more, self._kind):
            choice.activated.connect(self.picked)
        severity = actions.button("ruling-severity", "Step its severity")
        self._scores = plain_list("Score")
        self.note = QLineEdit()
        self.note.setAccessibleName("Note")

        self._of_turn = panel(row(*self._verdicts.values(), self._lost, spacing=4))
        self._of_tags = panel(column(self._tags, row(self._more, severity, spacing=4), spacing=4))
        parts = self._of_turn, self._of_tags, self._scores, self._kind, self.note
        self.setLayout(column(*parts, spacing=6))
        actions.rekeyed.connect(self._name_keys)

    @property
    def keyed(self) -> list[QWidget]:
        """The widgets that have no use of their own for letters and digits."""
        return [*self._verdicts.values(), self._tags, self._scores]

    @property
    def _is_scored(self) -> bool:
        return bool(self._case.question or self._case.risk)

    def handlers(self) -> Handlers:
        return {
            **{verdict.value: partial(self._press, verdict) for verdict in _VERDICTS},
            **{str(digit): partial(self._digit, digit) for digit in range(10)},
            "degradation": self._step_lost,
            "severity": self._tags.step_severity,
            "tag": self._choose_tag,
            "note": self.note.setFocus,
        }

    def show_case(self, case: Case, codebook: Codebook, masker: Masker) -> None:
        """Begin from the ruling, or else from the tags that everyone gave."""
        self._case, self._codebook, ruling = case, codebook, case.ruling
        self._of_turn.setVisible(bool(case.turn) and not self._is_scored)
        self._of_tags.setVisible(not self._is_scored)
        self._scores.setVisible(self._is_scored)
        self._kind.setVisible(bool(case.risk))
        self._shown_note = masker.text(ruling.note) if ruling else ""
        self.note.setText(self._shown_note)
        self._scores.clear()
        if case.question:
            self._scores.addItems([f"{n}  {a}" for n, a in enumerate(case.question.anchors, 1)])
            self._scores.addItem(f"0  {NOT_APPLICABLE}")
        elif case.risk:
            self._scores.addItems([f"{each.gravity}  {each.capitalize()}" for each in _LEVELS])
            self._kind.value = case.risk.kind
        self._more.offer([("", None), *((title(t), t) for t in codebook.in_use)])
        self._name_keys()
        given = adjudication.given_tags(case, codebook)
        ruled = ruling.severities(codebook.merges) if ruling else {}
        self._tags.reset_tags()
        for id_, severity in (given | ruled).items():
            self._tags.offer(codebook.get(id_), severity)
        if ruling:
            self._enter(ruling.verdict, ruling.degradation, ruled, ruling.score)
        else:
            shared = (id_ for id_ in given if all(id_ in o.stance.tags for o in case.opinions))
            self._set_verdict(None)
            self._tags.tick_only({id_: given[id_] for id_ in shared})

    def take(self, index: int) -> None:
        """Fill in one reviewer's answer."""
        for opinion in self._case.opinions[index : index + 1]:
            verdict = opinion.stance.verdict
            chosen = Verdict(verdict) if verdict and verdict != Verdict.UNSURE else None
            tags = {self._codebook.get(f.tag).id: f.severity for f in opinion.findings}
            self._enter(chosen, opinion.degradation, tags, opinion.stance.score)
            if opinion.risk:
                self._kind.value = opinion.risk.kind

    def answer(self) -> dict[str, Any]:
        """As `adjudication.settle` takes it."""
        case, note = self._case, self.note.text()
        if case.ruling and note == self._shown_note:
            note = case.ruling.note  # not the masked form of it
        if not self._is_scored:
            verdict, tags = self._verdict, self._tags.ticked
            return {"verdict": verdict, "degradation": self._lost.value, "tags": tags, "note": note}
        if not self._scores.selectedItems():
            raise ReviewError("Choose a level." if case.risk else "Choose a score.")
        digit = (self._scores.currentRow() + 1) % self._scores.count()
        if case.risk:
            return {"score": digit, "kind": self._kind.value, "note": note}
        return {"score": digit or None, "note": note}

    def _name_keys(self) -> None:
        self._lost.setItemText(0, after_key("How much lost", "ruling-degradation"))
        self._more.setItemText(0, after_key("Add a tag…", "ruling-tag"))
        self.note.setPlaceholderText(after_key("Why, if it needs saying", "ruling-note"))

    def _enter(
        self, verdict: Verdict | None, lost: int | None, tags: dict[str, int], score: int | None
    ) -> None:
        if self._is_scored:
            self._digit(score or 0)
            return
        self._tags.tick_only(tags)
        self._set_verdict(verdict)
        self._follow_tags()
        self._lost.value = lost

    def _press(self, verdict: Verdict) -> None:
        if verdict is Verdict.FINE and self._case.turn:
            self._tags.tick_only({})
        self._set_verdict(verdict)

    def _set_verdict(self, verdict: Verdict | None) -> None:
        self._verdict = verdict if self._case.turn else None
        for each, lamp in self._verdicts.items():
            lamp.setChecked(each is verdict)
        self._lost.setEnabled(self._verdict is Verdict.MISREAD)
        if self._verdict is not Verdict.MISREAD:
            self._lost.value = None

    def _follow_tags(self) -> None:
        implied = self._codebook.implied_verdict(self._tags.ticked)
        if implied and (not self._verdict or contradicts(self._verdict, implied)):
            self._set_verdict(implied)

    def _digit(self, digit: int) -> None:
        if not self._is_scored:
            self._tags.toggle(digit)
        elif digit < self._scores.count():
            self._scores.setCurrentRow((digit - 1) % self._scores.count())

    def _step_lost(self) -> None:
        if self._case.turn:
            self._set_verdict(Verdict.MISREAD)
            self._lost.value = (self._lost.value or 0) % len(DEGRADATIONS) + 1

    def _choose_tag(self) -> None:
        if not self._is_scored:
            self._more.setFocus()
            self._more.showPopup()

    def _add_tag(self) -> None:
        if tag := self._more.value:
            self._tags.offer(tag, tag.severity)
            self._tags.tick_only({tag.id: tag.severity} | self._tags.ticked)
            self._more.value = None
