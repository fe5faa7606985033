"""Packs a sample or a list of turns for reviewers, and maps the copies to the stored ones."""

from __future__ import annotations

import secrets
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, starmap
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from affreview.masking.cuts import Cut, Masked
from affreview.masking.masker import UNMASKED, Masker
from affreview.records import SEVERITIES, Conversation, Role, Span, Turn
from affreview.safety import rubric
from affreview.teamwork.packs import PackError, store
from affreview.teamwork.packs.contents import (
    LONGEST_NAME,
    MOST_CONVERSATIONS,
    Pack,
    PackedConversation,
    PackedMessage,
)
from affreview.workspace import codebook, conversations, events, masking, policies
from affreview.workspace.codebook import Codebook
from affreview.workspace.conversation_review import ConversationReview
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
    listed: list[str] = []  # the ids of the turns to review, in a pack for a list of turns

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


_Packed = tuple[PackedConversation, Anchors]


def packed(conversation: Conversation, masker: Masker, excerpt: Sequence[Turn] = ()) -> _Packed:
    """Return the packed form of a conversation, or of a run of its turns, and its anchors.

    Metadata is left out: it names people, and may hold ratings that would sway the reviewer.
    """
    masker = masker.within(conversation)
    anchors = Anchors(_alias(), conversation.key, {}, {})
    turn_of: dict[str, str] = {}
    for turn in excerpt or conversation.turns:
        anchors.turns[alias := _alias()] = turn.id, turn.digest
        turn_of |= {message.id: alias for message in turn.messages}
    messages = []
    for message in conversation.messages:
        if excerpt and (message.id not in turn_of or message.role is Role.SYSTEM):
            continue
        alias, masked = _alias(), masker.mask(message.text)
        anchors.messages[alias] = _MessageAnchor(message.id, len(message.text), masked.cuts)
        messages.append(
            PackedMessage(alias, turn_of.get(message.id), message.role, masked.text, message.time)
        )
    made = PackedConversation(anchors.alias, masker.pseudonym(conversation.label), messages)
    if 0 < len(excerpt) < len(conversation.turns):
        made.label += " (excerpt)"
        made.turns_before = max(excerpt[0].number - 1, 0)
    return made, anchors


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


@dataclass(frozen=True, slots=True)
class ListPlan:
    """Sends each reviewer the same turns, each with the turn before and the turn after it."""

    reviewers: Sequence[str]
    filter: Filter
    message: str = ""  # shown with every turn
    with_notes: bool = True  # the verdicts and findings so far
    masked: bool = True
    whole: bool = False  # send their whole conversations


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


def drafts(database: Database, plan: Plan | ListPlan) -> list[Draft]:
    reviewers = names(plan.reviewers)
    if policies.latest(database, policies.ASSIGNMENT):
        raise PackError("This workspace came from a pack. Only the lead's can give out packs.")
    masker = masking.masker(database) if plan.masked else UNMASKED
    if isinstance(plan, ListPlan):
        dealt = [_pack_list(database, plan, masker)] * len(reviewers)
    else:
        dealt = _pack_sample(database, plan, masker, len(reviewers))
    book, questions = codebook.load(database), rubric.load(database)
    if not questions.version:  # the answers need a stored version to refer to
        questions = rubric.save(database, questions.questions)
    # A team's examples tend to be lifted from its logs.
    tags = [replace(tag, example=masker.text(tag.example)) for tag in book.tags]
    # The rubric is about whole conversations, so excerpts cannot answer it.
    asked = [] if isinstance(plan, ListPlan) and not plan.whole else list(questions.questions)
    scales = {question.id: len(question.anchors) for question in asked}
    time = now()

    def draft(reviewer: str, given: Sequence[_Packed]) -> Draft:
        # A sample goes by its aliases, which are random, so that no reviewer can tell the overlap.
        share = given if isinstance(plan, ListPlan) else sorted(given, key=lambda each: each[0].key)
        id_, held = uuid.uuid4(), [conversation for conversation, _ in share]
        versions = book.version, questions.version
        return Draft(
            Pack(id_, reviewer, database.actor, time, plan.masked, tags, asked, held),
            store.GivenPack(
                id_, reviewer, time, plan.masked, *versions, scales, [c.key for c in held]
            ),
            [_assigned(anchors) for _, anchors in share],
        )

    return list(map(draft, reviewers, dealt))


def _pack_sample(
    database: Database, plan: Plan, masker: Masker, reviewers: int
) -> list[list[_Packed]]:
    """Return each reviewer's share of a random sample of conversations."""
    if not (0 < plan.conversations <= MOST_CONVERSATIONS and 0 <= plan.overlap <= 100):
        raise PackError(
            f"Assign from 1 to {MOST_CONVERSATIONS:,} conversations, with 0 to 100% overlap."
        )
    rows = store.sample(database, plan.filter, plan.conversations, plan.seed, plan.unassigned)
    if not rows:
        raise PackError("No conversation is left to assign from that choice. Widen it.")
    dealt = shares(len(rows), reviewers, plan.overlap)
    if not all(dealt):
        raise PackError("There are too few conversations for every reviewer to get one.")
    by_row = {each.row: packed(each, masker) for each in conversations.load(database, rows)}
    return [[by_row[rows[place]] for place in places] for places in dealt]


def _pack_list(database: Database, plan: ListPlan, masker: Masker) -> list[_Packed]:
    listed = store.turns_by_conversation(database, plan.filter, MOST_CONVERSATIONS + 1)
    if not listed:
        raise PackError("No turn is in that list.")
    loaded, book = conversations.load(database, list(listed)), codebook.load(database)
    parts = [
        (conversation, excerpt)
        for conversation in loaded
        for excerpt in ([()] if plan.whole else _excerpts(conversation, listed[conversation.row]))
    ]
    if len(parts) > MOST_CONVERSATIONS:
        raise PackError(
            f"A pack holds up to {MOST_CONVERSATIONS:,} conversations or excerpts. Narrow the list."
        )
    reviews = events.load_reviews(database, loaded) if plan.with_notes else {}
    [message] = masker.typed_about(loaded, plan.message.strip())
    opening = [f"{database.actor}: {message}"] if message else []

    def pack(conversation: Conversation, excerpt: Sequence[Turn]) -> _Packed:
        made, anchors = packed(conversation, masker, excerpt)
        review, within = reviews.get(conversation.key), masker.within(conversation)
        for alias, turn in zip(anchors.turns, excerpt or conversation.turns, strict=True):
            if turn.id in listed[conversation.row]:
                anchors.listed.append(turn.id)
                notes = _notes(conversation, turn, review, book, within) if review else ()
                made.listed[alias] = [*opening, *notes]
        return made, anchors

    return list(starmap(pack, parts))


def _excerpts(conversation: Conversation, listed: Collection[str]) -> list[Sequence[Turn]]:
    """Return the runs of turns that are listed, or are next to one that is."""
    numbers = [turn.number for turn in conversation.turns if turn.id in listed]
    near = {number + step for number in numbers for step in (-1, 0, 1)}
    runs = groupby(conversation.turns, lambda turn: turn.number in near)
    return [list(run) for is_near, run in runs if is_near]


def _notes(
    conversation: Conversation,
    turn: Turn,
    review: ConversationReview,
    book: Codebook,
    masker: Masker,
) -> Iterator[str]:
    """Word the verdict and the findings on a turn, for a colleague to read."""
    if (answer := review.answer(turn)) and review.verdict(turn):
        yield f"{answer.reviewer}'s verdict: {answer.verdict.replace('-', ' ')}."
    for finding in review.findings:
        is_here = finding.turn_id is None or turn in finding.turns(conversation)
        if not is_here or review.rejects(finding, conversation, book.merges):
            continue
        quotes = filter(None, (masker.quote(conversation, span) for span in finding.spans))
        what = "it" if finding.turn_id else "the conversation"
        said = [
            f"{finding.reviewer} tagged {what} {book.get(finding.tag).name} "
            f"({SEVERITIES[finding.severity]}).",
            *(f"“{quote}”" for quote in quotes),
            masker.text(finding.note),
            finding.needed and f"Needed: {masker.text(finding.needed)}",
        ]
        yield " ".join(filter(None, said))


def _assigned(anchors: Anchors) -> store.Assigned:
    turn_ids = anchors.listed or [id_ for id_, _ in anchors.turns.values()]
    return store.Assigned(anchors.key, turn_ids, msgspec.json.encode(anchors).decode())
