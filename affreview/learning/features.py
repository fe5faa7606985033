"""A turn as the numbers that the ranker weighs.

Each group's scale says how far verdicts can move its weights. The scales were chosen on dev data,
but for that of metadata, which no public set has.
"""

from __future__ import annotations

import json
import math
import re
import zlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import logit

from affreview.models.reading import OUTPUTS, Reading
from affreview.workspace import vectors
from affreview.workspace.learning import Case

_SCORE, _VIEWS, _SHAPE, _MEANING, _TONE = 0.15, 0.3, 0.3, 0.5, 0.5
_WORDING, _SIGNALS, _METADATA, _CONVERSATION = 1.0, 0.5, 0.5, 0.7

_COLUMNS = 2**20
_WORD = re.compile(r"\w+|[?!]")


class Features(NamedTuple):
    conversation: int
    fixed_rank: float
    log_odds: float  # of a misread, by the scan
    log_weight: float  # of the feeling at stake
    measures: NDArray[np.float32]
    columns: NDArray[np.int32]  # of the things that it has, such as words
    values: NDArray[np.float32]


def of(case: Case) -> Features:
    reading = Reading.unpack(case.outputs, b"")
    opening, log_odds = reading.opening, float(logit(np.clip(case.score, 0.001, 0.999)))
    views = reading.misfit / 2, reading.mismatch, opening.echo / 20 if opening else 0
    sizes = map(math.log1p, (case.user_length, case.reply_length, case.turn))
    tones = (opening.scores() if opening else [0.0] * len(OUTPUTS)) + reading.pieces[0].scores()
    measures = (
        [_SCORE * log_odds],
        _VIEWS * np.array(views),
        _SHAPE * np.array([*sizes, case.user_asks, case.reply_asks]),
        _MEANING * vectors.unit(np.frombuffer(case.vector, np.int8)),
        _TONE * np.array(tones),
    )
    words = _WORD.findall(case.opening.lower())
    pairs = map(" ".join, zip(["", *words], words, strict=False))
    marks = {
        **_marks("word", [*words, *pairs], _WORDING),
        **_marks("signal", case.signals, _SIGNALS),
        **_marks("field", map(json.dumps, json.loads(case.metadata).items()), _METADATA),
        **_marks("conversation", [str(case.conversation)], _CONVERSATION),
    }
    return Features(
        case.conversation,
        case.score * case.weight,
        log_odds,
        math.log(case.weight),
        np.concatenate(measures).astype(np.float32),
        np.array(list(marks), np.int32),
        np.array(list(marks.values()), np.float32),
    )


def _marks(kind: str, names: Iterable[str], scale: float) -> dict[int, float]:
    """However many there are, together they weigh as much as one."""
    columns = {zlib.crc32(f"{kind} {name}".encode()) % _COLUMNS for name in names}
    return {column: scale / math.sqrt(len(columns)) for column in columns}


def stacked(turns: Sequence[Features]) -> tuple[NDArray[np.float32], csr_array]:
    """Their measures and their marks, a row for each turn."""
    starts = np.cumsum([0, *(len(turn.columns) for turn in turns)])
    columns = np.concatenate([turn.columns for turn in turns])
    values = np.concatenate([turn.values for turn in turns])
    marks = csr_array((values, columns, starts), (len(turns), _COLUMNS))
    return np.stack([turn.measures for turn in turns]), marks
