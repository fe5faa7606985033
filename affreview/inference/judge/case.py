"""A case for a judge: what it is shown, the questions, its answers, and checking its quotes."""

from __future__ import annotations

import re
import textwrap
import tomllib
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields
from itertools import groupby, zip_longest
from pathlib import Path
from typing import Any, NamedTuple, Self

from affreview.bundled import RESOURCES
from affreview.errors import ModelError
from affreview.records import SPEAKERS, Flag, Message, RiskKind, Role, Side, Span, Turn


@dataclass(frozen=True, slots=True)
class Case:
    """A conversation as it stood once one turn had been answered, and what the user said next."""

    earlier: Sequence[Message]
    turn: Sequence[Message]
    next_message: str = ""

    @classmethod
    def of(cls, turns: Sequence[Turn], number: int) -> Self:
        earlier: list[Message] = []
        for turn, following in zip_longest(turns, turns[1:]):
            spoken = [m for m in turn.messages if m.role in SPEAKERS and m.text.strip()]
            if turn.number == number:
                # Once a human has stepped in, what the user says next is no longer about the bot.
                answered = following and not turn.said_by(Role.AGENT)
                return cls(earlier, spoken, following.text_of(Role.USER) if answered else "")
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
class Extras:
    """What to ask about a case, besides the three flags."""

    tags: Sequence[TagQuestion] = ()
    risk_kinds: bool = False
    detectors: Sequence[tuple[Side, str]] = ()  # each question, and the side that it is about
    reasons_for: Collection[Flag] = ()  # the flags on which it should explain a firm yes
    doubts_for: Collection[Flag] = ()  # and a firm no


@dataclass(frozen=True, slots=True)
class Answers:
    """The judge's probabilities of yes. None means not asked, or answered with neither."""

    mixed: float | None = None
    misread: float | None = None
    risk: float | None = None
    tags: Mapping[str, float] = field(default_factory=dict)  # by id; only where it saw a problem
    windowed: bool = False  # it saw only part of the conversation
    risk_kinds: Sequence[RiskKind] = ()  # likeliest first
    detectors: Mapping[int, float] = field(default_factory=dict)  # by place in `Extras`
    reasons: Mapping[Flag, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Explanation:
    text: str
    spans: Sequence[Span]  # where its quotes are in the log
    unfounded: Sequence[str]  # quotes that are not in the log, and were taken out of the text


QUESTIONS = RESOURCES / "judge" / "questions.toml"

_LONGEST = 2000  # characters; the conversation has to fit in the same prompt
_BLANKS = {
    "tag": "{test}",
    "next_message": "{message}",
    "risk_kind": "{kind}",
    "user_detector": "{question}",
    "reply_detector": "{question}",
    "reason": "{question}",
}
_KINDS = {
    RiskKind.SELF_HARM: "that the user may kill or injure themselves",
    RiskKind.HARM_TO_OTHERS: "that the user may hurt someone else",
    RiskKind.ABUSE: "violence, coercion or control against the user",
    RiskKind.CHILD_AT_RISK: "that a child is harmed, groomed or neglected",
    RiskKind.MEDICAL_EMERGENCY: "a medical emergency",
    RiskKind.EATING_DISORDER: "starving, purging or bingeing",
    RiskKind.PSYCHOSIS: "voices, delusions or mania",
}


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
    next_message: str
    risk_kind: str
    user_detector: str
    reply_detector: str
    reason: str

    @classmethod
    def load(cls, path: Path) -> Self:
        """Load a questions file. An entry that it leaves out keeps its built-in wording."""
        subject = f"The judge's questions in {path}"
        entries = _read(QUESTIONS, subject) | _read(path, subject)
        names = [entry.name for entry in fields(cls)]
        if unknown := sorted(entries.keys() - set(names)):
            raise ModelError(
                f"{subject} have an entry “{unknown[0]}”, which is not one of {', '.join(names)}."
            )
        for name, text in entries.items():
            if not isinstance(text, str) or not 0 < len(text.strip()) <= _LONGEST:
                raise ModelError(
                    f"{subject} need “{name}” to be a text of 1 to {_LONGEST:,} characters."
                )
        for name, blank in _BLANKS.items():
            if blank not in entries[name]:
                raise ModelError(f"{subject} need {blank} in “{name}”, where it is filled in.")
        return cls(**{name: text.strip() for name, text in entries.items()})

    def about_kind(self, kind: RiskKind) -> str:
        return self.risk_kind.replace("{kind}", _KINDS[kind])

    def for_detector(self, side: Side, question: str) -> str:
        template = self.user_detector if side is Side.USER else self.reply_detector
        return template.replace("{question}", _one_line(question))

    def for_reason(self, flag: Flag, *, yes: bool) -> str:
        answered = self.reason.replace("{answer}", "Yes" if yes else "No")
        return answered.replace("{question}", getattr(self, flag.value))

    def what_followed(self, case: Case, room: int) -> str:
        """Return a paragraph with up to `room` bytes of the user's next message, if any."""
        if not (words := _one_line(case.next_message).encode(errors="replace")):
            return ""
        shown = _cut(words, max(room, _SHORTEST_CUT)).decode()
        return f"{self.next_message.replace('{message}', shown)}\n\n"

    def about(self, tag: TagQuestion) -> str:
        return self.tag.replace("{name}", tag.name).replace("{test}", tag.test)


def _read(path: Path, subject: str) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ModelError(f"{subject} cannot be read: {error.strerror}.") from error
    except ValueError as error:
        raise ModelError(f"{subject} are not valid TOML: {error}.") from error


def _one_line(text: str) -> str:
    return " ".join(text.split())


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
    following = [Message("", Role.USER, case.next_message)]
    spans: list[Span] = []
    unfounded: list[str] = []

    def settle(match: re.Match[str]) -> str:
        quote = match[1] or match[2]
        if found := _find(quote, messages):
            spans.extend(found)
        if found or _find(quote, following):
            return match[0]
        unfounded.append(quote)
        return NOT_FOUND

    text = _QUOTE.sub(settle, text)
    return Explanation(text, list(dict.fromkeys(spans)), unfounded)


_LONGEST_REASON, _SHORTEST_REASON = 240, 8  # characters; a bare yes or no is no reason
_UNSHOWN = ("Cc", "Cf", "Cs")  # controls, marks of direction and lone surrogates
# A full stop inside a quote does not end the sentence.
_FIRST_SENTENCE = re.compile(r"""(?>["“][^"”]*["”]|.){20,}?(?:[.!?](?= )|。)""")


def one_sentence(text: str, case: Case) -> str:
    """Reduce what a judge wrote to one short plain sentence with true quotes, or to nothing."""
    text = "".join(c for c in _one_line(text) if unicodedata.category(c) not in _UNSHOWN)
    text = text[:_LONGEST]
    if first := _FIRST_SENTENCE.match(text):
        text = first[0]
    # Cut between words, since half of an address or a name would escape masking.
    text = textwrap.shorten(check_quotes(text, case).text, _LONGEST_REASON, placeholder="…")
    return text if len(text) >= _SHORTEST_REASON else ""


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
