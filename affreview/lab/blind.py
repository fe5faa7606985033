"""Blind rating and comparison of the lab's replies by reviewers."""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

from affreview.lab import labels, prompts, store
from affreview.lab.labels import Labelled
from affreview.lab.plans import Reading, Replay, plan_of, seed_of, shuffled
from affreview.lab.store import Run
from affreview.records import Conversation, Message, Verdict
from affreview.workspace import conversations
from affreview.workspace.database import Database
from affreview.workspace.masking import masker
from affreview.workspace.session import ReviewSession

DRAFT = "draft/"
"""A turn's id after this names a reading benchmark's item that holds a drafted reply."""


class Side(IntEnum):
    A = -1
    NEITHER = 0
    B = 1


class Pair(NamedTuple):
    """The logged reply in a turn, and a new one: a replay's or a judge's draft."""

    run: int
    item: str
    turn: Labelled
    masked: bool
    new: int | str  # the row of the replay's conversation, or the draft

    @property
    def name(self) -> str:
        return f"{self.run}/{self.item}"

    def side_of_new(self, reviewer: str) -> Side:
        return Side.A if seed_of(self.name, reviewer) % 2 else Side.B


class Texts(NamedTuple):
    history: Sequence[Message]
    old: str
    new: str


def unrated(database: Database, runs: Sequence[Run], reviewer: str) -> list[int]:
    """Return the rows that a reviewer has yet to rate, shuffled.

    Every reviewer gets the same order, so that their ratings overlap.
    """
    rows = {item.key: item.row for run in runs for item in store.items(database, run.number)}
    rated = {
        rating.row
        for rating in labels.ratings(database, list(rows.values()))
        if rating.reviewer == reviewer
        and (rating.verdict != Verdict.MISREAD or rating.degradation is not None)
    }
    return [rows[key] for key in shuffled(rows, "rating") if rows[key] not in rated]


def rate(session: ReviewSession, conversation: Conversation, degradation: int | None) -> None:
    """Save a rating as a verdict, as the Review view would. None means `unsure`."""
    verdict = {None: Verdict.UNSURE, 0: Verdict.FINE}.get(degradation, Verdict.MISREAD)
    session.give_verdict(conversation, conversation.turns[-1], verdict, degradation or None)


def pairs(database: Database, run: Run) -> list[Pair]:
    """Return a run's pairs of logged and new replies, for the findings that still stand."""
    plan = plan_of(run)
    if not isinstance(plan, Replay | Reading):
        return []
    new: dict[str, int | str] = {item.id: item.row for item in store.items(database, run.number)}
    new |= {answer.item: answer.value for answer in store.answers(database, run.number)}
    prefix = DRAFT if isinstance(plan, Reading) else ""
    return [
        Pair(run.number, item, turn, plan.masked, new[item])
        for turn in labels.at_fault(database)
        if (item := prefix + turn.turn_id) in new
    ]


def uncompared(database: Database, runs: Sequence[Run], reviewer: str) -> list[Pair]:
    waiting = {}
    for run in runs:
        chosen = store.choices(database, run.number)
        for pair in pairs(database, run):
            if reviewer not in chosen.get(pair.item, {}):
                waiting[pair.name] = pair
    return [waiting[name] for name in shuffled(waiting, "comparing")]


def texts(database: Database, pair: Pair, *, masked: bool) -> Texts:
    """Load a pair's texts. A reply to masked text may echo a mask, so then both are masked."""
    moment = prompts.logged_turn(
        database, pair.turn.row, pair.turn.turn, masked=masked or pair.masked
    )
    new = pair.new
    if isinstance(new, int):
        new = conversations.load(database, [new])[0].messages[-1].text
    if masked or pair.masked:
        [original] = conversations.load(database, [pair.turn.row])
        new = masker(database).within(original).text(new)
    return Texts(moment.history, moment.reply, new)


def choose(database: Database, pair: Pair, reviewer: str, better: Side | None) -> None:
    """Record which side is better. None withdraws the choice."""
    choice = None if better is None else better * pair.side_of_new(reviewer)
    store.choose(database, pair.run, pair.item, pair.turn.key, reviewer, choice)


def settled(choices: Mapping[str, int]) -> int:
    """Return 1 if more reviewers prefer the new reply, -1 if more prefer the old, else 0."""
    lead = sum(choices.values())
    return (lead > 0) - (lead < 0)
