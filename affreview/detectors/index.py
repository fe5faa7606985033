"""One side of every turn, held in memory so that a detector can be scored again and again."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from affreview.detectors import words
from affreview.inference.exchange.vectors import STATE_WIDTH
from affreview.inference.sentences import SENTENCE, Floats
from affreview.records import MESSAGE_GAP, Side
from affreview.workspace import sentence_vectors
from affreview.workspace.database import Database
from affreview.workspace.detectors import Question
from affreview.workspace.filters import PRODUCTION
from affreview.workspace.phrases import whole_words
from affreview.workspace.sentence_vectors import Sentences

Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]

_FIELDS = "start", "end", "codes"
_SAMPLED_SENTENCES = 600
_SENTENCES_AT_ONCE = 10_000  # whose text is in memory


class SideIndex:
    """Turns are rows in the order of their digests, which is as good as a random order.

    Sentences are rows in the order in which they were logged.
    """

    def __init__(self, database: Database, screener: str, side: Side) -> None:
        self._database, self.side = database, side
        turns = database.columns(
            f"SELECT digest, conversation, turn, {PRODUCTION} FROM turns ORDER BY digest"
        )
        self.digests, self.conversations, self.numbers, self.is_logged = turns.values()

        none = np.empty(0, SENTENCE)
        parts = [Sentences(self.conversations[:0], self.digests[:0], *(none[f] for f in _FIELDS))]
        parts += sentence_vectors.stream(database, screener, side)
        _, digests, starts, ends, codes = map(np.concatenate, zip(*parts, strict=True))
        turn_of = self.rows_of(digests)
        rows = np.flatnonzero(turn_of >= 0)
        rows = rows[np.lexsort((starts[rows], self._places(turn_of[rows])))]
        self.turn_of, self.codes = turn_of[rows], codes.take(rows, axis=0)
        self.starts, self._ends = starts[rows], ends[rows]
        self.has_sentences = np.bincount(self.turn_of, minlength=len(self)) > 0

    def __len__(self) -> int:
        return len(self.digests)

    def rows_of(self, digests: ArrayLike) -> Rows:
        """Return the row of each turn, or -1 for one that has changed or gone."""
        wanted = np.asarray(digests, np.int64)
        if not len(self):
            return np.full(len(wanted), -1)
        rows = self.digests.searchsorted(wanted).clip(max=len(self) - 1)
        return np.where(self.digests[rows] == wanted, rows, -1)

    def mask_of(self, digests: ArrayLike) -> Mask:
        rows, mask = self.rows_of(digests), np.zeros(len(self), bool)
        mask[rows[rows >= 0]] = True
        return mask

    def best_of(self, scores: Floats) -> tuple[Floats, Rows]:
        """Given a score for each sentence, return each turn's highest, and which sentence has it.

        A turn without sentences gets minus infinity and -1.
        """
        highest, sentence = np.full(len(self), -np.inf, np.float32), np.full(len(self), -1)
        np.maximum.at(highest, self.turn_of, scores)
        winners = np.flatnonzero(scores == highest[self.turn_of])
        sentence[self.turn_of[winners]] = winners
        return highest, sentence

    @cached_property
    def sample(self) -> Rows:
        """Some typical sentences: those of the first turns."""
        last_turn = np.flatnonzero(self.has_sentences)[:_SAMPLED_SENTENCES][-1]
        some = np.flatnonzero(self.turn_of <= last_turn)
        return some[np.argsort(self.turn_of[some], kind="stable")][:_SAMPLED_SENTENCES]

    def load_words(self) -> words.Words:
        steps = range(0, len(self.starts), _SENTENCES_AT_ONCE)
        return words.Words(self._words_of(slice(at, at + _SENTENCES_AT_ONCE)) for at in steps)

    def _words_of(self, rows: slice) -> words.Hashed:
        turns = self.turn_of[rows]
        places, texts = self._database.columns(
            """SELECT conversation::BIGINT << 32 | turn, text FROM messages
               WHERE conversation BETWEEN ? AND ? AND role = ? AND NOT superseded
               ORDER BY conversation, position""",
            [*self.conversations[turns[[0, -1]]].tolist(), self.side.role.value],
        ).values()
        openings = np.cumsum([0, *(len(text) + len(MESSAGE_GAP) for text in texts)])
        offsets = openings[places.searchsorted(self._places(turns))]
        text = MESSAGE_GAP.join(texts)
        return words.hashed(text, offsets + self.starts[rows], offsets + self._ends[rows])

    def _places(self, turns: Rows) -> NDArray[np.int64]:
        """Return numbers that sort turns by conversation, and then in their order."""
        places: NDArray[np.int64] = self.conversations[turns].astype(np.int64) << 32
        places |= self.numbers[turns]
        return places

    @cached_property
    def exchange_states(self) -> tuple[Rows, NDArray[np.int8]]:
        """The turns whose reply the exchange model has read, and its packed state for each."""
        rows, packed = [np.empty(0, np.intp)], [np.empty((0, STATE_WIDTH), np.int8)]
        query = f"""SELECT digest, vector FROM exchange_vectors
                    WHERE octet_length(vector) > 0 AND {self.side is Side.REPLY}"""
        with self._database.stream(query) as batches:
            for digests, vectors in (batch.columns for batch in batches):
                found = self.rows_of(digests.to_pylist())
                states = np.frombuffer(b"".join(vectors.to_pylist()), np.int8)
                rows.append(found[found >= 0])
                packed.append(states.reshape(-1, 2, STATE_WIDTH)[found >= 0, 0])
        order = np.argsort(all_rows := np.concatenate(rows))
        return all_rows[order], np.concatenate(packed)[order]

    def containing(self, phrases: Sequence[str]) -> Mask:
        if not phrases:
            return self.mask_of([])
        found = self._database.columns(
            """SELECT digest FROM turns SEMI JOIN (
                   FROM messages WHERE role = ? AND NOT superseded AND regexp_matches(text, ?)
               ) USING (conversation, turn)""",
            [self.side.role.value, whole_words(phrases, for_sql=True)],
        )
        return self.mask_of(found["digest"])

    def judged(self, question: Question | None) -> NDArray[np.float64]:
        """Return the judge's probability of yes for each turn, or NaN where it was not asked."""
        probabilities = np.full(len(self), np.nan)
        if question:
            digests, answers = self._database.columns(
                """SELECT digest, arg_max(probability, rowid) FROM detector_judgements
                   WHERE question = ? GROUP BY digest""",
                [question.key],
            ).values()
            rows = self.rows_of(digests)
            probabilities[rows[rows >= 0]] = answers[rows >= 0]
        return probabilities
