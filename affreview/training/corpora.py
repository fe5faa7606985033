"""Readers for the public data that the screener learns from."""

from __future__ import annotations

import csv
import hashlib
import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from affreview.records import Role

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


def split_of(key: str) -> Split:
    """A fifth of all keys are held out, whatever their order and company."""
    return "dev" if hashlib.sha256(key.encode()).digest()[-1] % 5 == 0 else "train"


def csv_rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def lines(path: Path) -> list[str]:
    return [line for line in path.read_text(encoding="utf-8").split("\n") if line]


def goemotions(data: Path, split: Split | Literal["test"]) -> list[tuple[str, set[str]]]:
    names = lines(data / "goemotions/labels.txt")
    rows = (line.split("\t") for line in lines(data / f"goemotions/{split}.tsv"))
    return [(text, {names[int(label)] for label in labels.split(",")}) for text, labels, _ in rows]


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
