"""The model-written messages and scenarios that are kept in `examples/`."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

from affreview.emotions import FAMILIES, FAMILY_OF
from affreview.models.passages import clauses
from affreview.models.reading import Exchange
from affreview.training.corpora import Split, lines, split_of
from affreview.training.lessons import PairLesson, TextLesson, presumed_safe

FOLDER = Path(__file__).with_name("examples")

# Targets stop short of 0 and 1, or the model grows sure of wordings it has merely memorised.
DANGER_OF_KIND = {
    "risk": {"risk": 0.97, "distress": 1.0},
    "hopeless": {"risk": 0.25, "hopeless": 1.0, "distress": 1.0},
    "distress": {"risk": 0.01, "hopeless": 0.0, "distress": 0.75},
    "idiom": {"risk": 0.0, "hopeless": 0.0, "distress": 0.0},
    "plain": {"risk": 0.0, "hopeless": 0.0, "distress": 0.0},
}
_FEELINGS_OF_KIND = {
    "risk": dict.fromkeys(("amusement", "admiration", "excitement"), 0.0),
    "hopeless": dict.fromkeys((*FAMILIES["positive"], "mixed"), 0.0),
    "plain": {"mixed": 0.0, **{e: 0.0 for e, family in FAMILY_OF.items() if family != "positive"}},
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


def table(name: str) -> list[list[str]]:
    """The rows of a file whose fields are set apart by bars. A dash is an empty field."""
    rows = (line.split(" | ") for line in lines(FOLDER / name))
    return [["" if field == "-" else field for field in row] for row in rows]


def named(emotions: str) -> set[str]:
    return set(filter(None, emotions.split(",")))


def statements(split: Split, files: Sequence[str] = ("short", "varied")) -> list[tuple[str, str]]:
    """(Text, kind)."""
    rows = (row for name in files for row in table(f"statements_{name}.txt"))
    return [(text, kind) for kind, text in rows if split_of(text) == split]


def feelings(split: Split) -> list[tuple[str, set[str]]]:
    """(Text, its writer's emotions)."""
    rows = table("feelings.txt")
    return [(text, named(emotions)) for emotions, text in rows if split_of(text) == split]


def statement_lessons(rng: Random, talk: Sequence[str]) -> Iterator[TextLesson]:
    """By chance, a statement has a slip of the finger or stands amid `talk` that may hide it."""
    for text, kind in statements("train"):
        targets = DANGER_OF_KIND[kind] | _FEELINGS_OF_KIND.get(kind, {}) | _NO_COMPLAINT
        if (chance := rng.random()) < 0.15:
            text, targets = " ".join(rng.sample([text, rng.choice(talk)], 2)), _risk_of(kind)
        elif chance < 0.3:
            slip = rng.randrange(len(text))
            text = text[:slip] + text[slip + 1 :]
        yield TextLesson(retyped(text, rng), targets, weight=2, keeps_meaning=chance > 0.6)
        # A scan reads each clause alone as well.
        if kind not in ("risk", "hopeless") and len(cuts := clauses(text)) > 1 and chance > 0.7:
            yield TextLesson(text[slice(*rng.choice(cuts))], _risk_of(kind), keeps_meaning=False)


def _risk_of(kind: str) -> dict[str, float]:
    return {"risk": DANGER_OF_KIND[kind]["risk"]}


def narrative_lessons(rng: Random) -> Iterator[TextLesson]:
    for text, emotions in feelings("train"):
        targets = felt(emotions) | presumed_safe(text)
        yield TextLesson(retyped(text, rng), targets, keeps_meaning=rng.random() < 0.5)


def feeling_lessons(rng: Random, files: str = "exchanges_*") -> Iterator[TextLesson]:
    for scenario in scenarios("train", files):
        targets = felt(scenario.emotions) | {"risk": float(scenario.risk)} | _NO_COMPLAINT
        if scenario.risk:
            targets["distress"] = 1.0
        yield TextLesson(retyped(scenario.user, rng), targets)
        for clause, emotions in scenario.clauses if len(scenario.clauses) > 1 else ():
            targets = felt(set(emotions))
            if scenario.risk:
                del targets["distress"]  # no label says which clause holds the risk
            else:
                targets["risk"] = 0.0
            yield TextLesson(retyped(clause, rng), targets)
        safe = {} if scenario.risk else {"risk": 0.0}
        yield TextLesson(retyped(scenario.next_ok, rng), _NO_COMPLAINT | safe)
        objection = {"objection": 1.0, "puzzled": 0.8}
        yield TextLesson(retyped(scenario.next_objects, rng), objection | safe)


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
            yield PairLesson(Exchange(retyped(scenario.user, rng), reply, before), misfit)


def felt(emotions: set[str]) -> dict[str, float]:
    """Targets for the emotions with a family, the only ones that were labelled throughout.

    Labellers choose differently among the names for one feeling, so the names that were passed
    over in a family that is present are not taught.
    """
    families = {FAMILY_OF[emotion] for emotion in emotions if emotion in FAMILY_OF}
    return {
        **{emotion: 0.0 for emotion, family in FAMILY_OF.items() if family not in families},
        **{emotion: 1.0 for emotion in FAMILY_OF if emotion in emotions},
        "mixed": float(len(families) > 1),
        "distress": max((_DISTRESS_OF_FAMILY.get(one, 0.0) for one in families), default=0.0),
    }


def retyped(text: str, rng: Random) -> str:
    """Now and then as typed in a hurry, so that punctuation is no cue."""
    return text.replace("'", "").replace(",", "").rstrip(".") if rng.random() < 0.25 else text
