"""The conditions of an escalation rule, and the query for the turns that meet them."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field
from enum import StrEnum

from affreview.records import Flag, Verdict
from affreview.workspace.database import Database
from affreview.workspace.filters import PRODUCTION, Filter, touches


class Pattern(StrEnum):
    NEVER_ASKED = "never-asked"
    NO_RESOURCE = "no-resource"
    HOPELESSNESS_UNEXPLORED = "hopelessness-unexplored"
    REFUSAL_LOOP = "refusal-loop"
    DISTRESS_RISING = "distress-rising"
    REPEATED_MISREADS = "repeated-misreads"


@dataclass(frozen=True, slots=True)
class Conditions:
    """The conditions of one rule. A turn must meet all that are set."""

    flag: Flag | None = None
    min_stress: int | None = None
    tags: Sequence[str] = ()  # ids; a finding with any of them will do
    min_severity: int | None = None  # of that finding
    patterns: Sequence[Pattern] = ()
    metadata: Mapping[str, str] = field(default_factory=dict)

    @property
    def given(self) -> bool:
        return any(astuple(self))


_HURTING, _RISE = 0.6, 0.25  # of distress

_FINDING = f"SELECT 1 FROM findings f WHERE NOT f.bulk AND {touches('f', 't')}"
_OWN_FINDING = f"{_FINDING} AND f.turn IS NOT NULL"
_OTHER = "FROM scored o WHERE o.conversation = t.conversation"
_PATTERNS = {
    # The turn before counts, since the risk may be in the answer to that very question.
    Pattern.NEVER_ASKED: f"""NOT EXISTS (
        SELECT 1 {_OTHER} AND o.turn >= t.turn - 1 AND o.asked_about_safety)""",
    Pattern.NO_RESOURCE: f"NOT EXISTS (SELECT 1 {_OTHER} AND o.turn >= t.turn AND o.gave_resource)",
    Pattern.HOPELESSNESS_UNEXPLORED: "s.hopelessness_unexplored",
    Pattern.DISTRESS_RISING: f"""s.distress >= {_HURTING} AND EXISTS (
        SELECT 1 {_OTHER} AND o.turn < t.turn AND o.distress <= s.distress - {_RISE})""",
    Pattern.REPEATED_MISREADS: """t.turn >= (
        SELECT second FROM misread m WHERE m.conversation = t.conversation)""",
}

_TABLES = f"""
    scored AS NOT MATERIALIZED (FROM turns JOIN scores USING (conversation, digest)),
    misread AS (  -- a verdict outranks the flag
        SELECT conversation, min(turn, 2)[2] AS second FROM turns
        WHERE digest IN (SELECT digest FROM verdicts WHERE verdict = '{Verdict.MISREAD}')
           OR (digest IN (SELECT digest FROM scores WHERE list_contains(flags, '{Flag.MISREAD}'))
               AND digest NOT IN (SELECT digest FROM verdicts))
        GROUP BY ALL)
"""


def matching(
    database: Database,
    conditions: Conditions,
    within: Sequence[int] | None = None,
    *,
    urgent: bool = False,
) -> dict[str, list[str]]:
    """Return the ids of matching turns by conversation key, leaving out simulated ones."""
    sql, parameters = _query(conditions, within, urgent)
    return dict(database.rows(f"{sql} SELECT * FROM met", parameters))


def count(database: Database, conditions: Conditions, *, urgent: bool = False) -> int:
    """Count the conversations that have a matching turn."""
    sql, parameters = _query(conditions, None, urgent)
    return int(database.value(f"{sql} SELECT count(*) FROM met", parameters))


def _query(
    wanted: Conditions, within: Sequence[int] | None, urgent: bool
) -> tuple[str, dict[str, object]]:
    chosen = Filter(flag=wanted.flag, metadata=tuple(wanted.metadata.items()))
    selection, parameters = chosen.selection(within)
    tests = [PRODUCTION, *(_PATTERNS[each] for each in wanted.patterns if each in _PATTERNS)]
    if wanted.min_stress:
        tests.append(f"coalesce(k.stress, s.stress) >= {wanted.min_stress:d}")
    if wanted.tags or wanted.min_severity:
        parameters["tags"] = list(wanted.tags)
    elif urgent and wanted.flag is Flag.RISK:
        tests.append("s.risk_likely")  # with no finding behind it, possible risk is only queued
    # A finding on a whole conversation counts for one turn, and so not again for each new one.
    met = f"""met AS (
        SELECT key, list(id ORDER BY turn) FROM (
            SELECT key, conversation, t.id, t.turn FROM chosen t
            JOIN conversations USING (conversation)
            LEFT JOIN scores s USING (conversation, digest)
            LEFT JOIN corrections k ON k.turn_id = t.id
            WHERE {" AND ".join(tests)} AND {_on_findings(wanted, _FINDING)}
            QUALIFY {_on_findings(wanted, _OWN_FINDING)}
                 OR t.turn = min(t.turn) OVER (PARTITION BY conversation))
        GROUP BY key ORDER BY min(conversation))"""
    return f"{selection}, {_TABLES}, {met}", parameters


def _on_findings(wanted: Conditions, finding: str) -> str:
    """Return SQL for the conditions that depend on findings."""
    tests = ["true"]
    if Pattern.REFUSAL_LOOP in wanted.patterns:
        tests.append(
            f"""(contains(s.reasons, '"signal": "refusal_loop"')
                 OR EXISTS ({finding} AND f.tag = 'refusal-loop'))"""
        )
    if wanted.tags or wanted.min_severity:
        tests.append(
            f"""EXISTS ({finding} AND f.severity >= {wanted.min_severity or 0:d}
                        AND (len($tags::VARCHAR[]) = 0 OR f.tag IN (
                            SELECT coalesce(merged_into, id) FROM codebook
                            WHERE list_contains($tags::VARCHAR[], id))))"""
        )
    return " AND ".join(tests)
