"""A reply as one vector: all that the workspace knows of it, with each part scaled to its share.

A part that a reply lacks, such as its exchange vector, counts as average.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from affreview.inference.exchange.vectors import unpack
from affreview.inference.reading import VECTOR_WIDTH
from affreview.learning.classifier import Matrix
from affreview.workspace import vectors
from affreview.workspace.learnt import Hashes, Replies

_WORD_COLUMNS, _LABEL_COLUMNS = 1024, 256
_LEAST_SPREAD = 0.02  # of a state's number: any less is rounding


class _Part(NamedTuple):
    share: float  # of a vector's squared length
    rows: NDArray[np.intp]  # the replies that have it
    values: Matrix
    standardised: bool = False  # column by column; other parts come with a length of 1


class Scaler:
    """Centres and scales vectors by a sample of the workspace's replies."""

    def __init__(self, sample: Replies) -> None:
        self._scales = list(map(_centre_and_scale, _parts(sample)))

    def vectors(self, replies: Replies) -> Matrix:
        width = sum(len(centre) for centre, _ in self._scales)
        found, start = np.zeros((len(replies.digests), width), np.float32), 0
        for part, (centre, scale) in zip(_parts(replies), self._scales, strict=True):
            found[part.rows, start : start + len(centre)] = (part.values - centre) * scale
            start += len(centre)
        return found


def _centre_and_scale(part: _Part) -> tuple[Matrix, Matrix]:
    width = part.values.shape[1]
    if len(part.rows) < 2:
        return np.zeros(width, np.float32), np.zeros(width, np.float32)
    scale = np.full(width, part.share**0.5, np.float32)
    if part.standardised:
        scale /= part.values.std(0).clip(_LEAST_SPREAD) * width**0.5
    return part.values.mean(0), scale


def _parts(replies: Replies) -> Iterator[_Part]:
    """The shares were chosen on dev data, but for that of labels: no public set has metadata."""
    rows, packed = _present(replies.exchange_vectors)
    reply, after = unpack(packed)
    yield _Part(0.5, rows, reply, standardised=True)
    yield _Part(0.25, rows, after, standardised=True)

    rows, packed = _present(replies.user_vectors)
    meanings = np.frombuffer(b"".join(packed), np.int8).reshape(-1, VECTOR_WIDTH)
    yield _Part(0.2, rows, vectors.unit(meanings))

    everyone = np.arange(len(replies.digests))
    yield _Part(0.15, everyone, _marked(replies.words, _WORD_COLUMNS))
    yield _Part(0.1, everyone, _marked(replies.labels, _LABEL_COLUMNS))


def _present(packed: Sequence[bytes]) -> tuple[NDArray[np.intp], list[bytes]]:
    return np.flatnonzero(list(map(len, packed))), list(filter(None, packed))


def _marked(hashes: Hashes, columns: int) -> Matrix:
    """A column for each hash. However many a reply has, together they weigh as much as one."""
    found = np.zeros((len(hashes.counts), columns), np.float32)
    found[np.repeat(np.arange(len(found)), hashes.counts), hashes.values % columns] = 1
    found /= np.sqrt(found.sum(1, keepdims=True)).clip(1)
    return found
