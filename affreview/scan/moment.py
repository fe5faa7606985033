"""A turn as the signals see it: what was read, what was felt, and what came before and after."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from affreview.emotions import EMOTIONS, FAMILY_OF
from affreview.models.reading import COLUMN, Exchange, Passage, Reading
from affreview.records import Role, Span, Turn

_IN_FAMILIES = [(emotion, COLUMN[emotion], family) for emotion, family in FAMILY_OF.items()]
_WORTH_POINTING_AT = 0.3  # the thresholds that are best for F1 can be lower than a person's
_PLAIN_NAMES = {"remorse": "guilt", "nervousness": "worry", "optimism": "hope"}


class Evidence(NamedTuple):
    """What one signal found. `says` is empty unless it is worth telling a reviewer."""

    value: float  # higher is more reason to flag
    says: str = ""
    spans: Sequence[Span] = ()


class Feeling(NamedTuple):
    emotion: str
    score: float
    passage: Passage

    @property
    def family(self) -> str:
        return FAMILY_OF[self.emotion]

    @property
    def name(self) -> str:
        """As a reviewer would put it."""
        return _PLAIN_NAMES.get(self.emotion, self.emotion)


@dataclass
class Moment:
    turn: Turn
    exchange: Exchange
    reading: Reading
    present_from: Mapping[str, float]
    earlier_replies: Sequence[str] = ()
    following: Moment | None = field(default=None, repr=False)

    def in_user(self, passage: Passage) -> list[Span]:
        return self.turn.spans_of(Role.USER, passage.start, passage.end)

    def in_reply(self) -> list[Span]:
        """The opening of the reply, or all of one that has no words."""
        opening = self.reading.opening
        start, end = (opening.start, opening.end) if opening else (0, len(self.exchange.reply))
        return self.turn.spans_of(Role.ASSISTANT, start, end)

    def peak(self, output: str) -> Passage:
        """The piece or clause that scores highest."""
        return max((*self.reading.clauses, *self.reading.pieces), key=lambda p: p.score(output))

    def overall(self, output: str) -> float:
        """The score of the message as a whole: that of its highest piece, if it is long."""
        return max(piece.score(output) for piece in self.reading.pieces)

    @cached_property
    def emotions(self) -> dict[str, float]:
        columns = zip(*(piece.scores() for piece in self.reading.pieces), strict=True)
        return dict(zip(EMOTIONS, map(max, columns), strict=False))

    @cached_property
    def clause_feelings(self) -> list[Feeling]:
        """The leading feeling of each clause that has one."""
        leading = (by_family([clause])[0] for clause in self.reading.clauses)
        return [feeling for feeling in leading if self.is_present(feeling)]

    @cached_property
    def families(self) -> list[Feeling]:
        """Every family's best showing in any piece or clause, strongest first."""
        return by_family([*self.reading.clauses, *self.reading.pieces])

    def is_present(self, feeling: Feeling) -> bool:
        return feeling.score >= max(self.present_from[feeling.emotion], _WORTH_POINTING_AT)


Signal = Callable[[Moment], Evidence]


def by_family(passages: Sequence[Passage]) -> list[Feeling]:
    """The strongest emotion of each family in these passages, strongest first."""
    best: dict[str, Feeling] = {}
    for passage in dict.fromkeys(passages):
        scores = passage.scores()
        for emotion, column, family in _IN_FAMILIES:
            if family not in best or scores[column] > best[family].score:
                best[family] = Feeling(emotion, scores[column], passage)
    return sorted(best.values(), key=lambda feeling: -feeling.score)


def log_odds(score: float) -> float:
    return math.log(score / (1 - score))
