"""What a detector knows of a sentence: its meaning and its words, side by side in one vector.

Most sentences of a bot are about one topic, such as flights. The directions in which they vary
most are therefore shrunk, so that what a sentence does counts for more than what it is about.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from affreview.detectors.index import Rows, SideIndex
from affreview.detectors.words import Words
from affreview.inference import sentences
from affreview.inference.reading import VECTOR_WIDTH
from affreview.inference.search_vectors import unit
from affreview.inference.sentences import Floats

_WORDS = 0.85  # the length of their part, beside 1 for the meaning
_HALVED_FROM = 10  # times the mean variance: such a direction counts half in a product
_LEAST_KEPT = 0.3  # of any direction, which may be that of a behaviour that is usual
_SENTENCES_FOR_HALF = 100  # fewer say little of what is typical
_TYPICAL_TAKEN = 0.5  # from an example. Taking all of it ranks worse
_SENTENCES_AT_ONCE = 50_000


class Features:
    """They are loaded on first use, which needs an index that has a sentence."""

    def __init__(self, index: SideIndex) -> None:
        self.index = index
        self._trust = len(index.codes) / (len(index.codes) + _SENTENCES_FOR_HALF)

    @cached_property
    def _words(self) -> Words:
        return self.index.load_words()

    @cached_property
    def _whitening(self) -> Floats:
        meanings = sentences.unpack(self.index.codes[self.index.sample])
        meanings -= meanings.mean(0)
        variances, directions = np.linalg.eigh(meanings.T @ meanings / len(meanings))
        large = self._trust * variances * VECTOR_WIDTH / _HALVED_FROM
        whitening: Floats = (directions * (1 / (1 + large)).clip(_LEAST_KEPT) ** 0.5) @ directions.T
        return whitening

    @cached_property
    def centre(self) -> Floats:
        centre: Floats = self.of_rows(self.index.sample).mean(0)
        return centre

    @cached_property
    def population(self) -> Floats:
        """The index's sample, centred."""
        return self.of_rows(self.index.sample) - self.centre

    def of_rows(self, rows: Rows) -> Floats:
        return self._joined(sentences.unpack(self.index.codes[rows]), self._words.of_rows(rows))

    def of_texts(self, texts: Sequence[str], meanings: Floats) -> Floats:
        return self._joined(meanings, self._words.of_texts(texts))

    def products(self, weights: Floats) -> Floats:
        """Return each sentence's dot product with a vector."""
        of_meaning = self._whitening @ weights[:VECTOR_WIDTH]
        by_meaning = sentences.products(self.index.codes, of_meaning[None])[:, 0]
        return by_meaning + self._words.products(_WORDS * weights[VECTOR_WIDTH:])

    def similarity(self, examples: Floats) -> Floats:
        """A sentence is similar if it is near one example, and more so if it is near them all."""
        typical = self._trust * _TYPICAL_TAKEN * self.centre
        meanings = unit((examples - typical)[:, :VECTOR_WIDTH]) @ self._whitening
        words = examples[:, VECTOR_WIDTH:].sum(0) / len(examples) ** 0.5
        similarity = self._words.products(_WORDS * words)
        for start in range(0, len(similarity), _SENTENCES_AT_ONCE):
            rows = slice(start, start + _SENTENCES_AT_ONCE)
            cosines = sentences.products(self.index.codes[rows], meanings)
            similarity[rows] += (cosines.max(1) + cosines.mean(1)) / 2
        return similarity

    def _joined(self, meanings: Floats, words: Floats) -> Floats:
        return np.hstack([meanings @ self._whitening, _WORDS * words])
