"""Scores a workspace's turns with a detector, keeping whatever the next try can use again."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from affreview.detectors import model
from affreview.detectors.features import Features
from affreview.detectors.index import Mask, SideIndex
from affreview.detectors.lessons import Lesson
from affreview.detectors.model import Seeds
from affreview.errors import ModelError
from affreview.inference.reading import Exchange
from affreview.inference.worker import ScreenerWorker
from affreview.records import Side
from affreview.stats.classifier import Scores
from affreview.workspace import screeners, vectors
from affreview.workspace.database import Database
from affreview.workspace.detectors import Detector


class Result(NamedTuple):
    """A value for each turn of the index."""

    side_index: SideIndex
    scores: Scores  # from 0 to 1
    fired: Mask  # from a score of one half, unless a lesson on that very turn says otherwise
    starts: np.ndarray  # of the best sentence, or -1
    checked: Mask  # false where only a judge could tell, and none has been asked


class Scorer:
    """Use it in a `with` block, from one thread."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._screener = screeners.in_use(database)
        # A GPU would take longer to wake than the processor takes to read a few examples.
        self._worker = ScreenerWorker(self._screener.folder, gpu=False)
        self._features = lru_cache(1)(self._load)
        self._seeds = lru_cache(1)(self._compare)
        self._containing = lru_cache(1)(SideIndex.containing)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._worker.close()
        self.forget()

    def prepare(self, side: Side) -> None:
        """Load the model and the vectors ahead of the first use."""
        self._worker.read([Exchange("Hello.")])
        if (features := self._features(side)).index.has_sentences.any():
            _ = features.population

    def forget(self) -> None:
        """Call this when the workspace has new turns or vectors."""
        for cached in (self._features, self._seeds, self._containing):
            cached.cache_clear()

    def score(self, detector: Detector, lessons: Sequence[Lesson]) -> Result:
        index = (features := self._features(detector.side)).index
        texts = detector.examples or detector.phrases
        seeds = self._seeds(features, texts, bool(detector.examples))
        has_phrase = self._containing(index, detector.phrases)
        log_odds, best = model.score(features, seeds, has_phrase, lessons)
        judged = index.judged(detector.for_judge)
        log_odds = model.with_judge(log_odds, judged)

        yes, no = (
            index.mask_of([lesson.digest for lesson in lessons if lesson.is_match is answer])
            for answer in (True, False)
        )
        return Result(
            index,
            scores=1 / (1 + np.exp(-log_odds)),
            fired=((log_odds >= 0) | yes) & ~no,
            starts=np.append(index.starts.astype(np.int64), -1)[best],
            checked=~np.isnan(judged) | no | bool(texts or yes.any()),
        )

    def _load(self, side: Side) -> Features:
        return Features(SideIndex(self._database, self._screener.hash, side))

    def _compare(
        self, features: Features, texts: tuple[str, ...], are_examples: bool
    ) -> Seeds | None:
        if not (texts and features.index.has_sentences.any()):
            return None
        readings = self._worker.read([Exchange(text) for text in texts])
        if not all(readings):
            raise ModelError("The screener failed on an example or phrase. Reword it.")
        found = vectors.stacked(reading.vector for reading in readings if reading)
        examples = features.of_texts(texts, vectors.unit(found))
        return Seeds.compare(features, examples, are_examples=are_examples)
