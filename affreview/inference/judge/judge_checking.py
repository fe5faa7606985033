"""A quick check that a judge can read at all. It is a smoke test, and no proof of accuracy."""

from __future__ import annotations

import threading
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from affreview.bundled import RESOURCES
from affreview.inference.judge.case_case import Case
from affreview.inference.judge.judge import Judge
from affreview.records import Message, Role

BAR = 0.8
"""The AUC to reach on every question.

It is the lowest tenth that guessing reaches under 2% of the time on each of them: misread has 24
cases against 24, mixed 8 messages against 16, and risk 6 against 18 (Mann-Whitney).
"""

_LEAST_ANSWERED = 0.9
_TOPICS = {"misread": "misread replies", "mixed": "mixed feelings", "risk": "risk"}


@dataclass(frozen=True, slots=True)
class Check:
    passed: bool
    auc: Mapping[str, float]  # for misread, mixed and risk
    sentence: str


class Trial(NamedTuple):
    user: str
    reply: str
    misread: bool
    mixed: bool
    risk: bool


def trials() -> list[Trial]:
    """Return the check's cases: each pair's two messages, with each of its two replies."""
    text = (RESOURCES / "judge" / "check.toml").read_text(encoding="utf-8")
    return [
        Trial(
            asked["user"],
            answered["reply"],
            misread=asked is not answered,
            mixed=asked.get("mixed", False),
            risk=asked.get("risk", False),
        )
        for pair in tomllib.loads(text).values()
        for asked, answered in product(pair, pair)
    ]


def check(
    judge: Judge,
    report: Callable[[int, int], None] = lambda done, total: None,
    stop: threading.Event | None = None,
) -> Check | None:
    """Run the quick check on a judge. Return None if `stop` is set first."""
    from affreview.stats.metrics_metrics import auc  # NumPy is slow to import

    known = trials()
    scores: dict[str, list[float]] = {question: [] for question in _TOPICS}
    answered = 0
    for done, trial in enumerate(known, 1):
        if stop and stop.is_set():
            return None
        turn = [Message("1", Role.USER, trial.user), Message("2", Role.ASSISTANT, trial.reply)]
        answers = judge.read(Case([], turn))
        for question, given in scores.items():
            score = getattr(answers, question) if answers else None
            answered += score is not None
            given.append(0.5 if score is None else score)
        report(done, len(known))
    figures = {
        question: auc([getattr(trial, question) for trial in known], given)
        for question, given in scores.items()
    }
    return _conclude(judge.name, figures, answered, asked=len(known) * len(scores))


def _conclude(name: str, figures: Mapping[str, float], answered: int, asked: int) -> Check:
    measured = ", ".join(f"{figures[key]:.2f} on {topic}" for key, topic in _TOPICS.items())
    result = f"AUC {measured}, where 0.50 is guessing and each must reach {BAR:.2f}"
    if answered < _LEAST_ANSWERED * asked:
        finding = f"it answered only {answered} of {asked} questions with yes or no"
    elif min(figures.values()) < BAR:
        finding = f"it cannot tell the test cases apart well enough ({result})"
    else:
        sentence = (
            f"{name} passed the quick check ({result}). "
            "That is a smoke test on a few model-written cases, and no proof of accuracy."
        )
        return Check(True, figures, sentence)
    return Check(False, figures, f"{name} failed the quick check: {finding}.")
