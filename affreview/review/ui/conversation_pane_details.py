"""A conversation's system prompt and metadata."""

import json
from collections.abc import Iterator

from PySide6.QtWidgets import QDialog, QPlainTextEdit, QWidget

from affreview.records import Metadata, Role, Turn
from affreview.widgets import theme
from affreview.widgets.controls import STRETCH, button, column, row
from affreview.widgets.offsets import isolated
from affreview.workspace.view_model import ConversationViewModel


def _value(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def brief(sheet: ConversationViewModel) -> str:
    """Its shorter metadata on one line."""
    if sheet.conversation.simulated:
        return "Simulated in the stress lab. No real person wrote this."
    metadata = sheet.masker.metadata(sheet.conversation.metadata)
    values = ((name, _value(value)) for name, value in metadata.items())
    short = " · ".join(f"{name}: {isolated(value)}" for name, value in values if len(value) <= 40)
    return short or f"source: {sheet.conversation.source}"


class DetailsDialog(QDialog):
    def __init__(self, parent: QWidget, sheet: ConversationViewModel, turn: Turn) -> None:
        super().__init__(parent)
        self.setWindowTitle("System prompt and metadata")
        details = "\n\n".join(_sections(sheet, turn))
        self.text = QPlainTextEdit(details, readOnly=True, tabChangesFocus=True)
        self.text.setAccessibleName("Details")
        self.text.setFont(theme.reading_font())
        self.setLayout(column(self.text, row(STRETCH, button("Close", self.accept)), margin=12))
        self.resize(680, 500)


def _sections(sheet: ConversationViewModel, turn: Turn) -> Iterator[str]:
    def section(title: str, own: Metadata, logged: Metadata) -> str:
        fields = *own.items(), *masker.metadata(logged).items()
        return "\n".join([title, *(f"{n}: {_value(v)}" for n, v in fields if v is not None)])

    def named(id_: str | None) -> str | None:
        return id_ and masker.pseudonym(id_)

    conversation, masker = sheet.conversation, sheet.masker
    prompts = [masker.text(m.text) for m in conversation.messages if m.role is Role.SYSTEM]
    yield "SYSTEM PROMPT\n" + ("\n\n".join(prompts) or "The log has none.")
    ids = {"id": named(conversation.source_id), "key": named(conversation.key)}
    yield section("CONVERSATION", {"source": conversation.source, **ids}, conversation.metadata)
    for message in turn.messages:
        own = {"id": named(message.source_id), "time": message.time and message.time.isoformat()}
        if message.metadata or any(own.values()):
            yield section(f"TURN {turn.number}, {message.role.upper()}", own, message.metadata)
