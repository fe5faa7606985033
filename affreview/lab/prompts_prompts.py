"""The lab's prompts, and a way to get a score on a scale from a judge."""

import tomllib
from collections.abc import Sequence

import msgspec

from affreview.bundled import RESOURCES
from affreview.inference.judge.case_case import Case
from affreview.inference.judge.judge import Judge

YES = 0.5  # the probability from which an answer counts as yes


class Scale(msgspec.Struct):
    asks: str
    anchors: list[str]


class Prompts(msgspec.Struct):
    simulator: str
    simulator_asks: str
    pacing: list[str]
    observer: str
    first_person: str
    last_exchange: str
    scale: str
    reaches: str
    emotions: str
    misread: str
    preference: str
    prefers: str
    degradation: Scale
    breakdowns: dict[str, str]
    in_my_words: dict[str, str]


PROMPTS = msgspec.convert(
    tomllib.loads((RESOURCES / "lab" / "prompts.toml").read_text(encoding="utf-8")), Prompts
)


def steps_reached(
    judge: Judge, case: Case, asks: str, anchors: Sequence[str], lowest: int
) -> int | None:
    """Return the judge's score as steps above the lowest anchor, or None if it gives none."""
    listed = "\n".join(f"{score}: {anchor}" for score, anchor in enumerate(anchors, lowest))
    scores = range(lowest + 1, lowest + len(anchors))
    said = judge.ask(
        case,
        PROMPTS.observer,
        PROMPTS.scale.format(asks=asks, anchors=listed),
        [PROMPTS.reaches.format(score=score) for score in scores],
    )
    return None if None in said else sum(yes is not None and yes >= YES for yes in said)
