"""The schema of packs. They come from other computers, so every field is validated on reading."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, TypeVar
from uuid import UUID

import msgspec
from msgspec import Meta, Struct

from affreview.errors import ReviewError
from affreview.records import SEVERITIES, Role
from affreview.safety.rubric import Question
from affreview.teamwork.packs import PackError, contents_sealing
from affreview.teamwork.packs.contents_sealing import Direction
from affreview.workspace.codebook import tag_name
from affreview.workspace.codebook_tags import Tag
from affreview.workspace.event_types import Kind

MOST_CONVERSATIONS = 5_000
LONGEST_NAME = 200
LEAD_ONLY = frozenset({Kind.ADJUDICATION, Kind.SIGN_OFF})
"""The kinds of work that a pack never brings back."""

Alias = Annotated[str, Meta(pattern=r"\A[0-9a-f]{20}\Z")]
"""Random, in place of a key or id. Those are hashes of the text, and would confirm a guess."""
Name = Annotated[str, Meta(pattern=r"\S", max_length=LONGEST_NAME)]
Time = Annotated[datetime, Meta(tz=False)]  # in UTC


class PackedMessage(Struct):
    id: Alias
    turn: Alias | None
    role: Role
    text: str
    time: Annotated[datetime, Meta(tz=True)] | None


class PackedConversation(Struct):
    key: Alias
    label: str
    messages: Annotated[list[PackedMessage], Meta(min_length=1)]


class Pack(Struct):
    id: UUID
    reviewer: Name
    assigned_by: str
    written_at: Time
    masked: bool
    codebook: Annotated[list[Tag], Meta(min_length=1)]
    rubric: list[Question]
    conversations: Annotated[
        list[PackedConversation], Meta(min_length=1, max_length=MOST_CONVERSATIONS)
    ]

    def __post_init__(self) -> None:
        _check_tags(self.codebook)
        targets = {None, *(tag.id for tag in self.codebook if not tag.merged_into)}
        if any(tag.merged_into not in targets for tag in self.codebook):
            raise ValueError("a tag is merged into one that is not there")
        ids = [c.key for c in self.conversations]
        ids += [message.id for c in self.conversations for message in c.messages]
        if len(set(ids)) < len(ids):
            raise ValueError("an id is used twice")


class SentEvent(Struct):
    id: UUID
    supersedes: UUID | None
    origin: UUID
    reviewer: Name
    time: Time
    flags_visible: bool | None
    kind: Kind
    subject: Name
    conversation: Alias
    body: dict[str, Any] | None
    words: dict[str, Any] | None
    restores: UUID | None = None

    @property
    def chain(self) -> tuple[str, ...]:
        return self.conversation, self.kind, self.subject, self.reviewer

    def follows(self, earlier: "SentEvent | None") -> bool:
        return earlier is not None and earlier.chain == self.chain and earlier.time < self.time


class Returned(Struct):
    """All of a colleague's events so far, so that a later return holds every earlier one."""

    pack: UUID
    origin: UUID
    written_at: Time
    tags: Annotated[list[Tag], Meta(max_length=500)]  # that the colleague added
    events: list[SentEvent]

    def __post_init__(self) -> None:
        _check_tags(self.tags)
        by_id = {event.id: event for event in self.events}
        if len(by_id) < len(self.events):
            raise ValueError("two events have one id")
        for event in self.events:
            if event.kind in LEAD_ONLY:
                raise ValueError(
                    f"only the lead's workspace may hold an event of kind {event.kind}"
                )
            if not 2000 <= event.time.year < 3000:
                raise ValueError("an event has an impossible date")
            if event.supersedes and not event.follows(by_id.get(event.supersedes)):
                raise ValueError("an event replaces something other than its reviewer's own answer")
            if event.restores:
                restored = by_id.get(event.restores)
                if not (restored and event.follows(restored) and restored.body == event.body):
                    raise ValueError("an undo restores something other than an earlier answer")


def _check_tags(tags: Sequence[Tag]) -> None:
    if len({tag.id for tag in tags}) < len(tags):
        raise ValueError("two tags have one id")
    for tag in tags:
        is_named = tag.id and tag.name and tag.name == tag_name(tag.name)
        if not is_named or tag.severity not in SEVERITIES or tag.digit not in (None, *range(1, 10)):
            raise ValueError("a tag has a name, severity or key that no tag can have")


_Content = TypeVar("_Content", Pack, Returned)
_DIRECTIONS = {Pack: Direction.TO_REVIEW, Returned: Direction.RETURNED}


def sealed(content: Pack | Returned, passphrase: str) -> bytes:
    return contents_sealing.seal(
        msgspec.json.encode(content), _DIRECTIONS[type(content)], passphrase
    )


def read(path: Path, kind: type[_Content], passphrase: str) -> _Content:
    content = contents_sealing.unseal(path, _DIRECTIONS[kind], passphrase)
    with refusing(path):
        return msgspec.json.decode(content, type=kind)


@contextmanager
def refusing(path: Path) -> Iterator[None]:
    """Turn a failed check on a pack's content, such as a `ValueError`, into a `PackError`."""
    try:
        yield
    except (msgspec.DecodeError, ValueError, ReviewError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else str(error)[:200]
        raise PackError(
            f"{path.name} is malformed, so nothing was taken from it: {cause.rstrip('.')}."
        ) from None
