"""Showing how a log's first conversations are read, and asking where that looks wrong."""

from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtWidgets import QDialog, QTreeWidget, QTreeWidgetItem, QWidget

from affreview.importing.logs.reader_previews import Preview
from affreview.masking.masker import Masker
from affreview.records import LoggedConversation
from affreview.widgets.controls import STRETCH, Line, button, column, label, plain_table, row
from affreview.widgets.theme import ROLE_NAMES
from affreview.wording import listed_files

CONVERSATIONS_SHOWN = 10
_MESSAGES_SHOWN = 30  # of each


def preview_table() -> QTreeWidget:
    return plain_table("Preview", {"Speaker": 120, "Time (UTC)": 140, "Text": 200})


def show_conversations(
    table: QTreeWidget, conversations: Sequence[LoggedConversation], masker: Masker
) -> None:
    table.clear()
    for conversation in conversations:
        name = conversation.source_id and masker.pseudonym(conversation.source_id)
        name = " ".join((name or "without an id")[:100].split())
        heading = QTreeWidgetItem(table, [f"Conversation {name}"])
        heading.setFirstColumnSpanned(True)
        font = heading.font(0)
        font.setBold(True)
        heading.setFont(0, font)
        for message in conversation.messages[:_MESSAGES_SHOWN]:
            time = f"{message.time:%d %b %Y %H:%M}" if message.time else ""
            text = " ".join(masker.text(message.text[:400])[:300].split())
            QTreeWidgetItem(table, [ROLE_NAMES[message.role], time, text])


class DoubtDialog(QDialog):
    """`shown` is the preview of the first of the files."""

    def __init__(
        self,
        parent: QWidget,
        paths: Sequence[Path],
        shown: Preview,
        masker: Masker,
        *,
        import_as_shown: Callable[[], object],
        choose_fields: Callable[[], object],
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Is this read correctly?")
        title = Line("title")
        title.setText(listed_files(paths))
        self.preview = preview_table()
        show_conversations(self.preview, shown.conversations, masker)
        cause = shown.doubt.cause if shown.doubt else "Some later conversations look wrong."
        self.doubt = label(f"{cause} Nothing has been imported from it yet.", "problem", wrap=True)

        def answer(then: Callable[[], object]) -> None:
            self.accept()
            then()

        choose = button("Choose the &fields…", lambda: answer(choose_fields))
        as_shown = button("&Import as shown", lambda: answer(import_as_shown))
        buttons = row(as_shown, STRETCH, choose, button("Cancel", self.reject))
        self.setLayout(column(title, self.doubt, self.preview, buttons, margin=16, spacing=10))
        self.resize(860, 520)
        choose.setDefault(True)
        choose.setFocus()
