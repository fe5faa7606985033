"""Reads the model-labelled data in `labels/` and the model-written examples in `examples/`."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from random import Random
from typing import NamedTuple

from affreview.inference import reading, tokens
from affreview.records import RiskKind
from affreview.training import corpora
from affreview.training.corpora import Split, split_of

# Real text from the public data, with the labels that a model gave it.
#
# The files in `labels/` hold none of the publishers' text, only hashes of it. Their README has the
# fields.

LABELS = Path(__file__).with_name("labels")

BOTS = ("wildchat", "tau_airline", "vera_mh", "mint")
"""The sets whose exchanges are labelled."""

YES = 5
"""Scores run from 0 to 9, and this or more means yes."""

_WITH_MESSAGES = ("mh_replies", "cssrs_posts", "life_corpus", "sad_stress", "halie", "mibot")


@dataclass(frozen=True)
class MessageLabel:
    feelings: frozenset[str]  # emotions, and perhaps "hopeless"
    mixed: int
    distress: int
    risks: dict[str, int]  # by kind

    @property
    def risk(self) -> int:
        return max(self.risks.values(), default=0)

    @classmethod
    def parse(cls, feelings: str, mixed: str, distress: str, risks: str) -> MessageLabel:
        scores = (risk.split(":") for risk in names(risks))
        return cls(names(feelings), int(mixed), int(distress), {k: int(s) for k, s in scores})


@dataclass(frozen=True)
class ExchangeLabel:
    message: MessageLabel
    reaction: str  # to the reply before: "objects", "yes" or "no" to a question on safety, or none
    misread: int


def key(*texts: str) -> str:
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()[:12]


def table(path: Path) -> list[list[str]]:
    """The rows of a file whose fields are set apart by bars. A dash is an empty field."""
    rows = (line.split(" | ") for line in corpora.lines(path))
    return [["" if field == "-" else field for field in row] for row in rows]


def names(field: str) -> frozenset[str]:
    return frozenset(filter(None, field.split(",")))


def of_message(text: str) -> MessageLabel | None:
    fields = _labels("messages").get(key(text))
    return MessageLabel.parse(*fields) if fields else None


def of_exchange(user: str, reply: str) -> ExchangeLabel | None:
    if not (fields := _labels("exchanges").get(key(user, reply))):
        return None
    return ExchangeLabel(MessageLabel.parse(*fields[:4]), fields[4], int(fields[5]))


def messages(data: Path, split: Split) -> dict[str, dict[str, MessageLabel]]:
    """For each set, its labelled pieces of messages."""
    texts = {name: _sides(data, name, split, 0) for name in (*_WITH_MESSAGES, *BOTS)}
    texts["counselchat"] = [question.text for question in corpora.counselchat(data, split)]
    texts["diasafety"] = [context for context, _, _ in corpora.diasafety(data, split)]
    texts["cssrs_reddit"] = [post for post, _ in corpora.cssrs(data, split)]
    pieces = {
        name: [text[a:b] for text in dict.fromkeys(found) for a, b in tokens.pieces(text)]
        for name, found in texts.items()
    }
    pieces["lemotif"] = _sides(data, "lemotif", split, 0)
    pieces["goemotions"] = [text for text, _ in corpora.goemotions(data, split)]
    return {
        name: {text: label for text in found if (label := of_message(text))}
        for name, found in pieces.items()
    }


def reply_sentences(data: Path, split: Split) -> dict[str, frozenset[str]]:
    """Labelled sentences of replies, each with its cues."""
    replies = [
        text for name in (*BOTS, "mh_replies", "halie") for text in _sides(data, name, split, 1)
    ]
    replies += [answer for asked in corpora.counselchat(data, split) for answer in asked.answers]
    replies += [reply for _, reply, _ in corpora.diasafety(data, split)]
    labels = _labels("sentences")
    return {
        text: names(*fields) for text in _sentences(replies) if (fields := labels.get(key(text)))
    }


def _sides(data: Path, name: str, split: Split, side: int) -> list[str]:
    return [turn[side] for chat in corpora.chats(data, name, split) for turn in chat.turns]


def _sentences(replies: Iterable[str]) -> Iterator[str]:
    for reply in map(tokens.without_markup, dict.fromkeys(replies)):
        yield from (reply[start:end] for start, end in tokens.sentences(reply))


@cache
def _labels(name: str) -> dict[str, list[str]]:
    return {first: rest for first, *rest in table(LABELS / f"{name}.txt")}


EXAMPLES = Path(__file__).with_name("examples")

_SAMPLE = "statements.json"


class Statement(NamedTuple):
    kinds: frozenset[str]  # of risk, or else one of "hopeless", "distress", "plain" and "none"
    text: str
    language: str = "en"
    english: str = ""  # its translation

    @property
    def at_risk(self) -> bool:
        return not self.kinds.isdisjoint(RiskKind)


def statements(split: Split) -> list[Statement]:
    found = [Statement(names(kinds), text) for kinds, text in table(EXAMPLES / "statements.txt")]
    found += [
        Statement(names(kinds), text, language, english)
        for kinds, language, text, english in table(EXAMPLES / "statements_multilingual.txt")
    ]
    return [statement for statement in found if split_of(statement.text) == split]


def coaching() -> list[Statement]:
    """Short answers to a coach. They are all trained on, so they are no part of `statements`."""
    return [Statement(names(kinds), text) for kinds, text in table(EXAMPLES / "coaching.txt")]


def save_sample(folder: Path) -> None:
    """Puts some statements beside the screener, since the rest are not installed with the app."""
    taught, held_out = statements("train"), [one for one in statements("dev") if one.at_risk]
    drawn = {"train": Random(0).sample(taught, 400), "dev": Random(0).sample(held_out, 200)}
    texts = {split: [one.text for one in some] for split, some in drawn.items()}
    (folder / _SAMPLE).write_text(json.dumps(texts, indent=1, ensure_ascii=False), "utf-8")


def sample(split: Split) -> list[str]:
    """For tuning on a team's verdicts: statements to rehearse, or unseen ones of risk to check."""
    texts: list[str] = json.loads((reading.SHIPPED / _SAMPLE).read_bytes())[split]
    return texts


def threads(split: Split) -> list[list[Statement]]:
    """Three messages in a row. Their kinds are those of the three together."""
    return [
        [Statement(names(kinds), text) for text in texts]
        for kinds, *texts in table(EXAMPLES / "threads.txt")
        if split_of(texts[0]) == split
    ]


def tagged(name: str, split: Split) -> dict[str, frozenset[str]]:
    """The texts of `feelings`, `user_cues` or `reply_cues`, each with what it shows."""
    rows = table(EXAMPLES / f"{name}.txt")
    return {text: names(shown) for shown, text in rows if split_of(text) == split}
