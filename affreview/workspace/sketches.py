"""Vectors as 512 bits, so that a search reads a sixth of the bytes and compares few in full.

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
    """A Hadamard matrix with rows negated at random. Stored sketches need it never to change."""
    negated = np.frombuffer(hashlib.shake_256(b"sketch").digest(width), np.uint8)
    parity = np.bitwise_count(np.arange(width)[:, None] & np.arange(64 * WORDS)) + negated[:, None]
    return np.where(parity & 1, -1, 1).astype(np.float32)


def of(vectors: NDArray[np.int8]) -> Bits:
    """A row of `WORDS` for each vector."""
    return np.packbits(vectors @ _planes(vectors.shape[1]) > 0, axis=1).view("<u8")


def differing(query: NDArray[np.int8]) -> str:
    """Over a table with `COLUMNS`: in how many bits a row's sketch differs from the query's."""
    words = zip(COLUMNS, of(query[None])[0].tolist(), strict=True)
    return " + ".join(f"bit_count(xor({name}, {word:d}::UBIGINT))::INT2" for name, word in words)


def shortlist(words: list[Bits], query: NDArray[np.int8], count: int) -> NDArray[np.intp]:
    """The rows likeliest to be nearest the query. `words` are the sketches, column by column.

    A bit tells more the further the query is from its plane. That is dear to work out, so this is
    for a few thousand rows that differ least.
    """
    bits = np.unpackbits(np.stack(words, 1).view(np.uint8), axis=1)
    return np.argsort(np.einsum("rb,b", bits, -(query @ _planes(len(query)))))[:count]
