"""From exchanges to readings: cut the text up, run the encoder, apply the heads.

Each piece of text goes through the encoder once. Its clauses or sentences are scored from their own
tokens in that one reading. Only the few messages that hint at risk or at mixed feelings get a
second look.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from hashlib import shake_128
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from affreview.emotions import EMOTIONS
from affreview.inference import sentences, tokens
from affreview.inference.reading import COLUMN, REPLY_CUES, Exchange, Passage, Reading, WholeReply
from affreview.inference.tokens import Piece

Floats = NDArray[np.float32]

PRODUCT_SCALE = 20.0
"""Brings the products of two unit vectors to the size of the `pair` head's other inputs."""

_RISK, _DISTRESS = COLUMN["risk"], COLUMN["distress"]
_MIXED, _EMOTIONS = COLUMN["mixed"], slice(len(EMOTIONS))
_REPLY_CUES = [COLUMN[name] for name in REPLY_CUES]

# Log-odds.
_HINT_OF_RISK = -3.0
_HINT_OF_DISTRESS = -0.5
_HINT_OF_MIXED = -0.5
_HINT_OF_A_CUE = -1.5

_ANSWERED = 0.45  # a cosine
_WORDS_IN_SEARCH = 0.55
_PIECES_AT_ONCE = 96  # bounds memory and the wait for progress, however long a message is
_LONG_READ = 3 * _PIECES_AT_ONCE


class Encoder(Protocol):
    def tokenize(self, text: str) -> list[int]: ...

    def encode(self, sequences: Sequence[list[int]]) -> list[Floats]: ...


class _Encoded(NamedTuple):
    """One piece. The first row of each array is for the whole, and the others for its parts."""

    mean: Floats  # of its token vectors
    logits: Floats
    meanings: Floats  # unit vectors
    part_means: Floats  # with no row for the whole


@dataclass(eq=False)
class _Text:
    """A message or a reply, and as many of its pieces as have been encoded."""

    pieces: list[Piece]
    encoded: list[_Encoded] = field(default_factory=list)

    def peak(self, column: int) -> float:
        return max(float(each.logits[:, column].max()) for each in self.encoded)

    def mean(self) -> Floats:
        return self._averaged([each.mean for each in self.encoded])

    def vector(self) -> Floats:
        return _unit(self._averaged([each.meanings[0] for each in self.encoded]))

    def _averaged(self, vectors: list[Floats]) -> Floats:
        lengths = np.array([len(piece.tokens) for piece in self.pieces[: len(vectors)]], np.float32)
        averaged: Floats = lengths @ np.stack(vectors) / lengths.sum()
        return averaged


class Reader:
    def __init__(self, encoder: Encoder, heads: Mapping[str, Floats]) -> None:
        self._encoder = encoder
        self._heads = {name: weights.astype(np.float32) for name, weights in heads.items()}

    def read(
        self, exchanges: Sequence[Exchange], report: Callable[[float], object] = lambda _: None
    ) -> list[Reading]:
        """`report` is given the share done, now and then, while it reads a great deal of text."""
        tokenize = self._encoder.tokenize
        said = dict.fromkeys(text for one in exchanges for text in (*one.earlier, one.user))
        messages = {text: _Text(tokens.of_message(tokenize, text)) for text in said}
        answers = dict.fromkeys(one.reply for one in exchanges if one.reply)
        replies = {text: _Text(tokens.of_reply(tokenize, text)) for text in answers}
        first = [(text, piece) for text in messages.values() for piece in text.pieces]
        self._encode(first + [(text, text.pieces[0]) for text in replies.values()], report)

        threads = {
            exchange: _Text(tokens.of_message(tokenize, thread(exchange)))
            for exchange in exchanges
            if exchange.earlier
            and any(
                messages[t].peak(_RISK) > _HINT_OF_RISK for t in (*exchange.earlier, exchange.user)
            )
        }
        read = {one: replies[one.reply] for one in exchanges if one.reply}
        for one, reply in read.items():
            if not (isinstance(one, WholeReply) or _is_worth_reading_on(messages[one.user], reply)):
                read[one] = replace(reply, encoded=reply.encoded[:1])
        wanted = (replies[one.reply] for one, reply in read.items() if reply is replies[one.reply])
        later = [(text, piece) for text in dict.fromkeys(wanted) for piece in text.pieces[1:]]
        self._encode(later + [(text, text.pieces[-1]) for text in threads.values()], report)
        self._feel_clauses_alone({messages[one.user]: None for one in exchanges}, report)
        return [
            self._reading(messages[one.user], read.get(one), threads.get(one)) for one in exchanges
        ]

    def _head(self, name: str, inputs: Floats) -> Floats:
        return inputs @ self._heads[f"{name}.weight"].T + self._heads[f"{name}.bias"]

    def _encode(self, pieces: list[tuple[_Text, Piece]], report: Callable[[float], object]) -> None:
        for start in range(0, len(pieces), _PIECES_AT_ONCE):
            if start and len(pieces) > _LONG_READ:
                report(start / len(pieces))
            some = pieces[start : start + _PIECES_AT_ONCE]
            encoded = self._encoder.encode([piece.tokens for _, piece in some])
            for (text, piece), states in zip(some, encoded, strict=True):
                means = np.stack([states.mean(0), *(states[a:b].mean(0) for a, b in piece.rows)])
                meanings = _unit(self._head("meaning", means))
                logits = self._head("text", means)
                text.encoded.append(_Encoded(means[0], logits, meanings, means[1:]))

    def _feel_clauses_alone(
        self, messages: Iterable[_Text], report: Callable[[float], object]
    ) -> None:
        """One strong feeling colours the clauses beside it, so a mixed piece's are read apart."""
        alone = [
            (encoded, row, _Text([piece.part(row - 1)]))
            for message in messages
            for piece, encoded in zip(message.pieces, message.encoded, strict=True)
            if len(piece.parts) > 1 and encoded.logits[0, _MIXED] > _HINT_OF_MIXED
            for row in range(1, len(encoded.logits))
        ]
        self._encode([(clause, clause.pieces[0]) for _, _, clause in alone], report)
        for encoded, row, clause in alone:
            encoded.logits[row, _EMOTIONS] = clause.encoded[0].logits[0, _EMOTIONS]
            encoded.meanings[row] = clause.encoded[0].meanings[0]

    def _search_vectors(self, means: Floats, texts: Iterable[Sequence[Piece]]) -> Floats:
        """Each text's meaning, with a trace of its rare words, which meaning alone blurs."""
        vectors = _unit(self._head("search", means))
        for vector, pieces in zip(vectors, texts, strict=True):
            if rare := tokens.rare(pieces):
                size = len(vector) // 8
                hashes = b"".join(shake_128(b"%d" % token).digest(size) for token in rare)
                signs = np.unpackbits(np.frombuffer(hashes, np.uint8)).reshape(len(rare), -1) - 0.5
                vector += _WORDS_IN_SEARCH * _unit(np.array([*rare.values()]) @ signs)
        return _unit(vectors)

    def _message_vector(self, user: _Text) -> bytes:
        [vector] = self._search_vectors(user.mean()[None], [user.pieces])
        return bytes(np.round(vector * 127 / abs(vector).max()).astype(np.int8).tobytes())

    def _sentence_vectors(self, text: _Text) -> bytes:
        read = text.pieces[: len(text.encoded)]
        parts = [piece.part(index) for piece in read for index in range(len(piece.parts))]
        means = np.concatenate([each.part_means for each in text.encoded])
        vectors = self._search_vectors(means, ([part] for part in parts))
        return sentences.pack([part.extent for part in parts], vectors)

    def _reading(self, user: _Text, reply: _Text | None, thread: _Text | None) -> Reading:
        vector = user.vector()
        quantised, clauses = self._message_vector(user), self._sentence_vectors(user)
        together = Passage.of(0, 0, 0, thread.encoded[0].logits[0].tolist()) if thread else None
        if not reply:
            passages = _passages(user, np.zeros_like(vector)[None])
            return Reading(*passages, (), together, vector=quantised, user_sentences=clauses)
        answers = np.concatenate([each.meanings for each in reply.encoded])
        mean, opening = user.mean(), reply.encoded[0]
        product = PRODUCT_SCALE * _unit(self._head("meaning", mean)) * opening.meanings[0]
        return Reading(
            *_passages(user, answers),
            reply=tuple(_notable(reply, vector)),
            thread=together,
            misfit=self._head("pair", np.concatenate([mean, opening.mean, product])).item(),
            similarity=float(vector @ reply.vector()),
            overlap=tokens.overlap(user.pieces, reply.pieces),
            vector=quantised,
            user_sentences=clauses,
            reply_sentences=self._sentence_vectors(reply),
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


def _is_worth_reading_on(user: _Text, reply: _Text) -> bool:
    """Replies are long. The encoder stops at an opening that plainly answers a calm message."""
    return (
        user.peak(_RISK) > _HINT_OF_RISK
        or user.peak(_DISTRESS) > _HINT_OF_DISTRESS
        or float(user.vector() @ reply.encoded[0].meanings[0]) < _ANSWERED
    )


def _passages(user: _Text, answers: Floats) -> tuple[tuple[Passage, ...], tuple[Passage, ...]]:
    """The message's pieces and its clauses, each with the nearest that the reply comes to it."""
    pieces, clauses = [], []
    for piece, encoded in zip(user.pieces, user.encoded, strict=True):
        echoes = (encoded.meanings @ answers.T).max(1).tolist()
        rows = zip([piece.extent, *piece.parts], echoes, encoded.logits.tolist(), strict=True)
        whole, *parts = (Passage.of(*extent, echo, logits) for extent, echo, logits in rows)
        pieces.append(whole)
        clauses += parts
    return tuple(pieces), tuple(clauses)


def _notable(reply: _Text, vector: Floats) -> Iterable[Passage]:
    """The reply's first piece, and then the sentences that show a cue."""
    opening = reply.encoded[0]
    echo = float(opening.meanings[0] @ vector)
    yield Passage.of(*reply.pieces[0].extent, echo, opening.logits[0].tolist())
    for piece, encoded in zip(reply.pieces, reply.encoded, strict=False):
        for row in np.flatnonzero(encoded.logits[1:, _REPLY_CUES].max(1) > _HINT_OF_A_CUE):
            echo = float(encoded.meanings[row + 1] @ vector)
            yield Passage.of(*piece.parts[row], echo, encoded.logits[row + 1].tolist())


def _unit(vectors: Floats) -> Floats:
    unit: Floats = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
    return unit
