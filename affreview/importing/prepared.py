"""Prepares an imported conversation for storage, without reading the workspace."""

from collections.abc import Set
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from affreview.importing.alignment import is_exact
from affreview.importing.identity import Links, Messages, as_json, content, digest, links_of
from affreview.records import LoggedConversation, Role

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


class PreparedConversation(NamedTuple):
    identity: int  # from the source's id, or else from the opening exchange
    copy: int  # a hash of all that the log says of it
    source_id: str | None
    metadata: str
    messages: Messages
    links: Links | None  # set only if it has no id that would identify it in a later import

    @classmethod
    def of(cls, source: str, logged: LoggedConversation) -> "PreparedConversation":
        said = logged.messages
        messages = Messages(
            [message.role for message in said],
            [message.text for message in said],
            [(m.time - _EPOCH) // _MICROSECOND if m.time else None for m in said],
            [message.source_id for message in said],
            [as_json(message.metadata) if message.metadata else None for message in said],
        )
        return cls.of_messages(source, logged.source_id, as_json(logged.metadata), messages)

    @classmethod
    def of_messages(
        cls, source: str, source_id: str | None, metadata: str, messages: Messages
    ) -> "PreparedConversation":
        if source_id is None:
            roles, texts, *_ = messages
            firsts = [roles.index(role) for role in (Role.USER, Role.ASSISTANT) if role in roles]
            identity = digest(source, "opening", *(content(roles[i], texts[i]) for i in firsts))
        else:
            identity = digest(source, "id", source_id)
        copy = digest(identity, metadata, messages)
        links = links_of(source, source_id, messages)
        return cls(identity, copy, source_id, metadata, messages, links)

    @property
    def size(self) -> int:
        return len(self.messages.roles)

    @property
    def link_columns(self) -> tuple[object, ...]:
        """Return the values for the last columns of its row in `copies`."""
        ends, resumes, _, history = self.links or (None, None, None, None)
        return ends, resumes, history

    @property
    def signs(self) -> Set[object]:
        """Return keys for finding related conversations that have no id.

        Two of them can be parts or copies of one conversation only if they share a key.
        """
        if not self.links:
            return set()
        *_, times, source_ids, _ = self.messages
        ends, resumes, _, history = self.links
        calls = filter(is_exact, times) if self.source_id is None else source_ids
        return {self.opening, *ends, resumes, *history, *calls} - {None}

    @property
    def opening(self) -> tuple[str, ...]:
        """Return the words of the user's first message."""
        roles, texts, *_ = self.messages
        return tuple(texts[roles.index(Role.USER)].split()) if Role.USER in roles else ()
