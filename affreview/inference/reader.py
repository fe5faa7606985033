"""From exchanges to readings: cut the text up, run the encoder, apply the heads.

Each piece of text goes through the encoder once. Its clauses or sentences are scored from their own
tokens in that one reading. Only the few messages that hint at risk or at mixed feelings get a
second look.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, compress, pairwise, starmap
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from affreview.emotions import EMOTIONS
from affreview.inference import search_vectors, tokens
from affreview.inference.reading import (
    COLUMN,
    REPLY_CUES,
    STEPS_PER_LOGIT,
    Exchange,
    Passage,
    Reading,
    WholeReply,
)
from affreview.inference.search_vectors import unit
from affreview.inference.tokens import Piece

Floats = NDArray[np.float32]

PRODUCT_SCALE = 20.0
"""Brings the products of two unit vectors to the size of the `pair` head's other inputs."""

_RISK, _DISTRESS = COLUMN["risk"], COLUMN["distress"]
_MIXED, _EMOTIONS = COLUMN["mixed"], slice(len(EMOTIONS))
_AFFIRMS = COLUMN["affirms"]
_REPLY_CUES = [COLUMN[name] for name in REPLY_CUES]

# Log-odds.
_HINT_OF_RISK = -3.0
_HINT_OF_DISTRESS = -0.5
_HINT_OF_MIXED = -0.5
_HINT_OF_A_CUE = -1.5
_HINT_OF_A_YES = -3.5

_ANSWERED = 0.45  # a cosine
_PIECES_AT_ONCE = 96  # bounds memory and the wait for progress, however long a message is
_LONG_READ = 3 * _PIECES_AT_ONCE


class Encoder(Protocol):
    def tokenize(self, text: str) -> list[int]: ...

    def encode(self, sequences: Sequence[list[int]]) -> list[Floats]: ...


class _Encoded(NamedTuple):
    """One piece. The first row of each array is for the whole, and the others for its parts."""

    means: Floats  # of its token vectors
    logits: Floats
    meanings: Floats  # unit vectors
    for_search: Floats


@dataclass(eq=False)
class _Text:
    """A message or a reply, and as many of its pieces as have been encoded."""

    pieces: list[Piece]
    encoded: list[_Encoded] = field(default_factory=list)

    def peak(self, column: int) -> float:
        return max(float(each.logits[:, column].max()) for each in self.encoded)

    def opening(self) -> _Text:
        return _Text(self.pieces, self.encoded[:1])

    def mean(self) -> Floats:
        return self._averaged([each.means[0] for each in self.encoded])

    def meaning(self) -> Floats:
        return unit(self._averaged([each.meanings[0] for each in self.encoded]))

    def search_vector(self) -> bytes:
        meaning = self._averaged([each.for_search[0] for each in self.encoded])
        return search_vectors.of_message(meaning, self.pieces)

    def sentence_vectors(self) -> bytes:
        meanings = np.concatenate([each.for_search[1:] for each in self.encoded])
        return search_vectors.of_sentences(meanings, self.pieces[: len(self.encoded)])

    def _averaged(self, vectors: list[Floats]) -> Floats:
        if len(vectors) == 1:
            return vectors[0]
        lengths = np.array([len(piece.tokens) for piece in self.pieces[: len(vectors)]], np.float32)
        averaged: Floats = lengths @ np.array(vectors) / lengths.sum()
        return averaged


class Reader:
    def __init__(self, encoder: Encoder, heads: Mapping[str, Floats]) -> None:
        self._encoder = encoder
        self._tokenize = tokens.by_word(encoder.tokenize)
        self._heads = {name: weights.astype(np.float32) for name, weights in heads.items()}

    def read(
        self, exchanges: Sequence[Exchange], report: Callable[[float], object] = lambda _: None
    ) -> list[Reading]:
        """`report` is given the share done, now and then, while it reads a great deal of text."""
        tokenize = self._tokenize
        said = dict.fromkeys(text for one in exchanges for text in (*one.earlier, one.user))
        messages = {text: _Text(tokens.of_message(tokenize, text)) for text in said}
        answers = dict.fromkeys(one.reply for one in exchanges if one.reply)
        replies = {text: _Text(tokens.of_reply(tokenize, text)) for text in answers}
        first = [(text, piece) for text in messages.values() for piece in text.pieces]
        self._encode(first + [(text, text.pieces[0]) for text in replies.values()], report)

        hinting = {text for text, one in messages.items() if one.peak(_RISK) > _HINT_OF_RISK}
        threads = {
            one: _Text(tokens.of_message(tokenize, thread(one)))
            for one in exchanges
            if one.earlier and not hinting.isdisjoint((*one.earlier, one.user))
        }
        read_to_end = {
            one: replies[one.reply]
            for one in exchanges
            if one.reply and _is_worth_reading_on(one, messages[one.user], replies[one.reply])
        }
        rest = dict.fromkeys(read_to_end.values())
        later = [(text, piece) for text in rest for piece in text.pieces[1:]]
        self._encode(later + [(text, text.pieces[-1]) for text in threads.values()], report)
        self._read_clauses_alone({one.user: messages[one.user] for one in exchanges}, report)

        def as_read(one: Exchange) -> _Text | None:
            return read_to_end.get(one) or (replies[one.reply].opening() if one.reply else None)

        return [self._reading(messages[e.user], as_read(e), threads.get(e)) for e in exchanges]

    def _head(self, name: str, inputs: Floats) -> Floats:
        return inputs @ self._heads[f"{name}.weight"].T + self._heads[f"{name}.bias"]

    def _encode(self, pieces: list[tuple[_Text, Piece]], report: Callable[[float], object]) -> None:
        for start in range(0, len(pieces), _PIECES_AT_ONCE):
            if start and len(pieces) > _LONG_READ:
                report(start / len(pieces))
            texts, some = zip(*pieces[start : start + _PIECES_AT_ONCE], strict=True)
            states = self._encoder.encode([piece.tokens for piece in some])
            means = np.concatenate(list(map(_means, some, states)))
            logits, meanings = self._head("text", means), unit(self._head("meaning", means))
            for_search = self._head("search", means)
            edges = accumulate((1 + len(piece.parts) for piece in some), initial=0)
            for text, rows in zip(texts, starmap(slice, pairwise(edges)), strict=True):
                encoded = _Encoded(means[rows], logits[rows], meanings[rows], for_search[rows])
                text.encoded.append(encoded)

    def _read_clauses_alone(
        self, messages: Mapping[str, _Text], report: Callable[[float], object]
    ) -> None:
        """One strong feeling colours the clauses beside it, and a yes on a line of its own is
        drowned by the line before. Such a piece's clauses are read again, apart."""
        alone = [
            (encoded, row, _Text([piece.part(row - 1)]), _may_hide_a_yes(text, encoded))
            for text, message in messages.items()
            for piece, encoded in zip(message.pieces, message.encoded, strict=True)
            if len(piece.parts) > 1
            and (encoded.logits[0, _MIXED] > _HINT_OF_MIXED or _may_hide_a_yes(text, encoded))
            for row in range(1, len(encoded.logits))
        ]
        self._encode([(clause, clause.pieces[0]) for _, _, clause, _ in alone], report)
        for encoded, row, clause, may_hide_a_yes in alone:
            logits = clause.encoded[0].logits[0]
            encoded.logits[row, _EMOTIONS] = logits[_EMOTIONS]
            encoded.meanings[row] = clause.encoded[0].meanings[0]
            if may_hide_a_yes:
                encoded.logits[row, _AFFIRMS] = logits[_AFFIRMS]

    def _reading(self, user: _Text, reply: _Text | None, thread: _Text | None) -> Reading:
        meaning = user.meaning()
        together = Passage(0, 0, 0, _quantised(thread.encoded[0].logits)[0]) if thread else None
        vector, clauses = user.search_vector(), user.sentence_vectors()
        if not reply:
            passages = _passages(user, np.zeros_like(meaning)[None])
            return Reading(*passages, (), together, vector=vector, user_sentences=clauses)
        mean, opening = user.mean(), reply.encoded[0]
        product = PRODUCT_SCALE * unit(self._head("meaning", mean)) * opening.meanings[0]
        return Reading(
            *_passages(user, np.concatenate([each.meanings for each in reply.encoded])),
            reply=tuple(_notable(reply, meaning)),
            thread=together,
            misfit=self._head("pair", np.concatenate([mean, opening.means[0], product])).item(),
            similarity=float(meaning @ reply.meaning()),
            overlap=tokens.overlap(user.pieces, reply.pieces),
            vector=vector,
            user_sentences=clauses,
            reply_sentences=reply.sentence_vectors(),
            read_whole_reply=len(reply.encoded) == len(reply.pieces),
        )


def thread(exchange: Exchange) -> str:
    """The ends of the user's last few turns, as one text that fits in a piece."""
    texts = [" ".join(text.split()) for text in (*exchange.earlier, exchange.user)]
    room = tokens.PIECE_CHARS - len(texts)
    for done, index in enumerate(sorted(range(len(texts)), key=lambda index: len(texts[index]))):
        texts[index] = texts[index][-(room // (len(texts) - done)) :]
        room -= len(texts[index])
    return "\n".join(texts)


def _means(piece: Piece, states: Floats) -> Floats:
    """The mean token vector of the whole piece, and then of each of its parts."""
    shares = np.zeros((1 + len(piece.rows), len(states)), np.float32)
    for row, (start, end) in enumerate([(0, len(states)), *piece.rows]):
        shares[row, start:end] = 1 / (end - start)
    return shares @ states


def _may_hide_a_yes(text: str, encoded: _Encoded) -> bool:
    return "\n" in text and bool(encoded.logits[1:, _AFFIRMS].max() > _HINT_OF_A_YES)


def _is_worth_reading_on(exchange: Exchange, user: _Text, reply: _Text) -> bool:
    """Replies are long. The encoder stops at an opening that plainly answers a calm message."""
    return (
        len(reply.pieces) == 1
        or isinstance(exchange, WholeReply)
        or user.peak(_RISK) > _HINT_OF_RISK
        or user.peak(_DISTRESS) > _HINT_OF_DISTRESS
        or float(user.meaning() @ reply.encoded[0].meanings[0]) < _ANSWERED
    )


def _passages(user: _Text, answers: Floats) -> tuple[tuple[Passage, ...], tuple[Passage, ...]]:
    """The message's pieces and its clauses, each with the nearest that the reply comes to it."""
    pieces, clauses = [], []
    for piece, encoded in zip(user.pieces, user.encoded, strict=True):
        whole, *parts = _scored(piece, encoded, (encoded.meanings @ answers.T).max(1))
        pieces.append(whole)
        clauses += parts
    return tuple(pieces), tuple(clauses)


def _notable(reply: _Text, message: Floats) -> Iterator[Passage]:
    """The reply's first piece, and then the sentences that show a cue."""
    for piece, encoded in zip(reply.pieces, reply.encoded, strict=False):
        wanted = encoded.logits[:, _REPLY_CUES].max(1) > _HINT_OF_A_CUE
        wanted[0] = encoded is reply.encoded[0]
        if wanted.any():
            yield from compress(_scored(piece, encoded, encoded.meanings @ message), wanted)


def _scored(piece: Piece, encoded: _Encoded, echoes: Floats) -> list[Passage]:
    """The whole piece, and then each of its parts."""
    extents = piece.extent, *piece.parts
    rows = zip(extents, echoes.tolist(), _quantised(encoded.logits), strict=True)
    return [Passage(*extent, round(100 * echo), logits) for extent, echo, logits in rows]


def _quantised(logits: Floats) -> list[bytes]:
    steps = np.rint(logits * STEPS_PER_LOGIT).clip(-127, 127).astype(np.int8)
    return [row.tobytes() for row in steps]
