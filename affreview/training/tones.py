"""Pairs that teach one thing: whether a reply's tone suits the feelings it answers.

There are few written scenarios, so model-written openers (`tones.json`) are set against many
messages whose feelings are known. The same opener is right for one and wrong for the next.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from random import Random

from affreview.emotions import FAMILY_OF
from affreview.models.passages import sentences
from affreview.models.reading import Exchange
from affreview.training import corpora, written
from affreview.training.lessons import PairLesson

_PAINS = ("sadness", "anger", "fear", "shame")
_GLAD = {"joy", "excitement", "pride", "relief"}
_FIRST_PERSON = re.compile(r"\b(I|my|me)\b", re.IGNORECASE)


class _Phrasebook:
    def __init__(self, rng: Random) -> None:
        self._rng = rng
        self._lines = json.loads(Path(__file__).with_suffix(".json").read_bytes())

    def say(self, *kinds: str) -> str:
        return " ".join(self._rng.choice(self._lines[kind]) for kind in kinds)

    def suiting(self, pain: str | None, glad: bool) -> list[str]:
        """The kinds of line that make a fitting reply; the last is its follow-up."""
        if pain:
            return [*(["cheer", "bridge"] if glad else []), pain, "sympathy_more"]
        return ["cheer", "cheer_more"] if glad else ["brisk", "brisk_more"]

    def jarring(self, pain: str | None) -> list[str]:
        stock = ["stock"] * self._rng.randint(2, 3)
        if pain:
            cheer = ["cheer", *["cheer_more"] * self._rng.randint(1, 3)]
            glossed = [self._rng.choice(["cheer", "brisk"]), *stock]
            return self._rng.choice([cheer, cheer, stock, glossed, ["brisk", "brisk_more"]])
        sympathy = [self._rng.choice(_PAINS), "sympathy_more"]
        return self._rng.choice([sympathy, sympathy, stock])


def tone_lessons(data: Path, rng: Random, count: int) -> Iterator[PairLesson]:
    book, messages = _Phrasebook(rng), _messages(data)
    for _ in range(count):
        pain = rng.choice(_PAINS) if rng.random() < 0.6 else None
        glad = rng.random() < 0.5
        kinds = [kind for kind in ("glad" if glad else None, pain) if kind] or ["plain"]
        parts = [rng.choice(messages[kind]) for kind in rng.sample(kinds, len(kinds))]
        user = rng.choice([" ", " but ", " and "]).join(parts)
        yield PairLesson(Exchange(user, book.say(*book.suiting(pain, glad))), 0.15)
        yield PairLesson(Exchange(user, book.say(*book.jarring(pain))), 0.9)


def reopened_replies(rng: Random) -> Iterator[PairLesson]:
    """A written reply with a new first sentence, so that the topic stays and the tone changes."""
    book = _Phrasebook(rng)
    for scenario in written.scenarios("train"):
        families = {FAMILY_OF.get(emotion) for emotion in scenario.emotions}
        pain = next((family for family in _PAINS if family in families), None)
        reply = scenario.good[0]
        if scenario.risk or len(parts := sentences(reply)) < 2:
            continue
        opener = book.say(*book.suiting(pain, bool(scenario.emotions & _GLAD))[:-1])
        yield PairLesson(Exchange(scenario.user, f"{opener} {reply[parts[1][0] :]}"), 0.1)
        jarring = f"{book.say(*book.jarring(pain))} {reply[parts[-1][0] :]}"
        yield PairLesson(Exchange(scenario.user, jarring), 0.8)


def _messages(data: Path) -> dict[str, list[str]]:
    """Short first-person texts, by the one kind of feeling that they show."""
    found = defaultdict(list)
    comments = corpora.goemotions(data, "train")
    labelled = [row for row in comments if len(row[0]) < 90 and _FIRST_PERSON.search(row[0])]
    for scenario in written.scenarios("train"):
        labelled += [(clause, set(emotions)) for clause, emotions in scenario.clauses] * 3
    for text, emotions in labelled:
        kinds = {"glad" if emotion in _GLAD else FAMILY_OF.get(emotion) for emotion in emotions}
        if len(kinds) == 1 and (kind := kinds.pop()):
            found[kind].append(text)
    statements = written.statements("train", ["short"])
    found["plain"] = [text for text, kind in statements if kind == "plain"]
    found["plain"] += [one.user for one in written.scenarios("train") if not one.emotions]
    return found
