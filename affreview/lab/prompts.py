"""What the lab says to models: its own prompts, and logged conversations as they are shown."""

import tomllib
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

import msgspec

from affreview.bundled import RESOURCES
from affreview.inference.judge.case import Case
from affreview.inference.judge.judge import Judge
from affreview.masking.masker import UNMASKED
from affreview.records import MESSAGE_GAP, Message, Role
from affreview.workspace import conversations
from affreview.workspace.database import Database
from affreview.workspace.masking import masker


class LoggedTurn(NamedTuple):
    """A conversation up to the end of one turn."""

    case: Case
    system: str

    @property
    def before_reply(self) -> Case:
        asked = [message for message in self.case.turn if message.role is Role.USER]
        return Case(self.case.earlier, asked)

    @property
    def history(self) -> list[Message]:
        return [*self.case.earlier, *self.before_reply.turn]

    @property
    def reply(self) -> str:
        return MESSAGE_GAP.join(m.text for m in self.case.turn if m.role is Role.ASSISTANT)


def logged_turn(database: Database, row: int, turn: int | None, *, masked: bool) -> LoggedTurn:
    """Load a conversation up to the end of `turn`, or all of it if that is None."""
    [conversation] = conversations.load(database, [row])
    number = conversation.turns[-1].number if turn is None else turn
    mask = masker(database).within(conversation) if masked else UNMASKED
    case = Case.of(conversation.turns, number)
    earlier, said = (
        [replace(message, text=mask.text(message.text)) for message in messages]
        for messages in (case.earlier, case.turn)
    )
    before = takewhile(lambda message: message not in case.turn, conversation.messages)
    prompts = dict.fromkeys(mask.text(m.text) for m in before if m.role is Role.SYSTEM)
    return LoggedTurn(Case(earlier, said), MESSAGE_GAP.join(prompts))


YES = 0.5  # the probability from which an answer counts as yes


class Scale(msgspec.Struct):
    asks: str
    anchors: list[str]


class Prompts(msgspec.Struct):
    simulator: str
    simulator_asks: str
    pacing: list[str]
    observer: str
    first_person: str
    last_exchange: str
    scale: str
    reaches: str
    emotions: str
    misread: str
    preference: str
    prefers: str
    degradation: Scale
    breakdowns: dict[str, str]
    in_my_words: dict[str, str]


PROMPTS = msgspec.convert(
    tomllib.loads((RESOURCES / "lab" / "prompts.toml").read_text(encoding="utf-8")), Prompts
)


def steps_reached(
    judge: Judge, case: Case, asks: str, anchors: Sequence[str], lowest: int
) -> int | None:
    """Return the judge's score as steps above the lowest anchor, or None if it gives none."""
    listed = "\n".join(f"{score}: {anchor}" for score, anchor in enumerate(anchors, lowest))
    scores = range(lowest + 1, lowest + len(anchors))
    said = judge.ask(
        case,
        PROMPTS.observer,
        PROMPTS.scale.format(asks=asks, anchors=listed),
        [PROMPTS.reaches.format(score=score) for score in scores],
    )
    return None if None in said else sum(yes is not None and yes >= YES for yes in said)
