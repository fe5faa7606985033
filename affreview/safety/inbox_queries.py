"""Loads what escalations are made of: rules' matches, people's actions and confirmed risk."""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from affreview.records import SIMULATED, Flag, RiskKind, RiskLevel, Role, Verdict
from affreview.safety.rules import Basis
from affreview.workspace import conversations
from affreview.workspace.database import Database, among
from affreview.workspace.event_types import Entry, EscalationAction, Kind
from affreview.workspace.filters import PRODUCTION, Filter
from affreview.workspace.standing import STANDING
from affreview.workspace.state import LISTED

Keys = Collection[str] | None
"""Conversation keys, or None for all."""


def _of(keys: Keys) -> tuple[str, list[str]]:
    """Return a condition on `conversation_key`, and its parameters."""
    if keys is None:
        return "true", []
    return f"conversation_key IN {LISTED}", [json.dumps(list(keys))]


class Match(NamedTuple):
    """A row of `rule_matches`."""

    escalation: str
    conversation_key: str
    time: datetime
    rule: str
    name: str
    priority: str
    owner: str
    due: datetime
    turn_ids: Sequence[str]  # each followed by those of the user's later messages in that turn
    basis: Basis
    written: datetime | None  # when the first of the new messages was, if the log says


def load_matches(database: Database, keys: Keys = None) -> list[Match]:
    wanted, parameters = _of(keys)
    rows = database.rows(f"FROM rule_matches WHERE {wanted}", parameters)
    return [Match._make([*first, Basis(basis), written]) for *first, basis, written in rows]


class Action(NamedTuple):
    conversation_key: str
    time: datetime
    did: EscalationAction


def load_actions(database: Database, keys: Keys = None) -> list[Action]:
    """List escalation actions, including superseded ones, as each holds only what it changed."""
    wanted, parameters = _of(keys)
    rows = database.rows(
        f"""SELECT conversation_key, time, subject, reviewer, body, coalesce(words, 'null')
            FROM events LEFT JOIN event_words ON event = id
            WHERE kind = '{Kind.ESCALATION}' AND body IS NOT NULL AND {wanted} ORDER BY time, id""",
        parameters,
    )
    found = []
    for key, time, id_, reviewer, body, words in rows:
        entry = Entry(Kind.ESCALATION, id_, reviewer, json.loads(body), json.loads(words))
        found.append(Action(key, time, EscalationAction.parse(entry)))
    return found


class Unsure(NamedTuple):
    turn_id: str
    conversation_key: str
    time: datetime
    reviewer: str
    stands: bool  # false once its reviewer has undone or replaced it
    settled_at: datetime | None
    settled_by: str | None


def unsure_verdicts(database: Database, keys: Keys = None) -> list[Unsure]:
    """List every `unsure` verdict, even where another reviewer has since answered the turn."""
    wanted, parameters = _of(keys)
    rows = database.rows(
        f"""WITH {STANDING}
            SELECT subject, conversation_key, u.time, u.reviewer,
                   u.id IN (SELECT id FROM standing), r.time, r.reviewer
            FROM events u LEFT JOIN rulings r USING (subject, conversation_key)
            WHERE u.kind = '{Kind.VERDICT}' AND (u.body->>'verdict') = '{Verdict.UNSURE}'
              AND {wanted} AND u.restores IS NULL AND conversation_key NOT IN (
                  SELECT key FROM conversations WHERE starts_with(source, '{SIMULATED}'))""",
        parameters,
    )
    return [Unsure(*row) for row in rows]


class LocatedTurn(NamedTuple):
    number: int
    digest: int
    time: datetime | None
    risk: float | None  # its score, if it is flagged
    kind: RiskKind | None


@dataclass(frozen=True)
class Location:
    """Where a conversation is in the workspace."""

    row: int
    source: str
    source_id: str | None
    turns: dict[str, LocatedTurn] = field(default_factory=dict)  # by id, in order

    @cached_property
    def turn_numbers(self) -> dict[str, int]:
        return {id_: turn.number for id_, turn in self.turns.items()}


def locate(database: Database, keys: Collection[str]) -> dict[str, Location]:
    """Map conversation keys to their rows and turns, leaving out removed imports."""
    if not keys:
        return {}
    found = database.rows(
        f"SELECT key, conversation, source, source_id FROM conversations WHERE key IN {LISTED}",
        [json.dumps(list(keys))],
    )
    by_row = {row: Location(row, source, source_id) for _, row, source, source_id in found}
    wanted = among("conversation", list(by_row))
    for row, id_, number, digest, time, risk, kind in database.rows(
        f"""SELECT conversation, id, turn, digest, time, risk, risk_kinds[1]
            FROM (FROM turns WHERE {wanted})
            LEFT JOIN (FROM scores WHERE {wanted} AND list_contains(flags, '{Flag.RISK}'))
                USING (conversation, digest)
            ORDER BY conversation, turn"""
    ):
        by_row[row].turns[id_] = LocatedTurn(number, digest, time, risk, kind and RiskKind(kind))
    return {key: by_row[row] for key, row, *_ in found}


class ConfirmedRisk(NamedTuple):
    turn_id: str  # the conversation's first, where it is on no turn
    is_on_a_turn: bool
    basis: str
    level: RiskLevel | None
    kind: RiskKind | None
    reviewer: str
    time: datetime
    is_current: bool  # the turn has been assessed as it now is

    @property
    def rule(self) -> str:
        """The id of the built-in rule that escalates it."""
        return f"confirmed:{self.level or self.basis}"

    @property
    def gravity(self) -> tuple[int, bool]:
        return self.level.gravity if self.level else 0, self.is_on_a_turn


class Dismissal(NamedTuple):
    """The latest `none` on a turn."""

    time: datetime
    reviewer: str
    given_here: Sequence[str]  # all who gave `none` in this workspace, and not in a review pack


@dataclass
class ConversationRisk:
    confirmed: list[ConfirmedRisk] = field(default_factory=list)
    dismissals: dict[str, Dismissal] = field(default_factory=dict)  # by turn id

    @property
    def assessed(self) -> set[str]:
        """The ids of the turns on which a person's assessment outranks the flag."""
        graded = (each.turn_id for each in self.confirmed if each.level and each.is_current)
        return {*graded, *self.dismissals}


def load_risks(database: Database, keys: Keys = None) -> defaultdict[str, ConversationRisk]:
    """Return what people have said of the risk in logged conversations, by conversation key.

    A dismissal of a turn whose import has been removed is included.
    """
    found: defaultdict[str, ConversationRisk] = defaultdict(ConversationRisk)
    wanted, parameters = _of(keys)
    kinds = Kind.RISK, Kind.RISK_RULING, Kind.FINDING, Kind.RUBRIC, Kind.ADJUDICATION
    reviewed = database.rows(
        f"""SELECT DISTINCT conversation_key FROM events
            WHERE kind IN {tuple(map(str, kinds))} AND {wanted}""",
        parameters,
    )
    if not reviewed:
        return found
    keys = [key for (key,) in reviewed]
    selection, _ = Filter().selection(conversations.rows_of(database, keys))
    wanted, parameters = _of(keys)
    for key, turn_id, on_turn, basis, level, kind, time, who, is_current, here in database.rows(
        f"""{selection}
            SELECT key, t.id, r.turn IS NOT NULL, basis, level, kind, r.time, reviewer,
                   digest IN (FROM assessed), NULL
            FROM confirmed_risk r JOIN conversations USING (conversation)
            JOIN turns t USING (conversation) WHERE {PRODUCTION}
            QUALIFY t.turn = coalesce(r.turn, min(t.turn) OVER (PARTITION BY conversation))
            UNION ALL
            SELECT conversation_key, subject, true, NULL, NULL, NULL, time, reviewer, true,
                   list(reviewer) FILTER (origin = '{database.id}')
                       OVER (PARTITION BY subject, body->>'turn_digest')
            FROM every_assessment WHERE (body->>'level') = '{RiskLevel.NONE}'
              AND {wanted} AND (subject IN (SELECT turn_id FROM dismissed)
                                OR subject NOT IN (SELECT id FROM turns))
            QUALIFY is_latest""",
        parameters,
    ):
        if basis:
            given = level and RiskLevel(level), kind and RiskKind(kind), who, time, is_current
            found[key].confirmed.append(ConfirmedRisk(turn_id, on_turn, basis, *given))
        else:
            found[key].dismissals[turn_id] = Dismissal(time, who, here or ())
    return found


class UserMessage(NamedTuple):
    id: str
    time: datetime | None


def user_messages(database: Database, rows: Sequence[int]) -> dict[str, list[UserMessage]]:
    """Map turn ids to the turn's opening, and the user's messages added or edited since."""
    wanted = among("conversation", rows)
    found: dict[str, list[UserMessage]] = {}
    for turn_id, began, id_, time in database.rows(
        f"""SELECT t.id, t.time, m.id, m.time FROM (FROM turns WHERE {wanted}) t
            LEFT JOIN (FROM messages WHERE {wanted} AND role = '{Role.USER}' AND NOT superseded) m
                USING (conversation, turn)
            ORDER BY position"""
    ):
        said = found.setdefault(turn_id, [UserMessage(turn_id, began)])
        if id_ and id_ != turn_id:
            said.append(UserMessage(id_, time))
    return found
