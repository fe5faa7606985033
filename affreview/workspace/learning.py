"""The team's labels as something to learn from, and the order that has been learnt."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from affreview.records import Flag, Verdict
from affreview.workspace import scores, vectors
from affreview.workspace.database import Database, among
from affreview.workspace.filters import PRODUCTION, RANK, READ, STAKE_WEIGHT
from affreview.workspace.samples import SAMPLED_TURNS
from affreview.workspace.standing import STANDING

_OPENING = 400  # characters of a reply
_READ_RANKS_KEPT = 1_000

# A reply with another problem is no example of a good one, nor of a misread.
_LESSONS = f"""(
    SELECT digest, verdict = '{Verdict.MISREAD}' AS is_misread FROM verdicts
    WHERE verdict IN ('{Verdict.MISREAD}', '{Verdict.FINE}')
      AND NOT bulk AND turn_id NOT IN {SAMPLED_TURNS})"""


class Scored(NamedTuple):
    conversation: int
    digest: int
    score: float  # for misread


class Case(NamedTuple):
    """What the ranker is told of a turn."""

    digest: int
    conversation: int
    turn: int
    score: float
    weight: float  # of the feeling at stake
    signals: Sequence[str]
    user_length: int
    user_asks: bool
    reply_length: int
    reply_asks: bool
    opening: str  # of the reply
    metadata: str  # the conversation's, as JSON
    outputs: bytes
    vector: bytes


def verdicts(database: Database, most_of_each: int) -> dict[Scored, bool]:
    """Whether each turn was misread, for the newest turns that may be learnt from.

    Left out are the random sample, simulated conversations and bulk tags.
    """
    rows = database.rows(
        f"""WITH {STANDING} SELECT conversation, digest, misread, is_misread
            FROM scores JOIN {_LESSONS} USING (digest) WHERE misread IS NOT NULL AND {PRODUCTION}
            QUALIFY row_number() OVER (PARTITION BY is_misread ORDER BY conversation DESC, digest)
                    <= {most_of_each:d}
            ORDER BY conversation, digest"""
    )
    return {Scored(*turn): misread for *turn, misread in rows}


def corrections(database: Database) -> dict[tuple[int, int], list[str]]:
    """The emotions that reviewers gave, by conversation and digest, with the same left out."""
    rows = database.rows(
        f"""WITH {STANDING} SELECT conversation, digest, emotions
            FROM turns JOIN corrections ON turn_id = id
            WHERE id NOT IN {SAMPLED_TURNS} AND {PRODUCTION} ORDER BY conversation, turn"""
    )
    return {(row, digest): emotions for row, digest, emotions in rows}


def any_conversations(database: Database, count: int) -> list[int]:
    """Conversations from logs, as if by chance, but the same each time."""
    drawn = f"SELECT conversation FROM conversations WHERE {PRODUCTION} ORDER BY key LIMIT ?"
    return [row for (row,) in database.rows(drawn, [count])]


def waiting(database: Database, count: int) -> dict[Scored, float]:
    """The unread turns at the top of the fixed order of misreads, each with its rank."""
    rows = database.rows(
        f"""WITH {STANDING} SELECT conversation, digest, misread, {RANK[Flag.MISREAD]} AS rank
            FROM scores WHERE list_contains(flags, '{Flag.MISREAD}') AND NOT {READ}
              AND misread IS NOT NULL AND {PRODUCTION}
            ORDER BY rank DESC, conversation, digest LIMIT {count:d}"""
    )
    return {Scored(*turn): rank for *turn, rank in rows}


def cases(database: Database, model: str, turns: Sequence[Scored]) -> list[Case]:
    """Those of the turns that are still there and that this screener has read."""
    wanted = [(turn.conversation, turn.digest) for turn in turns]
    within = among("conversation", [row for row, _ in wanted])
    exactly = f"{within} AND {among('digest', [digest for _, digest in wanted])}"
    with database.snapshot():
        inputs = vectors.inputs(database, model, wanted)
        outputs = scores.readings(database, model, list(inputs.values()))
        meanings = vectors.of_inputs(database, model, inputs)
        rows = database.rows(
            f"""WITH said AS (
                    SELECT conversation, turn,
                           string_agg(text, ' ' ORDER BY position) FILTER (role = 'user') AS asked,
                           string_agg(text, ' ' ORDER BY position) FILTER (role = 'assistant')
                               AS reply
                    FROM messages WHERE {within} AND NOT superseded GROUP BY ALL)
                SELECT digest, conversation, turn, misread, {STAKE_WEIGHT},
                       [r->>'signal' FOR r IN reasons::JSON[] IF (r->>'flag') = '{Flag.MISREAD}'],
                       length(asked), contains(asked, '?'), length(reply), contains(reply, '?'),
                       left(reply, {_OPENING}), metadata::VARCHAR
                FROM (FROM turns WHERE {exactly})
                JOIN (FROM scores WHERE {exactly}) USING (conversation, digest)
                JOIN (FROM conversations WHERE {within}) USING (conversation)
                JOIN said USING (conversation, turn)
                WHERE misread IS NOT NULL AND asked IS NOT NULL AND reply IS NOT NULL"""
        )
    return [
        Case._make((*row, outputs[inputs[row[0]]], meanings[row[0]]))
        for row in rows
        if row[0] in inputs
    ]


def outcome(database: Database) -> dict[str, Any] | None:
    found = database.rows("FROM learning_outcome")
    return json.loads(found[0][0]) if found else None


def store(
    database: Database, how: Mapping[str, Any] | None, ranks: Sequence[tuple[int, int, float]]
) -> None:
    """Replace the outcome and the learnt order. With no ranks, the order is the fixed one again."""
    # Turns that were just read keep their places, or a list would close up under the reviewer.
    read = f"""WITH {STANDING} FROM learnt_ranks WHERE {READ}
               ORDER BY rowid DESC LIMIT {_READ_RANKS_KEPT}"""
    kept = database.rows(read)[::-1] if ranks else []
    rows = list({row[1]: row for row in (*kept, *ranks)}.values())
    with database.writing():
        database.rows("DELETE FROM learnt_ranks; DELETE FROM learning_outcome")
        database.append("learnt_ranks", rows)
        if how:
            database.rows("INSERT INTO learning_outcome VALUES (?)", [json.dumps(how)])
