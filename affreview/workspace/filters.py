"""Choosing turns. One filter serves the queue and the exports, so the two always agree."""

from dataclasses import dataclass
from datetime import date
from typing import Any

from affreview.records import Flag, ScanStatus, Verdict
from affreview.workspace.events import STANDING

TURNS = """
    turns t
    LEFT JOIN scores s USING (conversation, digest)
    LEFT JOIN verdicts v ON v.turn_id = t.id
"""
"""Each turn with its score and verdict, for a query that has the `STANDING` tables."""

UNREAD = "v.digest IS DISTINCT FROM t.digest"
"""Over `TURNS`: the turn has no verdict, or has changed since it got one."""

_CORRECTED = "t.id IN (SELECT turn_id FROM corrections WHERE {})"


@dataclass(frozen=True, slots=True)
class Filter:
    """Turns that meet every condition given. A reviewer's correction outranks the screener."""

    flag: Flag | None = None
    emotion: str | None = None
    tag: str | None = None  # its id
    verdict: Verdict | None = None
    unread: bool = False
    unscreened: bool = False  # has the user's words, and no score for them
    since: date | None = None
    until: date | None = None  # inclusive, in UTC
    metadata: tuple[tuple[str, str], ...] = ()  # fields and their values; `source` is one too
    text: str = ""  # in a message, or the conversation's id
    turn_ids: tuple[str, ...] | None = None

    def selection(self) -> tuple[str, dict[str, Any]]:
        """A WITH clause whose table `chosen` holds the matching turns, and its parameters."""
        parameters: dict[str, Any] = {}

        def bind(value: object) -> str:
            parameters[name := f"p{len(parameters)}"] = value
            return f"${name}"

        def unless_corrected(by_reviewer: str, by_screener: str) -> str:
            return f"""({_CORRECTED.format(by_reviewer)}
                        OR ({by_screener} AND NOT {_CORRECTED.format("true")}))"""

        conditions = ["true"]
        if self.flag:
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
            conditions.append(
                f"""EXISTS (SELECT 1 FROM findings f WHERE f.tag = {bind(self.tag)}
                            AND {touches("f", "t")})"""
            )
        if self.verdict:
            conditions.append(f"v.verdict = {bind(self.verdict.value)}")
        if self.unread:
            conditions.append(UNREAD)
        if self.unscreened:
            settled = f"'{ScanStatus.SCANNED}', '{ScanStatus.NO_USER_TEXT}'"
            conditions.append(f"coalesce(s.status, '') NOT IN ({settled})")
        if self.since:
            conditions.append(f"t.time::DATE >= {bind(self.since)}")
        if self.until:
            conditions.append(f"t.time::DATE <= {bind(self.until)}")
        for field, value in self.metadata:
            wanted = bind(value)
            holds = f"json_extract_string(metadata, {bind(json_pointer(field))}) = {wanted}"
            in_source = f"source = {wanted}" if field == "source" else "false"
            conditions.append(_in_conversation_or_turn(f"{holds} OR {in_source}", holds))
        if text := self.text.strip():
            words = bind(text)
            conditions.append(
                _in_conversation_or_turn(
                    f"source_id = {words} OR key = {words}",
                    f"role != 'system' AND contains(lower(text), lower({words}))",
                )
            )
        if self.turn_ids is not None:
            conditions.append(f"t.id IN (SELECT unnest({bind(list(self.turn_ids))}::VARCHAR[]))")
        clause = f"""WITH {STANDING}, chosen AS NOT MATERIALIZED (
                         SELECT t.conversation, t.turn, t.id, s.mixed, s.misread, s.risk, s.stake,
                                {UNREAD} AS unread
                         FROM {TURNS} WHERE {" AND ".join(conditions)})"""
        return clause, parameters


def json_pointer(field: str) -> str:
    return "/" + field.replace("~", "~0").replace("/", "~1")


def touches(finding: str, turn: str) -> str:
    """The condition that a finding covers a turn. One on a conversation covers all its turns."""
    return f"""{finding}.conversation = {turn}.conversation AND ({finding}.turn IS NULL
               OR {turn}.turn BETWEEN {finding}.turn AND {finding}.last_turn)"""


def _in_conversation_or_turn(of_conversation: str, of_message: str) -> str:
    return f"""(t.conversation IN (SELECT conversation FROM conversations WHERE {of_conversation})
                OR (t.conversation::BIGINT << 32) + t.turn IN (
                    SELECT (conversation::BIGINT << 32) + turn FROM messages
                    WHERE NOT superseded AND {of_message}))"""
