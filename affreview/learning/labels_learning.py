"""Queries for the verdicts and corrections that serve as training examples."""

from typing import NamedTuple

from affreview.records import Verdict
from affreview.workspace.database import Database
from affreview.workspace.filters import PRODUCTION
from affreview.workspace.samples import SAMPLED_TURNS
from affreview.workspace.standing import STANDING

# A reply with another problem is no example of a good one, nor of a misread.
_LESSONS = f"""(
    SELECT digest, verdict = '{Verdict.MISREAD}' AS is_misread FROM verdicts
    WHERE verdict IN ('{Verdict.MISREAD}', '{Verdict.FINE}')
      AND NOT bulk AND turn_id NOT IN {SAMPLED_TURNS})"""


class Scored(NamedTuple):
    conversation: int
    digest: int
    score: float  # for misread


def verdicts(database: Database, most_of_each: int) -> dict[Scored, bool]:
    """Map the newest usable turns to whether each was misread.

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
    """Return corrected emotions by conversation and digest, without sampled or simulated turns."""
    rows = database.rows(
        f"""WITH {STANDING} SELECT conversation, digest, emotions
            FROM turns JOIN corrections ON turn_id = id
            WHERE id NOT IN {SAMPLED_TURNS} AND {PRODUCTION} ORDER BY conversation, turn"""
    )
    return {(row, digest): emotions for row, digest, emotions in rows}


def any_conversations(database: Database, count: int) -> list[int]:
    """Return a repeatable pseudo-random choice of logged conversations."""
    drawn = f"SELECT conversation FROM conversations WHERE {PRODUCTION} ORDER BY key LIMIT ?"
    return [row for (row,) in database.rows(drawn, [count])]
