"""Tying turns to the screener's readings, for search and for erasure."""

from collections.abc import Sequence
from threading import Event

from affreview.records import Conversation
from affreview.scan.assess import in_any_language
from affreview.workspace import conversations, vectors
from affreview.workspace.database import Database
from affreview.workspace.vectors import Link

_AT_ONCE = 500  # conversations


def link(database: Database, read: Sequence[Conversation]) -> None:
    """Call this once the conversations' readings are stored."""
    links = [
        Link(conversation.row, turn.digest, exchange.digest())
        for conversation in read
        for turn, exchange in zip(
            conversation.turns, in_any_language(conversation.turns), strict=True
        )
    ]
    vectors.link(database, links)


def catch_up(database: Database, stop: Event | None = None) -> None:
    """Link what was scanned by a version that kept no links. It needs no model."""
    while not (stop and stop.is_set()):
        with database.lock("linking"):  # a scan, a search and the learner may all ask at once
            if not (rows := vectors.unlinked(database, _AT_ONCE)):
                return
            link(database, conversations.load(database, rows))
            vectors.mark_linked(database, rows)
