"""Human work, kept as events that are only ever added.

Each reviewer has one chain of events for each subject, and the end of the chain is what stands.
"""

import json
import threading
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from affreview.workspace import trail, trail_labels
from affreview.workspace.database import Database, now


class Kind(StrEnum):
    VERDICT = "verdict"  # its subject is a turn's id
    CORRECTION = "correction"  # its subject is a turn's id
    FINDING = "finding"  # its subject is the finding's own id
    RUBRIC = "rubric"  # its subject is a conversation's key, a slash and the question's id
    ADJUDICATION = "adjudication"  # its subject is a turn's id, a rubric subject or a key
    ESCALATION = "escalation"  # its subject is the escalation's own id
    SIGN_OFF = "sign-off"  # its subject is a conversation's key


@dataclass(frozen=True, slots=True)
class Entry:
    """What one reviewer holds about one subject."""

    kind: Kind
    subject: str
    reviewer: str
    body: Mapping[str, Any] | None  # None takes the subject back
    words: Mapping[str, Any] | None = None  # notes and quotes
    # An entry that was read has these. Writing one sets them afresh.
    time: datetime | None = field(default=None, compare=False)
    flags_visible: bool | None = field(default=None, compare=False)

    @property
    def chain(self) -> tuple[Kind, str, str]:
        return self.kind, self.subject, self.reviewer


class Event(NamedTuple):
    """A row of `events` with its words, as it passes between workspaces."""

    id: uuid.UUID
    supersedes: uuid.UUID | None
    origin: uuid.UUID | None  # None stands for the workspace that it is written to
    reviewer: str
    time: datetime
    codebook_version: int
    flags_visible: bool | None
    kind: str
    subject: str
    conversation_key: str
    body: str | None  # JSON, as are the words
    words: str | None


_Ends = dict[tuple[Kind, str, str], tuple[uuid.UUID, Entry]]
"""The last event of each chain, oldest first, under its kind, subject and reviewer."""

# A key press needs a conversation's ends three times, and a query costs 2 ms of the 50 it has.
_recent: WeakKeyDictionary[Database, dict[str, _Ends]] = WeakKeyDictionary()
_recent_lock = threading.Lock()
_CONVERSATIONS_KEPT = 16
_LISTED = """(SELECT unnest(from_json(?, '["VARCHAR"]')))"""  # a Python list is slow to pass


def _chain_ends(database: Database, keys: Collection[str]) -> dict[str, _Ends]:
    kept = _recent.setdefault(database, {})
    found = {key: kept[key] for key in keys if key in kept}
    if unread := [key for key in keys if key not in kept]:
        found |= _read_chain_ends(database, unread)
        if len(kept) == _CONVERSATIONS_KEPT:
            del kept[next(iter(kept))]
        kept[unread[0]] = found[unread[0]]
    return found


def _read_chain_ends(database: Database, keys: Sequence[str]) -> dict[str, _Ends]:
    # DuckDB takes longer to plan a sort or a join than to read.
    wanted = ("= ?", keys[0]) if len(keys) == 1 else (f"IN {_LISTED}", json.dumps(keys))
    rows = database.rows(
        f"""SELECT time, id, kind, supersedes, conversation_key, subject, reviewer, body,
                   flags_visible
            FROM events WHERE conversation_key {wanted[0]}""",
        wanted[1:],
    )
    superseded = {row[3] for row in rows}
    rows = sorted(row for row in rows if row[1] not in superseded)
    worded = [str(id_) for _, id_, kind, *_ in rows if kind not in (Kind.VERDICT, Kind.CORRECTION)]
    said = f"SELECT event, words FROM event_words WHERE event::VARCHAR IN {_LISTED}"
    words: dict[uuid.UUID, str] = dict(database.rows(said, [json.dumps(worded)])) if worded else {}
    found: dict[str, _Ends] = {key: {} for key in keys}
    for time, id_, kind, _, key, subject, reviewer, body, flags_visible in rows:
        content = _parsed(body), _parsed(words.get(id_))
        entry = Entry(Kind(kind), subject, reviewer, *content, time, flags_visible)
        found[key].pop(entry.chain, None)  # an earlier end, from the reviewer's other workspace
        found[key][entry.chain] = id_, entry
    return found


def _parsed(text: str | None) -> Any:
    return None if text is None else json.loads(text)


def _live(ends: _Ends) -> list[Entry]:
    return [entry for _, entry in ends.values() if entry.body is not None]


def standing(database: Database, conversation_key: str) -> list[Entry]:
    """Everyone's work on a conversation as it stands, oldest first."""
    with _recent_lock:
        return _live(_chain_ends(database, [conversation_key])[conversation_key])


def standing_in(database: Database, keys: Sequence[str]) -> dict[str, list[Entry]]:
    """`standing` for many conversations, without holding up a reviewer."""
    return {key: _live(ends) for key, ends in _read_chain_ends(database, keys).items()}


def append(
    database: Database,
    work: Mapping[str, Sequence[Entry]],
    *,
    codebook_version: int,
    flags_visible: bool | None,
) -> dict[str, list[Entry]]:
    """Commit entries together, each under its conversation's key. Returns what would undo them."""
    with _recent_lock:
        ends = {key: dict(each) for key, each in _chain_ends(database, work).items()}
        time, written = _next_time(ends, work), []
        undoing: dict[str, list[Entry]] = {key: [] for key in work}
        for key, entry in ((at, each) for at in work for each in work[at]):
            nothing = None, replace(entry, body=None, words=None)
            superseded, before = ends[key].pop(entry.chain, nothing)
            undoing[key].append(before)
            id_ = uuid.uuid4()
            body = None if entry.body is None else json.dumps(entry.body)
            words = json.dumps(entry.words, ensure_ascii=False) if entry.words else None
            how = None, entry.reviewer, time, codebook_version, flags_visible
            written.append(
                Event(id_, superseded, *how, entry.kind, entry.subject, key, body, words)
            )
            stored = Entry(*entry.chain, _parsed(body), _parsed(words), time, flags_visible)
            ends[key][entry.chain] = id_, stored
        with database.writing(urgent=True):
            insert(database, written)
            _add_to_trail(database, list(work), written)
        kept = _recent[database]
        kept.update({key: ends[key] for key in work if key in kept})
    return undoing


def _next_time(ends: Mapping[str, _Ends], work: Mapping[str, Sequence[Entry]]) -> datetime:
    """Now, but after whatever it follows, which a coarser or faster clock may have dated."""
    before = []
    for key, entries in work.items():
        # These answer other people's work, and must not be sorted ahead of it.
        answers = any(entry.kind in (Kind.ESCALATION, Kind.ADJUDICATION) for entry in entries)
        chains = ends[key] if answers else (entry.chain for entry in entries)
        before += [ends[key][chain][1].time for chain in chains if chain in ends[key]]
    return max([now(), *(time + timedelta(microseconds=1) for time in before if time)])


def _add_to_trail(database: Database, keys: Sequence[str], written: Sequence[Event]) -> None:
    first = written[0]
    action = "signed off" if first.kind == Kind.SIGN_OFF and first.body else "labelled"
    where = {"conversation": keys[0]} if len(keys) == 1 else {"conversations": keys}
    trail.add(database, action, actor=first.reviewer, **where, events=trail_labels.marks(written))


def insert(database: Database, events: Sequence[Event]) -> None:
    """Within `merging`, unless `append` is the caller."""
    rows = """(SELECT unnest(from_json(?, '[["VARCHAR"]]')) AS v)"""
    database.rows(
        f"""INSERT INTO events SELECT v[1], v[2], coalesce(v[3]::UUID, id), v[4], v[5], v[6], v[7],
                                      v[8], v[9], v[10], v[11]
            FROM {rows}, workspace""",
        [json.dumps([event[:-1] for event in events], default=str)],
    )
    if worded := [(str(event.id), event.words) for event in events if event.words]:
        said = json.dumps(worded)
        database.rows(f"INSERT INTO event_words SELECT v[1], v[2] FROM {rows}", [said])


@contextmanager
def merging(database: Database) -> Iterator[None]:
    """A transaction that may add events from elsewhere, and so give a chain several ends."""
    with _recent_lock, database.writing():
        _recent.pop(database, None)
        yield
        database.rows(
            """DELETE FROM outranked;
               INSERT INTO outranked SELECT e.id, e.conversation_key
               FROM events e ANTI JOIN events later ON later.supersedes = e.id
               QUALIFY row_number() OVER (PARTITION BY e.kind, e.subject, e.reviewer
                                          ORDER BY e.time DESC, e.id DESC) > 1"""
        )


def history(database: Database, keys: Sequence[str]) -> list[Event]:
    """Every event on these conversations, standing or not, oldest first."""
    return _whole(database, "conversation_key", keys)


def with_ids(database: Database, ids: Sequence[uuid.UUID]) -> dict[uuid.UUID, Event]:
    return {event.id: event for event in _whole(database, "id::VARCHAR", ids)}


def _whole(database: Database, column: str, values: Sequence[object]) -> list[Event]:
    rows = database.rows(
        f"""SELECT e.*, words FROM events e LEFT JOIN event_words ON event = id
            WHERE {column} IN {_LISTED} ORDER BY time, id""",
        [json.dumps(values, default=str)],
    )
    return [Event(*row) for row in rows]


def seconds_between_verdicts(database: Database, reviewer: str, latest: int) -> list[float]:
    """The gaps between a reviewer's latest actions on verdicts."""
    gaps = database.rows(
        """SELECT epoch(time - lag(time) OVER (ORDER BY time)) FROM (
               SELECT DISTINCT time FROM events WHERE kind = 'verdict' AND reviewer = ?
               ORDER BY time DESC LIMIT ?)""",
        [reviewer, latest],
    )
    return [gap for (gap,) in gaps if gap is not None]
