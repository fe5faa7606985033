"""Choosing turns. One filter serves the queue and the exports, so the two always agree."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Any

from affreview.records import SIMULATED, Among, Flag, ScanStatus, Verdict
from affreview.workspace.database import among
from affreview.workspace.phrases import WordSearch
from affreview.workspace.standing import STANDING

if TYPE_CHECKING:
    from affreview.masking.masker import Masker


TURNS = """
    turns t
    LEFT JOIN scores s USING (conversation, digest)
    LEFT JOIN verdicts v ON v.turn_id = t.id
"""
"""Each turn with its score and verdict, for a query that has the `STANDING` tables."""

UNREAD = "v.digest IS DISTINCT FROM t.digest"
"""Over `TURNS`: the turn has no verdict, or has changed since it got one."""

READ = "digest IN (SELECT digest FROM verdicts)"
"""The opposite of `UNREAD`, for turns or for scores, without a join."""

RISK_READ = "digest IN (SELECT digest FROM risk_read)"
"""For turns or scores: a person has read the turn with risk in mind, or settled its case."""

RISK_FLAG_STANDS = f"""(list_contains(flags, '{Flag.RISK}')
    AND digest NOT IN (SELECT digest FROM dismissed))"""
"""Over `scores`: the turn is flagged risk, and no person has dismissed that."""

AT_RISK = f"(digest IN (SELECT digest FROM risky_turns) OR {RISK_FLAG_STANDS})"
"""Over turns left-joined to `scores`: a person confirmed risk, or else the flag stands."""

STAKE_WEIGHT = "(0.25 + 0.75 * coalesce(stake, 0.5))"
"""A misread matters more the more feeling it passes over, but never counts for nothing."""

RANK = {
    Flag.RISK: "risk",
    Flag.MIXED: "mixed",
    Flag.MISREAD: f"misread * {STAKE_WEIGHT}",
}
"""Over `scores`: the fixed order of the turns with a flag."""

PRODUCTION = f"""conversation NOT IN (
    SELECT conversation FROM conversations WHERE starts_with(source, '{SIMULATED}'))"""
"""Over any table that has a `conversation`: it came from a log, not from the stress lab."""

UNSCREENED = f"coalesce(s.status, '') NOT IN ('{ScanStatus.SCANNED}', '{ScanStatus.NO_USER_TEXT}')"
"""Over turns left-joined to `scores s`: it awaits a scan, or the screener could not read it."""

NO_RESULT = f"status IN ('{ScanStatus.OTHER_LANGUAGE}', '{ScanStatus.FAILED}')"
"""Over `scores`: a scan has reached the turn, and the screener could not read it."""

LEARNT = """LEFT JOIN (SELECT conversation, digest, learnt, queued FROM learnt_scores
                        WHERE queued IS NOT NULL) USING (conversation, digest)"""
"""Joins turns or scores to what was learnt of the few that are flagged or queued."""

_CORRECTED = "t.id IN (SELECT turn_id FROM corrections WHERE {})"


_WITH_KEY = "t.conversation IN (SELECT conversation FROM conversations WHERE key IN ({}))"
_AMONG = {
    Among.CONFIRMED_RISK: """(t.digest IN (SELECT digest FROM risky_turns)
        OR t.conversation IN (SELECT conversation FROM confirmed_risk WHERE turn IS NULL))""",
    Among.NO_RISK: "t.digest IN (SELECT digest FROM dismissed)",
    Among.ESCALATED: _WITH_KEY.format(
        """SELECT conversation_key FROM rule_matches UNION
           SELECT conversation_key FROM standing
           WHERE kind = 'escalation' OR (body->>'verdict') = 'unsure'"""
    ),
    Among.SIGNED_OFF: _WITH_KEY.format("SELECT subject FROM standing WHERE kind = 'sign-off'"),
}


def ranking(flag: Flag | None) -> tuple[str, str]:
    """Return the SQL that ranks a flag's queue, and the join that `scores` needs for it.

    The order of misreads can be learnt from verdicts. The order of risk flags never changes.
    """
    if flag is Flag.MISREAD:
        return f"coalesce(learnt, misread) * {STAKE_WEIGHT}", LEARNT
    return RANK[flag] if flag else "0", ""


def queued_under(flag: Flag) -> str:
    """Return the SQL condition that a turn is in a flag's queue, over `scores` and `ranking`.

    Learning from verdicts can add unflagged replies to the misread queue and drop flagged ones.
    """
    flagged = f"list_contains(flags, '{flag}')"
    return f"coalesce(queued, {flagged})" if flag is Flag.MISREAD else flagged


def read_under(flag: Flag | None) -> str:
    """Return the SQL condition that a turn has been read. A bulk tag does not count for risk.

    That holds even for a risk flag that a later scan raises.
    """
    return RISK_READ if flag is Flag.RISK else READ


@dataclass(frozen=True, slots=True)
class Filter:
    """Turns that meet every condition given. A reviewer's answer outranks the screener."""

    flag: Flag | None = None
    as_learnt: bool = False  # the misread flag stands for its queue, as verdicts have changed it
    emotion: str | None = None
    tag: str | None = None  # its id
    detector: str | None = None  # the name of one that fires on the turn
    verdict: Verdict | None = None
    unread: bool = False
    unscreened: bool = False  # has the user's words, and no score for them
    since: date | None = None
    until: date | None = None  # inclusive, in UTC
    metadata: tuple[tuple[str, str], ...] = ()  # fields and their values; `source` is one too
    text: str = ""  # a `WordSearch` of the messages, or the conversation's id
    turn_ids: tuple[str, ...] | None = None
    conversations: tuple[int, ...] | None = None  # their rows; with these, ids are found quickly
    among: Among | None = None

    @property
    def exported(self) -> str:
        """SQL that leaves out simulated conversations, unless the filter names their source."""
        return "true" if dict(self.metadata).get("source", "").startswith(SIMULATED) else PRODUCTION

    def selection(self, within: Sequence[int] | None = None) -> tuple[str, dict[str, Any]]:
        """Return a WITH clause whose table `chosen` has the matching turns, and its parameters.

        No conversation outside `within` is read at all.
        """
        if self.conversations is not None:
            within = [row for row in self.conversations if within is None or row in within]
        parameters: dict[str, Any] = {}

        def bind(value: object) -> str:
            parameters[name := f"p{len(parameters)}"] = value
            return f"${name}"

        def unless_corrected(by_reviewer: str, by_screener: str) -> str:
            return f"""({_CORRECTED.format(by_reviewer)}
                        OR ({by_screener} AND NOT {_CORRECTED.format("true")}))"""

        conditions = ["true"]
        if self.flag is Flag.MISREAD and self.as_learnt:
            conditions.append(queued_under(self.flag))
        elif self.flag is Flag.RISK:
            # No unread turn has been dismissed, so the queue is spared that test.
            conditions.append(f"list_contains(flags, '{Flag.RISK}')" if self.unread else AT_RISK)
        elif self.flag:
            flagged = f"list_contains(s.flags, {bind(self.flag.value)})"
            mixed = self.flag is Flag.MIXED
            conditions.append(unless_corrected("mixed", flagged) if mixed else flagged)
        if self.emotion:
            emotion = bind(self.emotion)
            conditions.append(
                unless_corrected(
                    f"list_contains(emotions, {emotion})", f"list_contains(s.feelings, {emotion})"
                )
            )
        if self.tag:
            tagged = f"FROM findings f WHERE f.tag = {bind(self.tag)}"
            conditions.append(f"t.conversation IN (SELECT conversation {tagged})")
            conditions.append(f"EXISTS (SELECT 1 {tagged} AND {touches('f', 't')})")
        if self.detector:
            fired = f"FROM detections WHERE fired AND detector = {bind(self.detector)}"
            conditions.append(f"t.digest IN (SELECT digest {fired})")
        if self.verdict:
            given = f"FROM verdicts WHERE verdict = {bind(self.verdict.value)}"
            conditions.append(f"t.id IN (SELECT turn_id {given})")
        if self.unread:
            conditions.append(f"NOT t.{read_under(self.flag)}")
        if self.among:
            conditions.append(_AMONG[self.among])
        if self.unscreened:
            conditions.append(UNSCREENED)
        if self.since:
            conditions.append(f"t.time >= {bind(self.since)}")
        if self.until:
            conditions.append(f"t.time < {bind(self.until)} + INTERVAL 1 DAY")
        for field, value in self.metadata:
            wanted = bind(value)
            holds = f"json_extract_string(metadata, {bind(json_pointer(field))}) = {wanted}"
            in_source = f"source = {wanted}" if field == "source" else "false"
            conditions.append(_in_conversation_or_turn(f"{holds} OR {in_source}", holds))
        if text := self.text.strip():
            words, search = bind(text), WordSearch.parse(text)
            speaker = f"role = '{search.side.role}'" if search.side else "role != 'system'"
            conditions.append(
                _in_conversation_or_turn(
                    f"source_id = {words} OR key = {words}",
                    f"{speaker} AND regexp_matches(text, {bind(search.pattern)})",
                )
            )
        if self.turn_ids is not None:
            conditions.append(f"t.id IN (SELECT unnest({bind(list(self.turn_ids))}::VARCHAR[]))")
        source, (rank, learnt) = "turns t", ranking(self.flag)
        if self.flag or self.emotion or self.unscreened:
            source += f" LEFT JOIN scores s USING (conversation, digest) {learnt}"
        clause = f"""WITH {_narrowed(within)} {STANDING}, chosen AS NOT MATERIALIZED (
                         SELECT t.conversation, t.turn, t.id, t.digest, {rank} AS rank
                         FROM {source} WHERE {" AND ".join(conditions)})"""
        return clause, parameters


def _narrowed(within: Sequence[int] | None) -> str:
    """Return WITH tables that shadow the stored ones and hold only these conversations."""
    if within is None:
        return ""
    # Scattered rows are fetched first, or DuckDB tests every row for the other conditions.
    how = "NOT MATERIALIZED" if isinstance(within, range) else "MATERIALIZED"
    return "".join(
        f"{table} AS {how} (FROM main.{table} WHERE {among('conversation', within)}), "
        for table in ("conversations", "messages", "turns", "scores", "learnt_scores")
    )


def json_pointer(field: str) -> str:
    return "/" + field.replace("~", "~0").replace("/", "~1")


def touches(finding: str, turn: str) -> str:
    """Return SQL for whether a finding covers a turn. One on a conversation covers all turns."""
    return f"""{finding}.conversation = {turn}.conversation AND ({finding}.turn IS NULL
               OR {turn}.turn BETWEEN {finding}.turn AND {finding}.last_turn)"""


def _in_conversation_or_turn(of_conversation: str, of_message: str) -> str:
    return f"""(t.conversation IN (SELECT conversation FROM conversations WHERE {of_conversation})
                OR (t.conversation::BIGINT << 32) + t.turn IN (
                    SELECT (conversation::BIGINT << 32) + turn FROM messages
                    WHERE NOT superseded AND {of_message}))"""


@dataclass(frozen=True, slots=True)
class ExportRequest:
    filter: Filter
    words: str  # the filter, as a reader is told of it
    masker: Masker  # all words and ids of the logs and the reviewers' notes go through it
    conversation: str | None = None  # its id or key, for an export that is about one
    signed_by: str | None = None
    commentary: str = ""  # the lead's, for a period report
