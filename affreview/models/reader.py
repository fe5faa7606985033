"""From exchanges to readings: cut the text up, run the encoder, apply the heads."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from affreview.emotions import FAMILY_OF
from affreview.models import passages, tokens
from affreview.models.passages import Range
from affreview.models.reading import COLUMN, Exchange, Passage, Reading

Floats = NDArray[np.float32]

_FEELINGS = [COLUMN[name] for name in (*FAMILY_OF, "distress", "risk")]
_HINT_OF_FEELING = -1.5  # log-odds
_TEXTS_AT_ONCE = 256  # bounds memory, however long a message is


class Encoder(Protocol):
    def tokenize(self, text: str) -> list[int]: ...

    def encode(self, sequences: Sequence[list[int]]) -> list[Floats]: ...


class Reader:
    def __init__(self, encoder: Encoder, heads: Mapping[str, Floats]) -> None:
        self._encoder = encoder
        self._heads = {name: weights.astype(np.float32) for name, weights in heads.items()}

    def read(self, exchanges: Sequence[Exchange]) -> list[Reading]:
        cuts = [_Cut(exchange) for exchange in exchanges]
        pooled = self._pool(text for cut in cuts for text in cut.first_texts())
        # Replies are long and mostly answer plain questions. The rest of one is worth reading
        # only to see whether it comes back to a feeling.
        for cut in cuts:
            logits = self._head("text", np.stack([pooled[text] for text in cut.user_texts()]))
            if logits[:, _FEELINGS].max() > _HINT_OF_FEELING:
                cut.reply_ranges += passages.sentences(cut.reply)
        pooled |= self._pool(t for cut in cuts for t in cut.reply_texts() if t not in pooled)
        misfits = self._misfits(exchange for exchange in exchanges if exchange.reply)
        return [self._reading(cut, pooled, misfits.get(cut.exchange, 0.0)) for cut in cuts]

    def _head(self, name: str, inputs: Floats) -> Floats:
        return inputs @ self._heads[f"{name}.weight"].T + self._heads[f"{name}.bias"]

    def _pool(self, texts: Iterable[str]) -> dict[str, Floats]:
        distinct = list(dict.fromkeys(texts))
        pooled: dict[str, Floats] = {}
        for start in range(0, len(distinct), _TEXTS_AT_ONCE):
            some = distinct[start : start + _TEXTS_AT_ONCE]
            encoded = self._encoder.encode([tokens.single(self._encoder.tokenize, t) for t in some])
            pooled |= {text: states.mean(0) for text, states in zip(some, encoded, strict=True)}
        return pooled

    def _misfits(self, exchanges: Iterable[Exchange]) -> dict[Exchange, float]:
        pairs = {exchange: tokens.pair(self._encoder.tokenize, exchange) for exchange in exchanges}
        encoded = self._encoder.encode([pair.tokens for pair in pairs.values()])
        misfits = {}
        for (exchange, pair), states in zip(pairs.items(), encoded, strict=True):
            user, reply = states[pair.user].mean(0), states[pair.reply].mean(0)
            features = np.concatenate([user, reply, user * reply, abs(user - reply)])
            misfits[exchange] = self._head("pair", features).item()
        return misfits

    def _reading(self, cut: _Cut, pooled: Mapping[str, Floats], misfit: float) -> Reading:
        user = np.stack([pooled[text] for text in cut.user_texts()])
        meanings = _unit(self._head("meaning", user))
        lengths = [max(1, end - start) for start, end in cut.pieces]
        vector = _unit(np.array(lengths, np.float32) @ meanings[: len(lengths)])
        opening, mismatch, echoes = None, 0.0, np.zeros(len(user))
        if cut.reply_ranges:
            reply = np.stack([pooled[text] for text in cut.reply_texts()])
            answers = _unit(self._head("meaning", reply))
            echoes = (meanings @ answers.T).max(1)
            mismatch = self._head("apart", side_by_side(vector, answers[0])).item()
            tone = self._head("text", reply[0]).tolist()
            opening = Passage.of(*cut.reply_ranges[0], float(vector @ answers[0]), tone)
        scored = tuple(
            Passage.of(start, end, echo, logits)
            for (start, end), echo, logits in zip(
                cut.pieces + cut.clauses,
                echoes.tolist(),
                self._head("text", user).tolist(),
                strict=True,
            )
        )
        quantised = np.round(vector * 127 / abs(vector).max()).astype(np.int8).tobytes()
        pieces, clauses = scored[: len(lengths)], scored[len(lengths) :]
        return Reading(pieces, clauses, opening, misfit, mismatch, quantised)


class _Cut:
    """The stretches of one exchange that are to be read."""

    def __init__(self, exchange: Exchange) -> None:
        self.exchange = exchange
        self.pieces = passages.pieces(exchange.user) or [(0, 0)]
        self.clauses = passages.clauses(exchange.user) or [(0, 0)]
        self.reply = passages.without_markup(exchange.reply)
        self.reply_ranges: list[Range] = passages.pieces(self.reply)[:1]

    def user_texts(self) -> list[str]:
        return [self.exchange.user[start:end] for start, end in self.pieces + self.clauses]

    def reply_texts(self) -> list[str]:
        return [self.reply[start:end] for start, end in self.reply_ranges]

    def first_texts(self) -> list[str]:
        return self.user_texts() + self.reply_texts()


def side_by_side(user: Floats, reply: Floats) -> Floats:
    """What the `apart` head is given for unit vectors. Their cosine has a column of its own."""
    both = user * reply
    return np.concatenate([user / 2, reply, 5 * both, 3 * both.sum(-1, keepdims=True)], axis=-1)


def _unit(vectors: Floats) -> Floats:
    unit: Floats = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
    return unit
