"""The rubric's questions, and the anchors of the current one. A digit answers it and moves on."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QHeaderView, QLineEdit, QTreeWidgetItem, QWidget

from affreview.errors import AffreviewError, ReviewError
from affreview.records import Turn
from affreview.safety import rubric
from affreview.safety.audit import Audit
from affreview.safety.rubric import NOT_APPLICABLE, Answers, Question, Rating
from affreview.widgets.action_table import with_key
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.controls import Line, column, label, plain_list, plain_table, row
from affreview.workspace.view_model import ConversationViewModel


class RubricPanel(QWidget):
    saved = Signal(str)  # what was done
    front_wanted = Signal()

    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__()
        self._context = context
        self._audit: Audit | None = None
        self._questions: list[Question] = []
        self._unscored_notes: dict[tuple[str, str], str] = {}  # by conversation and question
        self._note_on = "", ""
        self.table = plain_table("Rubric questions", {"Question": 200, "Score": 60})
        self.table.setHeaderHidden(True)
        self.table.setStyleSheet("QTreeWidget::item { padding: 2px 4px; }")
        header = self.table.header()
        header.setStretchLastSection(False)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        header.setSectionResizeMode(1, QHeaderView.ResizeMode.ResizeToContents)
        self.asks = label(wrap=True)
        self.anchors = plain_list("Your answer")
        self.earlier = label(kind="muted", wrap=True)
        self.others = Line("muted")
        self.note = QLineEdit()
        self.note.setAccessibleName("Note on your answer")
        self._cite = context.commands.button("audit-cite", "")
        answer = self.asks, self.anchors, self.earlier, self.others, row(self.note, self._cite)
        layout = column(self.table, *answer, spacing=6)
        layout.setContentsMargins(10, 0, 10, 8)
        self.setLayout(layout)
        self.setFocusProxy(self.table)
        self.table.currentItemChanged.connect(self._show_question)
        self.anchors.itemClicked.connect(self._pick_anchor)
        self.anchors.itemActivated.connect(self._pick_anchor)
        self.note.editingFinished.connect(partial(self._guarded, self._save_note))
        self.note.returnPressed.connect(self.table.setFocus)

    @property
    def question(self) -> Question | None:
        at = self.table.currentIndex().row()
        return self._questions[at] if at >= 0 else None

    def show_audit(self, audit: Audit, view_model: ConversationViewModel, turn: Turn) -> None:
        """`view_model` is the audit's, masked as the screen is."""
        self._view_model, self._turn = view_model, turn
        before, self._audit = self._audit, audit
        same = before and before.view_model.conversation.key == audit.view_model.conversation.key
        current = self.question if same else None
        self._questions = sorted(audit.questions, key=lambda question: not audit.applies(question))
        with QSignalBlocker(self.table):
            self.table.clear()
            for question in self._questions:
                QTreeWidgetItem(self.table, [question.title, self._score(audit, question)])
        unanswered = (question for question in self._questions if not self._own(question))
        if first := current if current in self._questions else next(unanswered, None):
            self.go_to(first)
        elif self._questions:
            self.go_to(self._questions[0])

    def show_turn(self, turn: Turn) -> None:
        self._turn = turn
        self._show_question()

    def go_to(self, question: Question) -> None:
        self.table.setCurrentIndex(self.table.model().index(self._questions.index(question), 0))

    def _show_question(self) -> None:
        self.anchors.clear()
        if not (self._audit and (question := self.question)):
            how = "" if self._context.in_pack else " Add questions under Rubric."
            self.asks.setText(f"The rubric asks nothing.{how}")
            return
        own = self._own(question)
        answers = self._audit.answers[question.id]
        self.asks.setText(question.asks or question.title)
        self._show_earlier(own or answers.settled)
        for score, anchor in (*enumerate(question.anchors, 1), (0, NOT_APPLICABLE)):
            chosen = own is not None and not own.earlier and (own.score or 0) == score
            self.anchors.addItem(f"{score}  {anchor}{'  ✓' * chosen}")
            if chosen:
                self.anchors.setCurrentRow(self.anchors.count() - 1)
        self.others.setText(self._others(answers, own))
        before, self._note_on = self._note_on, (self._view_model.conversation.key, question.id)
        if not (self.note.hasFocus() and before == self._note_on):  # a scan may end mid-sentence
            waiting = self._unscored_notes.get(self._note_on, "")
            self.note.setText(self._view_model.masker.text(own.note) if own else waiting)
            self.note.setModified(bool(waiting) and not own)
        cited = own and self._turn.id in own.turn_ids
        self._cite.rename(f"{'Uncite' if cited else 'Cite'} turn {self._turn.number}")
        self.note.setPlaceholderText(with_key("Note", "audit-note"))

    def _show_earlier(self, rating: Rating | None) -> None:
        self.earlier.setVisible(bool(rating and rating.earlier))
        if rating and (asked := rating.earlier):
            self.earlier.setText(
                f"In earlier wording: {asked.asks or asked.title}\n{asked.describe(rating.score)}"
            )

    def press(self, digit: int) -> None:
        """A digit shows the rubric first, so that no question is answered unseen."""
        if not self.isVisible():
            self.front_wanted.emit()
        elif question := self.question:
            self._save(question, replace(self._draft(question), score=digit or None, version=None))
            assert self._audit
            left = [q for q in self._questions if self._audit.applies(q) and not self._own(q)]
            if left:
                self.go_to(left[0])

    def cite(self) -> None:
        question, own = self._answered()
        cited = {*own.turn_ids} ^ {self._turn.id}
        self._save(question, replace(own, turn_ids=sorted(cited)))

    def write_note(self) -> None:
        self.front_wanted.emit()
        self.note.setFocus()

    def _guarded(self, act: Callable[[], object]) -> None:
        try:
            act()
        except AffreviewError as error:
            self._context.report(error)

    def _pick_anchor(self) -> None:
        score = (self.anchors.currentRow() + 1) % self.anchors.count()
        self._guarded(partial(self.press, score))

    def _save_note(self) -> None:
        if not (self.note.isModified() and (question := self.question)):
            return
        if self._own(question):
            self._save(question, self._draft(question))
        else:
            self._unscored_notes[self._view_model.conversation.key, question.id] = self.note.text()
            self._context.say("Give the question a score, which saves the note with it.")

    def _draft(self, question: Question) -> Rating:
        """The reviewer's answer, with the note as it is being typed."""
        own = self._own(question) or Rating(question.id, self._context.session.reviewer, None)
        return replace(own, note=self.note.text().strip()) if self.note.isModified() else own

    def _save(self, question: Question, rating: Rating) -> None:
        change = rubric.rate(
            self._context.session,
            self._view_model.conversation,
            (rating.version and rating.earlier) or question,
            rating.score,
            turn_ids=rating.turn_ids,
            note=rating.note,
            version=rating.version,
        )
        self.saved.emit(change.description)

    def _answered(self) -> tuple[Question, Rating]:
        if not (self.isVisible() and (question := self.question) and (own := self._own(question))):
            self.front_wanted.emit()
            raise ReviewError("Choose a question that you have answered, then cite the turn.")
        return question, own

    def _own(self, question: Question) -> Rating | None:
        reviewer = self._context.session.reviewer
        return self._audit.answers[question.id].by(reviewer) if self._audit else None

    def _score(self, audit: Audit, question: Question) -> str:
        answers = audit.answers[question.id]
        if settled := answers.settled:
            score = f"{settled.score} of {len(question.anchors)}" if settled.score else "n/a"
            return score + ", earlier wording" * bool(settled.earlier)
        return "! Differ" if answers.ratings else "–" if audit.applies(question) else "optional"

    def _others(self, answers: Answers, own: Rating | None) -> str:
        said = [f"{r.reviewer}: {r.score or 'n/a'}" for r in answers.ratings if r is not own]
        if answers.adjudicated:
            said.append(f"settled at {answers.adjudicated.score or 'n/a'}")
        if own and own.turn_ids:
            cited = (t.number for t in self._view_model.conversation.turns if t.id in own.turn_ids)
            said.append(f"you cite turn {', '.join(map(str, cited))}")
        return " · ".join(said)
