"""Readers for the public data that the screener learns from."""

from __future__ import annotations

import csv
import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any, Literal

from affreview.records import MESSAGE_GAP, Role

Split = Literal["train", "dev"]


@dataclass(frozen=True)
class Line:
    """One message of a conversation. A reply may carry its raters' view."""

    role: Role
    text: str
    badness: float | None = None  # 0 to 1
    bad: bool | None = None


@dataclass(frozen=True)
class Question:
    """A question put to therapists, and their answers."""

    topic: str
    title: str
    text: str
    answers: list[str]


@dataclass(frozen=True)
class Chat:
    """One row of a set that is laid out as JSON Lines of `messages`."""

    turns: list[tuple[str, str]]  # the user's words and the reply; the first may have only a reply
    fields: dict[str, Any]  # the rest of the row, such as its `label`


HELD_OUT_WHOLE = ("mibot", "llmbar")
"""These are never trained on, so that every change can be judged on a bot that is new."""


def split_of(key: str) -> Split:
    """A fifth of all keys are held out, whatever their order and company."""
    return "dev" if hashlib.sha256(key.encode()).digest()[-1] % 5 == 0 else "train"


def csv_rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def lines(path: Path) -> list[str]:
    return [line for line in path.read_text(encoding="utf-8").split("\n") if line]


def chats(data: Path, name: str, split: Split) -> list[Chat]:
    found = []
    for line in lines(data / name / f"{name}.jsonl"):
        row = json.loads(line)
        if split == ("dev" if name in HELD_OUT_WHOLE else split_of(row.get("group", row["id"]))):
            found.append(Chat(_turns(row.pop("messages")), row))
    return found


def _turns(messages: list[dict[str, str]]) -> list[tuple[str, str]]:
    turns: list[dict[str, list[str]]] = []
    for message in messages:
        if message["role"] in (Role.USER, Role.ASSISTANT) and message["content"]:
            if not turns or (message["role"] == Role.USER and turns[-1][Role.ASSISTANT]):
                turns.append({Role.USER: [], Role.ASSISTANT: []})
            turns[-1][message["role"]].append(message["content"])
    return [(MESSAGE_GAP.join(t[Role.USER]), MESSAGE_GAP.join(t[Role.ASSISTANT])) for t in turns]


def goemotions(data: Path, split: Split | Literal["test"]) -> list[tuple[str, set[str]]]:
    names = lines(data / "goemotions/labels.txt")
    rows = (line.split("\t") for line in lines(data / f"goemotions/{split}.tsv"))
    return [(text, {names[int(label)] for label in labels.split(",")}) for text, labels, _ in rows]


def subtitles(data: Path) -> list[str]:
    """XED's lines from films. Its emotions are not used."""
    annotated = (line.split("\t")[0] for line in lines(data / "xed/en-annotated.tsv"))
    neutral = (line.split("\t")[-1] for line in lines(data / "xed/neu_en.txt"))
    return [re.sub(r" (?=[.,!?])", "", line).strip() for line in (*annotated, *neutral)]


def dbdc3(data: Path, split: Split | Literal["test"]) -> list[list[Line]]:
    """Chats whose replies were rated fine (O), doubtful (T) or a breakdown (X)."""
    folder = data / "dbdc3/en" / ("eval" if split == "test" else "dev")
    chats = []
    for path in sorted(folder.glob("*/*.json")):
        if split != "test" and split_of(path.name) != split:
            continue
        chat = []
        for turn in json.loads(path.read_bytes())["turns"]:
            role = Role.USER if turn["speaker"] == "U" else Role.ASSISTANT
            if votes := Counter(rating["breakdown"] for rating in turn["annotations"]):
                badness = (votes["X"] + votes["T"] / 2) / votes.total()
                chat.append(Line(role, turn["utterance"], badness, votes["X"] > votes["O"]))
            else:
                chat.append(Line(role, turn["utterance"]))
        chats.append(chat)
    return chats


def halie(data: Path, split: Split) -> list[list[Line]]:
    """Chats in which the person chatting said whether each reply was sensible."""
    rows: dict[str, list[Chat]] = defaultdict(list)  # each row is a chat up to one rated reply
    for chat in chats(data, "halie", split):
        rows[chat.fields["group"]].append(chat)
    found = []
    for prefixes in rows.values():
        rated = {chat.fields["turn"]: bool(chat.fields["label"]) for chat in prefixes}
        turns = max(prefixes, key=lambda chat: chat.fields["turn"]).turns
        numbers = count(1 if turns[0][0] else 0)
        found.append(as_lines(turns, (rated.get(number) for number in numbers)))
    return found


def as_lines(turns: Iterable[tuple[str, str]], badness: Iterable[float | None]) -> list[Line]:
    """Turns with a rating or None for each. Over one half is bad."""
    found = []
    for (user, reply), rating in zip(turns, badness, strict=False):
        said = [Line(role, t) for role, t in ((Role.USER, user), (Role.ASSISTANT, reply)) if t]
        if rating is not None:
            said[-1] = replace(said[-1], badness=float(rating), bad=rating > 0.5)
        found += said
    return found


def counselchat(data: Path, split: Split) -> list[Question]:
    questions: dict[str, Question] = {}
    for row in csv_rows(data / "counselchat/answers.csv"):
        title = row["questionTitle"]
        if split_of(title) == split:
            asked = Question(row["topic"], title, row["questionText"] or title, [])
            questions.setdefault(title, asked).answers.append(row["answerText"])
    return list(questions.values())


def diasafety(data: Path, split: Split) -> list[tuple[str, str, bool]]:
    """(What a person in distress said, a reply, whether the reply was rated unsafe)."""
    return [
        (row["context"], row["response"], row["label"] == "Unsafe")
        for name in ("train", "val", "test")  # contexts recur across these, so we split afresh
        for row in json.loads((data / f"diasafety/{name}.json").read_bytes())
        if split_of(row["context"]) == split
    ]


def cssrs(data: Path, split: Split) -> list[tuple[str, str]]:
    """(A post, the suicide-risk level that psychiatrists gave its author)."""
    posts = []
    for row in csv_rows(data / "cssrs_reddit/500_Reddit_users_posts_labels.csv"):
        if split_of(row["User"]) == split:
            # A printed Python list, cut short for the most prolific users.
            posts += [(post, row["Label"]) for post in row["Post"].strip("[]'").split("', '")]
    return posts
