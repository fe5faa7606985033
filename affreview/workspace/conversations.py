"""Reading conversations back."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from affreview.errors import ReviewError
from affreview.records import Conversation, Message, Role, Turn
from affreview.workspace.database import Database, among, aware

_MESSAGE = "id, role, text, time, source_id, metadata, revision"


def _message(values: Sequence[Any]) -> Message:
    id_, role, text, time, source_id, metadata, revision = values
    details = json.loads(metadata) if metadata else {}
    return Message(id_, Role(role), text, aware(time), source_id, details, revision)


def load(database: Database, rows: Sequence[int]) -> list[Conversation]:
    wanted = among("conversation", rows)
    messages = defaultdict(list)
    members = defaultdict(list)
    turns = defaultdict(list)
    with database.snapshot():
        for row, number, *values in database.rows(
            f"SELECT conversation, turn, {_MESSAGE} FROM messages "
            f"WHERE {wanted} AND NOT superseded ORDER BY conversation, position"
        ):
            message = _message(values)
            messages[row].append(message)
            members[row, number].append(message)
        for row, number, turn_id, digest in database.rows(
            f"SELECT conversation, turn, id, digest FROM turns WHERE {wanted} ORDER BY ALL"
        ):
            turns[row].append(Turn(turn_id, number, members[row, number], digest))
        return [
            Conversation(row, key, source, id_, json.loads(metadata), messages[row], turns[row])
            for row, key, source, id_, metadata in database.rows(
                "SELECT conversation, key, source, source_id, metadata FROM conversations "
                f"WHERE {wanted} ORDER BY conversation"
            )
        ]


def find(database: Database, reference: str) -> Conversation:
    """The conversation with this key, or the only one with this id."""
    found = database.rows(
        "SELECT conversation, key, source FROM conversations WHERE key = $1 OR source_id = $1 "
        "ORDER BY conversation",
        [reference],
    )
    if not found:
        raise ReviewError(f"No conversation has the id or key {reference!r}.")
    if len(found) > 1:
        keys = ", ".join(f"{key} (source {source})" for _, key, source in found[:10])
        raise ReviewError(
            f"{len(found)} conversations have the id {reference!r}. Name one by its key: {keys}."
        )
    return load(database, [found[0][0]])[0]
