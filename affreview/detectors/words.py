"""The words of every sentence, as hashed TF-IDF vectors.

A sentence's meaning is mostly its topic. Its words tell "has been changed" from "can be changed".
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from affreview.inference.sentences import Floats

_BITS = 12
WIDTH = 2**_BITS

_STEM = 5  # letters, so that "refund" and "refunded" are one word
_MULTIPLIER = np.uint32(0x9E3779B1)
_BLANK = 0  # every sentence has this word, which weighs nothing, so that none is empty
_SHORT_SENTENCE = 0.3  # of a typical one. This is added to each length, or one word would decide

Offsets = NDArray[np.integer]


class Hashed(NamedTuple):
    words: NDArray[np.uint16]  # each sentence's distinct ones, end to end
    counts: NDArray[np.intp]  # how many each sentence has


def hashed(text: str, starts: Offsets, ends: Offsets) -> Hashed:
    """Find the words of sentences that lie in one long text, without a loop in Python."""
    padded = f" {text}{' ' * _STEM}".encode("utf-32-le", "surrogatepass")
    letters = _lower_case().take(np.frombuffer(padded, np.uint32), mode="clip")
    is_letter = letters > 0
    beginnings = np.flatnonzero(is_letter[1:] > is_letter[:-1])
    hashes, is_inside = np.zeros(len(beginnings), np.uint32), np.ones(len(beginnings), bool)
    for place in range(1, _STEM + 1):
        letter = letters[place:].take(beginnings)
        is_inside &= letter > 0
        hashes = (hashes + letter * is_inside) * _MULTIPLIER
    words = (hashes >> 32 - _BITS).clip(_BLANK + 1)

    first, last = beginnings.searchsorted(starts), beginnings.searchsorted(ends)
    owners = np.arange(len(starts), dtype=np.uint64) << _BITS
    pairs = owners.repeat(last - first) | words[_ranges(first, last)]
    pairs = np.sort(np.concatenate([pairs, owners | _BLANK]))
    pairs = pairs[np.append(True, pairs[1:] != pairs[:-1])]
    words = (pairs % WIDTH).astype(np.uint16)
    return Hashed(words, np.diff(np.flatnonzero(words == _BLANK), append=len(words)))


@cache
def _lower_case() -> NDArray[np.uint16]:
    """By code point: the letter or digit in lower case, or else 0. The last stands for the rest."""
    signs = map(chr, range(2**16))
    return np.array([ord(sign.lower()[0]) if sign.isalnum() else 0 for sign in signs], np.uint16)


def _ranges(starts: Offsets, ends: Offsets) -> NDArray[np.intp]:
    """Return all the numbers from each start up to its end."""
    sizes = ends - starts
    numbers: NDArray[np.intp] = np.arange(sizes.sum()) + (ends - sizes.cumsum()).repeat(sizes)
    return numbers


class Words:
    """A sparse matrix with a row for each sentence. The rows are about 1 long."""

    def __init__(self, parts: Iterable[Hashed]) -> None:
        self._words, counts = map(np.concatenate, zip(*parts, strict=True))
        self._edges = np.append(0, counts.cumsum())
        having = np.bincount(self._words, minlength=WIDTH)
        self._rarity = np.log((len(counts) + 1) / (having + 3)).clip(0).astype(np.float32) ** 0.5
        self._rarity[_BLANK] = 0
        squares = self._sums(self._rarity**2)
        self._padding = _SHORT_SENTENCE * float(np.median(squares)) + 1e-6
        self._scales = (squares + self._padding) ** -0.5

    def of_rows(self, rows: NDArray[np.intp]) -> Floats:
        starts, ends = self._edges[rows], self._edges[rows + 1]
        return self._dense(Hashed(self._words[_ranges(starts, ends)], ends - starts))

    def of_texts(self, texts: Sequence[str]) -> Floats:
        edges = np.cumsum([0, *(len(text) + 1 for text in texts)])
        return self._dense(hashed(" ".join(texts), edges[:-1], edges[1:]))

    def products(self, weights: Floats) -> Floats:
        """Return each sentence's dot product with a vector."""
        products: Floats = self._sums(weights * self._rarity) * self._scales
        return products

    def _sums(self, of_words: Floats) -> Floats:
        return np.add.reduceat(of_words.take(self._words), self._edges[:-1])

    def _dense(self, sentences: Hashed) -> Floats:
        rows = np.arange(len(sentences.counts)).repeat(sentences.counts)
        rarities = self._rarity[sentences.words]
        dense = np.zeros((len(sentences.counts), WIDTH), np.float32)
        squares = np.bincount(rows, rarities**2) + self._padding
        dense[rows, sentences.words] = rarities / squares[rows] ** 0.5
        return dense
