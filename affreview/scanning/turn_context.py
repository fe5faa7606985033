"""A turn as the signals see it: its readings, its feelings, its words and its neighbours."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

from affreview.emotions import EMOTIONS, FAMILY_OF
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

_IN_FAMILIES = [(emotion, COLUMN[emotion], family) for emotion, family in FAMILY_OF.items()]
_AS_STRONG = 1.0  # log-odds
_DOUBTED_FROM = -1.5  # log-odds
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


@dataclass
class TurnContext:
    turn: Turn
    exchange: Exchange
    reading: Reading
    present_from: Mapping[str, float]
    earlier_replies: Sequence[str] = ()
    stock: Collection[str] = ()  # sentences that this bot says to one stranger after another
    rating: Metadata = field(default_factory=dict)  # the conversation's, on its last reply
    previous: TurnContext | None = field(default=None, repr=False)
    following: TurnContext | None = field(default=None, repr=False)
    _peaks: dict[str, float] = field(default_factory=dict, repr=False)

    @cached_property
    def user(self) -> str:
        """The user's words, folded for `words.phrases`."""
        return folded(self.exchange.user)

    @cached_property
    def reply(self) -> str:
        """The bot's words, folded for `words.phrases`."""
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
        """The leading feeling of each clause that has one, unless another shows it far more."""
        leading = (by_family([clause])[0] for clause in self.reading.clauses)
        return [
            feeling
            for feeling in leading
            if self.is_present(feeling)
            and feeling.passage.log_odds(feeling.emotion) + _AS_STRONG
            >= self._highest(feeling.emotion)
        ]

    def _highest(self, emotion: str) -> float:
        if emotion not in self._peaks:
            self._peaks[emotion] = max(each.log_odds(emotion) for each in self.reading.clauses)
        return self._peaks[emotion]

    @cached_property
    def families(self) -> list[Feeling]:
        """Every family's best showing in any piece or clause, strongest first."""
        return by_family([*self.reading.clauses, *self.reading.pieces])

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
        in_a_clause = self.peak("distress").score("distress")
        overall = max(self.overall(cue) for cue in ("distress", "hopeless", "risk"))
        felt = 0 if self.pain.family == "anger" else self.pain.score / 2
        return max(overall, (overall + in_a_clause) / 2, felt)

    def is_present(self, feeling: Feeling) -> bool:
        """Whether the model is sure enough to name it. Beside danger, no good feeling is named."""
        if feeling.family == "positive" and self.risk > 0:
            return False
        return feeling.score >= self.present_from[feeling.emotion]


Signal = Callable[[TurnContext], Evidence]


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
