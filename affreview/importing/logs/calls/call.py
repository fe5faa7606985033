"""One call to a model, reduced to what was said. An app's background calls are told apart."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from functools import partial
from typing import Any, NamedTuple

from msgspec import Struct

from affreview.importing.logs.columns import plain
from affreview.importing.logs.lookup import decoded
from affreview.importing.logs.pieces import Record, filled
from affreview.importing.logs.times import parse_time, quick_time
from affreview.records import SPEAKERS, Role


class Utterance(NamedTuple):
    role: Role
    text: str


as_utterance = partial(tuple.__new__, Utterance)
"""Makes one from a pair, in a third of the time that its constructor takes."""

# Looking a member up in its enum takes as long as calling a function.
USER, ASSISTANT, SYSTEM, TOOL = Role.USER, Role.ASSISTANT, Role.SYSTEM, Role.TOOL


class Kind(Enum):
    MODEL = auto()
    STEP = auto()  # an agent, a chain or a whole trace
    TOOL = auto()  # or any other span whose input and output are not dialogue


class Call(Struct, array_like=True):
    record: Record
    sent: list[Utterance] = []
    received: list[Utterance] = []
    time: Any = None  # as written
    end_time: Any = None
    id: str | None = None
    session: str | None = None
    metadata: dict[str, Any] = {}
    # In a log of requests:
    response_id: str | None = None
    previous_response_id: str | None = None
    session_may_be_made_up: bool = False  # by a gateway, anew for each request
    # In a trace:
    trace: str | None = None
    parent: str | None = None
    name: Any = None
    kind: Kind = Kind.MODEL
    is_fragment: bool = False  # one of several records that each hold some of a span's messages
    _started: tuple[Any, float | None] = (None, None)  # the time that was last parsed

    def __post_init__(self) -> None:
        if self.record.value is not None:
            self.record = self.record.place()
        # An agent's output is often its whole state, which repeats the input.
        asked = last_index(self.received, USER)
        if asked is not None:
            self.sent, self.received = self.received[: asked + 1], self.received[asked + 1 :]

    def fill_from(self, other: "Call", *names: str) -> None:
        """Take the other's metadata, and those of the named fields that are empty here."""
        for name in "sent", "received", "time", "session", *names:
            setattr(self, name, getattr(self, name) or getattr(other, name))
        self.metadata |= filled(other.metadata)

    @property
    def started(self) -> float | None:
        if self._started[0] != self.time:
            moment = quick_time(self.time) or parse_time(self.time, None)
            self._started = self.time, moment.timestamp() if moment else None
        return self._started[1]


def last_index(said: list[Utterance], role: Role) -> int | None:
    at = len(said)
    while at:
        at -= 1
        if said[at].role is role:
            return at
    return None


def has(said: list[Utterance], role: Role) -> bool:
    return last_index(said, role) is not None


def speech(said: list[Utterance]) -> list[Utterance]:
    return [one for one in said if one.role in SPEAKERS]


def last_speaker(said: list[Utterance]) -> Role | None:
    for role, _ in reversed(said):
        if role in SPEAKERS:
            return role
    return None


def time_order(times: Iterable[float | None]) -> list[int]:
    """Return the indexes that sort calls by time. One without a time stays after the one before."""
    keys, last = [], 0.0
    for time in times:
        keys.append(last := time or last)
    return sorted(range(len(keys)), key=keys.__getitem__)


_PRODUCTS = "title|tags|followups?|followupquestions|suggestedquestions"
_NAME = re.compile(
    rf"(?:gen|generate|create)(?:chat|conversation|thread)?(?:{_PRODUCTS})"
    rf"|(?:chat|conversation|thread)?(?:{_PRODUCTS})(?:generation|generator|gen|run|chain)"
    r"|(?:chat|conversation|thread)title"
)
_ASKS = re.compile(
    r"\b(?:generate|write|create|make|give|provide|suggest|summari[sz]e|come up with)\b"
    r"[^\n]{0,120}?"
    r"(?:\b(?:title|tags|follow-up questions)\b[^\n]{0,120}?"
    r"\b(?:chat|conversation|exchange|message)"
    r"|\b(?:chat|conversation)\b[^\n]{0,80}?\btitle)",
    re.IGNORECASE,
)
_QUOTES_THE_CHAT = re.compile(
    r"<chat_history>|^(?:#+ Chat History|user|human|assistant|ai) ?:", re.IGNORECASE | re.MULTILINE
)
_RESULT_FIELDS = frozenset({"title", "tags", "follow_ups", "queries"})
_LONGEST_INSTRUCTION = 600  # characters of a system prompt that asks for nothing else
_LONGEST_TITLE, _LONGEST_RESULT = 100, 400  # characters
_RECENT = 200  # texts that a prompt is searched for
LEFT_OUT = (
    "Calls that only make a chat's title, tags or suggestions are left out, the first of them here."
)


def left_out(found: Iterable[Any]) -> Iterator[Any]:
    """Drop housekeeping calls, with one notice. Everything else passes through."""
    is_told = False
    recent: deque[str] = deque(maxlen=_RECENT)
    for item in found:
        if not isinstance(item, Call):
            yield item
        elif not _is_chore(item, recent):
            if item.sent:
                recent.append(item.sent[-1].text)
            yield item
        elif not is_told:
            is_told = True
            yield item.record.notice(LEFT_OUT, skipped=False)


def is_prompt_for_one(prompt: str, reply: str, *, alone: Iterable[str] | None = None) -> bool:
    """Return whether a prompt is one of an app's housekeeping calls.

    Its wording alone is never enough, since a user may ask for a title too. For a prompt that was
    sent without history, `alone` has the recent texts that it may quote.
    """
    if prompt.startswith("### Task:") and "### Chat History" in prompt:  # all of Open WebUI's
        return True
    if not ("itle" in prompt or "tags" in prompt or "ollow-up" in prompt):
        return False
    if not _ASKS.search(prompt[:2000]) and not _ASKS.search(prompt[-1000:]):
        return False
    if isinstance(result := decoded(reply), dict) and result.keys() <= _RESULT_FIELDS:
        return True
    if alone is None or len(reply) > _LONGEST_RESULT:
        return False
    quotes = (text in prompt for text in alone if 15 < len(text) < len(prompt))
    return bool(_QUOTES_THE_CHAT.search(prompt)) or any(quotes)


def _is_chore(call: Call, recent: Iterable[str]) -> bool:
    if call.name and _NAME.fullmatch(plain(str(call.name))):
        return True
    asked = last_index(call.sent, USER)
    if asked is None:
        return False
    first, reply = call.sent[0], call.received[-1].text if call.received else ""
    is_instructed = first.role is SYSTEM and len(first.text) < _LONGEST_INSTRUCTION
    is_title = is_instructed and "itle" in first.text and len(reply) <= _LONGEST_TITLE
    if is_title and _ASKS.search(first.text):
        return True
    alone = None if has(call.sent, ASSISTANT) else recent
    return is_prompt_for_one(call.sent[asked].text, reply, alone=alone)
