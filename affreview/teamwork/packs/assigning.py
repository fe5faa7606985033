"""Drawing a sample of conversations, and sharing it out among reviewers."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import msgspec

from affreview.masking.masker import UNMASKED
from affreview.safety import rubric
from affreview.teamwork.packs import PackError, store
from affreview.teamwork.packs.assigning_anchors import Anchors, packed
from affreview.teamwork.packs.contents import LONGEST_NAME, MOST_CONVERSATIONS, Pack
from affreview.workspace import codebook, conversations, masking, policies
from affreview.workspace.database import Database, now
from affreview.workspace.filters import Filter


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
    given: store.Given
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
            store.Given(id_, reviewer, time, plan.masked, *versions, scales, [c.key for c in held]),
            [_assigned(anchors) for _, anchors in share],
        )

    return list(map(draft, reviewers, dealt))


def _assigned(anchors: Anchors) -> store.Assigned:
    turn_ids = [id_ for id_, _ in anchors.turns.values()]
    return store.Assigned(anchors.key, turn_ids, msgspec.json.encode(anchors).decode())
