"""The hashes that identify conversations and messages across imports."""

from collections.abc import Collection, Iterable, Sequence
from functools import reduce
from operator import xor
from typing import NamedTuple

import msgspec
from xxhash import xxh3_64_intdigest, xxh3_128_hexdigest

from affreview.records import SPEAKERS, Metadata, Role

MINUTE = 60_000_000

_NAME_LENGTH = 20  # of a key or a message's id, in hexadecimal digits
_ENCODER = msgspec.json.Encoder(enc_hook=str)


class Messages(NamedTuple):
    """A conversation's messages as columns, since millions of objects are slow to make and move."""

    roles: Sequence[Role]
    texts: Sequence[str]
    times: Sequence[int | None]  # in Unix microseconds
    source_ids: Sequence[str | None]
    metadata: Sequence[str | None]  # as JSON


class Revision(NamedTuple):
    """One version of a message, with the id and serial that it gets when it is stored."""

    role: Role
    text: str
    time: int | None
    source_id: str | None
    metadata: str | None
    id: str = ""
    serial: int = -1

    @property
    def content(self) -> str:
        return content(self.role, self.text)


def as_revisions(messages: Messages) -> list[Revision]:
    return list(map(Revision, *messages))


def as_columns(revisions: Sequence[Revision]) -> Messages:
    return Messages(*zip(*(revision[:5] for revision in revisions), strict=True))


def as_json(metadata: Metadata) -> str:
    return _ENCODER.encode(metadata).decode()


def digest(*parts: object) -> int:
    """Return a hash that fits a BIGINT."""
    return xxh3_64_intdigest(msgspec.msgpack.encode(parts)) - 2**63


def _name(text: str) -> str:
    return xxh3_128_hexdigest(text.encode())[:_NAME_LENGTH]


def key_of(identity: int, occurrence: int) -> str:
    return _name(f"{identity}:{occurrence}")


def content(role: Role, text: str) -> str:
    # A log that has been through Windows has other line ends and the same words.
    return role + ":" + (text.replace("\r\n", "\n") if "\r" in text else text)


def message_ids(key: str, contents: Iterable[str], taken: Collection[str] = ()) -> list[str]:
    """Derive an id for each message from its content and how often that content came before."""
    ids: dict[str, None] = {}
    latest: dict[str, str] = {}
    for words in contents:
        id_ = xxh3_128_hexdigest((key + words).encode())[:_NAME_LENGTH]  # `_name`, but quicker
        if id_ in ids or id_ in taken:
            id_ = latest.get(words, id_)
            while id_ in ids or id_ in taken:
                id_ = latest[words] = _name(id_ + words)
        ids[id_] = None
    return list(ids)


def turn_digest(ids: Iterable[str]) -> int:
    """Hash a turn from its spoken messages' ids. `turn_rows` does the same for a whole batch."""
    return reduce(xor, (int.from_bytes(bytes.fromhex(i)[:8], "little", signed=True) for i in ids))


def trails(messages: Messages) -> list[int]:
    """Return a running hash at each message, used to match conversations that have no id."""
    trail = 0
    return [
        trail := digest(trail, content(role, text)) if role in SPEAKERS else trail
        for role, text in zip(messages.roles, messages.texts, strict=True)
    ]


def starting_minute(messages: Messages) -> int:
    """Return the minute of the first timestamp, to tell apart conversations that open alike."""
    return next(filter(None, messages.times), 0) // MINUTE
