"""Storage for learning: the features of replies, exchange vectors and learnt scores."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from affreview.records import Flag
from affreview.workspace import vectors
from affreview.workspace.changes import Topic
from affreview.workspace.database import Database, among
from affreview.workspace.filters import PRODUCTION, READ, Filter
from affreview.workspace.standing import STANDING

if TYPE_CHECKING:
    import pyarrow as pa

TurnKey = tuple[int, int]
"""A turn's conversation and its digest."""

_OPENING = 400  # characters of a reply, whose words count
_REPLIES = f"(FROM scores WHERE misread IS NOT NULL AND {PRODUCTION})"
_PROMISE = "coalesce(learnt, misread) DESC, conversation, digest"


class Hashes(NamedTuple):
    """Several lists of hashes, concatenated, with the length of each."""

    counts: NDArray[np.int32]
    values: NDArray[np.uint64]


class Replies(NamedTuple):
    """The features of many replies, as columns."""

    conversations: NDArray[np.int32]
    digests: NDArray[np.int64]
    scores: NDArray[np.float64]  # the scan's, for misread
    flagged: NDArray[np.bool_]
    words: Hashes  # of the reply's opening, singly and in pairs
    labels: Hashes  # the signals behind its flag, and its conversation's source and metadata
    user_vectors: Sequence[bytes]  # the screener's. Like the next, empty where there is none
    exchange_vectors: Sequence[bytes]


class LearntScore(NamedTuple):
    conversation: int
    digest: int
    score: float
    queued: bool | None  # None for a reply that is neither flagged nor queued
    alike: Sequence[int] | None  # the digests of the misreads that it is like


def counts(database: Database) -> tuple[int, int]:
    """Count the scanned replies from logs, and the exchange vectors."""
    [found] = database.rows(
        f"SELECT count(*), (SELECT count(*) FROM exchange_vectors) FROM {_REPLIES}"
    )
    return found


def any_replies(database: Database, count: int, *, with_vectors: bool = False) -> list[TurnKey]:
    """Return a repeatable pseudo-random choice of replies, by sorting on their digests."""
    table = "exchange_vectors" if with_vectors else _REPLIES
    return database.rows(f"SELECT conversation, digest FROM {table} ORDER BY 2 LIMIT {count:d}")


def most_promising(database: Database, count: int) -> list[TurnKey]:
    """Return the unread replies that are most likely to be misreads."""
    return database.rows(
        f"""WITH {STANDING} SELECT conversation, digest FROM {_REPLIES}
            LEFT JOIN learnt_scores USING (conversation, digest)
            WHERE NOT {READ} ORDER BY {_PROMISE} LIMIT {count:d}"""
    )


def stretches(database: Database, size: int) -> list[range]:
    """Split all conversation rows into ranges of about `size` turns each."""
    starts = database.rows(
        f"""SELECT DISTINCT conversation FROM scores
            QUALIFY row_number() OVER (ORDER BY conversation) % {size:d} = 0 ORDER BY 1"""
    )
    edges = [0, *(row for (row,) in starts), database.last_row() + 1]
    return list(map(range, edges, edges[1:]))


def _conditions(chosen: range | Sequence[TurnKey]) -> tuple[str, str]:
    """Return two SQL conditions: for the chosen replies' conversations, and for the replies."""
    if isinstance(chosen, range):
        return among("conversation", chosen), among("conversation", chosen)
    within = among("conversation", [row for row, _ in chosen])
    return within, f"{within} AND {among('digest', [digest for _, digest in chosen])}"


def replies(database: Database, screener: str, chosen: range | Sequence[TurnKey]) -> Replies:
    """Load the features of the scanned replies in a range of conversations, or in given turns."""
    within, exactly = _conditions(chosen)
    query = f"""
        WITH said AS (
            SELECT conversation, turn, regexp_extract_all(
                       lower(arg_min(left(text, {_OPENING}), position)), '[\\pL\\pM\\pN]+|[?!]'
                   ) AS words
            FROM messages WHERE {within} AND role = 'assistant' AND NOT superseded GROUP BY ALL)
        SELECT conversation, digest, misread, list_contains(flags, '{Flag.MISREAD}'),
               [hash(w) FOR w IN words] || [hash(p) FOR p IN list_zip([''] || words, words, true)],
               [hash(r->>'signal') FOR r IN reasons::JSON[] IF (r->>'flag') = '{Flag.MISREAD}']
                   || [hash(f) FOR f IN map_entries(try_cast(metadata AS MAP(VARCHAR, JSON)))]
                   || [hash(source)],
               coalesce(vector, ''::BLOB)
        FROM (FROM scores WHERE {exactly} AND misread IS NOT NULL)
        JOIN (FROM turns WHERE {exactly}) USING (conversation, digest)
        JOIN (FROM conversations WHERE {within} AND {PRODUCTION}) USING (conversation)
        LEFT JOIN said USING (conversation, turn)
        LEFT JOIN (FROM exchange_vectors WHERE {exactly}) USING (conversation, digest)
        ORDER BY conversation, turn"""
    with database.stream(query) as found:
        *plain, words, labels, exchange = found.read_all().columns
    rows, digests, scores, flagged = (column.to_numpy() for column in plain)
    turns = list(zip(rows.tolist(), digests.tolist(), strict=True))
    meanings = vectors.of_turns(database, screener, turns)
    of_users = [meanings.get(digest, b"") for _, digest in turns]
    hashes = _flattened(words), _flattened(labels)
    return Replies(rows, digests, scores, flagged, *hashes, of_users, exchange.to_pylist())


def _flattened(column: pa.ChunkedArray) -> Hashes:
    lists = column.combine_chunks()
    return Hashes(lists.value_lengths().fill_null(0).to_numpy(), lists.flatten().to_numpy())


def store(
    database: Database, chosen: range | Sequence[TurnKey], scores: Sequence[LearntScore]
) -> None:
    """Replace the learnt scores of the chosen conversations or turns."""
    with database.writing():
        database.rows(f"DELETE FROM learnt_scores WHERE {_conditions(chosen)[1]}")
        database.append("learnt_scores", scores)


def forget_scores(database: Database) -> None:
    if database.rows("FROM learnt_scores LIMIT 1"):
        with database.writing():
            database.rows("DELETE FROM learnt_scores")


def in_or_out_of_queue(database: Database, conversation: int) -> dict[int, LearntScore]:
    """Return the learnt scores of a conversation's flagged or queued replies, by digest."""
    rows = database.rows(
        "FROM learnt_scores WHERE conversation = ? AND queued IS NOT NULL", [conversation]
    )
    return {row[1]: LearntScore(*row) for row in rows}


def as_filter(database: Database, digests: Sequence[int]) -> Filter:
    found = database.rows(f"SELECT id, conversation FROM turns WHERE {among('digest', digests)}")
    rows = tuple(sorted({row for _, row in found}))
    return Filter(turn_ids=tuple(turn_id for turn_id, _ in found), conversations=rows)


def outcome(database: Database) -> dict[str, Any] | None:
    found = database.rows("FROM learning_outcome")
    return json.loads(found[0][0]) if found else None


def store_outcome(database: Database, how: Mapping[str, Any]) -> None:
    with database.writing():
        database.rows("DELETE FROM learning_outcome")
        database.rows("INSERT INTO learning_outcome VALUES (?)", [json.dumps(how)])


def lacking_vectors(database: Database, count: int) -> tuple[list[TurnKey], int]:
    """Return the next replies that need an exchange vector, and how many lack one in all.

    Reviewed replies come first, since they are the training data, then the likeliest misreads.
    """
    lacking = f"""FROM {_REPLIES} ANTI JOIN exchange_vectors USING (conversation, digest)
                  SEMI JOIN turns USING (conversation, digest)"""
    first = database.rows(
        f"""WITH {STANDING} SELECT conversation, digest {lacking}
            LEFT JOIN learnt_scores USING (conversation, digest)
            ORDER BY {READ} DESC, {_PROMISE} LIMIT {count:d}"""
    )
    return first, database.value(f"SELECT count(*) {lacking}") if first else 0


def store_vectors(database: Database, found: Mapping[TurnKey, bytes]) -> None:
    with database.writing(Topic.VECTORS):
        # A command and the window may both have read the turn.
        database.rows(f"DELETE FROM exchange_vectors WHERE {_conditions(list(found))[1]}")
        database.append("exchange_vectors", [(*turn, vector) for turn, vector in found.items()])


def drop_orphans(database: Database, conversations: Sequence[int]) -> None:
    """Delete the vectors and scores of turns that no longer exist. Call within a transaction."""
    within = among("conversation", conversations)
    for table in ("exchange_vectors", "learnt_scores"):
        database.rows(
            f"""DELETE FROM {table}
                WHERE {within} AND digest NOT IN (SELECT digest FROM turns WHERE {within})"""
        )
