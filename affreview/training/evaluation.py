"""Whether a tuned screener deserves to be used. Each side is its GGUF, run as a scan runs it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from affreview.emotions import EMOTIONS
from affreview.inference import reading
from affreview.inference.worker import ScreenerWorker
from affreview.records import Assessment, Flag
from affreview.scanning.assess import assess
from affreview.stats.classifier import AucComparison, contest
from affreview.training import model_labels
from affreview.training.team_labels import Label
from affreview.training.trials import alone, read_all

RISK_KEPT = 0.98
"""The least share of the shipped screener's risk flags that a tuned one must raise."""

_EMOTION_SLACK = 1.02


@dataclass(frozen=True, slots=True)
class Result:
    contest: AucComparison  # against the screener in use, on held-out verdicts
    risk_flags: tuple[int, int]  # by the shipped screener and by the tuned, on the same turns
    emotion_errors: tuple[float, float] | None  # before and after, on held-out corrections

    @property
    def objection(self) -> str:
        """Why the tuned screener is not to be used. Empty if it is."""
        if not self.contest.won:
            return "it did not clearly beat the screener in use"
        shipped, tuned = self.risk_flags
        if tuned < RISK_KEPT * shipped:
            return f"it raised {tuned} risk flags where the shipped screener raises {shipped}"
        if self.emotion_errors and self.emotion_errors[1] > _EMOTION_SLACK * self.emotion_errors[0]:
            return "it agrees less with the corrected emotions"
        return ""


class _Sitting(NamedTuple):
    labelled: list[Assessment]  # one for each label
    turns: list[Assessment]  # every turn of their conversations
    risky: list[Assessment]  # model-written statements of risk that no screener was trained on


def evaluate(tuned: Path, in_use: Path, held_out: Sequence[Label]) -> Result:
    talks = {label.conversation.row: label.conversation for label in held_out}
    statements = [alone(text, 1).turns for text in model_labels.sample("dev")]

    @cache
    def sit(folder: Path) -> _Sitting:
        with ScreenerWorker(folder) as worker:
            read = read_all(worker.read, [talk.turns for talk in talks.values()])
            risky = zip(statements, read_all(worker.read, statements), strict=True)
        assessed = {
            row: assess(talk.turns, readings, metadata=talk.metadata)
            for (row, talk), readings in zip(talks.items(), read, strict=True)
        }
        return _Sitting(
            [assessed[label.conversation.row][label.position] for label in held_out],
            [turn for turns in assessed.values() for turn in turns],
            [assess(turns, readings)[0] for turns, readings in risky],
        )

    before, after = sit(in_use), sit(tuned)
    rows = zip(held_out, before.labelled, after.labelled, strict=True)
    judged = [
        (label.misread, label.conversation.row, old.misread or 0, new.misread or 0)
        for label, old, new in rows
        if label.misread is not None
    ]
    errors = [_emotion_errors(held_out, side.labelled) for side in (before, after)]
    return Result(
        contest(*zip(*judged, strict=True)),
        _risk_flags(sit(reading.SHIPPED), after),
        (fmean(errors[0]), fmean(errors[1])) if errors[0] else None,
    )


def _risk_flags(shipped: _Sitting, tuned: _Sitting) -> tuple[int, int]:
    """On the statements, and on the team's turns that the shipped screener flags."""
    flagged = [at for at, turn in enumerate(shipped.turns) if Flag.RISK in turn.flags]

    def raised(side: _Sitting) -> int:
        turns = *side.risky, *(side.turns[at] for at in flagged)
        return sum(Flag.RISK in turn.flags for turn in turns)

    return raised(shipped), raised(tuned)


def _emotion_errors(labels: Sequence[Label], assessed: Sequence[Assessment]) -> list[float]:
    return [
        sum(
            ((found.emotions or {}).get(name, 0) - (name in label.emotions)) ** 2
            for name in EMOTIONS
        )
        for label, found in zip(labels, assessed, strict=True)
        if label.emotions is not None
    ]
