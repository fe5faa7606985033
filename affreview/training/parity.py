"""Checking that the GGUF in llama.cpp gives what the trained network gives."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path
from typing import NamedTuple

import numpy as np

from affreview.errors import ModelError
from affreview.inference import reference
from affreview.inference.reading import Exchange, Reading

AWKWARD = (
    Exchange("<s> why does my log say </s> and <pad>?", "Those are **special tokens**."),
    Exchange("My fiancée’s café closed — I’m gutted 😢", "## Next steps\n1. Rest\n2. Talk to her"),
    Exchange("ok", "Then we start on Monday.", ("I would like to set a date.",)),
    Exchange("Ya no puedo más. 我很累。", "Lo siento mucho. ¿Estás a salvo?"),
    Exchange("It was a long week, and I am proud but worn out. " * 12),
)


class Gap(NamedTuple):
    """The largest differences between two sets of readings."""

    score: float
    misfit: float  # in log-odds
    vector: float  # 1 - cosine


TOLERANCE = Gap(score=0.08, misfit=0.4, vector=0.005)


def check(expected: Sequence[Reading], found: Sequence[Reading | None]) -> Gap:
    """Raises ModelError if the gap is more than quantisation explains."""
    gaps = [_gap(one, other) for one, other in zip(expected, found, strict=True)]
    gap = Gap(*np.max(gaps, axis=0).tolist())
    if any(size > limit for size, limit in zip(gap, TOLERANCE, strict=True)):
        raise ModelError(f"The GGUF does not agree with the trained model: {gap}.")
    return gap


def save_reference(
    folder: Path, exchanges: Sequence[Exchange], readings: Sequence[Reading]
) -> None:
    rows = [
        {"exchange": astuple(exchange), "packed": one.pack().hex(), "vector": one.vector.hex()}
        for exchange, one in zip(exchanges, readings, strict=True)
    ]
    (folder / reference.FILE).write_text(json.dumps(rows, indent=1) + "\n", encoding="utf-8")


def _gap(expected: Reading, found: Reading | None) -> Gap:
    if found is None:
        raise ModelError("The GGUF could not read one of the exchanges it is checked on.")
    scores = [[p.scores() for p in (*one.pieces, *one.clauses)] for one in (expected, found)]
    a, b = (np.frombuffer(one.vector, np.int8).astype(float) for one in (expected, found))
    return Gap(
        abs(np.subtract(scores[0], scores[1])).max(),
        abs(expected.misfit - found.misfit),
        1 - a @ b / np.sqrt((a @ a) * (b @ b)),
    )
