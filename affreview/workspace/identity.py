"""The hashes by which a conversation, a copy of it and a message are known again."""

import json
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from hashlib import blake2b
from typing import NamedTuple

from affreview.records import SPEAKERS, LoggedConversation, Metadata, Role

Said = tuple[Role, str, int | None, str | None, str | None]
"""A message's role, text, time in Unix microseconds, source id and metadata as JSON.

It is a bare tuple because millions of them cross between processes.
"""

MINUTE = 60_000_000
UNTIMED, RESENT = 0, -1
"""Starting minutes: no message has a time, or only those after the history that a request resent."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_ENCODER = json.JSONEncoder(ensure_ascii=False, default=str)


class Arrival(NamedTuple):
    """A conversation from a log, made ready to store."""

    identity: int  # from the source's id, or else from the opening exchange
    copy: int  # a hash of all that the log says of it
    source_id: str | None
    metadata: str
    messages: Sequence[Said]

    @classmethod
    def of(cls, source: str, logged: LoggedConversation) -> "Arrival":
        messages = [
            (
                message.role,
                message.text,
                (message.time - _EPOCH) // _MICROSECOND if message.time else None,
                message.source_id,
                as_json(message.metadata) if message.metadata else None,
            )
            for message in logged.messages
        ]
        if logged.source_id is None:
            identity = digest(source, "opening", *_opening(messages))
        else:
            identity = digest(source, "id", logged.source_id)
        metadata = as_json(logged.metadata)
        roles, texts, *details = zip(*messages, strict=True)
        copy = digest(identity, metadata, "\x1e".join(roles + texts), details)
        return cls(identity, copy, logged.source_id, metadata, messages)


def as_json(metadata: Metadata) -> str:
    return _ENCODER.encode(metadata)


def digest(*parts: object) -> int:
    hashed = blake2b("\x1f".join(map(str, parts)).encode(), digest_size=8)
    return int.from_bytes(hashed.digest(), signed=True)


def key_of(identity: int, occurrence: int) -> str:
    return blake2b(f"{identity}\x1f{occurrence}".encode(), digest_size=10).hexdigest()


def content(role: Role, text: str) -> str:
    # A log that has been through Windows has other line ends and the same words.
    return role + ":" + text.replace("\r\n", "\n")


def message_ids(key: str, messages: Iterable[Said], taken: Collection[str] = ()) -> list[str]:
    """An id for each message, from its words and the number of times they were said before."""
    ids: list[str] = []
    repeats: dict[str, int] = {}
    for role, text, _, _, _ in messages:
        words = content(role, text)
        while True:
            repeat = repeats[words] = repeats.get(words, -1) + 1
            id_ = blake2b(f"{key}\x1f{repeat}\x1f{words}".encode(), digest_size=10).hexdigest()
            if id_ not in taken:
                break
        ids.append(id_)
    return ids


def trails(messages: Iterable[Said]) -> list[int]:
    """A hash of what has been spoken up to each message. It finds a conversation that has no id."""
    trail = 0
    return [
        trail := digest(trail, content(role, text)) if role in SPEAKERS else trail
        for role, text, *_ in messages
    ]


def starting_minute(messages: Iterable[Said]) -> int:
    """It tells apart strangers who open alike."""
    answered = False
    for role, _, time, _, _ in messages:
        if time is not None:
            return RESENT if answered and role is Role.USER else time // MINUTE
        answered = answered or role is Role.ASSISTANT
    return UNTIMED


def _opening(messages: Sequence[Said]) -> list[str]:
    first = {role: text for role, text, *_ in reversed(messages)}
    return [content(role, first[role]) for role in (Role.USER, Role.ASSISTANT) if role in first]
