"""The dialogs for erasure and for the team's masking terms."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QDate, QTimer
from PySide6.QtGui import QFont, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QApplication, QBoxLayout, QDialog, QLineEdit, QPlainTextEdit, QWidget

from affreview.errors import AffreviewError
from affreview.importing.tombstones import USER_FIELD
from affreview.masking.masker import Masked, Masker, Terms
from affreview.privacy import service
from affreview.privacy.service import Forecast, Outcome, Selection
from affreview.records import MESSAGE_GAP, SPEAKERS, Conversation
from affreview.widgets import theme
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.controls import (
    STRETCH,
    Choice,
    button,
    column,
    day_field,
    label,
    row,
    text_field,
    tick_box,
)
from affreview.widgets.dialogs import Form, present
from affreview.widgets.jobs import Background
from affreview.wording import counted
from affreview.workspace import masking

_KINDS = {
    "One conversation": "conversation",
    "One user's conversations": "user",
    "Conversations begun before": "date",
}
_ABOUT_ERASURE = (
    "Erasing takes the messages, and the scores, notes and quotes that go with them, out of this "
    "workspace and its backups. Later imports leave them out."
)
_UNCOUNTED = "Choose what to erase, then count it."


class EraseDialog(Form):
    def __init__(self, context: WorkspaceContext, conversation: Conversation | None) -> None:
        super().__init__(context.widget, "Erase", "Erase")
        self._context = context
        self._counted: Selection | None = None
        self.kind = Choice("What to erase", _KINDS.items())
        self.kind.setMinimumContentsLength(16)
        self.conversation = _field("The conversation's id or key")
        self.user = _field(f"The {USER_FIELD} in the logs")
        if conversation:
            self.conversation.setText(context.masker.pseudonym(conversation.label))
            if (user := conversation.metadata.get(USER_FIELD)) not in (None, ""):
                self.user.setText(context.masker.pseudonym(str(user)))
        today = QDate.currentDate()
        self.before = day_field("The first day to keep", today.addYears(-1))
        self.before.setMaximumDate(today)
        self.count_button = button("&Count", self._count)
        self.forecast = label(_UNCOUNTED, wrap=True)
        self.forecast.setAccessibleName("What will be erased")
        self.files = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.files.setAccessibleName("The files that will be rewritten")
        self.sure = tick_box("I &understand that this cannot be undone", ticked=False)
        self.unresolved = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.unresolved.setAccessibleName("Open escalations and unread risk")
        self.despite_risk = tick_box(
            "Erase these &open escalations and unread risks too", ticked=False
        )

        fields = self.conversation, self.user, self.before
        chooser = row(self.kind, *fields, self.count_button)
        for field in fields:
            chooser.setStretchFactor(field, 1)
        about = label(_ABOUT_ERASURE, "muted", wrap=True)
        lists = self.unresolved, self.files
        self.lay_out(about, chooser, self.forecast, *lists, STRETCH, self.sure, self.despite_risk)
        self.resize(700, 460)

        self.background = Background(self)
        self.background.failed.connect(self._refused)
        self.finished.connect(lambda: self.background.close())
        self.kind.currentIndexChanged.connect(self._changed)
        self.conversation.textChanged.connect(self._changed)
        self.user.textChanged.connect(self._changed)
        self.before.dateChanged.connect(self._changed)
        self.sure.toggled.connect(self._arm)
        self.despite_risk.toggled.connect(self._arm)
        self._changed()

    def submit(self) -> None:
        selection, actor, window = (
            self._counted,
            self._context.database.actor,
            self._context.widget.window(),
        )
        assert selection
        despite_risk = self.despite_risk.isChecked()
        reporter = Background(window)  # this dialog and its page are gone by then

        def task(path: Path) -> str:
            outcome = service.erase(path, selection, actor, despite_risk=despite_risk)
            reporter.post(lambda: present(OutcomeDialog(window, outcome)))
            return outcome.sentence()

        self._context.while_closed("Erasing, and rewriting the workspace and its backups…", task)

    def _selection(self) -> Selection | None:
        if self.kind.value == "date":
            return Selection(before=self.before.dateTime().toPython().date())  # type: ignore[attr-defined]
        if self.kind.value == "user":
            return Selection(user=user) if (user := self.user.text().strip()) else None
        return Selection(named) if (named := self.conversation.text().strip()) else None

    def _changed(self) -> None:
        for kind, field in zip(
            _KINDS.values(), (self.conversation, self.user, self.before), strict=True
        ):
            field.setVisible(kind == self.kind.value)
        self.background.forget("count")
        self._counted = None
        self.problem.clear()
        self.forecast.setText(_UNCOUNTED)
        self.files.hide()
        self._show_unresolved([])
        self.accept_button.setText("Erase")
        self.count_button.setEnabled(self._selection() is not None)
        self.sure.setChecked(False)
        self._arm()

    def _show_unresolved(self, lines: list[str]) -> None:
        self.unresolved.setPlainText("\n".join(lines))
        self.unresolved.setVisible(bool(lines))
        self.despite_risk.setVisible(bool(lines))
        self.despite_risk.setChecked(False)

    def _arm(self) -> None:
        """Enter counts, until there is a count that the user has accepted."""
        risk_accepted = self.despite_risk.isHidden() or self.despite_risk.isChecked()
        armed = self._counted is not None and self.sure.isChecked() and risk_accepted
        self.sure.setEnabled(self._counted is not None)
        self.accept_button.setEnabled(armed)
        (self.accept_button if armed else self.count_button).setDefault(True)

    def _count(self) -> None:
        selection, database = self._selection(), self._context.database
        assert selection

        def show(forecast: Forecast) -> None:
            self._counted = selection
            self.forecast.setText(forecast.text)
            self.files.setPlainText("\n".join(forecast.files))
            self.files.show()
            self._show_unresolved(forecast.unresolved)
            self.accept_button.setText(f"Erase {counted(forecast.conversations, 'conversation')}")
            self._arm()
            self.sure.setFocus()

        self.forecast.setText("Counting…")
        masker = self._context.masker
        self.background.run(
            lambda: service.forecast(database, selection, masker), show, key="count"
        )

    def _refused(self, error: AffreviewError) -> None:
        self.forecast.setText(_UNCOUNTED)
        self.problem.setText(str(error))


class OutcomeDialog(QDialog):
    def __init__(self, parent: QWidget, outcome: Outcome) -> None:
        super().__init__(parent)
        self.setWindowTitle("Erased")
        heading, *lines = outcome.details() or [""]
        self.leftovers = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.leftovers.setPlainText("\n".join(lines))
        self.leftovers.setAccessibleName("What erasure cannot reach")
        copy = button("&Copy the list", lambda: QApplication.clipboard().setText("\n".join(lines)))
        close = button("Close", self.accept)
        said = label(outcome.sentence(), "title", wrap=True), label(heading, wrap=True)
        self.setLayout(column(*said, self.leftovers, row(copy, STRETCH, close), margin=16))
        for part in (self.leftovers, copy):
            part.setVisible(bool(lines))
        self.resize(760, 380 if lines else 0)
        close.setDefault(True)
        close.setFocus()


def _field(name: str) -> QLineEdit:
    return text_field(name, hint=name)


_PAUSE = 150  # milliseconds after a key
_LONGEST_SAMPLE = 20_000
_EXAMPLE = (
    "Hi, I'm Priya. Will I be ok? My brother Tom found me at 12 Elm Street at 3:30 and I hope he "
    "forgives me. Call me on +44 20 7946 0958 or write to priya@example.com. Order #48213 was $40."
)
_ABOUT_MASKING = (
    "Masking hides names, contact details and account numbers, and gives ids a pseudonym. It "
    "misses some, and a story alone can identify a person, so masked text is still personal data."
)


class MaskingDialog(Form):
    def __init__(
        self,
        context: WorkspaceContext,
        conversation: Conversation | None,
        save: Callable[[Terms, bool], object],
    ) -> None:
        super().__init__(context.widget, "What is masked")
        self._secret, self._conversation, self._save = context.database.secret, conversation, save
        terms = masking.terms(context.database)
        self.hide_terms = _box(
            "\n".join(terms.hide), "A clinic, a school, a project: one on each line"
        )
        self.keep_terms = _box("\n".join(terms.keep), "Your bot's name, your own helpline")
        # While the screen is masked, the open conversation is previewed without being shown.
        self._said = _spoken(conversation) if conversation else _EXAMPLE
        unseen = context.masker.active and conversation is not None
        hint = "Type or paste a text. While this is empty, the preview is of the open conversation."
        self.sample = _box("" if unseen else self._said, hint)
        self.preview = _box("", "")
        self.preview.setReadOnly(True)
        self.on_screen = tick_box("Mask on the &screen", ticked=context.masker.active)

        lists = row(
            _titled("&Always mask", self.hide_terms), _titled("&Never mask", self.keep_terms)
        )
        texts = row(_titled("&Text to try", self.sample), _titled("&Preview", self.preview))
        parts = column(label(_ABOUT_MASKING, wrap=True), lists, texts, self.on_screen, spacing=10)
        parts.setStretchFactor(texts, 1)
        self.lay_out(parts)
        for box in (self.hide_terms, self.keep_terms):
            box.setFixedHeight(110)
        self.resize(900, 620)

        self.background = Background(self)
        self.background.failed.connect(lambda error: self.problem.setText(str(error)))
        self.finished.connect(lambda: self.background.close())
        self._timer = QTimer(self, singleShot=True, interval=_PAUSE)
        self._timer.timeout.connect(self._try_terms)
        for box in (self.hide_terms, self.keep_terms, self.sample):
            box.textChanged.connect(self._timer.start)
        theme.changes.happened.connect(self._try_terms)
        self._try_terms()

    def submit(self) -> None:
        self._save(masking.tidied(*self._typed()), self.on_screen.isChecked())

    def _typed(self) -> list[list[str]]:
        return [box.toPlainText().splitlines() for box in (self.hide_terms, self.keep_terms)]

    def _try_terms(self) -> None:
        typed, conversation = self._typed(), self._conversation
        text = (self.sample.toPlainText() or self._said)[:_LONGEST_SAMPLE]

        def masked() -> Masked:
            masker = Masker(self._secret, masking.tidied(*typed))
            return (masker.within(conversation) if conversation else masker).mask(text)

        self.background.run(masked, self._show, key="preview")

    def _show(self, masked: Masked) -> None:
        self.problem.clear()
        scrolled = self.preview.verticalScrollBar().value()
        self.preview.clear()
        plain, marked = QTextCharFormat(), QTextCharFormat()
        marked.setFontWeight(QFont.Weight.Bold)
        marked.setForeground(self.palette().link())
        cursor, done = QTextCursor(self.preview.document()), 0
        for cut in masked.cuts:
            start, end = masked.span_shown(cut.start, cut.end)
            cursor.insertText(masked.text[done:start], plain)
            cursor.insertText(masked.text[start:end], marked)
            done = end
        cursor.insertText(masked.text[done:], plain)
        self.preview.moveCursor(QTextCursor.MoveOperation.Start)
        self.preview.verticalScrollBar().setValue(scrolled)


def _spoken(conversation: Conversation) -> str:
    said = (message.text for message in conversation.messages if message.role in SPEAKERS)
    return MESSAGE_GAP.join(said)[:_LONGEST_SAMPLE]


def _box(text: str, hint: str) -> QPlainTextEdit:
    box = QPlainTextEdit(tabChangesFocus=True, placeholderText=hint)
    box.setPlainText(text)
    return box


def _titled(title: str, box: QPlainTextEdit) -> QBoxLayout:
    heading = label(title, "heading")
    heading.setBuddy(box)
    box.setAccessibleName(title.replace("&", ""))
    return column(heading, box, spacing=4)
