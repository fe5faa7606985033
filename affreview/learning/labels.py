"""The team's labels as something to learn from, and how often they show each flag to be right."""

from typing import NamedTuple

from affreview.records import Flag, Verdict
from affreview.workspace.database import Database
from affreview.workspace.event_types import Kind
from affreview.workspace.filters import PRODUCTION, RISK_FLAG_STANDS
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


# Counts how often the team's review confirmed each flag.
#
# Flagged turns are not read at random, so these are counts and not rates.

LEARNT = "learnt"
"""Stands for a flag's name, where verdicts alone brought the turn into the queue."""

_RIGHT_MEANS = {
    Flag.RISK.value: "Risk was confirmed, or its escalation was closed as no false alarm",
    Flag.MISREAD.value: "The verdict is misread",
    LEARNT: "The verdict is misread",
    Flag.MIXED.value: "It was reviewed, and not corrected to one feeling",
}

_CHECKED = f"""
    judged AS (
        SELECT conversation, digest, turn_id, flags, reasons,
               verdict = '{Verdict.MISREAD}' AS is_misread
        FROM scores JOIN verdicts USING (digest)
        WHERE NOT bulk AND verdict != '{Verdict.UNSURE}' AND {PRODUCTION}),
    closed AS (
        SELECT conversation, arg_max(body->>'outcome', time) != 'false-alarm' AS is_upheld
        FROM events JOIN conversations ON key = conversation_key
        WHERE kind = '{Kind.ESCALATION}' AND (body->>'outcome') != 'settled' GROUP BY ALL),
    flagged AS (
        SELECT conversation, bool_or({RISK_FLAG_STANDS}) AS stands FROM scores
        WHERE list_contains(flags, '{Flag.RISK}') AND {PRODUCTION} GROUP BY conversation),
    checked(flag, signal, is_right) AS (
        SELECT '{Flag.RISK}', NULL, CASE
                   WHEN NOT stands THEN false
                   WHEN conversation IN (SELECT conversation FROM confirmed_risk) THEN true
                   ELSE is_upheld END AS is_right
        FROM flagged LEFT JOIN closed USING (conversation) WHERE is_right IS NOT NULL
        UNION ALL
        SELECT '{Flag.MISREAD}', unnest([NULL] || list_distinct(
                   [r->>'signal' FOR r IN reasons::JSON[] IF (r->>'flag') = '{Flag.MISREAD}'])),
               is_misread
        FROM judged WHERE list_contains(flags, '{Flag.MISREAD}')
        UNION ALL
        SELECT '{LEARNT}', NULL, is_misread
        FROM judged JOIN learnt_scores USING (conversation, digest)
        WHERE queued AND NOT list_contains(flags, '{Flag.MISREAD}')
        UNION ALL
        SELECT '{Flag.MIXED}', NULL, coalesce(c.mixed, true)
        FROM judged LEFT JOIN corrections c USING (turn_id)
        WHERE list_contains(flags, '{Flag.MIXED}'))
"""


class Accuracy(NamedTuple):
    flag: str
    signal: str | None  # one reason for the flag, or None for the flag as a whole
    right: int
    checked: int  # turns; for risk, conversations

    @property
    def cells(self) -> tuple[str, str, str]:
        """Its table row: the name, the count, and what counts as right."""
        share = f"{self.right:,} of {self.checked:,}"
        if self.signal:
            return f"    {self.signal.replace('_', ' ')}", share, ""
        title = "Brought in by verdicts" if self.flag == LEARNT else self.flag.capitalize()
        return title, share, _RIGHT_MEANS[self.flag]


def flag_accuracy(database: Database) -> list[Accuracy]:
    """Count each checked flag, followed by its reasons, most frequent first."""
    rows = database.rows(
        f"""WITH {STANDING}, {_CHECKED}
            SELECT flag, signal, count(*) FILTER (is_right), count(*) AS checks FROM checked
            GROUP BY flag, signal ORDER BY signal IS NOT NULL, checks DESC, signal"""
    )
    return [Accuracy(*row) for flag in _RIGHT_MEANS for row in rows if row[0] == flag]
