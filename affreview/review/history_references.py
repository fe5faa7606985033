"""Resolves a typed or pasted reference to a turn."""

import re

from affreview.records import Place
from affreview.workspace import conversations, conversations_lookup
from affreview.workspace.database import Database

# As `ConversationViewModel.cited` writes one, or as the queue shows it.
_REFERENCE = re.compile(
    r"(?:conversation )?(?P<name>.+?)(?:(?:,? turns?| ·) (?P<turn>\d{1,9})\b.*)?", re.IGNORECASE
)
_LONGEST = 1_000  # characters; what follows a pasted reference is the turn's text


def find(database: Database, typed: str) -> list[Place]:
    """Return a place in each conversation with that id. Several sources can use the same id."""
    typed = " ".join(typed[:_LONGEST].split())
    reference = _REFERENCE.fullmatch(typed)
    if not reference:
        return []
    for name, turn in ((typed, 1), (reference["name"], int(reference["turn"] or 1))):
        if rows := conversations_lookup.called(database, conversations.unmasked_id(database, name)):
            return conversations_lookup.nearest_turns(database, rows, turn)
    return []
