"""Shares conversations out among reviewers, and maps a pack's copies to the stored ones."""

from __future__ import annotations

import secrets
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from affreview.masking.cuts import Cut, Masked
from affreview.masking.masker import UNMASKED, Masker
from affreview.records import Conversation, Span
from affreview.safety import rubric
from affreview.teamwork.packs import PackError, store
from affreview.teamwork.packs.contents import (
    LONGEST_NAME,
    MOST_CONVERSATIONS,
    Pack,
    PackedConversation,
    PackedMessage,
)
from affreview.workspace import codebook, conversations, masking, policies
from affreview.workspace.database import Database, now
from affreview.workspace.filters import Filter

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


@dataclass(frozen=True, slots=True)
class Plan:
    reviewers: Sequence[str]
    conversations: int = 40  # at most
    overlap: int = 50  # the percentage of them that every reviewer gets
    filter: Filter = field(default_factory=Filter)  # a conversation needs one matching turn
    unassigned: bool = False  # leave out those that are in an earlier pack
    seed: int = 0
    masked: bool = True


class Draft(NamedTuple):
    """A pack to be written, and the records that the lead's workspace keeps of it."""

    pack: Pack
    given: store.GivenPack
    assigned: list[store.Assigned]


def names(typed: Sequence[str]) -> list[str]:
    found = [" ".join(name.split()) for name in typed if name.strip()]
    if not found:
        raise PackError("Name at least one reviewer.")
    if len({name.casefold() for name in found}) < len(found):
        raise PackError("Two reviewers have the same name. Their answers would be taken for one's.")
    if max(map(len, found)) > LONGEST_NAME:
        raise PackError(f"A reviewer's name can be {LONGEST_NAME} characters long.")
    return found


def shares(size: int, reviewers: int, overlap: int) -> list[list[int]]:
    """Deal out sample positions: the overlap to every reviewer, and the rest round-robin."""
    common = -(-size * overlap // 100)
    return [[*range(common), *range(common + i, size, reviewers)] for i in range(reviewers)]


def drafts(database: Database, plan: Plan) -> list[Draft]:
    reviewers = names(plan.reviewers)
    if policies.latest(database, policies.ASSIGNMENT):
        raise PackError("This workspace came from a pack. Only the lead's can give out packs.")
    if not (0 < plan.conversations <= MOST_CONVERSATIONS and 0 <= plan.overlap <= 100):
        raise PackError(
            f"Assign from 1 to {MOST_CONVERSATIONS:,} conversations, with 0 to 100% overlap."
        )
    rows = store.sample(database, plan.filter, plan.conversations, plan.seed, plan.unassigned)
    if not rows:
        raise PackError("No conversation is left to assign from that choice. Widen it.")
    dealt = shares(len(rows), len(reviewers), plan.overlap)
    if not all(dealt):
        raise PackError("There are too few conversations for every reviewer to get one.")

    masker = masking.masker(database) if plan.masked else UNMASKED
    book, questions = codebook.load(database), rubric.load(database)
    if not questions.version:  # the answers need a stored version to refer to
        questions = rubric.save(database, questions.questions)
    # A team's examples tend to be lifted from its logs.
    tags = [replace(tag, example=masker.text(tag.example)) for tag in book.tags]
    scales = {question.id: len(question.anchors) for question in questions.questions}
    time = now()
    by_row = {each.row: packed(each, masker) for each in conversations.load(database, rows)}

    def draft(reviewer: str, places: list[int]) -> Draft:
        # In order of the aliases, which are random, so that no reviewer can tell the overlap.
        share = sorted((by_row[rows[place]] for place in places), key=lambda each: each[0].key)
        id_, held = uuid.uuid4(), [conversation for conversation, _ in share]
        asked = tags, list(questions.questions)
        versions = book.version, questions.version
        return Draft(
            Pack(id_, reviewer, database.actor, time, plan.masked, *asked, held),
            store.GivenPack(
                id_, reviewer, time, plan.masked, *versions, scales, [c.key for c in held]
            ),
            [_assigned(anchors) for _, anchors in share],
        )

    return list(map(draft, reviewers, dealt))


def _assigned(anchors: Anchors) -> store.Assigned:
    turn_ids = [id_ for id_, _ in anchors.turns.values()]
    return store.Assigned(anchors.key, turn_ids, msgspec.json.encode(anchors).decode())
