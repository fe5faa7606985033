"""The input and output types of a judge."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from affreview.errors import ModelError
from affreview.records import SPEAKERS, Message, Role, Span, Turn


@dataclass(frozen=True, slots=True)
class Case:
    """A conversation as it stood once one turn had been answered.

    What the user said next is left out. The screener already weighs it, and a judge that saw it
    would credit its feelings to this turn.
    """

    earlier: Sequence[Message]
    turn: Sequence[Message]

    @classmethod
    def of(cls, turns: Sequence[Turn], number: int) -> Self:
        earlier: list[Message] = []
        for turn in turns:
            spoken = [m for m in turn.messages if m.role in SPEAKERS and m.text.strip()]
            if turn.number == number:
                return cls(earlier, spoken)
            earlier += spoken
        raise ModelError(f"The conversation has no turn {number} for the judge to read.")

    def has(self, role: Role) -> bool:
        """Whether this speaker says anything in the turn itself."""
        return any(message.role is role for message in self.turn)


@dataclass(frozen=True, slots=True)
class TagQuestion:
    """A codebook tag. Its test is a question to which yes means that the tag applies."""

    id: str
    name: str
    test: str


@dataclass(frozen=True, slots=True)
class Answers:
    """The judge's probabilities of yes. None means not asked, or answered with neither."""

    mixed: float | None
    misread: float | None
    risk: float | None
    tags: Mapping[str, float]  # by id; empty where the judge found no problem
    windowed: bool  # it saw only part of the conversation


@dataclass(frozen=True, slots=True)
class Explanation:
    text: str
    spans: Sequence[Span]  # where its quotes are in the log
    unfounded: Sequence[str]  # quotes that are not in the log, and were taken out of the text
