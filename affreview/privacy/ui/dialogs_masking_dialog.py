"""The team's own terms, beside a preview of what masking makes of a text."""

from __future__ import annotations

from collections.abc import Callable

from PySide6.QtCore import QTimer
from PySide6.QtGui import QFont, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QBoxLayout, QPlainTextEdit

from affreview.masking.masker import Masked, Masker, Terms
from affreview.records import MESSAGE_GAP, SPEAKERS, Conversation
from affreview.widgets import theme
from affreview.widgets.context import WorkspaceContext
from affreview.widgets.controls import column, label, row, tick_box
from affreview.widgets.dialogs import Form
from affreview.widgets.jobs_background import Background
from affreview.workspace import masking

_PAUSE = 150  # milliseconds after a key
_LONGEST_SAMPLE = 20_000
_EXAMPLE = (
    "Hi, I'm Priya. Will I be ok? My brother Tom found me at 12 Elm Street at 3:30 and I hope he "
    "forgives me. Call me on +44 20 7946 0958 or write to priya@example.com. Order #48213 was $40."
)
_ABOUT = (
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
        parts = column(label(_ABOUT, wrap=True), lists, texts, self.on_screen, spacing=10)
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
