"""Queries for ordered lists of turns, and for the summary line shown for each."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from affreview.records import SIMULATED, Flag, RiskLevel, Role, ScanStatus, TurnRef, Verdict
from affreview.workspace.database import Database, among
from affreview.workspace.filters import (
    LEARNT,
    NO_RESULT,
    PRODUCTION,
    READ,
    Filter,
    queued_under,
    ranking,
    read_under,
)
from affreview.workspace.samples import SAMPLED_TURNS
from affreview.workspace.standing import STANDING

_FIRST_STEP, _LONGEST_STEP = 4_000, 200_000  # conversations
_BEST_SCORES = 40

PREVIEW_LENGTH = 140


class TurnRefs:
    """An ordered list of turn references, held in two arrays so that a million stay small."""

    def __init__(self, conversations: ArrayLike = (), turns: ArrayLike = ()) -> None:
        self._conversations = np.asarray(conversations, np.int32)
        self._turns = np.asarray(turns, np.int32)
        self._rows: dict[TurnRef, int | None] = {}  # of the places that have been looked for

    def __len__(self) -> int:
        return len(self._turns)

    def __getitem__(self, index: int) -> TurnRef:
        return TurnRef(int(self._conversations[index]), int(self._turns[index]))

    def __iter__(self) -> Iterator[TurnRef]:
        return (self[index] for index in range(len(self)))

    def __add__(self, later: TurnRefs) -> TurnRefs:
        return TurnRefs(
            np.concatenate([self._conversations, later._conversations]),
            np.concatenate([self._turns, later._turns]),
        )

    def index(self, place: TurnRef) -> int | None:
        if place not in self._rows:
            rows = np.flatnonzero(self._conversations == place.conversation)
            found = rows[self._turns[rows] == place.turn]
            self._rows[place] = int(found[0]) if len(found) else None
        return self._rows[place]

    def reordered_below(self, row: int, order: TurnRefs) -> TurnRefs:
        """Keep the list to the end of this row's conversation, and take the rest from `order`."""
        end = np.flatnonzero(self._conversations == self._conversations[row])[-1] + 1
        rest = ~np.isin(order._conversations, self._conversations[:end])
        kept = TurnRefs(self._conversations[:end], self._turns[:end])
        return kept + TurnRefs(order._conversations[rest], order._turns[rest])

    def count_of(self, wanted: Iterable[TurnRef]) -> int:
        """Count how many of these places are in the list."""
        keys = [(place.conversation << 32) + place.turn for place in wanted]
        if not keys:
            return 0
        return int(np.isin((self._conversations.astype(np.int64) << 32) + self._turns, keys).sum())


@dataclass(frozen=True, slots=True)
class Summary:
    """One line of a list."""

    conversation: str
    preview: str
    status: ScanStatus
    flags: Sequence[Flag]
    verdict: Verdict | None  # None while the turn is unread
    risk: RiskLevel | None = None  # as a person has assessed the turn, as it now is
    distress: float | None = None
    simulated: bool = False
    brought_in: bool = False  # to the queue of misreads, by verdicts and with no flag
    detected: Sequence[str] = ()  # the names of the detectors that fire
    sampled: bool = False
    risk_likely: bool = False
    reply: str = ""  # how the bot's answer begins. Only `DisplayOptions.lines` fills it in

    @property
    def is_read(self) -> bool:
        """A risk flag is also answered by an assessment."""
        return bool(self.verdict or (self.risk and Flag.RISK in self.flags))


class Candidate(NamedTuple):
    turn_id: str
    place: TurnRef


def places(database: Database, chosen: Filter) -> Iterator[tuple[TurnRefs, bool]]:
    """Yield ever longer prefixes of the list of matching turns, each with whether it is complete.

    The list goes by conversation: highest score first under a flag, as given for a ranking such as
    a search's hits, and else as imported. Its top comes quickly in any workspace, and a search that
    is no longer wanted can be dropped midway.
    """
    last = database.last_row()
    if chosen.turn_ids and chosen.conversations and not chosen.flag:
        rank = {row: at for at, row in enumerate(dict.fromkeys(chosen.conversations))}
        ranked = sorted(_ordered(database, chosen), key=lambda place: rank[place.conversation])
        yield TurnRefs(*zip(*ranked, strict=True)), True
        return
    if chosen.flag:
        if last > _FIRST_STEP:
            yield _top(database, chosen, chosen.flag), False
        yield _ordered(database, chosen), True
        return
    found, done = TurnRefs(), 0
    while True:
        start, done = done, done + min(max(_FIRST_STEP, 3 * done), _LONGEST_STEP)
        found += _ordered(database, chosen, range(start + 1, done + 1))
        yield found, done >= last
        if done >= last:
            return


def _top(database: Database, chosen: Filter, flag: Flag) -> TurnRefs:
    """Return the start of the list, as far as the workspace's highest scores determine it."""
    rank, learnt = ranking(flag)
    best = database.rows(
        f"""WITH {STANDING} SELECT {rank} AS rank, conversation FROM scores {learnt}
            WHERE rank IS NOT NULL {f"AND NOT {read_under(flag)}" if chosen.unread else ""}
            ORDER BY rank DESC, conversation LIMIT {_BEST_SCORES}"""
    )
    if not best:
        return TurnRefs()
    lowest, its_row = best[-1]
    settled = f"(-best, conversation) <= (-'{lowest!r}'::DOUBLE, {its_row:d})"
    return _ordered(database, chosen, [row for _, row in best], settled)


def _ordered(
    database: Database, chosen: Filter, within: Sequence[int] | None = None, kept: str = "true"
) -> TurnRefs:
    selection, parameters = chosen.selection(within)
    best = "max(rank) OVER (PARTITION BY conversation)" if chosen.flag else "0"
    found = database.columns(
        f"""{selection} SELECT conversation, turn FROM (SELECT *, {best} AS best FROM chosen)
            WHERE {kept} ORDER BY best DESC, conversation, turn""",
        parameters,
    )
    return TurnRefs(found["conversation"], found["turn"])


def best_unread(database: Database, flag: Flag, limit: int) -> list[Candidate]:
    rank, learnt = ranking(flag)
    best = database.rows(
        f"""WITH {STANDING} SELECT conversation FROM scores {learnt}
            WHERE {queued_under(flag)} AND NOT {read_under(flag)}
            ORDER BY {rank} DESC, conversation LIMIT {limit:d}"""
    )
    chosen = Filter(flag=flag, as_learnt=True, unread=True)
    return _candidates(database, chosen, [row for (row,) in best], "rank DESC, conversation", limit)


def unread_unscreened(database: Database, limit: int) -> list[Candidate]:
    """List unread logged turns that the screener could not read, newest conversation first."""
    latest = database.rows(
        f"""WITH {STANDING} SELECT conversation FROM scores
            WHERE {NO_RESULT} AND NOT {READ} AND {PRODUCTION}
            ORDER BY conversation DESC LIMIT {limit:d}"""
    )
    if not latest:
        return []
    chosen = Filter(unscreened=True, unread=True)
    return _candidates(database, chosen, [row for (row,) in latest], "conversation DESC", limit)


def unread_matches(database: Database, limit: int) -> list[Candidate]:
    """List the unread logged turns on which detectors fire: the best of each detector in turn."""
    best = database.rows(
        f"""WITH {STANDING} SELECT conversation, digest FROM detections
            WHERE fired AND NOT {READ} AND {PRODUCTION}
            ORDER BY row_number() OVER (PARTITION BY detector ORDER BY score DESC, digest), detector
            LIMIT {limit:d}"""
    )
    wanted = among("conversation", [row for row, _ in best])
    rows = database.rows(f"SELECT digest, id, conversation, turn FROM turns WHERE {wanted}")
    found = {digest: Candidate(turn_id, TurnRef(*place)) for digest, turn_id, *place in rows}
    return list(dict.fromkeys(found[digest] for _, digest in best if digest in found))


def _candidates(
    database: Database, chosen: Filter, within: Sequence[int], order: str, limit: int
) -> list[Candidate]:
    selection, parameters = chosen.selection(within)
    return [
        Candidate(turn_id, TurnRef(*place))
        for turn_id, *place in database.rows(
            f"""{selection} SELECT id, conversation, turn FROM chosen
                ORDER BY {order}, turn LIMIT {limit:d}""",
            parameters,
        )
    ]


def locate(database: Database, turns: Sequence[tuple[str, int]]) -> list[Candidate]:
    """Look up turns by (id, conversation), keeping their order and skipping removed ones."""
    wanted = among("conversation", [row for _, row in turns])
    rows = database.rows(f"SELECT id, conversation, turn FROM turns WHERE {wanted}")
    found = {turn_id: Candidate(turn_id, TurnRef(*place)) for turn_id, *place in rows}
    return [found[turn_id] for turn_id, _ in turns if turn_id in found]


def reply_openings(database: Database, conversations: Sequence[int]) -> dict[TurnRef, str]:
    """Return the start of the first reply to each user's turn in these conversations."""
    rows = database.rows(
        f"""SELECT conversation, turn, arg_min(left(text, {2 * PREVIEW_LENGTH}), position)
            FROM messages WHERE {among("conversation", conversations)} AND turn > 0
             AND NOT superseded AND role IN ('{Role.ASSISTANT}', '{Role.AGENT}') GROUP BY ALL"""
    )
    return {TurnRef(row, turn): text for row, turn, text in rows}


def summaries(database: Database, conversations: Sequence[int]) -> dict[TurnRef, Summary]:
    """Return a summary line for each turn of these conversations."""
    selection, _ = Filter().selection(conversations)
    fired = f"""SELECT conversation, digest, list(detector ORDER BY detector) AS detected
                FROM detections WHERE fired AND {among("conversation", conversations)}
                GROUP BY ALL"""
    return {
        TurnRef(row, turn): Summary(
            label,
            preview,
            ScanStatus(status or ScanStatus.NOT_SCANNED),
            [Flag(flag) for flag in flags or ()],
            verdict and Verdict(verdict),
            risk and RiskLevel(risk),
            *rest,
        )
        for row, turn, label, preview, status, flags, verdict, risk, *rest in database.rows(
            f"""{selection}
                SELECT conversation, t.turn, coalesce(c.source_id, c.key), t.preview, s.status,
                       s.flags,
                       if(v.bulk AND list_contains(s.flags, '{Flag.RISK}'), NULL, v.verdict),
                       a.level, s.distress, starts_with(c.source, '{SIMULATED}'),
                       coalesce(queued AND NOT list_contains(s.flags, '{Flag.MISREAD}'), false),
                       coalesce(detected, []),
                       t.id IN {SAMPLED_TURNS}, coalesce(s.risk_likely, false)
                FROM turns t JOIN conversations c USING (conversation)
                LEFT JOIN ({fired}) USING (conversation, digest)
                LEFT JOIN scores s USING (conversation, digest) {LEARNT}
                LEFT JOIN verdicts v ON v.digest = t.digest
                LEFT JOIN (SELECT turn_id, level FROM risk_assessments WHERE is_current) a
                    ON a.turn_id = t.id"""
        )
    }
