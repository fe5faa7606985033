"""Maps a stored conversation to its masked, aliased form in a pack, and review work back again."""

from __future__ import annotations

import secrets
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Struct

from affreview.masking.cuts import Cut, Masked
from affreview.masking.masker import Masker
from affreview.records import Conversation, Span
from affreview.teamwork.packs.contents import PackedConversation, PackedMessage

_DEEPEST = 8  # levels in an event's body


class _MessageAnchor(Struct, array_like=True):
    id: str
    length: int
    cuts: list[Cut]


class Anchors(Struct):
    """The alias map of a packed conversation. The lead keeps it, as turns and masking may
    change.
    """

    alias: str
    key: str
    turns: dict[str, tuple[str, int]]  # id and digest, by alias and in order
    messages: dict[str, _MessageAnchor]  # by alias

    def stored(self, value: Any, depth: int = 0) -> Any:
        """Translate the pack's ids and offsets in part of an event's body to the workspace's."""
        if depth > _DEEPEST:
            raise ValueError("an event is nested too deeply")
        if isinstance(value, Mapping):
            if set(value) == set(Span._fields):
                return self._span(
                    *msgspec.convert([value[f] for f in Span._fields], Span)
                )._asdict()
            return {name: self.stored(each, depth + 1) for name, each in value.items()}
        if isinstance(value, list):
            return [self.stored(each, depth + 1) for each in value]
        if isinstance(value, str):
            return "/".join(map(self._id, value.split("/")))
        return value

    def digest(self, turn: object) -> int:
        return self.turns[self._known(turn)][1]

    def position(self, turn: object) -> int:
        return list(self.turns).index(self._known(turn))

    def _known(self, turn: object) -> str:
        if not isinstance(turn, str) or turn not in self.turns:
            raise ValueError("an event is on a turn that was not in the pack")
        return turn

    def _id(self, alias: str) -> str:
        if alias in self.turns:
            return self.turns[alias][0]
        if alias in self.messages:
            return self.messages[alias].id
        return self.key if alias == self.alias else alias

    def _span(self, message: str, start: int, end: int) -> Span:
        if anchor := self.messages.get(message):
            masked = Masked("." * anchor.length, anchor.cuts)  # offsets need no words
            if 0 <= start < end <= len(masked.text):
                return Span(anchor.id, *masked.span_stored(start, end))
        raise ValueError("a quote is not in the pack's text")


def packed(conversation: Conversation, masker: Masker) -> tuple[PackedConversation, Anchors]:
    """Return a conversation's packed form and its anchors.

    Metadata is left out: it names people, and may hold ratings that would sway the reviewer.
    """
    masker = masker.within(conversation)
    anchors = Anchors(_alias(), conversation.key, {}, {})
    turn_of: dict[str, str] = {}
    for turn in conversation.turns:
        anchors.turns[alias := _alias()] = turn.id, turn.digest
        turn_of |= {message.id: alias for message in turn.messages}
    messages = []
    for message in conversation.messages:
        alias, masked = _alias(), masker.mask(message.text)
        anchors.messages[alias] = _MessageAnchor(message.id, len(message.text), masked.cuts)
        messages.append(
            PackedMessage(alias, turn_of.get(message.id), message.role, masked.text, message.time)
        )
    return PackedConversation(
        anchors.alias, masker.pseudonym(conversation.label), messages
    ), anchors


def _alias() -> str:
    return secrets.token_hex(10)
