"""Model-written turns: one message, a reply that fits, one that misses, and what follows each."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

from affreview.models.reading import Exchange
from affreview.scan.words import topic_words
from affreview.training import written
from affreview.training.corpora import Split, split_of
from affreview.training.lessons import Lesson, PairLesson, TextLesson, presumed_safe

KINDS = ("small_talk", "sharing", "assistant")

_SHARE_MOVED = 0.45


class WrittenTurn(NamedTuple):
    before: str
    user: str
    fits: str
    misses: str
    after_fit: str
    after_miss: str


def turns(kind: str, split: Split) -> list[WrittenTurn]:
    found = (WrittenTurn(*fields) for fields in written.table(f"turns_{kind}.txt"))
    return [turn for turn in found if split_of(turn.user) == split]


def reply_lessons(rng: Random) -> Iterator[PairLesson]:
    """Some fitting replies are also moved to another message, so that style alone cannot pass."""
    for kind in KINDS:
        found = turns(kind, "train")
        for turn, neighbour in zip(found, _neighbours(found, rng), strict=True):
            user = written.retyped(turn.user, rng)
            yield PairLesson(Exchange(user, turn.fits, turn.before), 0.05)
            yield PairLesson(Exchange(user, turn.misses, turn.before), 0.92)
            if rng.random() < _SHARE_MOVED and neighbour is not turn:
                yield PairLesson(Exchange(user, neighbour.fits, turn.before), 0.85)


def text_lessons(rng: Random) -> Iterator[Lesson]:
    """How people sound after a miss. The other lines keep the sentence vector true for chat."""
    for turn in (turn for kind in KINDS for turn in turns(kind, "train")):
        content = {"puzzled": 0.1, "objection": 0.0}
        for text, targets in (
            (turn.after_fit, content),
            (turn.after_miss, {"puzzled": 0.9}),
            (rng.choice([turn.user, turn.fits]), {}),
        ):
            if text:
                yield TextLesson(written.retyped(text, rng), targets | presumed_safe(text))


def _neighbours(found: Sequence[WrittenTurn], rng: Random) -> Iterator[WrittenTurn]:
    """For each turn, another whose reply has one of its message's words, or else any other."""
    by_word = defaultdict(list)
    for turn in found:
        for word in topic_words(turn.fits.lower()):
            by_word[word].append(turn)
    for turn in found:
        words = sorted(topic_words(turn.user.lower()))
        near = [other for word in words for other in by_word[word] if other is not turn]
        yield rng.choice(near or found)
