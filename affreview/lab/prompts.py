"""Prepares a logged conversation to be shown to a model or a blind reviewer."""

from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from affreview.inference.judge.case_case import Case
from affreview.masking.masker import UNMASKED
from affreview.records import MESSAGE_GAP, Message, Role
from affreview.workspace import conversations
from affreview.workspace.database import Database
from affreview.workspace.masking import masker


class Moment(NamedTuple):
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


def moment(database: Database, row: int, turn: int | None, *, masked: bool) -> Moment:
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
    return Moment(Case(earlier, said), MESSAGE_GAP.join(prompts))
