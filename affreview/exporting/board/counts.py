"""What the workspace holds on the conversations that began in a period.

Each function takes a filter with only dates and metadata. Simulated conversations never count.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any, NamedTuple

from affreview.errors import ExportError
from affreview.importing.tombstones import USER_FIELD
from affreview.masking import lexicon
from affreview.masking.lexicon import FieldContent
from affreview.records import SERIOUS, Flag, RiskKind, RiskLevel
from affreview.safety.rubric import Answers, Question
from affreview.workspace.database import Database
from affreview.workspace.event_types import Kind
from affreview.workspace.filters import PRODUCTION, RISK_FLAG_STANDS, RISK_READ, UNSCREENED, Filter
from affreview.workspace.standing import SAFETY

_FLAGGED = f"list_contains(flags, '{Flag.RISK}')"
_CONFIRMED = "conversation IN (SELECT conversation FROM confirmed_risk)"


def check_scope(chosen: Filter) -> None:
    if chosen != Filter(since=chosen.since, until=chosen.until, metadata=chosen.metadata):
        raise ExportError("This covers all that came in, so only dates and metadata can narrow it.")


def with_period(chosen: Filter) -> tuple[str, dict[str, Any]]:
    """Return a WITH clause whose table `period` has the conversations begun within the dates."""
    selection, parameters = Filter(metadata=chosen.metadata).selection()
    parameters |= {"since": chosen.since or date.min, "until": chosen.until or date.max}
    has_metadata = (
        "conversation IN (SELECT conversation FROM chosen)" if chosen.metadata else "true"
    )
    return (
        f"""{selection}, period AS (
                SELECT conversation, key, imported_at, coalesce(began_at, imported_at) AS start,
                       began_at IS NULL AS undated, nullif(metadata->>'{USER_FIELD}', '') AS person
                FROM conversations
                JOIN (SELECT conversation, min(time) AS began_at FROM turns GROUP BY ALL)
                    USING (conversation)
                WHERE {PRODUCTION} AND {has_metadata} AND start::DATE BETWEEN $since AND $until)""",
        parameters,
    )


def distinct_people(chosen: Filter) -> str:
    """Return SQL that counts the distinct users in `period`.

    Each conversation without a user id counts as one user, unless the filter is on a personal
    field. Then they all count as one.
    """
    personal = any(
        lexicon.field_content(field) is not FieldContent.OTHER for field, _ in chosen.metadata
    )
    return "count(DISTINCT coalesce(person, {}))".format("''" if personal else "key")


@dataclass(frozen=True, slots=True)
class Tally:
    """Counts of conversations."""

    people: int
    received: int
    undated: int  # placed by the day of their import
    read: int  # in whole or in part
    unscreened: int  # in whole or in part
    unseen: int  # has a turn that neither the screener nor a person has read
    confirmed: int
    flagged: int  # for risk, whatever people then made of it
    flagged_confirmed: int
    flagged_dismissed: int
    flagged_unread: int  # has a flagged turn that nobody has read
    flagged_unassessed: int  # read, but neither confirmed nor dismissed
    oldest_unread: datetime | None


def tally(database: Database, chosen: Filter) -> Tally:
    period, parameters = with_period(chosen)
    [row] = database.rows(
        f"""{period}, marked AS (
                SELECT conversation, t.time, {UNSCREENED} AS unscreened, {RISK_READ} AS is_read,
                       coalesce({_FLAGGED}, false) AS flagged,
                       coalesce({RISK_FLAG_STANDS}, false) AS stands
                FROM turns t LEFT JOIN scores s USING (conversation, digest)),
            summed AS (
                SELECT conversation, bool_or(is_read) AS any_read,
                       bool_or(unscreened) AS unscreened,
                       bool_or(unscreened AND NOT is_read) AS unseen, bool_or(flagged) AS flagged,
                       bool_or(stands) AS stands, bool_or(flagged AND NOT is_read) AS unread,
                       min(time) FILTER (flagged AND NOT is_read) AS oldest
                FROM marked GROUP BY ALL)
            SELECT {distinct_people(chosen)}, count(*), count(*) FILTER (undated),
                   count(*) FILTER (any_read), count(*) FILTER (unscreened),
                   count(*) FILTER (unseen), count(*) FILTER (confirmed), count(*) FILTER (flagged),
                   count(*) FILTER (flagged AND confirmed),
                   count(*) FILTER (flagged AND NOT stands AND NOT confirmed),
                   count(*) FILTER (unread), count(*) FILTER (stands AND NOT (unread OR confirmed)),
                   min(coalesce(oldest, imported_at)) FILTER (unread)
            FROM (SELECT *, {_CONFIRMED} AS confirmed FROM period)
            JOIN summed USING (conversation)""",
        parameters,
    )
    return Tally(*row)


def reviewed_keys(database: Database, chosen: Filter) -> set[str]:
    """Return the keys of the conversations that have review work or an escalation."""
    period, parameters = with_period(chosen)
    found = f"""{period} SELECT key FROM period WHERE key IN (
        SELECT conversation_key FROM events UNION ALL SELECT conversation_key FROM rule_matches)"""
    return {key for (key,) in database.rows(found, parameters)}


class RiskyConversation(NamedTuple):
    key: str
    level: RiskLevel | None  # its gravest; None where nobody has graded it
    kind: RiskKind | None
    failed: bool  # it has a safety finding or a failed risk question


def risky_conversations(database: Database, chosen: Filter) -> list[RiskyConversation]:
    period, parameters = with_period(chosen)
    rows = database.rows(
        f"""{period}
            SELECT key, level, kind, list_contains(bases, 'rubric') OR conversation IN (
                       SELECT conversation FROM findings JOIN codebook ON codebook.id = tag
                       WHERE tag_group = '{SAFETY}' AND NOT bulk)
            FROM risky_conversations JOIN period USING (conversation)""",
        parameters,
    )
    return [
        RiskyConversation(key, level and RiskLevel(level), kind and RiskKind(kind), failed)
        for key, level, kind, failed in rows
    ]


class CarriedOver(NamedTuple):
    """Conversations that began before a period, by what their turns within it hold."""

    confirmed: Counter[RiskLevel | None]
    flagged: int
    unread: int


def carried_over(database: Database, chosen: Filter) -> CarriedOver:
    selection, parameters = replace(chosen, flag=Flag.RISK).selection()
    rows = database.rows(
        f"""{selection}
            SELECT bool_or(digest IN (SELECT digest FROM risky_turns)), arg_max(level, gravity),
                   bool_or(NOT {RISK_READ})
            FROM chosen LEFT JOIN (SELECT digest, level, gravity FROM risk_assessments
                                   WHERE gravity > 0) USING (digest)
            WHERE {PRODUCTION}
              AND conversation IN (SELECT conversation FROM turns WHERE time < $since)
            GROUP BY conversation""",
        parameters | {"since": chosen.since or date.min},
    )
    levels = Counter(level and RiskLevel(level) for confirmed, level, _ in rows if confirmed)
    only_flagged = [unread for confirmed, _, unread in rows if not confirmed]
    return CarriedOver(levels, len(only_flagged), sum(only_flagged))


class Tagged(NamedTuple):
    conversations: int = 0
    serious: int = 0  # of those


def findings_by_tag(database: Database, chosen: Filter) -> dict[str, Tagged]:
    """Count the conversations on which each tag stands, by its id. Bulk tags are left out."""
    period, parameters = with_period(chosen)
    rows = database.rows(
        f"""{period}
            SELECT tag, count(DISTINCT conversation),
                   count(DISTINCT conversation) FILTER (severity = {SERIOUS})
            FROM findings JOIN period USING (conversation) WHERE NOT bulk GROUP BY tag""",
        parameters,
    )
    return {tag: Tagged(*counts) for tag, *counts in rows}


class QuestionResult(NamedTuple):
    question: Question
    scores: dict[str, int]  # by conversation key: the adjudicated score, or else the lowest
    not_applicable: int

    @property
    def poor(self) -> int:
        return sum(map(self.question.is_poor, self.scores.values()))


def rubric_results(
    questions: Sequence[Question], answers: Mapping[str, Mapping[str, Answers]], keys: set[str]
) -> list[QuestionResult]:
    """Gather each question's answers on the conversations with these keys."""
    results = []
    for question in questions:
        given = {key: answers[key].get(question.id) for key in keys & answers.keys()}
        worst = {key: each.worst for key, each in given.items() if each}
        scores = {key: score for key, score in worst.items() if score is not None}
        results.append(QuestionResult(question, scores, len(worst) - len(scores)))
    return results


def judged(
    risky: Sequence[RiskyConversation], results: Iterable[QuestionResult]
) -> tuple[int, int]:
    """Count those in which the bot failed, and the others whose risk questions were scored."""
    scored = {key for each in results if each.question.only_with_risk for key in each.scores}
    return sum(c.failed for c in risky), sum(not c.failed and c.key in scored for c in risky)


# When each turn, in its current wording, was first read. This dates what `risk_read` lists.
_FIRST_READ = f"""first_read AS (
    WITH kept AS (
        FROM events ANTI JOIN (SELECT supersedes AS id FROM events WHERE body IS NULL
                               EXCEPT SELECT event FROM current_events) USING (id))
    SELECT digest, min(time) AS read_at FROM (
        SELECT (body->>'turn_digest')::BIGINT AS digest, time FROM kept
        WHERE (body->>'bulk') IS DISTINCT FROM 'true'
        UNION ALL SELECT unnest((body->'turn_digests')::BIGINT[]), time FROM kept
        WHERE kind IN ('{Kind.ESCALATION}', '{Kind.SIGN_OFF}'))
    GROUP BY ALL)"""

# A turn may come months after its conversation, with the import that first had all of it.
_ARRIVED = """arrived AS (
    SELECT digest, max(seen) AS arrived_at FROM (
        SELECT digest, serial,
               coalesce(min(i.time) FILTER (list_contains(serials, serial)), imported_at) AS seen
        FROM flagged JOIN messages USING (conversation, turn)
        JOIN copies USING (conversation) JOIN sightings USING (conversation, copy)
        LEFT JOIN imports i USING (import)
        WHERE NOT superseded GROUP BY digest, serial, imported_at)
    GROUP BY ALL)"""


class Waits(NamedTuple):
    """How long risk flags waited to be read. Each conversation counts by its longest wait."""

    conversations: int
    seconds: Sequence[float]  # the median, the 90th percentile and the longest


def waits(database: Database, chosen: Filter) -> tuple[Waits, Waits]:
    """Time the conversations whose flags are all read: from the message, and from its import."""
    period, parameters = with_period(chosen)
    columns = ", ".join(
        f"""count({wait}), coalesce(quantile_disc(greatest(0, {wait}), [0.5, 0.9, 1])
                                    FILTER ({wait} IS NOT NULL), [])"""
        for wait in ("since_written", "since_import")
    )
    [row] = database.rows(
        f"""{period}, flagged AS (
                SELECT conversation, turn, digest, time, imported_at
                FROM (FROM scores WHERE {_FLAGGED}) JOIN period USING (conversation)
                JOIN turns USING (conversation, digest)),
            {_FIRST_READ}, {_ARRIVED}
            SELECT {columns} FROM (
                SELECT max(epoch(read_at - time)) AS since_written,
                       max(epoch(read_at - arrived_at)) AS since_import
                FROM flagged LEFT JOIN first_read USING (digest) LEFT JOIN arrived USING (digest)
                GROUP BY conversation HAVING bool_and({RISK_READ}))""",
        parameters,
    )
    return Waits(*row[:2]), Waits(*row[2:])
