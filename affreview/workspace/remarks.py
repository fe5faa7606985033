"""What a reviewer is told about why a turn was put before them, apart from its flags."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from affreview.workspace.database import Database
from affreview.workspace.filters import Filter


class Remark(NamedTuple):
    heading: str
    lines: Sequence[str]  # as people typed them, and so not masked
    is_guess: bool  # a machine's, which a blind review hides


def load(database: Database, conversation: int) -> Mapping[str, list[Remark]]:
    """Return the remarks on a conversation's turns, by turn id."""
    remarks = defaultdict(list)
    # Nearly always there are none, and this runs between a key press and the next turn.
    for turn_id, notes, problem, detected, tag in database.rows(
        f"""SELECT turn_id, notes, NULL, NULL, NULL FROM listed_turns
            WHERE conversation = {conversation:d} UNION ALL
            SELECT turn_id, NULL, problem, detected, tag FROM likely_recurrences
            WHERE conversation = {conversation:d}"""
    ):
        if problem is None:
            remarks[turn_id].append(Remark("Sent to you", notes, is_guess=False))
        else:
            remarks[turn_id].append(_recurrence(database, problem, tag, detected=detected))
    return dict(remarks)


def _recurrence(database: Database, problem: int, tag: str, *, detected: bool) -> Remark:
    [(name, tag_name)] = database.rows(
        """SELECT (SELECT arg_max(name, version) FROM problems WHERE problem = ?),
                  (SELECT arg_max(name, version) FROM tags WHERE id = ?)""",
        [problem, tag],
    )
    why = "Its detector matches this turn." if detected else "This turn is like its findings."
    lines = name, f"{why} If it has that fault, tag it {tag_name}."
    return Remark(f"P-{problem} again?", lines, is_guess=True)


def assigned_turns(database: Database) -> Filter:
    """Return the turns to review in a pack's workspace: those that it lists, or else all."""
    listed = tuple(turn_id for (turn_id,) in database.rows("SELECT turn_id FROM listed_turns"))
    return Filter(turn_ids=listed or None)
