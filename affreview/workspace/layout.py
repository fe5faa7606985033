"""Numbering a conversation's turns, and laying it out as rows."""

import json
from collections.abc import Collection, Iterable, Sequence
from itertools import groupby

from affreview.records import SPEAKERS, Metadata, Role
from affreview.workspace.database import Row, stored_time
from affreview.workspace.identity import History, digest, trails

_PREVIEW_LENGTH = 140


def turn_numbers(roles: Iterable[Role]) -> list[int]:
    """The turn of each message. Whatever comes before the user speaks is in turn 0."""
    numbers = []
    number, answered = 0, True
    for role in roles:
        if role is Role.USER and answered:
            number += 1
        if role is not Role.SYSTEM:
            answered = role is not Role.USER
        numbers.append(number)
    return numbers


def as_json(metadata: Metadata) -> str:
    return json.dumps(metadata, ensure_ascii=False, default=str)


def lay_out(
    conversation: int, histories: Sequence[History], turn_ids: Collection[str] = ()
) -> tuple[list[Row], list[Row], int]:
    """Rows of `messages`, rows of `turns`, and the conversation's trail.

    A turn keeps the id it has in `turn_ids`, even where a message was put in ahead of it.
    """
    current = [history[-1] for history in histories]
    numbers = turn_numbers(message.role for message in current)
    hashes = trails(current)
    messages = [
        (
            conversation,
            position,
            number,
            message.id,
            message.revision,
            message is not history[-1],
            trail,
            message.role.value,
            message.text,
            stored_time(message.time),
            message.source_id,
            as_json(message.metadata) if message.metadata else None,
        )
        for position, (history, number, trail) in enumerate(
            zip(histories, numbers, hashes, strict=True), 1
        )
        for message in history
    ]

    turns = []
    time = next((message.time for message in current if message.time), None)
    for number, members in groupby(zip(numbers, histories, strict=True), lambda pair: pair[0]):
        spoken = [history for _, history in members if history[-1].role in SPEAKERS]
        if not spoken:
            continue
        anchors = [history[0].id for history in spoken]
        time = next((history[-1].time for history in spoken if history[-1].time), time)
        opener = spoken[0][-1].role
        opening = " ".join(h[-1].text[:_PREVIEW_LENGTH] for h in spoken if h[-1].role is opener)
        turns.append(
            (
                conversation,
                number,
                next((anchor for anchor in anchors if anchor in turn_ids), anchors[0]),
                digest(*(history[-1].id for history in spoken)),
                stored_time(time),
                " ".join(opening.split())[:_PREVIEW_LENGTH],
            )
        )
    return messages, turns, hashes[-1]
