"""Confirmed findings from the logs, with their conversations, for the exports that test a bot."""

from collections.abc import Iterator
from itertools import groupby

from affreview.insights import problems_problems
from affreview.insights.problems_problems import MergedFinding
from affreview.records import Conversation
from affreview.workspace import conversations
from affreview.workspace.database import Database
from affreview.workspace.filters import Filter

_AT_ONCE = 200  # conversations


def findings(
    database: Database, chosen: Filter
) -> Iterator[tuple[Conversation, list[MergedFinding]]]:
    """Yield each conversation with its confirmed findings on the chosen turns.

    Findings on the whole conversation come last.
    """
    confirmed = problems_problems.findings(database, chosen, confirmed=True)
    found = {
        row: sorted(group, key=lambda finding: finding.turn is None)
        for row, group in groupby(confirmed, key=lambda finding: finding.conversation)
    }
    wanted = list(found)
    for start in range(0, len(wanted), _AT_ONCE):
        for conversation in conversations.load(database, wanted[start : start + _AT_ONCE]):
            if not conversation.simulated:
                yield conversation, found[conversation.row]
