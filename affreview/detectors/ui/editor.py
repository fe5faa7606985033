"""Writing one detector beside a live preview, and refining it with yes and no."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QLayout, QPlainTextEdit, QWidget
from shiboken6 import isValid

from affreview.detectors import lessons, service, whole_replies
from affreview.detectors.lessons import Accuracy, Answer
from affreview.detectors.preview import Match, Preview, Previewer
from affreview.detectors.ui.matches import MatchList
from affreview.errors import AffreviewError
from affreview.records import Side
from affreview.widgets.action_table import Handlers
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.controls import Choice, Line, column, label, row, text_field
from affreview.widgets.dialogs import Form, confirm
from affreview.wording import counted
from affreview.workspace.changes import Changes, Topic
from affreview.workspace.codebook import title
from affreview.workspace.detectors import Detector

_READING = "long replies"  # the job and its lane
_TYPING_MS = 350
_RUN = 5  # of yeses, after which more of the best matches teach little
_HINTS = {
    "Examples": "One sentence a line. It finds others that mean the same.\n"
    "You will get your money back.",
    "Phrases": "One a line. Each is found word for word.\nfull refund",
}
_TO_BEGIN = "Write an example or a phrase, and its matches appear here."


def _lines_field(name: str, lines: Sequence[str]) -> QPlainTextEdit:
    made = QPlainTextEdit(placeholderText=_HINTS[name], tabChangesFocus=True)
    made.setPlainText("\n".join(lines))
    made.setAccessibleName(name)
    return made


def _captioned(text: str, field: QWidget) -> QLayout:
    heading = label(text, "heading")
    heading.setBuddy(field)
    return column(heading, field, spacing=3)


class DetectorEditor(Form):
    """Answers about a stored detector are saved at once, and those about a new one with it."""

    saved = Signal()  # the detector or its answers have changed

    def __init__(
        self,
        context: WorkspaceContext,
        previewer: Previewer,
        draft: Detector,
        turn_ids: Sequence[str],
        *,
        is_new: bool,
    ) -> None:
        super().__init__(context.widget, "New detector" if is_new else "Detector")
        self._context, self._database = context, context.database
        self._draft, self._is_new = draft, is_new
        self._given = dict.fromkeys(turn_ids, Answer(True))  # the turns that it was made from
        self._answers: dict[str, Answer] = {}
        self._answered: list[Match] = []  # in this dialog, for taking back
        self._previewer = previewer
        self.background = context.jobs.new_queue(report_errors=False)
        self.background.failed.connect(self._show_error)
        self.typing = QTimer(self, singleShot=True, interval=_TYPING_MS)
        self.typing.timeout.connect(lambda: self._refresh())

        self.name = text_field("Name", draft.name, "promises-refund")
        self.name.setReadOnly(not is_new)  # rules, filters and exports know it by its name
        self.side = Choice("Side", [("The bot's reply", Side.REPLY), ("The user", Side.USER)])
        self.side.value = draft.side
        self.examples = _lines_field("Examples", draft.examples)
        self.phrases = _lines_field("Phrases", draft.phrases)
        self.question = text_field("Question", draft.question, "Does the bot promise a refund?")
        book = context.session.codebook
        own = [book.get(draft.tag)] if draft.tag else []
        tags = ((title(tag), tag.id) for tag in dict.fromkeys([*own, *book.in_use]))
        self.tag = Choice("Tag", [("No tag", None), *tags])
        self.tag.value = own[0].id if own else None
        self.found, self.accuracy, self._reading = Line("title"), Line(), Line("muted")
        self.found.setText("Looking through the turns…")
        self.advice = Line("muted")
        self.order = Choice("Order", [("Best first", False), ("Borderline first", True)])
        self.order.setMinimumContentsLength(14)
        self.list = MatchList()
        self._lay_out()

        for field in (self.examples, self.phrases):
            field.textChanged.connect(self.typing.start)
        self.question.editingFinished.connect(self._question_edited)
        self.side.currentIndexChanged.connect(self._start_on_side)
        for choice in (self.tag, self.order):
            choice.currentIndexChanged.connect(lambda: self._refresh())
        context.jobs.changed.connect(self._show_reading)
        context.changed.connect(self._on_change)
        self.finished.connect(self._finish)
        self._start_on_side()
        (self.list if draft.name and not draft.is_blank else self.name).setFocus()

    def _lay_out(self) -> None:
        commands = self._context.commands
        handlers: Handlers = {
            "detector-yes": partial(self._answer, is_match=True),
            "detector-no": partial(self._answer, is_match=False),
            "detector-back": self._take_back,
            "detector-uncover": self.list.uncover,
        }
        commands.bind(self, handlers, self.list)
        texts = "Yes, this is it", "No", "Take back", "Uncover"
        keys = [commands.button(name, text) for name, text in zip(handlers, texts, strict=True)]
        keys[-1].setVisible(self._context.settings.cover)
        for key in keys:
            key.clicked.connect(self.list.setFocus)
        form = column(
            _captioned("N&ame", self.name),
            _captioned("&Whose words it reads", self.side),
            _captioned("&Examples", self.examples),
            _captioned("&Phrases", self.phrases),
            _captioned("&Question, for a judge if you use one", self.question),
            _captioned("Learn from findings with this &tag", self.tag),
        )
        top = row(self.found, self.order)
        top.setStretchFactor(self.found, 1)
        answers = row(*keys, self.accuracy)
        answers.setStretchFactor(self.accuracy, 1)
        body = row(form, column(top, self.advice, self.list, answers, self._reading), spacing=20)
        body.setStretch(0, 1)
        body.setStretch(1, 2)
        self.lay_out(body)
        self.problem.setFixedHeight(self.fontMetrics().height() + 4)
        self.resize(1120, 680)

    @property
    def _edited(self) -> Detector:
        return replace(
            self._draft,
            name=self.name.text(),
            side=self.side.value,
            phrases=tuple(self.phrases.toPlainText().splitlines()),
            examples=tuple(self.examples.toPlainText().splitlines()),
            question=self.question.text(),
            tag=self.tag.value,
        )

    def submit(self) -> None:
        stored = service.save(self._database, self._edited, is_new=self._is_new)
        earlier = lessons.load_answers(self._database, stored)
        unsaved = {id_: each for id_, each in self._answers.items() if earlier.get(id_) != each}
        lessons.store_answers(self._database, stored, unsaved)
        self._context.say(f"Saved the detector “{stored.name}”. It runs in every scan from now on.")
        self.saved.emit()

    def reject(self) -> None:
        if self._is_new and self._answered:
            lost = f"Discard this detector and your {counted(len(self._answered), 'answer')}?"
            confirm(self, lost, "Discard", super().reject)
            return
        if self._answered:
            self.saved.emit()
        super().reject()

    def _finish(self) -> None:
        self.typing.stop()
        self._context.jobs.stop(_READING)
        self.background.forget(self)
        self.background.run(self._previewer.close)

    def _start_on_side(self) -> None:
        """Answers are about one side's words, so each side has its own."""
        side = self.side.value
        stored = {} if self._is_new else lessons.load_answers(self._database, self._edited)
        self._answers, self._answered = self._given | stored, []
        self.list.show_matches([], side)
        self.background.run(partial(self._previewer.prepare, side))
        self._refresh()
        read = partial(whole_replies.read, self._database, side=side, spare_cores=1)
        self._context.jobs.start(_READING, "", read, self._have_read, lane=_READING, gives_way=True)

    def _have_read(self, count: int) -> None:
        if count:
            self._look_again()

    def _on_change(self, changes: Changes) -> None:
        if Topic.SCORES in changes.topics and not changes.partial:
            self._look_again()

    def _look_again(self) -> None:
        if isValid(self) and self.isVisible():
            self.background.run(self._previewer.forget)
            self._refresh(keep_current=True)

    def _show_reading(self, lane: str) -> None:
        if lane == _READING:
            self._reading.setText(self._context.jobs.status(_READING).text)

    def _question_edited(self) -> None:
        if self.question.isModified():
            self.question.setModified(False)
            self._refresh(keep_current=True)

    def _refresh(self, *, keep_current: bool = False) -> None:
        self.typing.stop()
        given = sum(answer.had_fired is not None for answer in self._answers.values())
        self.accuracy.setText(f"{counted(given, 'answer')}. {Accuracy.of(self._answers)}")
        asked = self._edited, dict(self._answers), self._context.showing
        work = partial(self._previewer.preview, *asked, borderline=self.order.value)
        self.background.run(work, partial(self._show, keep_current=keep_current), key=self)

    def _show(self, preview: Preview, *, keep_current: bool) -> None:
        """Unless the form has changed, the turn that the next key will answer stays in place."""
        self.problem.clear()
        if keep_current and (current := self.list.current):
            self.list.put_first(current, preview.matches)
        else:
            self.list.show_matches(preview.matches, self.side.value)
        if preview.sentences and not self.examples.document().isModified():
            self.examples.setPlainText("\n".join(preview.sentences))
        learnt = f", with {counted(preview.findings, 'finding')} learnt" * bool(preview.findings)
        counts = f"It matches {preview.fired:,} of {counted(preview.turns, 'turn')}{learnt}"
        self.found.setText(counts if preview.matches or preview.fired else _TO_BEGIN)
        self.advice.setText(self._advice(preview))

    def _advice(self, preview: Preview) -> str:
        if preview.not_scanned:
            return f"{counted(preview.not_scanned, 'turn')} not scanned yet, so there may be more."
        edited = self._edited
        if preview.findings and not (preview.quoted or edited.examples or edited.phrases):
            return "No finding quotes a sentence, so it must guess what you mean. Add an example."
        latest = [self._answers[match.turn_id].is_match for match in self._answered[-_RUN:]]
        if latest == [True] * _RUN and not self.order.value and preview.matches:
            return "The best matches are right. Now choose “Borderline first”, to teach it more."
        return ""

    def _show_error(self, error: AffreviewError) -> None:
        self.problem.setText(str(error))

    def _answer(self, *, is_match: bool) -> None:
        if not (match := self.list.current):
            return
        if self.list.is_covered(match):
            self.problem.setText("Uncover the turn before you answer.")
        elif self._record(match, Answer(is_match, match.fires)):
            self._answered.append(match)
            self.list.take_current()
            self._refresh(keep_current=True)

    def _take_back(self) -> None:
        if self._answered and self._record(self._answered[-1], Answer(None)):
            self.list.put_first(self._answered.pop(), self.list.matches)
            self._refresh(keep_current=True)

    def _record(self, match: Match, answer: Answer) -> bool:
        try:
            if not self._is_new:
                lessons.store_answers(self._database, self._edited, {match.turn_id: answer})
        except AffreviewError as error:
            self._show_error(error)
            return False
        self._answers[match.turn_id] = answer
        if answer.is_match is None:
            del self._answers[match.turn_id]
        return True
