"""What ties together the parts of a request log that names no session, from one file to the next.

A later request either resends the last exchange or gives the last response's id. So a part has
hashes of how it ends, of the ending that it resumes from, and of the exchanges resent before that.
"""

import json
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from affreview.importing.identity import Messages, content, digest
from affreview.records import SPEAKERS, Role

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
