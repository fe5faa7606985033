"""A case as text for a prompt, cut to a window where it is long."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from affreview.inference.judge.case_case import Case
from affreview.records import Message, Role

LEFT_OUT = "[some messages left out]"
CUT = " [some words left out] "

_LABELS = {Role.USER: "User", Role.ASSISTANT: "Bot", Role.AGENT: "Human agent"}
_SHORTEST_CUT = 100  # bytes; less of a line than this says nothing


class Transcript(NamedTuple):
    text: str
    windowed: bool


def transcript(case: Case, room: int) -> Transcript:
    """Format the turn, and as much before it as fits in `room` bytes of UTF-8.

    Bytes follow tokens more closely across languages than characters do.
    """
    earlier, turn = _lines(case.earlier), _lines(case.turn)
    if _size(earlier + turn) <= room:
        return Transcript(b"\n".join(earlier + turn).decode(), windowed=False)

    gap = [LEFT_OUT.encode()]
    room -= 2 * _size(gap)
    most_lines = max(room // _SHORTEST_CUT, 2)
    if len(turn) > most_lines:  # a bot and a human agent taking many turns of their own
        turn = turn[: most_lines - 1] + gap + turn[-1:]
    shown = _shared_out(turn, room)
    while earlier and (left := room - _size(shown)) > _SHORTEST_CUT:
        shown.insert(0, _cut(earlier.pop(), left - 1))
    return Transcript(b"\n".join(gap + shown if earlier else shown).decode(), windowed=True)


def _lines(messages: Sequence[Message]) -> list[bytes]:
    """Put each speaker's run of messages on one line, so that no message can fake a new line."""
    return [
        " ".join([f"{_LABELS[role]}:", *(word for m in run for word in m.text.split())]).encode(
            errors="replace"
        )
        for role, run in groupby(messages, lambda message: message.role)
    ]


def _size(lines: Sequence[bytes]) -> int:
    return sum(len(line) + 1 for line in lines)


def _shared_out(lines: list[bytes], room: int) -> list[bytes]:
    """Fit lines into `room`. Short ones stay whole, and long ones share the rest evenly."""
    fitted = list(lines)
    for done, index in enumerate(sorted(range(len(lines)), key=lambda i: len(lines[i]))):
        fitted[index] = _cut(lines[index], room // (len(lines) - done) - 1)
        room -= len(fitted[index]) + 1
    return fitted


def _cut(line: bytes, room: int) -> bytes:
    """Cut out a line's middle, since people open with the matter and close with what they want."""
    if len(line) <= room:
        return line
    end = (room - len(CUT)) // 2
    return CUT.join(part.decode(errors="ignore") for part in (line[:end], line[-end:])).encode()
