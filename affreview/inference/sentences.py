"""Sentence vectors, packed small enough to keep one for every sentence of a large workspace.

A sentence takes 104 bytes: where it is, and two bits for each number of its unit vector.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from affreview.inference.reading import VECTOR_WIDTH
from affreview.inference.tokens import Range

Codes = NDArray[np.uint8]
Floats = NDArray[np.float32]

SENTENCE = np.dtype([("start", "<u4"), ("end", "<u4"), ("codes", "u1", VECTOR_WIDTH // 4)])

_SHIFTS = np.array([0, 2, 4, 6], np.uint8)
# For normally distributed numbers, this step makes a dot product an unbiased estimate.
_STEP = 1 / (0.883 * VECTOR_WIDTH**0.5)
_NUMBERS_OF_BYTE = (((np.arange(256)[:, None] >> _SHIFTS & 3) - 1.5) * _STEP).astype(np.float32)
_ROWS_AT_ONCE = 512  # unpacked, they fit in the processor's cache


def pack(extents: Sequence[Range], vectors: Floats) -> bytes:
    levels = (np.floor(vectors * VECTOR_WIDTH**0.5).clip(-2, 1) + 2).astype(np.uint8)
    packed = np.empty(len(extents), SENTENCE)
    packed["start"], packed["end"] = zip(*extents, strict=True)
    packed["codes"] = (levels.reshape(len(extents), -1, 4) << _SHIFTS).sum(2)
    return packed.tobytes()


def unpack(codes: Codes) -> Floats:
    numbers: Floats = _NUMBERS_OF_BYTE.take(codes, axis=0)
    return numbers.reshape(len(codes), VECTOR_WIDTH)


def products(codes: Codes, others: Floats) -> Floats:
    """Return the dot product of each packed vector (a row) with each of `others` (a column)."""
    found = np.empty((len(codes), len(others)), np.float32)
    for start in range(0, len(codes), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        np.matmul(unpack(codes[rows]), others.T, out=found[rows])
    return found
