"""Tying turns to the screener's readings, for search and for erasure."""

from collections.abc import Sequence

from affreview.records import Conversation
from affreview.scanning.assess import exchanges
from affreview.workspace import vectors
from affreview.workspace.database import Database
from affreview.workspace.vectors import Link


def link(database: Database, read: Sequence[Conversation]) -> None:
    """Call this once the conversations' readings are stored."""
    links = [
        Link(conversation.row, turn.digest, exchange.digest())
        for conversation in read
        for turn, exchange in zip(conversation.turns, exchanges(conversation.turns), strict=True)
        if exchange
    ]
    vectors.link(database, links)
