"""A few readings by the trained network, which every device must reproduce from its GGUF."""

from __future__ import annotations

import json
import math
from array import array
from pathlib import Path

from affreview.inference.reading import Exchange, Reading

FILE = "reference.json"

# Twice what training allows for quantisation, since each device also rounds in its own way. Noise
# from a faulty driver is many times larger.
_SCORE, _MISFIT, _COSINE = 0.16, 0.8, 0.99


def load(folder: Path) -> tuple[list[Exchange], list[Reading]]:
    rows = json.loads((folder / FILE).read_bytes())
    exchanges = (row["exchange"] for row in rows)
    return (
        [Exchange(user, reply, tuple(earlier)) for user, reply, earlier in exchanges],
        [
            Reading.unpack(bytes.fromhex(row["packed"]), bytes.fromhex(row["vector"]))
            for row in rows
        ],
    )


def same_reading(expected: Reading, found: Reading) -> bool:
    """Clauses are left out: whether one gets a second look can turn on the last digit."""
    pairs = (
        pair
        for one, other in zip(expected.pieces, found.pieces, strict=False)
        for pair in zip(one.scores(), other.scores(), strict=True)
    )
    return (
        len(expected.pieces) == len(found.pieces)
        and all(abs(one - other) <= _SCORE for one, other in pairs)
        and abs(expected.misfit - found.misfit) <= _MISFIT
        and same_vector(expected.vector, found.vector)
    )


def same_vector(expected: bytes, found: bytes) -> bool:
    """Whether two int8 vectors point the same way. Without NumPy, which is slow to import."""
    one, other = array("b", expected), array("b", found)
    if len(one) != len(other) or not (lengths := math.hypot(*one) * math.hypot(*other)):
        return expected == found
    return sum(a * b for a, b in zip(one, other, strict=True)) / lengths >= _COSINE
