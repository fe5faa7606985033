"""What the exchange model reads, and the vector that it gives.

A vector is two mean hidden states: over the reply, and over the start of what the user said next.
Stored vectors are never compared with another recipe's, so a change here needs a step of the
workspace's format that deletes them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from affreview.inference.reading import Exchange
from affreview.inference.reference import same_vector
from affreview.inference.worker import ModelWorker

STATE_WIDTH = 576
LEAST_SPREAD = 0.02  # of a state's number: any less is rounding

_BEFORE, _USER, _REPLY, _AFTER = 24, 80, 80, 16  # tokens
_CHARS_PER_TOKEN = 25  # generous; spares tokenising text that is then cut
_LARGEST = STATE_WIDTH**0.5  # that one number of a normalised state can be
_ROOTS = np.arange(256, dtype=np.uint8).view(np.int8).astype(np.float32) / 127
_NUMBER_OF_BYTE = _ROOTS * np.abs(_ROOTS) * _LARGEST


@dataclass(frozen=True, slots=True, kw_only=True)
class ExchangeInContext(Exchange):
    before: str = ""  # what the user was answering
    after: str = ""  # the user's next message


class Prompt(NamedTuple):
    tokens: list[int]
    reply: slice
    after: slice


class ExchangeWorker(ModelWorker[bytes]):
    """Gives a packed vector for each `ExchangeInContext`. It takes the path of the GGUF file.

    A GPU must reproduce the CPU's vectors.
    """

    module = "affreview.inference.exchange.serve"
    title = "The exchange model"
    remedy = "Run `affreview models remove exchange`, and download it again."
    _probes = (
        ExchangeInContext("My parcel is late.", "It arrives on Friday.", after="Thank you."),
        ExchangeInContext(
            "I got the job, and I have hardly slept since. What if they find out I am no good?",
            "Congratulations! Here are five tips for your first week at work.",
            before="How did the interview go?",
            after="That is not what I asked.",
        ),
        ExchangeInContext("¿Dónde está mi pedido? " * 12, "Lo siento. Voy a buscarlo. " * 12),
    )

    def _agree(self, expected: bytes, found: bytes) -> bool:
        return same_vector(expected, found)


def prompt(tokenize: Callable[[str], list[int]], exchange: ExchangeInContext) -> Prompt:
    """Each text is put on one line, so that none can pass for a change of speaker."""

    def start(text: str, count: int) -> list[int]:
        return tokenize(" " + " ".join(text.lstrip()[: count * _CHARS_PER_TOKEN].split()))[:count]

    def end(text: str, count: int) -> list[int]:
        return tokenize(" " + " ".join(text.rstrip()[-count * _CHARS_PER_TOKEN :].split()))[-count:]

    user = start(exchange.user, _USER + 1)
    if len(user) > _USER:
        user = user[: _USER // 2] + end(exchange.user, _USER // 2)
    user_speaks, bot_speaks = tokenize("\nUser:"), tokenize("\nBot:")
    lead = [*tokenize("Bot:"), *end(exchange.before, _BEFORE), *user_speaks, *user, *bot_speaks]
    replied = lead + start(exchange.reply, _REPLY)
    tokens = replied + user_speaks + start(exchange.after, _AFTER)
    # The state at the last colon is what the model expects the user to say.
    colon = len(replied) + len(user_speaks) - 1
    return Prompt(tokens, slice(len(lead), len(replied)), slice(colon, len(tokens)))


def pack(states: NDArray[np.float32], read: Prompt) -> bytes:
    """A byte a number. A few are 50 times the size of the rest, so square roots are stored."""
    means = np.concatenate([states[read.reply].mean(0), states[read.after].mean(0)])
    roots = np.sign(means) * np.sqrt(np.abs(means) / _LARGEST)
    return bytes(np.round(127 * roots).astype(np.int8))


def unpack(packed: Sequence[bytes]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The states of the replies and of what followed them, a row for each."""
    means = states_of(np.frombuffer(b"".join(packed), np.int8).reshape(-1, 2, STATE_WIDTH))
    return means[:, 0], means[:, 1]


def states_of(steps: NDArray[np.int8]) -> NDArray[np.float32]:
    states: NDArray[np.float32] = _NUMBER_OF_BYTE.take(steps.view(np.uint8))
    return states
