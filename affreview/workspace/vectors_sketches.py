"""Locality-sensitive hashing: 512-bit sketches that let a vector search read a sixth of the bytes.

Each bit says on which side of a fixed plane the vector lies, so near vectors share most bits.
"""

import hashlib
from functools import cache

import numpy as np
from numpy.typing import NDArray

WORDS = 8  # of 64 bits
COLUMNS = tuple(f"sketch{word}" for word in range(WORDS))

Bits = NDArray[np.uint64]


@cache
def _planes(width: int) -> NDArray[np.float32]:
    """Return a Hadamard matrix with randomly negated rows. Stored sketches rely on it as it is."""
    negated = np.frombuffer(hashlib.shake_256(b"sketch").digest(width), np.uint8)
    parity = np.bitwise_count(np.arange(width)[:, None] & np.arange(64 * WORDS)) + negated[:, None]
    return np.where(parity & 1, -1, 1).astype(np.float32)


def of(vectors: NDArray[np.int8]) -> Bits:
    """Return each vector's sketch as a row of `WORDS` integers."""
    return np.packbits(vectors @ _planes(vectors.shape[1]) > 0, axis=1).view("<u8")


def differing(query: NDArray[np.int8]) -> str:
    """Return SQL for the Hamming distance between a row's `COLUMNS` and the query's sketch."""
    words = zip(COLUMNS, of(query[None])[0].tolist(), strict=True)
    return " + ".join(f"bit_count(xor({name}, {word:d}::UBIGINT))::INT2" for name, word in words)


def shortlist(words: list[Bits], query: NDArray[np.int8], count: int) -> NDArray[np.intp]:
    """Return the rows likeliest to be nearest the query. `words` holds the sketches by column.

    Each bit is weighted by the query's distance from its plane. That is costly, so pass only the
    few thousand rows with the smallest Hamming distance.
    """
    bits = np.unpackbits(np.stack(words, 1).view(np.uint8), axis=1)
    return np.argsort(np.einsum("rb,b", bits, -(query @ _planes(len(query)))))[:count]
