"""Storing the conversations of one log file, each at most once."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from affreview.records import LoggedConversation
from affreview.workspace import conversations
from affreview.workspace.database import Database, Row, among, now
from affreview.workspace.identity import History, identity_of, is_copy, merge, name, trails
from affreview.workspace.layout import as_json, lay_out


@dataclass
class Tally:
    new: int = 0  # conversations
    changed: int = 0  # conversations that grew or were edited
    known: int = 0  # conversations that were all there already
    messages: int = 0  # messages added, revisions included

    @property
    def conversations(self) -> int:
        return self.new + self.changed + self.known


class _Arrival(NamedTuple):
    logged: LoggedConversation
    identity: int


class _Stored(NamedTuple):
    row: int
    key: str
    trail: int
    metadata: str


class Intake:
    """Takes one file's conversations a batch at a time. Each batch goes in whole or not at all."""

    def __init__(self, database: Database, source: str, tally: Tally) -> None:
        self._database = database
        self._source = source
        self._tally = tally
        self._last_earlier_row = self._last_row()
        self._claimed: set[int] = set()  # earlier conversations that this file has accounted for

    def store(self, batch: Sequence[LoggedConversation]) -> list[str]:
        """Returns the ids that a wholly different conversation had already."""
        # An id can recur in a batch, and its later copy has to meet the earlier one as stored.
        rounds: defaultdict[int, list[_Arrival]] = defaultdict(list)
        seen: Counter[str | None] = Counter()
        for logged in batch:
            if logged.messages:
                arrival = _Arrival(logged, identity_of(self._source, logged))
                rounds[seen[logged.source_id]].append(arrival)
                seen[logged.source_id] += logged.source_id is not None
        return [reused for arrivals in rounds.values() for reused in self._store_round(arrivals)]

    def _store_round(self, arrivals: list[_Arrival]) -> list[str]:
        candidates = self._by_id(arrivals) | self._by_content(arrivals)
        unsettled = [
            (arrival, candidates.get(index, []))
            for index, arrival in enumerate(arrivals)
            if not _unchanged(arrival.logged, candidates.get(index, []))
        ]
        self._tally.known += len(arrivals) - len(unsettled)
        rows = [stored.row for _, found in unsettled for stored in found]
        histories = conversations.histories(self._database, rows)
        turn_ids = conversations.turn_ids(self._database, rows)

        changes = _Changes(self._last_row(), self._occurrences([a for a, _ in unsettled]))
        reused = []
        for arrival, found in unsettled:
            logged = arrival.logged
            match = next((s for s in found if is_copy(histories[s.row], logged.messages)), None)
            if match:
                self._update(changes, match, histories[match.row], turn_ids, logged)
            else:
                self._add(changes, arrival)
                if found and logged.source_id is not None:
                    reused.append(logged.source_id)
        changes.write(self._database)
        return reused

    def _add(self, changes: "_Changes", arrival: _Arrival) -> None:
        logged, identity = arrival
        changes.last_row += 1
        key = name(identity, changes.occurrences[identity])
        changes.occurrences[identity] += 1
        trail = changes.lay_out(changes.last_row, merge(key, [], logged.messages), set())
        origin = self._source, logged.source_id, as_json(logged.metadata), now()
        changes.conversations.append((changes.last_row, key, identity, trail, *origin))
        self._tally.new += 1
        self._tally.messages += len(logged.messages)

    def _update(
        self,
        changes: "_Changes",
        stored: _Stored,
        before: list[History],
        turn_ids: set[str],
        logged: LoggedConversation,
    ) -> None:
        after = merge(stored.key, before, logged.messages)
        added = sum(map(len, after)) - sum(map(len, before))
        trail = stored.trail
        if added:
            changes.rewritten.append(stored.row)
            trail = changes.lay_out(stored.row, after, turn_ids)
        metadata = as_json({**json.loads(stored.metadata), **logged.metadata})
        if (trail, metadata) != (stored.trail, stored.metadata):
            changes.updates.append((stored.row, trail, metadata))
        self._tally.messages += added
        self._tally.changed += added > 0
        self._tally.known += added == 0

    def _by_id(self, arrivals: list[_Arrival]) -> dict[int, list[_Stored]]:
        wanted = {a.identity: i for i, a in enumerate(arrivals) if a.logged.source_id is not None}
        found = defaultdict(list)
        for identity, *stored in self._database.rows(
            "SELECT identity, conversation, key, trail, metadata FROM conversations "
            f"WHERE {among('identity', list(wanted))} ORDER BY conversation"
        ):
            found[wanted[identity]].append(_Stored(*stored))
        return dict(found)

    def _by_content(self, arrivals: list[_Arrival]) -> dict[int, list[_Stored]]:
        """Pair conversations that have no id with earlier ones, each of which is used once.

        Exact copies pair first, then those that have grown, then older and shorter copies.
        """
        if not self._last_earlier_row:
            return {}
        waiting = {
            index: trails(arrival.logged.messages)
            for index, arrival in enumerate(arrivals)
            if arrival.logged.source_id is None
        }
        found: dict[int, list[_Stored]] = {}

        def pair(earlier: dict[int, list[_Stored]], stretch: slice) -> None:
            for index, own in list(waiting.items()):
                for trail in reversed(own[stretch]):
                    free = earlier.get(trail, [])
                    while free and free[-1].row in self._claimed:
                        free.pop()
                    if free:
                        self._claimed.add(free[-1].row)
                        found[index] = [free.pop()]
                        del waiting[index]
                        break

        whole, last = slice(None), slice(-1, None)
        ending_at = self._earlier("conversations", [t for own in waiting.values() for t in own])
        pair(ending_at, last)
        pair(ending_at, whole)
        pair(self._earlier("messages", [own[-1] for own in waiting.values()]), last)
        return found

    def _earlier(self, table: str, wanted: list[int]) -> dict[int, list[_Stored]]:
        """Conversations without an id from before this file, by a trail of theirs in `table`."""
        found = defaultdict(list)
        for trail, *stored in self._database.rows(
            f"""SELECT DISTINCT t.trail, c.conversation, c.key, c.trail, c.metadata
                FROM {table} t JOIN conversations c USING (conversation)
                WHERE {among("t.trail", wanted)}
                  AND c.source = ? AND c.source_id IS NULL AND c.conversation <= ?
                ORDER BY c.conversation DESC""",
            [self._source, self._last_earlier_row],
        ):
            found[trail].append(_Stored(*stored))
        return found

    def _occurrences(self, arrivals: list[_Arrival]) -> Counter[int]:
        condition = among("identity", [arrival.identity for arrival in arrivals])
        counts = f"SELECT identity, count(*) FROM conversations WHERE {condition} GROUP BY ALL"
        return Counter(dict(self._database.rows(counts)))

    def _last_row(self) -> int:
        return int(self._database.value("SELECT max(conversation) FROM conversations") or 0)


def _unchanged(logged: LoggedConversation, found: list[_Stored]) -> bool:
    if not found:
        return False
    state = trails(logged.messages)[-1], as_json(logged.metadata)
    return any((stored.trail, stored.metadata) == state for stored in found)


@dataclass
class _Changes:
    """What a round will write, worked out before the writer is taken."""

    last_row: int
    occurrences: Counter[int]
    conversations: list[Row] = field(default_factory=list)
    messages: list[Row] = field(default_factory=list)
    turns: list[Row] = field(default_factory=list)
    updates: list[Row] = field(default_factory=list)
    rewritten: list[int] = field(default_factory=list)

    def lay_out(self, row: int, histories: list[History], turn_ids: set[str]) -> int:
        messages, turns, trail = lay_out(row, histories, turn_ids)
        self.messages += messages
        self.turns += turns
        return trail

    def write(self, database: Database) -> None:
        with database.writing():
            if self.updates:
                database.rows(
                    """UPDATE conversations c SET trail = u.trail, metadata = u.metadata
                       FROM (SELECT unnest(?) id, unnest(?) trail, unnest(?) metadata) u
                       WHERE c.conversation = u.id""",
                    [list(column) for column in zip(*self.updates, strict=True)],
                )
                # A rating may have come with the metadata.
                updated = among("conversation", [row for row, *_ in self.updates])
                database.rows(f"UPDATE scores SET scanner = '' WHERE {updated}")
            for table in ("messages", "turns") if self.rewritten else ():
                database.rows(f"DELETE FROM {table} WHERE {among('conversation', self.rewritten)}")
            database.append("conversations", self.conversations)
            database.append("messages", self.messages)
            database.append("turns", self.turns)
