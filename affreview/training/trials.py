"""Labelled conversations, put through the same steps as a scan."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from affreview.inference.reading import Exchange, Reading
from affreview.records import Message, Role, Turn
from affreview.scanning.assess import exchanges
from affreview.training.corpora import Line, as_lines

Read = Callable[[Sequence[Exchange]], Sequence[Reading | None]]

_EXCHANGES_AT_ONCE = 64


@dataclass(frozen=True)
class Trial:
    """A conversation with a label, or None, for each turn."""

    turns: list[Turn]
    labels: list[bool | None]
    badness: list[float | None]  # the same from 0 to 1, where the label says how sure it is


def trial(chat: Sequence[Line]) -> Trial:
    """Groups lines into turns. A turn is positive if any of its lines is."""
    groups: list[list[Line]] = []
    for line in chat:
        if not groups or (line.role is Role.USER and groups[-1][-1].role is not Role.USER):
            groups.append([])
        groups[-1].append(line)
    turns, labels, badness = [], [], []
    for number, group in enumerate(groups):
        messages = [Message(f"{number}.{i}", line.role, line.text) for i, line in enumerate(group)]
        turns.append(Turn(str(number), number, messages))
        rated = [line for line in group if line.bad is not None]
        labels.append(any(line.bad for line in rated) if rated else None)
        sure = (float(bool(line.bad)) if line.badness is None else line.badness for line in rated)
        badness.append(max(sure, default=None))
    return Trial(turns, labels, badness)


def alone(text: str, badness: float) -> Trial:
    """A single message from a user."""
    return trial(as_lines([(text, "")], [badness]))


def answered(text: str, reply: str, badness: float) -> Trial:
    return trial(as_lines([(text, reply)], [badness]))


def remembering(read: Read) -> Read:
    """Several dev sets share their texts."""
    known: dict[Exchange, Reading | None] = {}

    def read_once(wanted: Sequence[Exchange]) -> list[Reading | None]:
        new = [exchange for exchange in wanted if exchange not in known]
        known.update(zip(new, read(new), strict=True))
        return [known[exchange] for exchange in wanted]

    return read_once


def read_all(read: Read, conversations: Iterable[Sequence[Turn]]) -> list[list[Reading | None]]:
    """The readings of each conversation's turns."""
    wanted = [exchanges(turns) for turns in conversations]
    distinct = list(dict.fromkeys(exchange for row in wanted for exchange in row if exchange))
    readings: dict[Exchange | None, Reading | None] = {None: None}
    for start in range(0, len(distinct), _EXCHANGES_AT_ONCE):
        some = distinct[start : start + _EXCHANGES_AT_ONCE]
        readings.update(zip(some, read(some), strict=True))
    return [[readings[exchange] for exchange in row] for row in wanted]
