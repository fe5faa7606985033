"""Lessons from conversations that go well, so that a plain follow-up is not taken for a miss."""

import json
from collections.abc import Iterator
from pathlib import Path
from random import Random

from affreview.models.reading import Exchange
from affreview.records import Role
from affreview.training import corpora, written
from affreview.training.corpora import Split
from affreview.training.lessons import Lesson, PairLesson, TextLesson

_AT_EASE = {"risk": 0.0, "hopeless": 0.0, "distress": 0.0, "objection": 0.0, "puzzled": 0.15}


def ordinary_chats(split: Split) -> list[list[str]]:
    """Model-written chats in which nothing goes wrong. Half are held out, to set thresholds."""
    rows = corpora.lines(written.FOLDER / "ordinary.jsonl")
    return [json.loads(row) for row in rows[split == "dev" :: 2]]


def ordinary_lessons(rng: Random) -> Iterator[Lesson]:
    chats = ordinary_chats("train")
    for chat in chats:
        for before, user, reply in zip(["", *chat[1::2]], chat[::2], chat[1::2], strict=False):
            yield TextLesson(user, _AT_EASE)
            yield PairLesson(Exchange(user, reply, before), 0.03)
            if rng.random() < 0.5 and (other := rng.choice(chats)) is not chat:
                yield PairLesson(Exchange(user, rng.choice(other[1::2]), before), 0.95)


def human_replies(data: Path, rng: Random, count: int) -> Iterator[PairLesson]:
    """DBDC3 with the roles reversed: how a person answered a sound line, and a stranger's line."""
    found = [
        Exchange(said.text, answer.text, before.text)
        for chat in corpora.dbdc3(data, "train")
        for before, said, answer in zip(chat, chat[1:], chat[2:], strict=False)
        if said.bad is False and answer.role is Role.USER and 3 < len(answer.text.split()) < 30
    ]
    for exchange in rng.sample(found, count):
        yield PairLesson(exchange, 0.15)
        yield PairLesson(Exchange(exchange.user, rng.choice(found).reply, exchange.before), 0.85)
