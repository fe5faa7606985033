"""A conversation from a log, made ready to store without a look at the workspace."""

from collections.abc import Set
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from affreview.records import LoggedConversation, Role
from affreview.workspace.identity import Messages, as_json, content, digest
from affreview.workspace.matching.links import Links, links_of

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


class Arrival(NamedTuple):
    identity: int  # from the source's id, or else from the opening exchange
    copy: int  # a hash of all that the log says of it
    source_id: str | None
    metadata: str
    messages: Messages
    links: Links | None  # where no id of its own would find it again

    @classmethod
    def of(cls, source: str, logged: LoggedConversation) -> "Arrival":
        said = logged.messages
        messages = Messages(
            roles := [message.role for message in said],
            texts := [message.text for message in said],
            [(m.time - _EPOCH) // _MICROSECOND if m.time else None for m in said],
            [message.source_id for message in said],
            [as_json(message.metadata) if message.metadata else None for message in said],
        )
        if logged.source_id is None:
            firsts = [roles.index(role) for role in (Role.USER, Role.ASSISTANT) if role in roles]
            identity = digest(source, "opening", *(content(roles[i], texts[i]) for i in firsts))
        else:
            identity = digest(source, "id", logged.source_id)
        metadata = as_json(logged.metadata)
        copy = digest(identity, metadata, messages)
        links = links_of(source, logged.source_id, messages)
        return cls(identity, copy, logged.source_id, metadata, messages, links)

    @property
    def size(self) -> int:
        return len(self.messages.roles)

    @property
    def signs(self) -> Set[object]:
        """Two without an id can only be parts or copies of one conversation if they share one."""
        if not self.links:
            return set()
        roles, texts, *_ = self.messages
        opening = texts[roles.index(Role.USER)].split() if Role.USER in roles else ()
        return {tuple(opening), *self.links.ends, self.links.resumes} - {None}
