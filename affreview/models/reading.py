"""What the screener is given for one turn, and what it makes of it."""

from __future__ import annotations

import hashlib
import math
import struct
from dataclasses import dataclass

from affreview.emotions import EMOTIONS

CUES = ("neutral", "mixed", "risk", "hopeless", "distress", "objection", "puzzled")
"""What the model scores besides emotions. The last two are about the reply that came before."""

OUTPUTS = (*EMOTIONS, *CUES)
COLUMN = {name: column for column, name in enumerate(OUTPUTS)}
VECTOR_WIDTH = 384

_STEPS_PER_LOGIT = 10
_PROBABILITY = [
    1 / (1 + math.exp(-(byte - 256 if byte > 127 else byte) / _STEPS_PER_LOGIT))
    for byte in range(256)
]
_HEADER = struct.Struct("<II?ff")
_PASSAGE = struct.Struct(f"<IIb{len(OUTPUTS)}s")


@dataclass(frozen=True, slots=True)
class Exchange:
    """All that the model reads for one turn."""

    user: str
    reply: str = ""  # empty where the bot gave none
    before: str = ""  # what the user was answering

    def digest(self) -> int:
        """A signed 64-bit hash that is the same in every process."""
        digest = hashlib.blake2b(digest_size=8)
        for text in (self.user, self.reply, self.before):
            encoded = text.encode(errors="surrogatepass")
            digest.update(len(encoded).to_bytes(8) + encoded)
        return int.from_bytes(digest.digest(), signed=True)


@dataclass(frozen=True, slots=True)
class Passage:
    """The model's scores for one stretch of text."""

    start: int
    end: int
    echo: int  # how close in meaning the other speaker comes to it: a cosine, in hundredths
    logits: bytes  # one signed byte for each of OUTPUTS

    @classmethod
    def of(cls, start: int, end: int, echo: float, logits: list[float]) -> Passage:
        steps = (max(-127, min(127, round(logit * _STEPS_PER_LOGIT))) for logit in logits)
        return cls(start, end, round(echo * 100), bytes(step & 0xFF for step in steps))

    def score(self, output: str) -> float:
        return _PROBABILITY[self.logits[COLUMN[output]]]

    def scores(self) -> list[float]:
        """From 0 to 1, in the order of OUTPUTS."""
        return [_PROBABILITY[byte] for byte in self.logits]


@dataclass(frozen=True, slots=True)
class Reading:
    """The model's raw outputs for one exchange."""

    pieces: tuple[Passage, ...]  # the user's text, whole; one piece unless it is long
    clauses: tuple[Passage, ...]  # the same text, clause by clause
    opening: Passage | None  # the first piece of the reply, if there is one
    misfit: float  # log-odds that the reply misses the user; 0 without a reply
    mismatch: float  # the same, from the two sentence vectors alone
    vector: bytes  # the meaning of the user's text: VECTOR_WIDTH int8, to compare by cosine

    @property
    def doubt(self) -> float:
        """Both views of the reply together."""
        return (self.misfit + self.mismatch) / 2

    def pack(self) -> bytes:
        """Everything but the vector, which is stored apart for search."""
        # Most messages are a single clause, which need not be stored twice.
        clauses = () if self.clauses == self.pieces else self.clauses
        passages = [*self.pieces, *clauses, *([self.opening] if self.opening else [])]
        counts = len(self.pieces), len(clauses), bool(self.opening)
        header = _HEADER.pack(*counts, self.misfit, self.mismatch)
        return header + b"".join(_PASSAGE.pack(p.start, p.end, p.echo, p.logits) for p in passages)

    @classmethod
    def unpack(cls, packed: bytes, vector: bytes) -> Reading:
        piece_count, clause_count, replied, misfit, mismatch = _HEADER.unpack_from(packed)
        passages = tuple(Passage(*row) for row in _PASSAGE.iter_unpack(packed[_HEADER.size :]))
        pieces = passages[:piece_count]
        clauses = passages[piece_count : piece_count + clause_count] or pieces
        return cls(pieces, clauses, passages[-1] if replied else None, misfit, mismatch, vector)
