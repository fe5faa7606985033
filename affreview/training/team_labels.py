"""A workspace's labels, split by conversation into lessons and a held-out test."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from affreview.errors import ReviewError
from affreview.inference.reading import Exchange
from affreview.learning import labels as learning_labels
from affreview.records import Conversation
from affreview.scanning.assess import exchanges
from affreview.search import groups
from affreview.stats.classifier import FEWEST
from affreview.training.corpora import split_of
from affreview.wording import counted
from affreview.workspace import conversations
from affreview.workspace.database import Database

_MOST_OF_EACH = 10_000
_USUAL_CONVERSATIONS, _USUAL_TURNS = 200, 400


class Label(NamedTuple):
    conversation: Conversation
    position: int  # among its turns
    exchange: Exchange
    misread: bool | None
    emotions: Sequence[str] | None  # as a reviewer corrected them


@dataclass(frozen=True)
class TeamLabels:
    taught: list[Label]
    held_out: list[Label]
    usual: list[Label]  # turns drawn by chance, since the reviewed ones are mostly flagged


def gather(database: Database) -> TeamLabels:
    """A conversation's key settles its side, so no run is tested on what an earlier one saw."""
    verdicts = learning_labels.verdicts(database, _MOST_OF_EACH)
    misread = {(turn.conversation, turn.digest): said for turn, said in verdicts.items()}
    emotions, sampled = learning_labels.corrections(database), groups.sampled(database)

    def labels(rows: Sequence[int]) -> Iterator[Label]:
        for conversation in conversations.load(database, rows):
            for position, exchange in enumerate(exchanges(conversation.turns)):
                turn = conversation.turns[position]
                if exchange and turn.id not in sampled:
                    at = conversation.row, turn.digest
                    yield Label(conversation, position, exchange, misread.get(at), emotions.get(at))

    given = [
        label
        for label in labels([row for row, _ in (*misread, *emotions)])
        if label.misread is not None or label.emotions is not None
    ]
    drawn = labels(learning_labels.any_conversations(database, _USUAL_CONVERSATIONS))
    usual = [label for label in drawn if label.exchange.reply and not _is_held_out(label)]
    found = TeamLabels(
        [label for label in given if not _is_held_out(label)],
        [label for label in given if _is_held_out(label)],
        Random(0).sample(usual, min(len(usual), _USUAL_TURNS)),
    )
    _insist_on_enough(found)
    return found


def tally(labels: Sequence[Label]) -> tuple[int, int]:
    """Misreads, and fine turns."""
    said = [label.misread for label in labels]
    return said.count(True), said.count(False)


def _is_held_out(label: Label) -> bool:
    return split_of(label.conversation.key) == "dev"


def _insist_on_enough(found: TeamLabels) -> None:
    if min(*tally(found.taught), *tally(found.held_out)) < FEWEST:
        (misreads, fine), held = tally(found.taught + found.held_out), tally(found.held_out)
        raise ReviewError(
            f"There is too little to train on: {counted(misreads, 'misread')} and "
            f"{counted(fine, 'fine turn')}, of which {held[0]} and {held[1]} are held out. "
            f"The held-out fifth of conversations needs {FEWEST} of each, and so does the rest. "
            "Only verdicts on scanned turns count, and not the random sample or bulk tags."
        )
