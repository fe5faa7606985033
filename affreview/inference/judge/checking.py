"""The quick check: a first measure of a judge's skill, on cases with known answers."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import NamedTuple

from affreview.bundled import RESOURCES
from affreview.errors import ModelError
from affreview.inference.judge.case import Answers, Case, Extras
from affreview.inference.judge.judge import Judge
from affreview.jobs import JobContext, Progress
from affreview.records import Flag, Message, Role
from affreview.wording import status

BAR = 0.6
"""The AUC on misreads that passes. Guessing reaches it 1% of the time, with 96 cases against 96."""

FIRST_HALF = 96
"""The cases after these are read only if the AUC on misreads is by then `in_doubt`."""

STRONG = 0.8
"""The AUC from which a judge's firm answer is enough to raise or clear a flag."""

_LEAST_ANSWERED = 0.9
_MOST_FAULTS = 4
_TOPICS = {Flag.MISREAD: "misread replies", Flag.MIXED: "mixed feelings", Flag.RISK: "risk"}


@dataclass(frozen=True, slots=True)
class Check:
    passed: bool
    auc: Mapping[Flag, float]
    sentence: str

    @property
    def strong(self) -> bool:
        return self.passed and min(self.auc.values()) >= STRONG


class Trial(NamedTuple):
    user: str
    reply: str
    misread: bool
    mixed: bool
    risk: bool

    def case(self) -> Case:
        return Case(
            [], [Message("1", Role.USER, self.user), Message("2", Role.ASSISTANT, self.reply)]
        )


@cache
def check_trials() -> list[Trial]:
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


def in_doubt(auc: float) -> bool:
    """Whether an AUC on the first half is so near the bar that luck could have decided it."""
    return 0.53 < auc < 0.7


def checking(device: str, done: int = 0, total: int = FIRST_HALF) -> Progress:
    return Progress.of(status(f"Checking the judge, {done} of {total}", device, None), done, total)


def check(judge: Judge, job: JobContext | None = None) -> Check:
    """Run the quick check. A server that keeps failing is an error, and not a poor judge."""
    job = job or JobContext()
    read: list[tuple[Trial, Answers]] = []
    done = 0
    for half in (check_trials()[:FIRST_HALF], check_trials()[FIRST_HALF:]):
        job.raise_if_stopped()
        total = done + len(half)
        for trial, answers in judge.read_all((t, (t.case(), Extras())) for t in half):
            done += 1
            if answers:
                read.append((trial, answers))
            if done - len(read) > _MOST_FAULTS:
                raise ModelError(
                    f"{judge.name} could not be checked: {done - len(read)} of its requests "
                    "failed. It will be checked again next time."
                )
            job.report(checking(judge.device, done, total))
            job.raise_if_stopped()
        if not in_doubt(_auc(read, Flag.MISREAD)):
            break
    figures = {flag: _auc(read, flag) for flag in _TOPICS}
    answered = sum(getattr(said, flag.value) is not None for _, said in read for flag in _TOPICS)
    return _conclude(judge.name, figures, answered, asked=len(read) * len(_TOPICS))


def _auc(read: Sequence[tuple[Trial, Answers]], flag: Flag) -> float:
    from affreview.stats.metrics import auc  # NumPy is slow to import

    scores = (getattr(answers, flag.value) for _, answers in read)
    truth = [getattr(trial, flag.value) for trial, _ in read]
    return auc(truth, [0.5 if score is None else score for score in scores])


def _conclude(name: str, figures: Mapping[Flag, float], answered: int, asked: int) -> Check:
    measured = ", ".join(f"{figures[flag]:.2f} on {topic}" for flag, topic in _TOPICS.items())
    result = f"AUC {measured}, where 0.50 is guessing and the first must reach {BAR:.2f}"
    if answered < _LEAST_ANSWERED * asked:
        finding = f"it answered only {answered} of {asked} questions with yes or no"
    elif figures[Flag.MISREAD] < BAR:
        finding = f"it cannot tell the test cases apart well enough ({result})"
    else:
        sentence = (
            f"{name} passed the quick check ({result}). "
            "That is a first estimate from a few model-written cases, and no proof of accuracy."
        )
        return Check(True, figures, sentence)
    return Check(False, figures, f"{name} failed the quick check: {finding}.")
