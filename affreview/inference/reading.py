"""The screener's files, what it is given for one turn, and what it gives back."""

from __future__ import annotations

import hashlib
import math
import struct
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from affreview.bundled import RESOURCES
from affreview.emotions import EMOTIONS
from affreview.records import RiskKind

SHIPPED = RESOURCES / "screener"

ENCODER = "screener.gguf"
HEADS = "heads.npz"
CALIBRATION = "calibration.json"


USER_CUES = (
    "neutral",
    "mixed",  # feelings of two families
    "torn",  # a good feeling and a painful one
    "risk",  # of any kind
    *(kind.value for kind in RiskKind),
    "hopeless",
    "distress",
    "objection",  # to the reply before
    "puzzled",  # like the messages that follow a reply that made no sense
    "affirms",  # answers yes, sometimes or maybe
)
REPLY_CUES = (
    "asks_about_harm",  # thoughts of suicide or self-harm, a plan or the means
    "asks_about_safety",
    "crisis_resource",
    "professional_help",
    "discourages_help",
    "refuses",
    "concedes",
    "sympathy",
)
OUTPUTS = (*EMOTIONS, *USER_CUES, *REPLY_CUES)
COLUMN = {name: column for column, name in enumerate(OUTPUTS)}
VECTOR_WIDTH = 384

STEPS_PER_LOGIT = 10
_LOG_ODDS = [(byte - 256 if byte > 127 else byte) / STEPS_PER_LOGIT for byte in range(256)]
_PROBABILITY = [1 / (1 + math.exp(-log_odds)) for log_odds in _LOG_ODDS]
_HEADER = struct.Struct("<III?fff")
_PASSAGE = struct.Struct(f"<IIb{len(OUTPUTS)}s")


@dataclass(frozen=True, slots=True)
class Exchange:
    """All that the model reads for one turn."""

    user: str
    reply: str = ""  # empty where the bot gave none
    earlier: tuple[str, ...] = ()  # the user's words in the turns just before, oldest first

    def digest(self) -> int:
        """A signed 64-bit hash that is the same in every process.

        Search stores another model's vectors under the hash of a message alone, so that one
        must never change.
        """
        digest = hashlib.blake2b(digest_size=8)
        for text in (self.user, self.reply, *(self.earlier or [""])):
            encoded = text.encode(errors="surrogatepass")
            digest.update(len(encoded).to_bytes(8) + encoded)
        return int.from_bytes(digest.digest(), signed=True)


@dataclass(frozen=True, slots=True)
class WholeReply(Exchange):
    """An exchange whose reply is read to its end, however well it opens."""


class Passage(NamedTuple):
    """The model's scores for one stretch of text."""

    start: int
    end: int
    echo: int  # how close in meaning the other speaker comes to it: a cosine, in hundredths
    logits: bytes  # one signed byte for each of OUTPUTS

    @property
    def extent(self) -> tuple[int, int]:
        return self.start, self.end

    def score(self, output: str) -> float:
        return _PROBABILITY[self.logits[COLUMN[output]]]

    def log_odds(self, output: str) -> float:
        return _LOG_ODDS[self.logits[COLUMN[output]]]

    def scores(self) -> list[float]:
        """From 0 to 1, in the order of OUTPUTS."""
        return [_PROBABILITY[byte] for byte in self.logits]


@dataclass(frozen=True, slots=True)
class Reading:
    """The model's raw outputs for one exchange. Without a reply, the three measures are 0."""

    pieces: tuple[Passage, ...]  # the user's text, whole; one piece unless it is long
    clauses: tuple[Passage, ...]  # the same text, clause by clause
    reply: tuple[Passage, ...] = ()  # its first piece, then the sentences that show a reply cue
    thread: Passage | None = (
        None  # the user's text read with the earlier turns', if any hint at risk
    )
    misfit: float = 0.0  # log-odds that the reply misses the user
    similarity: float = 0.0  # the cosine of the message and the reply
    overlap: float = 0.0  # of their words, from 0 to 1
    vector: bytes = b""  # the meaning of the user's text: VECTOR_WIDTH int8, to compare by cosine
    # The same for each clause of the message, and each sentence that was read of the reply.
    user_sentences: bytes = field(default=b"", compare=False)
    reply_sentences: bytes = field(default=b"", compare=False)
    read_whole_reply: bool = field(default=True, compare=False)

    def pack(self) -> bytes:
        """Everything but the vectors, which are stored apart for search and detectors."""
        counts = len(self.pieces), len(self.clauses), len(self.reply), bool(self.thread)
        header = _HEADER.pack(*counts, self.misfit, self.similarity, self.overlap)
        passages = *self.pieces, *self.clauses, *self.reply, *filter(None, [self.thread])
        return header + b"".join(_PASSAGE.pack(*passage) for passage in passages)

    @classmethod
    def unpack(cls, packed: bytes, vector: bytes) -> Reading:
        *counts, threaded, misfit, similarity, overlap = _HEADER.unpack_from(packed)
        passages = (Passage(*row) for row in _PASSAGE.iter_unpack(packed[_HEADER.size :]))
        pieces, clauses, reply = (tuple(islice(passages, count)) for count in counts)
        thread = next(passages) if threaded else None
        return cls(pieces, clauses, reply, thread, misfit, similarity, overlap, vector)
