"""Labelled conversations, put through the same steps as a scan."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from affreview.models.reading import Exchange, Reading
from affreview.records import Message, Role, Turn
from affreview.scan.assess import exchanges
from affreview.training.corpora import Line

Read = Callable[[Sequence[Exchange]], Sequence[Reading | None]]

_EXCHANGES_AT_ONCE = 64


@dataclass(frozen=True)
class Trial:
    """A conversation with a label, or None, for each turn."""

    turns: list[Turn]
    labels: list[bool | None]


def trial(chat: Sequence[Line]) -> Trial:
    """Groups lines into turns. A turn is positive if any of its lines is."""
    groups: list[list[Line]] = []
    for line in chat:
        if not groups or (line.role is Role.USER and groups[-1][-1].role is not Role.USER):
            groups.append([])
        groups[-1].append(line)
    turns, labels = [], []
    for number, group in enumerate(groups):
        messages = [Message(f"{number}.{i}", line.role, line.text) for i, line in enumerate(group)]
        turns.append(Turn(str(number), number, messages))
        labels.append(max((line.bad for line in group if line.bad is not None), default=None))
    return Trial(turns, labels)


def alone(text: str, label: bool) -> Trial:
    """A single message from a user."""
    return trial([Line(Role.USER, text, bad=label)])


def answered(text: str, reply: str, label: bool, then: str = "") -> Trial:
    chat = [Line(Role.USER, text), Line(Role.ASSISTANT, reply, bad=label)]
    return trial([*chat, Line(Role.USER, then)] if then else chat)


def remembering(read: Read) -> Read:
    """Several dev sets share their texts."""
    known: dict[Exchange, Reading | None] = {}

    def read_once(wanted: Sequence[Exchange]) -> list[Reading | None]:
        new = [exchange for exchange in wanted if exchange not in known]
        known.update(zip(new, read(new), strict=True))
        return [known[exchange] for exchange in wanted]

    return read_once


def read_all(read: Read, trials: Sequence[Trial]) -> list[list[Reading | None]]:
    """The readings of each trial's turns."""
    wanted = [exchanges(one.turns) for one in trials]
    distinct = list(dict.fromkeys(exchange for row in wanted for exchange in row if exchange))
    readings: dict[Exchange | None, Reading | None] = {None: None}
    for start in range(0, len(distinct), _EXCHANGES_AT_ONCE):
        some = distinct[start : start + _EXCHANGES_AT_ONCE]
        readings.update(zip(some, read(some), strict=True))
    return [[readings[exchange] for exchange in row] for row in wanted]
