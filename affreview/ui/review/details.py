"""A conversation's system prompt and metadata."""

import json
from collections.abc import Iterator

from PySide6.QtWidgets import QDialog, QPlainTextEdit, QWidget

from affreview.records import Conversation, Metadata, Role, Turn
from affreview.ui.widgets import column


def _value(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def brief(conversation: Conversation) -> str:
    """Its shorter metadata on one line."""
    values = ((name, _value(value)) for name, value in conversation.metadata.items())
    return " · ".join(f"{name}: {value}" for name, value in values if len(value) <= 40)


class DetailsDialog(QDialog):
    def __init__(self, parent: QWidget, conversation: Conversation, turn: Turn) -> None:
        super().__init__(parent)
        self.setWindowTitle("System prompt and metadata")
        self.text = QPlainTextEdit("\n\n".join(_sections(conversation, turn)), readOnly=True)
        self.text.setAccessibleName("Details")
        self.setLayout(column(self.text, margin=12))
        self.resize(680, 500)


def _sections(conversation: Conversation, turn: Turn) -> Iterator[str]:
    def section(title: str, *groups: Metadata) -> str:
        fields = ((name, value) for group in groups for name, value in group.items())
        return "\n".join([title, *(f"{n}: {_value(v)}" for n, v in fields if v is not None)])

    prompts = [message.text for message in conversation.messages if message.role is Role.SYSTEM]
    yield "SYSTEM PROMPT\n" + ("\n\n".join(prompts) or "The log has none.")
    origin = {"source": conversation.source, "id": conversation.source_id, "key": conversation.key}
    yield section("CONVERSATION", origin, conversation.metadata)
    for message in turn.messages:
        own = {"id": message.source_id, "time": message.time and message.time.isoformat()}
        if message.metadata or any(own.values()):
            yield section(f"TURN {turn.number}, {message.role.upper()}", own, message.metadata)
