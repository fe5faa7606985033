"""The vectors that search and detectors compare: a text's meaning with a trace of its rare words,
which meaning alone blurs."""

from collections.abc import Sequence
from functools import lru_cache
from hashlib import shake_128

import numpy as np
from numpy.typing import NDArray

from affreview.inference import sentences, tokens
from affreview.inference.reading import VECTOR_WIDTH
from affreview.inference.tokens import Piece

Floats = NDArray[np.float32]

_SHARE_OF_WORDS = 0.55
_SENTENCES_AT_ONCE = 32  # the work grows with the square of their number


def of_message(meaning: Floats, pieces: Sequence[Piece]) -> bytes:
    """One vector of int8 for the whole text."""
    [vector] = _with_words(meaning[None], [[t for piece in pieces for t in piece.tokens]])
    return bytes(np.rint(vector * (127 / abs(vector).max())).astype(np.int8))


def of_sentences(meanings: Floats, pieces: Sequence[Piece]) -> bytes:
    """A packed vector for each part of each piece."""
    words = [piece.tokens[start:end] for piece in pieces for start, end in piece.rows]
    vectors = [
        _with_words(meanings[at : at + _SENTENCES_AT_ONCE], words[at : at + _SENTENCES_AT_ONCE])
        for at in range(0, len(words), _SENTENCES_AT_ONCE)
    ]
    extents = [part for piece in pieces for part in piece.parts]
    return sentences.pack(extents, np.concatenate(vectors))


def unit(vectors: Floats) -> Floats:
    """Scales each vector to length 1. One of zeros stays as it is."""
    scaled: Floats = vectors / np.sqrt(np.vecdot(vectors, vectors) + 1e-20)[..., None]
    return scaled


def _with_words(meanings: Floats, texts: Sequence[Sequence[int]]) -> Floats:
    """Each rare token has a fixed random direction. A text's trace is their weighted sum."""
    rare = [tokens.rare(text) for text in texts]
    weights = np.zeros((len(rare), sum(map(len, rare))), np.float32)
    start = 0
    for row, found in zip(weights, rare, strict=True):
        row[start : start + len(found)] = list(found.values())
        start += len(found)
    bits = np.frombuffer(b"".join([_direction(t) for found in rare for t in found]), np.uint8)
    directions = np.unpackbits(bits).reshape(-1, VECTOR_WIDTH) - np.float32(0.5)
    return unit(unit(meanings) + _SHARE_OF_WORDS * unit(weights @ directions))


@lru_cache(maxsize=2**15)
def _direction(token: int) -> bytes:
    return shake_128(b"%d" % token).digest(VECTOR_WIDTH // 8)
