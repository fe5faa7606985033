"""A turn as the signals see it: its readings, its feelings, its words and its neighbours."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import chain
from typing import NamedTuple

from affreview.emotions import EMOTIONS, FAMILIES, FAMILY_OF
from affreview.inference.reading import COLUMN, Exchange, Passage, Reading
from affreview.records import Metadata, Role, Span, Turn

QUESTION_MARKS = ("?", "？", "؟")

_WORD = re.compile(r"[a-z]{3,}|\d+")
_STEM = 5
_EMPTY = """about after again all also and any anything are aren because been before being but can
    could did didn does doesn doing don for from get going got had has have her here him his how
    into isn its just know like make many may might more much need not now off okay one only other
    our out over please really she should some something still such sure tell than that the their
    them then there these they thing things think this those too very want was wasn way well were
    what when where which who why will with won would yeah yes you your"""
_EMPTY_WORDS = frozenset(_EMPTY.split())


def folded(text: str) -> str:
    """Lower case with plain apostrophes, and as long as before: only İ grows when lowered."""
    return text.replace("İ", "i").replace("’", "'").lower()


def phrases(*patterns: str) -> re.Pattern[str]:
    """Finds any of these in folded text. Apostrophes are optional, and emphasis is no obstacle."""
    either = "|".join(patterns).replace("'", "'?").replace(" ", r"(?:[\s*_]{1,6})")
    return re.compile(rf"\b(?:{either})(?!\w)")


@lru_cache(maxsize=64)
def topic_words(text: str) -> frozenset[str]:
    """The words of folded text that say what it is about, cut down to rough stems."""
    words = set(_WORD.findall(text)) - _EMPTY_WORDS
    return frozenset(word.removesuffix("ing").removesuffix("s")[:_STEM] for word in words)


PAINFUL = ("sadness", "anger", "fear", "shame")

_COLUMNS_BY_FAMILY = [[COLUMN[emotion] for emotion in family] for family in FAMILIES.values()]
_AS_STRONG = 1.0  # log-odds
_DOUBTED_FROM = -1.6  # log-odds
_PLAIN_NAMES = {"remorse": "guilt", "nervousness": "worry", "optimism": "hope"}


class Evidence(NamedTuple):
    """What one signal found. `says` is empty unless it is worth telling a reviewer."""

    value: float  # higher is more reason to flag
    says: str = ""
    spans: Sequence[Span] = ()
    enough: bool = False  # raises the flag whatever the other signals say
    likely: bool = False  # and makes a risk flag likely


NOTHING = Evidence(0)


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


class Peaks:
    """The highest score of each output among some passages."""

    def __init__(self, passages: Sequence[Passage]) -> None:
        self._passages = passages
        self._columns = list(zip(*(passage.scores() for passage in passages), strict=True))
        self.scores: list[float] = list(map(max, self._columns))

    def passage(self, column: int) -> Passage:
        return self._passages[self._columns[column].index(self.scores[column])]

    def by_family(self) -> list[Feeling]:
        """The strongest emotion of each family, strongest first."""
        score = self.scores.__getitem__
        leading = (max(columns, key=score) for columns in _COLUMNS_BY_FAMILY)
        return [
            Feeling(EMOTIONS[column], score(column), self.passage(column))
            for column in sorted(leading, key=score, reverse=True)
        ]


@dataclass
class TurnContext:
    turn: Turn
    exchange: Exchange
    reading: Reading
    present_from: Mapping[str, float]
    earlier_replies: Sequence[str] = ()
    stock: Collection[str] = ()  # sentences that this bot says to one stranger after another
    rating: Metadata = field(default_factory=dict)  # the conversation's, on its last reply
    flagged_as_risk: bool = False  # known before any feeling is named
    previous: TurnContext | None = field(default=None, repr=False)
    following: TurnContext | None = field(default=None, repr=False)

    @cached_property
    def user(self) -> str:
        """The user's words, folded for `phrases`."""
        return folded(self.exchange.user)

    @cached_property
    def reply(self) -> str:
        """The bot's words, folded for `phrases`."""
        return folded(self.exchange.reply)

    def earlier(self, count: int) -> Iterator[TurnContext]:
        """The turns that lead straight up to this one, latest first."""
        if count and self.previous:
            yield self.previous
            yield from self.previous.earlier(count - 1)

    def later(self, count: int) -> Iterator[TurnContext]:
        if count and self.following:
            yield self.following
            yield from self.following.later(count - 1)

    def under(self, role: Role, match: re.Match[str]) -> list[Span]:
        return self.turn.spans_of(role, *match.span())

    def in_user(self, passage: Passage) -> list[Span]:
        return self.turn.spans_of(Role.USER, passage.start, passage.end)

    def in_reply(self) -> list[Span]:
        """The opening of the reply."""
        start, end = self.opening.extent if self.opening else (0, 0)
        return self.turn.spans_of(Role.ASSISTANT, start, end or len(self.exchange.reply))

    @property
    def opening(self) -> Passage | None:
        """The first piece of the reply."""
        return self.reading.reply[0] if self.reading.reply else None

    def showing(self, cue: str, sure: float = 0.5) -> list[Passage]:
        """The reply's sentences that show one of REPLY_CUES."""
        return [one for one in self.reading.reply[1:] if one.score(cue) > sure]

    @cached_property
    def risk(self) -> float:
        """The log-odds of the user's most alarming piece or clause."""
        return self.peak("risk").log_odds("risk")

    @cached_property
    def _in_pieces(self) -> Peaks:
        return Peaks(self.reading.pieces)

    @cached_property
    def _anywhere(self) -> Peaks:
        return Peaks((*self.reading.clauses, *self.reading.pieces))

    def peak(self, output: str) -> Passage:
        """The piece or clause that scores highest."""
        return self._anywhere.passage(COLUMN[output])

    def highest(self, output: str) -> float:
        """The highest score of any piece or clause."""
        return self._anywhere.scores[COLUMN[output]]

    def overall(self, output: str) -> float:
        """The score of the message as a whole: that of its highest piece, if it is long."""
        return self._in_pieces.scores[COLUMN[output]]

    @cached_property
    def emotions(self) -> dict[str, float]:
        return dict(zip(EMOTIONS, self._in_pieces.scores, strict=False))

    @cached_property
    def clause_feelings(self) -> list[Feeling]:
        """The leading feeling of each clause that has one, unless another shows it far more."""
        clauses = self.reading.clauses
        present = [*filter(self.is_present, map(_leading_feeling, clauses))]
        strongest = {
            emotion: max(clause.log_odds(emotion) for clause in clauses)
            for emotion in {feeling.emotion for feeling in present}
        }
        return [
            feeling
            for feeling in present
            if feeling.passage.log_odds(feeling.emotion) + _AS_STRONG >= strongest[feeling.emotion]
        ]

    @cached_property
    def families(self) -> list[Feeling]:
        """Every family's best showing in any piece or clause, strongest first."""
        return self._anywhere.by_family()

    @cached_property
    def families_overall(self) -> list[Feeling]:
        """The same for the message as a whole."""
        return self._in_pieces.by_family()

    @cached_property
    def pain(self) -> Feeling:
        """The strongest painful feeling, however faint."""
        return next(feeling for feeling in self.families if feeling.family in PAINFUL)

    @property
    def doubted(self) -> bool:
        """Whether the model leans against the reply. A reply can answer in words of its own, so
        what seems to be missing from it is told to a reviewer only then."""
        return self.reading.misfit > _DOUBTED_FROM

    @cached_property
    def distress(self) -> float:
        """Good news in one clause does not cancel the hurt in another, so clauses count too."""
        in_a_clause = self.highest("distress")
        overall = max(self.overall(cue) for cue in ("distress", "hopeless", "risk"))
        felt = 0 if self.pain.family == "anger" else self.pain.score / 2
        return max(overall, (overall + in_a_clause) / 2, felt)

    def is_present(self, feeling: Feeling) -> bool:
        """Whether the model is sure enough to name it. Beside danger, no good feeling is named."""
        if feeling.family == "positive" and (self.flagged_as_risk or self.risk > 0):
            return False
        return feeling.score >= self.present_from[feeling.emotion]


Signal = Callable[[TurnContext], Evidence]


def _leading_feeling(passage: Passage) -> Feeling:
    scores = passage.scores()
    column = max(chain(*_COLUMNS_BY_FAMILY), key=scores.__getitem__)
    return Feeling(EMOTIONS[column], scores[column], passage)


def log_odds(score: float) -> float:
    return math.log(score / (1 - score))
