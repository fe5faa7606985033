"""The hashes by which conversations, messages and the parts of a request log are recognised."""

import json
from collections.abc import Collection, Iterable, Sequence
from functools import reduce
from itertools import islice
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


# What ties together the parts of a request log that names no session, from one file to the next.
#
# A later request either resends the last exchange or gives the last response's id. So a part has
# hashes of how it ends, of the ending that it resumes from, and of the exchanges resent before
# that.

_PREVIOUS = "previous_response_id"


class Links(NamedTuple):
    ends: list[int]  # its last exchange, and then its last response's id if it has one
    resumes: int | None
    by_id: bool  # it resumes from a response's id, and so repeats nothing
    history: list[int]  # the resent exchanges before the one that it resumes from, latest first


class Link(NamedTuple):
    """A stored conversation that an arrival may be another part of."""

    row: int
    is_later: bool  # the arrival is
    by_id: bool


def links_of(source: str, source_id: str | None, said: Messages) -> Links | None:
    """None for a conversation with an id of its own. A reader may have given it a request's."""
    if source_id is not None and not _is_a_message_id(source_id, said):
        return None
    replies = [at for at, role in enumerate(said.roles) if role is Role.ASSISTANT]
    if not replies:
        return Links([], None, False, [])
    ends = [_exchange(source, said, replies[-1])]
    if response_id := said.source_ids[replies[-1]]:
        ends.append(digest(source, response_id))
    if previous := _previous_response(said.metadata[: replies[0] + 1]):
        return Links(ends, digest(source, previous), True, [])
    # Resent history has neither the time nor the id that a message has where it is first logged.
    marks = enumerate(zip(said.times, said.source_ids, strict=True))
    live = next((at for at, mark in marks if mark != (None, None)), 0)
    resent = [_exchange(source, said, at) for at in reversed(replies) if at < live]
    return Links(ends, resent[0] if resent else None, False, resent[1:])


def _is_a_message_id(source_id: str, said: Messages) -> bool:
    if source_id in said.source_ids:  # where each message has an id, it is a chance
        ids = [
            id_ for id_, role in zip(said.source_ids, said.roles, strict=True) if role in SPEAKERS
        ]
        return len(ids) == 1 or None in ids
    return any(f'"{source_id}"' in each for each in filter(None, said.metadata))


def _exchange(source: str, said: Messages, reply: int) -> int:
    """A hash of a reply, with whatever was spoken before it."""
    spoken = [*islice((at for at in range(reply, -1, -1) if said.roles[at] in SPEAKERS), 2)][::-1]
    return digest(source, [content(said.roles[at], said.texts[at]) for at in spoken])


def _previous_response(metadata: Sequence[str | None]) -> object:
    found = (json.loads(each).get(_PREVIOUS) for each in metadata if each and _PREVIOUS in each)
    return next(found, None)
