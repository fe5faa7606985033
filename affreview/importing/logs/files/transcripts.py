"""Plain-text transcripts, as a row for each message."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from affreview.importing.logs.files.text import TextFile
from affreview.importing.logs.labels import (
    Labels,
    labelled,
    opens_with_speaker,
    opens_with_time,
    tidied,
)
from affreview.importing.logs.pieces import Record
from affreview.importing.logs.pieces_limits import MAX_RECORD, TOO_LARGE
from affreview.records import Notice

_RULE = re.compile(r"\s*(?:[-=*_#~]\s?){3,}$|\f")
_HEADING = re.compile(
    r"\s*(?P<word>[ \-=*#\[]*(?:conversation|session|chat|dialog(?:ue)?|transcript|ticket))"
    r"[ _]?(?:id)?"
    r"(?:\s*[:#=]+\s*(?P<named>[\w.@-]+)|\s+(?P<numbered>[\w.@-]*\d[\w.@-]*))"
    r"(?:\s*[(,|–-].{0,60})?[\s\-=*#\]:]*$",
    re.IGNORECASE,
)
_DIRECTIVE = re.compile(r"\[(?:Typing|Delay=\d+)\]")  # Chatdown's
_ATTACHMENT = re.compile(r"\[Attachment=[^\]]*\]")


def opens_as_one(written: Sequence[str]) -> bool:
    """Return whether the first lines are speech, even if their commas line up like a table's."""
    lines = [labelled(tidied(line)) for line in written[:20]]
    return opens_with_speaker(written[0]) or bool(
        lines[0] and sum(map(bool, lines)) > len(lines) / 2 > 1
    )


def recognises(head: Sequence[str]) -> bool:
    """Return whether the lines are a transcript, and not a list of settings or the like."""
    labels = Labels.of(head)
    names = [found.speaker for line in head if (found := labels.read(line))]
    return any(map(opens_with_speaker, head)) or len(names) > len(set(names)) > 1


@dataclass(slots=True)
class _Message:
    line: int
    section: int
    fields: dict[str, Any]
    lines: list[str] = field(default_factory=list)
    size: int = 0

    def add(self, line: str) -> None:
        self.size += len(line) + 1
        if self.size <= MAX_RECORD:
            self.lines.append(line)

    def finish(self) -> Record | Notice:
        if self.size > MAX_RECORD:
            return Notice(self.line, TOO_LARGE)
        while self.lines and (not self.lines[-1].strip() or _RULE.match(self.lines[-1])):
            self.lines.pop()
        text = _ATTACHMENT.sub("[attachment]", _DIRECTIVE.sub("", "\n".join(self.lines)))
        return Record(self.line, {**self.fields, "text": text.strip()}, section=self.section)


def records(text: TextFile, head: Sequence[str]) -> Iterator[Record | Notice]:
    head = list(map(tidied, head))
    labels = Labels.of(head)
    heading_word = _heading_word(head, labels)
    breaks = set() if heading_word else _breaks(head, labels)
    conversation, section, message, gap = None, 1, None, ""
    is_told = False
    for number, line in text.lines():
        line = tidied(line)
        heading = _HEADING.match(line[:200]) if heading_word else None
        if heading and heading["word"] == heading_word:
            yield from [message.finish()] if message else []
            conversation, section, message = heading["named"] or heading["numbered"], number, None
        elif found := labels.read(line):
            if message:
                yield message.finish()
                section = number if gap in breaks else section
            fields = {
                "conversation": found.session or conversation,
                "speaker": found.speaker,
                "time": found.time,
            }
            message = _Message(number, section, fields)
            message.add(found.text)
        elif message and opens_with_time(line, like=message.fields["time"] or ""):
            yield Notice(number, "The line has a time but no speaker.")
        elif message:
            message.add(line)
        elif line.strip() and not _RULE.match(line) and not is_told:
            is_told = True
            yield Notice(number, "Lines above a conversation's first speaker are left out.", False)
        gap = _gap_after(gap, line)
    if message:
        yield message.finish()
    if "blank" in breaks:
        yield Notice(None, "An empty line is read as the end of a conversation.", skipped=False)


def _gap_after(gap: str, line: str) -> str:
    if line.strip(" \t"):
        return "rule" if _RULE.match(line) else ""
    return {"": "blank", "blank": "blanks"}.get(gap, gap)


def _heading_word(head: Sequence[str], labels: Labels) -> str | None:
    """Return how the first heading starts. Lines that start otherwise are part of a reply."""
    above = takewhile(lambda line: not labels.read(line), head)
    words = [found["word"] for line in above if (found := _HEADING.match(line[:200]))]
    return words[-1] if words else None


def _breaks(head: Sequence[str], labels: Labels) -> set[str]:
    """Return the separators that divide conversations here, and not just messages or turns."""
    gaps: list[tuple[str, str]] = []  # what precedes each message, and its speaker
    gap = ""
    for line in head:
        if found := labels.read(line):
            gaps.append((gap, found.speaker))
        gap = _gap_after(gap, line)
    breaks = set()
    for mark, fewest, most in ("rule", 1, 0.5), ("blanks", 1, 0.4), ("blank", 2, 0.4):
        openers = [speaker for before, speaker in gaps[1:] if before == mark]
        opens_alike = mark == "rule" or all(speaker == gaps[0][1] for speaker in openers)
        if fewest <= len(openers) <= most * len(gaps) - 1 and opens_alike:
            breaks.add(mark)
            break
    return breaks
