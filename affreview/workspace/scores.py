"""What a scan stores: the screener's readings, turns' scores, and the bot's stock sentences."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from affreview.records import (
    Assessment,
    Conversation,
    Flag,
    Phrase,
    Reason,
    RiskKind,
    ScanStatus,
    Span,
)
from affreview.workspace import rule_backlog
from affreview.workspace.changes import Topic
from affreview.workspace.database import Database, Row, among
from affreview.workspace.filters import PRODUCTION

if TYPE_CHECKING:
    import numpy as np


Packed = tuple[bytes, bytes]
"""A reading's outputs and its sentence vector."""

_SAFETY = ("asked_about_safety", "gave_resource", "hopelessness_unexplored")

NOT_SCANNED = Assessment(ScanStatus.NOT_SCANNED)


def pending(database: Database, scanner: str) -> np.ndarray:
    """Return (conversation, turn count) rows for the conversations this scanner has not
    finished.
    """
    import numpy as np

    columns = database.columns(
        """SELECT t.conversation, count(*) FROM turns t
           LEFT JOIN (SELECT conversation, digest FROM scores WHERE scanner = ? AND status != ?) s
               USING (conversation, digest)
           GROUP BY ALL HAVING count(s.digest) < count(*) ORDER BY 1""",
        [scanner, ScanStatus.FAILED.value],
    )
    return np.column_stack(list(columns.values()))  # a sixth of the size of a list of pairs


def already_read(database: Database, model: str, inputs: Sequence[int]) -> set[int]:
    """Return those of `inputs` that the model has read before."""
    wanted = f"{among('input', inputs)} AND model = ?"
    return {key for (key,) in database.rows(f"SELECT input FROM readings WHERE {wanted}", [model])}


def readings(database: Database, model: str, inputs: Sequence[int]) -> dict[int, bytes]:
    """Return the stored outputs for those of `inputs` that the model has read before."""
    # Finding the rows first keeps DuckDB from reading every stored output to filter them.
    rows = database.rows(
        f"SELECT rowid FROM readings WHERE {among('input', inputs)} AND model = ?", [model]
    )
    wanted = among("rowid", [row for (row,) in rows])
    return dict(database.rows(f"SELECT input, outputs FROM readings WHERE {wanted}"))


def store_readings(
    database: Database, model: str, found: Mapping[int, Packed], sentence_rows: Sequence[Row] = ()
) -> None:
    with database.writing():
        database.append("readings", [(key, model, *packed) for key, packed in found.items()])
        database.append("sentence_vectors", sentence_rows)


def store(
    database: Database, scanner: str, assessed: Sequence[tuple[Conversation, Sequence[Assessment]]]
) -> None:
    """Replace the scores of whole conversations."""
    rows = [
        (conversation.row, turn.digest, scanner, *_values(assessment))
        for conversation, assessments in assessed
        for turn, assessment in zip(conversation.turns, assessments, strict=True)
    ]
    replaced = among("conversation", [conversation.row for conversation, _ in assessed])
    with database.writing(Topic.SCORES):
        database.rows(f"DELETE FROM scores WHERE {replaced}")
        database.append("scores", rows)
        rule_backlog.note(database, [conversation.row for conversation, _ in assessed])


def _rounded(score: float | None) -> float | None:
    return None if score is None else round(float(score), 5)


def _values(found: Assessment) -> Row:
    reasons = [
        {
            "flag": r.flag,
            "signal": r.signal,
            "text": r.text,
            "spans": [s._asdict() for s in r.spans],
        }
        for r in found.reasons
    ]
    return (
        found.status.value,
        *map(_rounded, (found.mixed, found.misread, found.risk)),
        found.stress,
        *map(_rounded, (found.distress, found.stake)),
        [flag.value for flag in found.flags],
        list(found.feelings),
        list(found.emotions.items()) if found.emotions else None,
        json.dumps(reasons),
        json.dumps([(*phrase.span, phrase.emotion) for phrase in found.phrases]),
        *(getattr(found, name) for name in _SAFETY),
        [kind.value for kind in found.risk_kinds],
        found.risk_likely,
    )


def load(database: Database, conversation: Conversation) -> dict[int, Assessment]:
    """Load a conversation's assessments, by turn number."""
    stored = {
        row[0]: _assessment(row[1:])
        for row in database.rows(
            # DuckDB takes ten times as long to hand a map to Python as all the other columns.
            """SELECT * EXCLUDE (conversation, scanner) REPLACE (to_json(emotions) AS emotions)
               FROM scores WHERE conversation = ?""",
            [conversation.row],
        )
    }
    return {turn.number: stored.get(turn.digest, NOT_SCANNED) for turn in conversation.turns}


def _assessment(row: Row) -> Assessment:
    status, mixed, misread, risk, stress, distress, stake, flags, feelings, emotions = row[:10]
    reasons, phrases = map(json.loads, row[10:12])
    return Assessment(
        status=ScanStatus(status),
        emotions=emotions and json.loads(emotions),
        feelings=feelings,
        mixed=mixed,
        misread=misread,
        risk=risk,
        stress=stress,
        distress=distress,
        stake=stake,
        flags=[Flag(flag) for flag in flags],
        reasons=[
            Reason(Flag(r["flag"]), r["signal"], r["text"], [Span(**span) for span in r["spans"]])
            for r in reasons
        ],
        phrases=[Phrase(Span(*span), emotion) for *span, emotion in phrases],
        **dict(zip(_SAFETY, row[12:15], strict=True)),
        risk_kinds=[RiskKind(kind) for kind in row[15] or ()],
        risk_likely=bool(row[16]),
    )


# Stock sentences: those that the bot repeats to many different users.
#
# Only logged conversations count, so that a stress lab run cannot change their scores.

_SAMPLE = 5_000  # the latest conversations, which is where a stock sentence is looked for
_CONVERSATIONS = 3  # with different words from the user, that make a sentence stock
_MOST_AT_ONCE = 1_000
_MOST_IN_A_PATTERN = 200  # sentences; a longer pattern is slower than splitting every reply
_IS_STOCK = f"least(count(DISTINCT conversation), count(DISTINCT t.preview)) >= {_CONVERSATIONS}"

_SENTENCE, _AROUND_A_SENTENCE = r"[^.!?\n]{20,200}[.!?]", " *_->"
_SENTENCES = f"""(
    SELECT conversation, turn,
           trim(unnest(regexp_extract_all(text, '{_SENTENCE}')), '{_AROUND_A_SENTENCE}') AS sentence
    FROM messages WHERE role = 'assistant' AND @wanted)"""


def sentences_in(reply: str) -> set[str]:
    """Return the sentences of a reply, cut as stock sentences are."""
    return {each.strip(_AROUND_A_SENTENCE) for each in re.findall(_SENTENCE, reply)}


def _sentences(wanted: str, *, superseded_too: bool = False) -> str:
    return _SENTENCES.replace("@wanted", wanted + " AND NOT superseded" * (not superseded_too))


def discover_stock(database: Database) -> bool:
    """Add the sentences that have become stock. True if that put any scores out of date."""
    latest = f"conversation > {database.last_row() - _SAMPLE:d} AND {PRODUCTION}"
    new = database.rows(
        f"""SELECT sentence FROM {_sentences(latest)}
            JOIN turns t USING (conversation, turn) ANTI JOIN stock_sentences USING (sentence)
            GROUP BY sentence
            HAVING {_IS_STOCK} ORDER BY count(*) DESC, sentence LIMIT {_MOST_AT_ONCE}"""
    )
    if not new:
        return False
    # Only a reply to a feeling can be stock reassurance, which leaves most scores standing.
    felt = "conversation IN (SELECT conversation FROM scores WHERE len(feelings) > 0)"
    outdated = database.rows(
        f"SELECT DISTINCT conversation FROM {_sentences(felt)} "
        "WHERE sentence IN (SELECT unnest(?))",
        [[sentence for (sentence,) in new]],
    )
    with database.writing():
        database.append("stock_sentences", new)
        rows = among("conversation", [row for (row,) in outdated])
        database.rows(f"UPDATE scores SET scanner = '' WHERE {rows}")
    return bool(outdated)


@contextmanager
def withdrawing_stock(database: Database, rows: Sequence[int]) -> Iterator[None]:
    """Around the removal of messages from these conversations: drop what is no longer stock.

    Use it within the removing transaction.
    """
    said = _sentences(among("conversation", rows), superseded_too=True)
    used = database.rows(f"FROM stock_sentences SEMI JOIN {said} USING (sentence)")
    doubted = [sentence for (sentence,) in used]
    yield
    # The latest conversations usually show that a sentence is still stock.
    rare = _too_rare(database, doubted, f"conversation > {database.last_row() - _SAMPLE:d}")
    if rare := _too_rare(database, list(rare), "true"):
        database.rows("DELETE FROM stock_sentences WHERE sentence IN ?", [list(rare)])
        using = among("conversation", [row for its in rare.values() for row in its or ()])
        database.rows(f"UPDATE scores SET scanner = '' WHERE {using}")


def _too_rare(database: Database, sentences: list[str], within: str) -> dict[str, list[int] | None]:
    """Return the sentences that some conversations do not make stock, with the rows using each."""
    if not sentences:
        return {}
    pattern = "|".join(map(re.escape, sentences)) if len(sentences) <= _MOST_IN_A_PATTERN else ""
    said = _sentences(f"{within} AND {PRODUCTION} AND regexp_matches(text, $pattern)")
    found = database.rows(
        f"""WITH doubted AS (SELECT unnest($sentences) AS sentence),
                 uses AS (FROM {said} SEMI JOIN doubted USING (sentence)
                          JOIN turns USING (conversation, turn))
            SELECT sentence, list(DISTINCT conversation) FILTER (conversation IS NOT NULL)
            FROM doubted LEFT JOIN uses t USING (sentence)
            GROUP BY sentence HAVING NOT {_IS_STOCK}""",
        {"sentences": sentences, "pattern": pattern},
    )
    return dict(found)


def stock(database: Database) -> frozenset[str]:
    return frozenset(each for (each,) in database.rows("SELECT sentence FROM stock_sentences"))
