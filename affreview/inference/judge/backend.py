"""The interface to a judge's or a bot's model, whether local or on a server."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, TypeVar

_LEAST_SHARE = 0.5

T = TypeVar("T")

ProbeAnswer = float | list[int]
"""The probability of yes or, from a model that says something else, its likeliest tokens."""


class TooLongError(Exception):
    """The prompt does not fit the model's context. A shorter one may."""


class FaultError(Exception):
    """A crash, a hang or a server's failure cost this request. The next one may work."""


class ChatMessage(NamedTuple):
    """One message of a chat. Its role is `system`, `user` or `assistant`."""

    role: str
    text: str


class Sampling(NamedTuple):
    most_tokens: int
    temperature: float
    seed: int


class Reply(NamedTuple):
    text: str
    cut_short: bool  # it ran into the limit on tokens
    truncated: bool = False  # the server dropped part of the chat without saying so


class Backend(Protocol):
    """Each prompt is one user message: `shared`, and straight after it a question or request."""

    name: str
    fingerprint: str
    device: str

    def ask(self, shared: str, questions: Sequence[str]) -> list[float | None]:
        """Return the probability of yes for each question. No question sees another."""

    def write(self, shared: str, request: str, most_tokens: int) -> str: ...

    @property
    def on_gpu(self) -> bool:
        """Whether it runs on a GPU of this computer, which is checked after its work."""

    def checked_once(self, work: Callable[[], T]) -> T:
        """Run `work` with one check for all of its requests, and again if that check fails."""

    def close(self) -> None: ...


def meaning(token: str) -> bool | None:
    """Return True if a token means yes, False if it means no, and otherwise None."""
    return {"yes": True, "no": False}.get(token.strip(" \n▁Ġ").lower())


def share_of_yes(yes: float, no: float) -> float | None:
    """Return P(yes) given yes or no, or None if the model would more likely say something else."""
    return yes / (yes + no) if yes + no >= _LEAST_SHARE else None
