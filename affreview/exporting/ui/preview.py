"""Shows an export before it is written, and lets the user include words that it omits."""

from collections.abc import Callable
from dataclasses import replace

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QTextDocument, QTextTable
from PySide6.QtWidgets import QListWidgetItem, QPlainTextEdit, QTextBrowser, QWidget

from affreview.errors import AffreviewError
from affreview.exporting import service
from affreview.exporting.service import ExportOptions, Preview
from affreview.masking.omitting import UserWords
from affreview.widgets.controls import column, label, panel, plain_list, row
from affreview.widgets.dialogs import Form
from affreview.widgets.jobs import Background
from affreview.workspace.database import Database

_ABOUT_WORDS = (
    "These users' words are omitted, as their conversations have confirmed risk or a safety "
    "finding. Choose one to read them as masking leaves them. If they could identify no one, tick "
    "it to include them."
)
_MARKDOWN = QTextDocument.MarkdownFeature


class PreviewDialog(Form):
    def __init__(
        self,
        parent: QWidget,
        database: Database,
        background: Background,
        order: ExportOptions,
        save: Callable[[ExportOptions], object],
    ) -> None:
        super().__init__(parent, "Preview", "Choose a file…")
        self._database, self._background = database, background
        self._order, self._save = order, save
        self._listed: list[UserWords] = []
        self.page = QTextBrowser(openLinks=False)
        self.page.setPlainText("Working…")
        self.page.setAccessibleName("The document")
        self.page.document().setDocumentMargin(14)
        self.conversations = plain_list("Conversations to include", wrap=False)
        self.words = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.words.setAccessibleName("What the user said")
        side = column(label(_ABOUT_WORDS, wrap=True), self.conversations, self.words)
        side.setStretchFactor(self.conversations, 1)
        side.setStretchFactor(self.words, 2)
        self._side = panel(side)
        self._side.hide()
        panes = row(self.page, self._side)
        panes.setStretchFactor(self.page, 3)
        panes.setStretchFactor(self._side, 2)
        self.lay_out(panes)
        self.resize(1040, 760)
        self.conversations.currentRowChanged.connect(self._show_words)
        self.conversations.itemChanged.connect(self._include_ticked)
        self.finished.connect(lambda: background.forget(self))
        self.accept_button.setEnabled(False)
        self._load()

    def submit(self) -> None:
        self.hide()
        self._save(self._order)

    def _load(self) -> None:
        database, order = self._database, self._order

        def make() -> Preview | AffreviewError:
            try:
                return service.preview(database, order)
            except AffreviewError as refusal:
                return refusal

        self._background.run(make, self._show, key=self)

    def _show(self, preview: Preview | AffreviewError) -> None:
        if isinstance(preview, AffreviewError):
            self.page.clear()
            self.problem.setText(str(preview))
            return
        self.accept_button.setEnabled(True)
        self._show_document(preview.markdown or "No user's words are omitted from this export.")
        self.page.setVisible(bool(preview.markdown or not preview.words))
        if preview.words and not self._listed:
            self._list(preview.words)

    def _show_document(self, markdown: str) -> None:
        document, scroll = self.page.document(), self.page.verticalScrollBar()
        place = scroll.value()
        document.setMarkdown(markdown, _MARKDOWN.MarkdownDialectGitHub | _MARKDOWN.MarkdownNoHTML)
        for table in document.rootFrame().childFrames():
            if isinstance(table, QTextTable):
                padded = table.format()
                padded.setCellPadding(4)
                table.setFormat(padded)
        scroll.setValue(place)

    def _list(self, words: list[UserWords]) -> None:
        self._listed = words
        with QSignalBlocker(self.conversations):
            for each in words:
                item = QListWidgetItem(f"Conversation {each.label}", self.conversations)
                item.setCheckState(Qt.CheckState.Unchecked)
        self._side.show()
        self.conversations.setCurrentRow(0)
        self.conversations.setFocus()

    def _show_words(self, at: int) -> None:
        said = (f"Turn {number}: {text}" for number, text in self._listed[at].turns)
        self.words.setPlainText("\n\n".join(said))

    def _include_ticked(self, changed: QListWidgetItem) -> None:
        self.conversations.setCurrentItem(changed)  # so that its words are in sight
        ticked = (
            each.code
            for at, each in enumerate(self._listed)
            if self.conversations.item(at).checkState() is Qt.CheckState.Checked
        )
        self._order = replace(self._order, included=tuple(ticked))
        if self.page.isVisible():
            self._load()
