"""Finds the stored conversations that a log's may be, and numbers those with one identity."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain

from affreview.importing.alignment import is_telling
from affreview.importing.identity import (
    MINUTE,
    Link,
    as_revisions,
    content,
    key_of,
    message_ids,
    starting_minute,
    trails,
)
from affreview.importing.prepared import PreparedConversation
from affreview.records import Role
from affreview.workspace.database import Database, Row

Batch = Mapping[int, PreparedConversation]
"""Arrivals, by their place in the batch."""

Mark = tuple[int | None, str | None, str]
"""The time, id and content by which a message is known where its conversation has no id."""

_DAY = 24 * 60 * MINUTE
# Of many conversations with one id, or with one ending, only the latest are compared.
MOST_NAMESAKES, _MOST_LINKED = 10, 200
_TRACED_MESSAGES = """(
    SELECT conversation, messages.trail, began FROM messages JOIN traced USING (conversation))"""
WANTED = "(SELECT unnest($wanted::BIGINT[]))"


def _grouped(rows: Iterable[Row]) -> defaultdict[int, list[int]]:
    grouped = defaultdict(list)
    for name, row in rows:
        grouped[name].append(row)
    return grouped


def rows_with_copies(database: Database, copies: Sequence[int]) -> Mapping[int, list[int]]:
    """By copy, the latest first."""
    found = f"SELECT copy, conversation FROM copies WHERE copy IN {WANTED} ORDER BY 2 DESC"
    return _grouped(database.rows(found, {"wanted": copies}) if copies else ())


class Matcher:
    """For one file. A conversation without an id only meets those from before the file, once."""

    def __init__(self, database: Database, source: str) -> None:
        self._database = database
        self._source = source
        self.claimed: set[int] = set()

    @cached_property
    def _last_earlier(self) -> int:
        """First asked for before any of the file's conversations without an id is stored."""
        last = "SELECT max(conversation) FROM conversations WHERE source = ?"
        return int(self._database.value(last, [self._source]) or 0)

    def met_before(self, batch: Batch) -> dict[int, int]:
        """The rows of those of which the very same copy has been imported."""
        wanted = [a.copy for a in batch.values() if a.source_id is not None or self._last_earlier]
        rows = rows_with_copies(self._database, wanted)
        found = {}
        for index, arrival in batch.items():
            if arrival.source_id is None:
                if row := self._claim(rows[arrival.copy]):
                    found[index] = row
            elif rows[arrival.copy]:
                found[index] = rows[arrival.copy][-1]
        return found

    def namesakes(self, identities: Sequence[int]) -> Mapping[int, list[int]]:
        """The rows that have each of these ids, the latest first."""
        return self._find(
            f"""SELECT identity, conversation FROM conversations WHERE identity IN {{}}
                QUALIFY rank() OVER (PARTITION BY identity ORDER BY -conversation)
                        <= {MOST_NAMESAKES}""",
            identities,
        )

    def by_content(self, batch: Batch) -> dict[int, int]:
        """Rows for those without an id: first the same words, then grown, then shorter copies."""
        waiting = {
            index: _marks(arrival)
            for index, arrival in batch.items()
            if arrival.source_id is None and self._last_earlier
        }
        found: dict[int, int] = {}

        def pair(earlier: Mapping[int, list[int]], most: int | None) -> None:
            for index, marks in list(waiting.items()):
                if row := next(filter(None, (self._claim(earlier[m]) for m in marks[:most])), None):
                    found[index] = row
                    del waiting[index]

        ending_at = self._marked("traced", [m for own in waiting.values() for m in own])
        pair(ending_at, 1)
        pair(ending_at, None)
        pair(self._marked(_TRACED_MESSAGES, [own[0] for own in waiting.values()]), 1)
        return found

    def by_messages(self, batch: Batch) -> Mapping[Mark, list[int]]:
        """The rows that have each time or id which the request logs in a batch give a message."""
        said = [a.messages for a in batch.values() if a.links and self._last_earlier]
        marks = [mark for each in said for mark in zip(each.times, each.source_ids, strict=True)]
        times = {time for time, _ in marks if time and time % _DAY}
        ids = {id_ for time, id_ in marks if id_ and time not in times}
        conditions: list[tuple[str, Mapping[str, object]]] = []
        if times:
            between = "time BETWEEN make_timestamp($first) AND make_timestamp($last)"
            named = {"first": min(times), "last": max(times), "wanted": list(times)}
            conditions.append((f"{between} AND epoch_us(time) IN {WANTED}", named))
        if ids:
            conditions.append(("source_id IN (SELECT unnest($ids))", {"ids": list(ids)}))
        found = defaultdict(list)
        for condition, values in conditions:
            for row, role, text, time, source_id in self._database.rows(
                f"""SELECT conversation, role, text, epoch_us(time), source_id FROM messages
                    WHERE {condition} AND conversation IN (
                        SELECT conversation FROM conversations
                        WHERE source = $source AND conversation <= $row)
                    ORDER BY conversation""",
                {**values, "source": self._source, "row": self._last_earlier},
            ):
                found[time, source_id, content(Role(role), text)].append(row)
        return dict(found)

    def by_links(self, batch: Batch) -> dict[int, list[Link]]:
        """What each may follow on from, the nearest first, and then what may follow on from it."""
        linked = {index: a.links for index, a in batch.items() if a.links and self._last_earlier}
        if not linked:
            return {}
        resent = {i: [*filter(None, [each.resumes]), *each.history] for i, each in linked.items()}
        before = self._linked("unnest(ends)", "ends", [*chain.from_iterable(resent.values())])
        ends = [end for each in linked.values() for end in each.ends]
        after = self._linked("unnest(list_append(history, resumes))", "resumes", ends)
        return {
            index: [Link(row, True, links.by_id) for end in resent[index] for row in before[end]]
            + [Link(row, False, i > 0) for i, end in enumerate(links.ends) for row in after[end]]
            for index, links in linked.items()
        }

    def _linked(self, link: str, column: str, wanted: Sequence[int]) -> Mapping[int, list[int]]:
        """Conversations by a link. Only copies that have `column` are read, which is few."""
        links = f"SELECT {link} AS link, conversation FROM copies WHERE {column} IS NOT NULL"
        return self._find(
            f"""FROM (SELECT DISTINCT * FROM ({links}) WHERE link IN {{}} AND conversation <= $last)
                QUALIFY rank() OVER (PARTITION BY link ORDER BY -conversation) <= {_MOST_LINKED}""",
            wanted,
            last=self._last_earlier,
        )

    def _marked(self, table: str, marks: Sequence[int]) -> Mapping[int, list[int]]:
        """Conversations by a trail of theirs in `table`, crossed with their starting minute."""
        return self._find(
            f"""WITH traced AS (FROM conversations WHERE source = $source AND began IS NOT NULL)
                SELECT DISTINCT xor(trail, began) AS mark, conversation
                FROM {table} WHERE trail IS NOT NULL AND mark IN {{}}""",
            marks,
            source=self._source,
        )

    def _find(self, sql: str, wanted: Sequence[int], **named: object) -> Mapping[int, list[int]]:
        """Rows by the number that a query finds them under, the latest first."""
        sql = sql.format(WANTED) + " ORDER BY conversation DESC"
        return _grouped(self._database.rows(sql, {"wanted": wanted, **named}) if wanted else ())

    def _claim(self, rows: list[int]) -> int | None:
        while rows and rows[-1] in self.claimed:
            rows.pop()
        if not rows or rows[-1] > self._last_earlier:
            return None
        self.claimed.add(rows[-1])
        return rows.pop()


def _marks(arrival: PreparedConversation) -> list[int]:
    """What to look for at each of its messages, from the last."""
    minute = starting_minute(arrival.messages)
    spoken = [trail for trail in trails(arrival.messages) if trail] or [0]
    return [trail ^ minute for trail in reversed(spoken)]


class Occurrences:
    """For the identities of one batch.

    A removed conversation with review work keeps its number, and so does an erased one.
    """

    def __init__(self, database: Database, identities: Sequence[int]) -> None:
        self._database = database
        self._highest: dict[int, int] = {}
        self._set_aside: defaultdict[int, list[Row]] = defaultdict(list)
        self.include(identities)

    def include(self, identities: Sequence[int]) -> None:
        wanted = {"wanted": [each for each in identities if each not in self._highest]}
        highest = self._database.rows(
            f"""SELECT identity, max(occurrence), bool_or(is_set_aside) FROM (
                    SELECT identity, occurrence, false AS is_set_aside FROM conversations
                    UNION ALL SELECT identity, occurrence, true FROM set_aside
                    UNION ALL SELECT identity, occurrence, false FROM erased)
                WHERE identity IN {WANTED} GROUP BY identity""",
            wanted,
        )
        self._highest.update((identity, occurrence) for identity, occurrence, _ in highest)
        if not any(is_set_aside for *_, is_set_aside in highest):
            return
        for identity, *values in self._database.rows(
            f"""SELECT identity, occurrence, copy, message_ids
                FROM set_aside ANTI JOIN conversations USING (identity, occurrence)
                WHERE identity IN {WANTED} ORDER BY occurrence""",
            wanted,
        ):
            self._set_aside[identity].append(tuple(values))

    def __contains__(self, identity: int) -> bool:
        return identity in self._highest

    def take(self, arrival: PreparedConversation) -> int:
        """The number it had before it was removed, if work was done on it then; else the next."""
        identity = arrival.identity
        if (former := self._former(arrival)) is not None:
            self._set_aside[identity] = [r for r in self._set_aside[identity] if r[0] != former]
            return former
        self._highest[identity] = self._highest.get(identity, -1) + 1
        return self._highest[identity]

    def _former(self, arrival: PreparedConversation) -> int | None:
        removed = self._set_aside.get(arrival.identity, ())
        for occurrence, copy, _ in removed:
            if copy == arrival.copy:
                return int(occurrence)
        # With an id to go by, it may also have grown or been edited since.
        for occurrence, _, ids in removed if arrival.source_id is not None else ():
            logged = as_revisions(arrival.messages)
            own = message_ids(key_of(arrival.identity, occurrence), (m.content for m in logged))
            shared = [message for message, id_ in zip(logged, own, strict=True) if id_ in ids]
            shorter = min(len(own), len(ids))
            # A stranger shares the bot's script, and none of the user's own words.
            if 0 < len(shared) == shorter or (
                2 * len(shared) > shorter and any(map(is_telling, shared))
            ):
                return int(occurrence)
        return None
