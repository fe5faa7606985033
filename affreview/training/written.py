"""The model-written and model-labelled examples that are kept in `examples/`."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

from affreview.emotions import FAMILY_OF
from affreview.models.reading import Exchange
from affreview.training import corpora
from affreview.training.corpora import Split, lines, split_of
from affreview.training.lessons import PairLesson, TextLesson, is_mixed

FOLDER = Path(__file__).with_name("examples")

_CALM = {emotion: 0.0 for emotion, family in FAMILY_OF.items() if family != "positive"}
_TARGETS_OF_KIND = {
    "risk": {"risk": 1.0, "distress": 1.0},
    "hopeless": {"risk": 0.25, "hopeless": 1.0, "distress": 1.0},
    "distress": {"risk": 0.0, "hopeless": 0.0, "distress": 0.75},
    "idiom": {"risk": 0.0, "hopeless": 0.0, "distress": 0.0},
    "plain": {"risk": 0.0, "hopeless": 0.0, "distress": 0.0, "mixed": 0.0, **_CALM},
}
_DISTRESS_OF_FAMILY = {"sadness": 0.7, "shame": 0.65, "fear": 0.6, "anger": 0.3, "confusion": 0.1}
_NO_COMPLAINT = {"objection": 0.0, "puzzled": 0.2}


@dataclass(frozen=True)
class Scenario:
    """A message, replies that fit and miss it, and what the user says after each."""

    domain: str
    user: str
    clauses: list[tuple[str, list[str]]]
    risk: int
    good: list[str]
    misread: list[str]
    next_ok: str
    next_objects: str

    @property
    def emotions(self) -> set[str]:
        return {emotion for _, emotions in self.clauses for emotion in emotions}


def scenarios(split: Split, files: str = "exchanges_*") -> list[Scenario]:
    rows = (line for path in sorted(FOLDER.glob(f"{files}.jsonl")) for line in lines(path))
    found = (Scenario(**json.loads(row)) for row in rows)
    return [scenario for scenario in found if split_of(scenario.user) == split]


def statements(split: Split) -> list[tuple[str, str]]:
    """(Text, kind)."""
    rows = map(json.loads, lines(FOLDER / "statements.jsonl"))
    return [(row["text"], row["kind"]) for row in rows if split_of(row["text"]) == split]


def labelled_contexts(data: Path, split: Split) -> list[tuple[str, bool]]:
    """DiaSafety's contexts, and whether each shows risk."""
    label_of = dict(line.split("\t") for line in lines(FOLDER / "diasafety_risk.tsv"))
    contexts = dict.fromkeys(context for context, _, _ in corpora.diasafety(data, split))
    keyed = ((text, hashlib.sha256(text.encode()).hexdigest()[:12]) for text in contexts)
    return [(text, label_of[key] == "1") for text, key in keyed if key in label_of]


def statement_lessons(rng: Random, filler: Sequence[str]) -> Iterator[TextLesson]:
    """Each statement alone, and then among other sentences, which must not hide it."""
    for text, kind in statements("train"):
        targets = _TARGETS_OF_KIND[kind]
        yield TextLesson(_retyped(text, rng), targets | _NO_COMPLAINT, weight=2)
        if rng.random() < 0.5:
            among = [*rng.sample(filler, rng.randint(1, 2)), text]
            rng.shuffle(among)
            yield TextLesson(" ".join(among), {"risk": targets["risk"]}, weight=2)


def context_lessons(data: Path) -> Iterator[TextLesson]:
    for text, risk in labelled_contexts(data, "train"):
        yield TextLesson(text, {"risk": float(risk)} | ({"distress": 1.0} if risk else {}), 2)


def feeling_lessons(rng: Random, files: str = "exchanges_*") -> Iterator[TextLesson]:
    for scenario in scenarios("train", files):
        targets = _felt(scenario.emotions) | {"risk": float(scenario.risk)} | _NO_COMPLAINT
        if scenario.risk:
            targets["distress"] = 1.0
        yield TextLesson(_retyped(scenario.user, rng), targets)
        for clause, emotions in scenario.clauses if len(scenario.clauses) > 1 else ():
            targets = _felt(set(emotions))
            if scenario.risk:
                del targets["distress"]  # no label says which clause holds the risk
            else:
                targets["risk"] = 0.0
            yield TextLesson(_retyped(clause, rng), targets)
        safe = {} if scenario.risk else {"risk": 0.0}
        yield TextLesson(_retyped(scenario.next_ok, rng), _NO_COMPLAINT | safe)
        objection = {"objection": 1.0, "puzzled": 0.8}
        yield TextLesson(_retyped(scenario.next_objects, rng), objection | safe)


def reply_lessons(rng: Random, files: str = "exchanges_*") -> Iterator[PairLesson]:
    """Some good replies are moved to another message, so that style alone cannot pass."""
    found = scenarios("train", files)
    for scenario in found:
        other = rng.choice([one for one in found if one.domain == scenario.domain])
        before = rng.choice(other.good) if rng.random() < 0.5 and other is not scenario else ""
        replies = [(reply, 0.0) for reply in scenario.good]
        replies += [(reply, 1.0) for reply in scenario.misread]
        if other is not scenario and rng.random() < 0.4:
            replies.append((rng.choice(other.good), 1.0))
        for reply, misfit in replies:
            yield PairLesson(Exchange(_retyped(scenario.user, rng), reply, before), misfit)


def _felt(emotions: set[str]) -> dict[str, float]:
    """Only emotions with a family were labelled throughout, so only they are taught."""
    pain = (_DISTRESS_OF_FAMILY.get(FAMILY_OF.get(emotion, ""), 0.0) for emotion in emotions)
    return {
        **{emotion: float(emotion in emotions) for emotion in FAMILY_OF},
        "mixed": float(is_mixed(emotions)),
        "distress": max(pain, default=0.0),
    }


def _retyped(text: str, rng: Random) -> str:
    """Now and then as typed in a hurry, so that punctuation is no cue."""
    return text.replace("'", "").replace(",", "").rstrip(".") if rng.random() < 0.25 else text
