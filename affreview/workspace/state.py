"""Stores the current state of review work, so that queries read it and never work it out.

`ConversationReview` holds the rules. Its results go into `current_events` and
`adjudicated_findings` in the transaction that changes them. `standing.py` reads those tables.
"""

import json
import uuid
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Protocol

from affreview.workspace.conversation_review import ChainEnds, ConversationReview, find_chain_ends
from affreview.workspace.event_types import Event, Kind

WHOLE = -1  # in place of a turn's number, for a finding on a whole conversation
LISTED = """(SELECT unnest(from_json(?, '["VARCHAR"]')))"""  # a Python list is slow to pass

_LISTED_ROWS = """(SELECT unnest(from_json(?, '[["VARCHAR"]]')) AS v)"""
_FEW_ROWS = 4  # up to this many, DuckDB plans plain values faster than it plans a JSON list
_RESOLVED_AT_ONCE = 5_000  # conversations
_MERGES = """SELECT id, merged_into FROM tags
             WHERE merged_into IS NOT NULL AND version = (SELECT max(version) FROM tags)"""
# Over a conversation's turns: all that adjudicated findings depend on, apart from events.
_BASIS = f"""md5(concat(
    string_agg(turn || id, ' ' ORDER BY turn),
    (SELECT list([id, merged_into] ORDER BY id)::VARCHAR FROM ({_MERGES}))))"""


class Connection(Protocol):
    """The part of `Database` that is needed here. `Database` itself imports this module."""

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[tuple[Any, ...]]: ...


class ConversationState:
    """An immutable snapshot of one conversation's chain ends and the review derived from them."""

    def __init__(self, ends: ChainEnds) -> None:
        self.ends = ends

    @cached_property
    def review(self) -> ConversationReview:
        return ConversationReview.of(end.entry for end in self.ends.values())

    @cached_property
    def rows(self) -> set[tuple[uuid.UUID | None, bool, bool]]:
        """Its rows of `current_events`, without the conversation's key."""
        review = self.review
        verdicts = {answer.event for answer in review.turn_answers.values()}
        latest = {ruling.event for ruling in review.latest_rulings.values()}
        latest |= {correction.event for correction in review.latest_corrections.values()}
        latest |= {assessment.event for assessment in review.turn_risks.values()}
        events = (end.entry.event for end in self.ends.values())
        return {(event, event in verdicts, event in latest) for event in events}


def read(database: Connection, keys: Sequence[str]) -> dict[str, ConversationState]:
    """Compute the state of these conversations from their events."""
    # DuckDB takes longer to plan a sort or a join than to read, so a single key gets neither.
    wanted, listed = ("= ?", keys[0]) if len(keys) == 1 else (f"IN {LISTED}", json.dumps(keys))
    rows = database.rows(f"SELECT *, NULL FROM events WHERE conversation_key {wanted}", [listed])
    events = [Event(*row) for row in rows]
    words: dict[uuid.UUID, str] = {}
    wordless = Kind.VERDICT, Kind.CORRECTION, Kind.RISK
    if worded := [str(event.id) for event in events if event.kind not in wordless]:
        said = f"SELECT event, words FROM event_words WHERE event::VARCHAR IN {LISTED}"
        words = dict(database.rows(said, [json.dumps(worded)]))
    grouped: dict[str, list[Event]] = {key: [] for key in keys}
    for event in events:
        grouped[event.conversation_key].append(event._replace(words=words.get(event.id)))
    return {key: ConversationState(find_chain_ends(each)) for key, each in grouped.items()}


def update(
    database: Connection,
    before: Mapping[str, ConversationState],
    after: Mapping[str, ConversationState],
) -> None:
    """Store only what differs, by conversation key. Call it within the transaction."""
    if gone := [row[0] for key in after for row in before[key].rows - after[key].rows]:
        listed = ", ".join(f"'{event}'" for event in gone)
        database.rows(f"DELETE FROM current_events WHERE event IN ({listed})")
    _insert_current(database, {key: after[key].rows - before[key].rows for key in after})
    affected = {}
    for key, state in after.items():
        old, new = before[key].review, state.review
        if (old.rulings or new.rulings) and _finding_events(old) != _finding_events(new):
            affected[key] = new
    _store_adjudicated(database, affected)


def rebuild(database: Connection, keys: Collection[str]) -> None:
    """Resolve these conversations again from their events. Call it within a transaction."""
    ordered = sorted(keys)
    for start in range(0, len(ordered), _RESOLVED_AT_ONCE):
        states = read(database, some := ordered[start : start + _RESOLVED_AT_ONCE])
        for table in ("current_events", "adjudicated_findings"):
            database.rows(f"DELETE FROM {table} WHERE conversation_key IN {LISTED}", [_json(some)])
        _insert_current(database, {key: state.rows for key, state in states.items()})
        _store_adjudicated(database, {k: s.review for k, s in states.items() if s.review.rulings})


def find_outdated(database: Connection) -> set[str]:
    """Return the keys of the conversations that need `rebuild`.

    Those are the adjudicated ones whose turns or tags have changed, and after a format upgrade,
    all that have events.
    """
    found = database.rows(
        f"""SELECT key FROM adjudicated_findings JOIN conversations ON key = conversation_key
            JOIN turns USING (conversation)
            GROUP BY key, basis HAVING basis IS DISTINCT FROM {_BASIS}
            UNION
            SELECT conversation_key FROM events WHERE NOT EXISTS (FROM current_events)"""
    )
    return {key for (key,) in found}


def refresh(database: Connection) -> None:
    """Rebuild outdated state. Call at the end of a transaction that changes turns or tags."""
    rebuild(database, find_outdated(database))


def _finding_events(review: ConversationReview) -> set[uuid.UUID | None]:
    return {each.event for each in (*review.findings, *review.rulings)}


def insert_rows(database: Connection, table: str, rows: Sequence[Sequence[object]]) -> None:
    """Insert rows, by a method that is fast for their number, whether one or many thousands."""
    if len(rows) > _FEW_ROWS:
        columns = ", ".join(f"v[{number}]" for number in range(1, len(rows[0]) + 1))
        database.rows(f"INSERT INTO {table} SELECT {columns} FROM {_LISTED_ROWS}", [_json(rows)])
    elif rows:
        # DuckDB is slower with None as a parameter.
        places = (", ".join("NULL" if value is None else "?" for value in row) for row in rows)
        values = [str(value) for row in rows for value in row if value is not None]
        database.rows(f"INSERT INTO {table} VALUES ({'), ('.join(places)})", values)


def _insert_current(database: Connection, rows: Mapping[str, Iterable[Sequence[object]]]) -> None:
    new = [(event, key, *marks) for key, its in rows.items() for event, *marks in its]
    insert_rows(database, "current_events", new)


def _store_adjudicated(database: Connection, reviews: Mapping[str, ConversationReview]) -> None:
    if not reviews:
        return
    keys = [_json(list(reviews))]
    merges = dict(database.rows(_MERGES))
    layouts = {
        key: (basis, dict(zip(ids, numbers, strict=True)))
        for key, basis, ids, numbers in database.rows(
            f"""SELECT key, {_BASIS}, list(id ORDER BY turn), list(turn ORDER BY turn)
                FROM conversations JOIN turns USING (conversation)
                WHERE key IN {LISTED} GROUP BY key""",
            keys,
        )
    }
    rows = []
    for key, review in reviews.items():
        basis, numbers = layouts.get(key, (None, {}))  # its import may have been removed
        findings = [
            {
                "id": finding.id,
                "event": finding.event,
                "tag": finding.tag,
                "severity": finding.severity,
                "bulk": finding.bulk,
                "outcome": outcome,
                "kept": [numbers.get(subject, WHOLE) for subject in kept],
            }
            for finding, kept, outcome in review.adjudicate(key, list(numbers), merges)
            if outcome
        ]
        if review.rulings:
            rows.append((key, basis, _json(findings)))
    database.rows(f"DELETE FROM adjudicated_findings WHERE conversation_key IN {LISTED}", keys)
    database.rows(
        f"INSERT INTO adjudicated_findings SELECT v[1], v[2], v[3]::JSON FROM {_LISTED_ROWS}",
        [_json(rows)],
    )


def _json(value: object) -> str:
    return json.dumps(value, default=str)
