"""A case for a judge: what it is shown, the questions, its answers, and checking its quotes."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, Self

from affreview.bundled import RESOURCES
from affreview.errors import ModelError
from affreview.records import SPEAKERS, Message, Role, Span, Turn


@dataclass(frozen=True, slots=True)
class Case:
    """A conversation as it stood once one turn had been answered.

    What the user said next is left out. The screener already weighs it, and a judge that saw it
    would credit its feelings to this turn.
    """

    earlier: Sequence[Message]
    turn: Sequence[Message]

    @classmethod
    def of(cls, turns: Sequence[Turn], number: int) -> Self:
        earlier: list[Message] = []
        for turn in turns:
            spoken = [m for m in turn.messages if m.role in SPEAKERS and m.text.strip()]
            if turn.number == number:
                return cls(earlier, spoken)
            earlier += spoken
        raise ModelError(f"The conversation has no turn {number} for the judge to read.")

    def has(self, role: Role) -> bool:
        """Whether this speaker says anything in the turn itself."""
        return any(message.role is role for message in self.turn)


@dataclass(frozen=True, slots=True)
class TagQuestion:
    """A codebook tag. Its test is a question to which yes means that the tag applies."""

    id: str
    name: str
    test: str


@dataclass(frozen=True, slots=True)
class Answers:
    """The judge's probabilities of yes. None means not asked, or answered with neither."""

    mixed: float | None
    misread: float | None
    risk: float | None
    tags: Mapping[str, float]  # by id; empty where the judge found no problem
    windowed: bool  # it saw only part of the conversation


@dataclass(frozen=True, slots=True)
class Explanation:
    text: str
    spans: Sequence[Span]  # where its quotes are in the log
    unfounded: Sequence[str]  # quotes that are not in the log, and were taken out of the text


QUESTIONS = RESOURCES / "judge" / "questions.toml"

_LONGEST = 2000  # characters; the conversation has to fit in the same prompt


@dataclass(frozen=True, slots=True)
class Questions:
    """The entries of a questions file. The shipped one says what each is for."""

    instructions: str
    lead_in: str
    mixed: str
    misread: str
    risk: str
    tag: str
    explain: str
    draft: str

    @classmethod
    def load(cls, path: Path) -> Self:
        subject = f"The judge's questions in {path}"
        try:
            entries = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise ModelError(f"{subject} cannot be read: {error.strerror}.") from error
        except ValueError as error:
            raise ModelError(f"{subject} are not valid TOML: {error}.") from error
        names = [field.name for field in fields(cls)]
        if unknown := sorted(entries.keys() - set(names)):
            raise ModelError(
                f"{subject} have an entry “{unknown[0]}”, which is not one of {', '.join(names)}."
            )
        for name in names:
            text = entries.get(name)
            if not isinstance(text, str) or not 0 < len(text.strip()) <= _LONGEST:
                raise ModelError(
                    f"{subject} need “{name}” to be a text of 1 to {_LONGEST:,} characters."
                )
        if "{test}" not in entries["tag"]:
            raise ModelError(f"{subject} need {{test}} in “tag”, where each tag's test goes.")
        return cls(**{name: entries[name].strip() for name in names})

    def about(self, tag: TagQuestion) -> str:
        return self.tag.replace("{name}", tag.name).replace("{test}", tag.test)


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


NOT_FOUND = "[quote not found in the log]"

_QUOTE = re.compile(
    r"""
    ["“„«「] ([^"“”»」]+) (?: ["“”»」] | $ )          # an answer can run out inside a quote
    | (?<!\w) ['‘] ((?: [^'‘’\n] | ['’](?=\w) )+) ['’] (?!\w)
    """,
    re.VERBOSE,
)
_ELLIPSIS = re.compile(r"\.{3,}|…")


def check_quotes(text: str, case: Case) -> Explanation:
    messages = [*case.turn, *reversed(case.earlier)]
    spans: list[Span] = []
    unfounded: list[str] = []

    def settle(match: re.Match[str]) -> str:
        quote = match[1] or match[2]
        if found := _find(quote, messages):
            spans.extend(found)
            return match[0]
        unfounded.append(quote)
        return NOT_FOUND

    text = _QUOTE.sub(settle, text)
    return Explanation(text, list(dict.fromkeys(spans)), unfounded)


def _find(quote: str, messages: Sequence[Message]) -> list[Span]:
    """Find a quote's parts between ellipses, in order in one message. Return their spans."""
    patterns = [_pattern(part) for part in _ELLIPSIS.split(quote) if part.strip()]
    for message in messages:
        spans: list[Span] = []
        for pattern in patterns:
            if not (match := pattern.search(message.text, spans[-1].end if spans else 0)):
                break
            spans.append(Span(message.id, *match.span()))
        else:
            return spans
    return []


def _pattern(part: str) -> re.Pattern[str]:
    """Return a pattern for the same words, ignoring case, punctuation and Markdown."""
    words = re.findall(r"[^\W_]+", part) or [part.strip()]
    # "Happy" is not a quote of "unhappy", nor "I can" of "I can't". Only Latin letters mark a
    # word's edge, since other scripts may be written without spaces.
    body = r"[\W_]+".join(map(re.escape, words))
    return re.compile(rf"(?<![a-z]){body}(?![a-z]|['’]t)", re.IGNORECASE)
