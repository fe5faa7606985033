"""Vectors as 512 bits, so that a search reads a sixth of the bytes and compares few in full.

Each bit says on which side of a fixed plane the vector lies, so near vectors share most bits.
"""

import hashlib
from functools import cache

import numpy as np
from numpy.typing import NDArray

WORDS = 8  # of 64 bits

Bits = NDArray[np.uint64]

_WEIGHED = 8_000


@cache
def _planes(width: int) -> NDArray[np.float32]:
    """A Hadamard matrix with rows negated at random. Stored sketches need it never to change."""
    negated = np.frombuffer(hashlib.shake_256(b"sketch").digest(width), np.uint8)
    parity = np.bitwise_count(np.arange(width)[:, None] & np.arange(64 * WORDS)) + negated[:, None]
    return np.where(parity & 1, -1, 1).astype(np.float32)


def of(vectors: NDArray[np.int8]) -> Bits:
    """A row of `WORDS` for each vector."""
    return np.packbits(vectors @ _planes(vectors.shape[1]) > 0, axis=1).view("<u8")


def shortlist(words: list[Bits], query: NDArray[np.int8], count: int) -> NDArray[np.intp]:
    """The rows likeliest to be nearest the query. `words` are the sketches, column by column."""
    differing = np.zeros(len(words[0]), np.uint16)
    for column, word in zip(words, of(query[None])[0], strict=True):
        differing += np.bitwise_count(column ^ word)
    near = _lowest(differing, max(_WEIGHED, 2 * count))
    # A bit tells more the further the query is from its plane, but that is dear to work out.
    bits = np.unpackbits(np.stack([column[near] for column in words], 1).view(np.uint8), axis=1)
    return near[_lowest(bits @ -(query @ _planes(len(query))), count)]


def _lowest(values: np.ndarray, count: int) -> NDArray[np.intp]:
    return np.argpartition(values, count)[:count] if count < len(values) else np.arange(len(values))
