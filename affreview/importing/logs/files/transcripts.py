"""Reads plain-text transcripts, captions and WhatsApp exports, as a row for each message."""

import html
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, takewhile
from typing import Any

from affreview.importing.logs.files.text import TextFile
from affreview.importing.logs.labels import (
    Labels,
    labelled,
    opens_with_speaker,
    opens_with_time,
    tidied,
)
from affreview.importing.logs.pieces import MAX_PARTS, MAX_RECORD, TOO_LARGE, Record
from affreview.importing.logs.speakers import side_of
from affreview.records import Notice, Role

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


def opens_as_transcript(written: Sequence[str]) -> bool:
    """Return whether the first lines are speech, even if their commas line up like a table's."""
    lines = [labelled(tidied(line)) for line in written[:20]]
    return opens_with_speaker(written[0]) or bool(
        lines[0] and sum(map(bool, lines)) > len(lines) / 2 > 1
    )


def is_transcript_text(head: Sequence[str]) -> bool:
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


def read_transcript(text: TextFile, head: Sequence[str]) -> Iterator[Record | Notice]:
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


_TIMING = re.compile(r"\s*((?:\d+:)?\d\d:\d\d[.,]\d+) +--> ")
_VOICE = re.compile(r"<v(?:\.[\w.-]+)?[ \t]+([^<>]{1,100})>")
_TAG = re.compile(r"</?(?:[vcibu]|lang|ruby|rt)(?:[. ][^<>]*)?>|<\d[\d:.]+>")


def is_captions(written: Sequence[str]) -> bool:
    is_subrip = written[0].strip().isdecimal() and any(map(_TIMING.match, written[1:2]))
    return written[0].startswith("WEBVTT") or is_subrip


def read_captions(text: TextFile) -> Iterator[Record | Notice]:
    """Yield a row for each speaker's cue. A cue without a speaker continues the previous one."""
    open_row: Record | None = None
    for number, offset, speaker, words in _cues(text):
        if speaker:
            if open_row:
                yield open_row
            row = {"speaker": speaker, "text": words, "offset": offset}
            open_row = Record(number, row, section=1)
        elif open_row:
            open_row.value["text"] = f"{open_row.value['text']} {words}".strip()
        else:
            yield Notice(number, "The caption names no speaker.")
    if open_row:
        yield open_row


def _cues(text: TextFile) -> Iterator[tuple[int, str, str | None, str]]:
    """Yield the line, time offset, speaker and words of each voice in each cue."""
    has_voices = any(map(_VOICE.search, text.head()))
    for _, block in groupby(text.lines(), lambda pair: bool(pair[1].strip())):
        offset = None
        for number, line in block:
            if timing := _TIMING.match(line):
                offset = timing[1]
            elif offset:
                for speaker, words in _voices(line, has_voices):
                    yield number, offset, speaker, words


def _voices(line: str, has_voices: bool) -> Iterator[tuple[str | None, str]]:
    before, *rest = _VOICE.split(line)
    for speaker, marked in zip([None, *rest[::2]], [before, *rest[1::2]], strict=True):
        words = html.unescape(_TAG.sub("", marked)).strip()
        if not has_voices and (found := labelled(words)):
            yield found.speaker, found.text
        elif speaker or words:
            yield speaker and html.unescape(speaker).strip(), words


_MARKS = "\u200e\u200f\u202a\u202c\u2068\u2069"  # of writing direction, which are not seen
_WITHOUT_MARKS = str.maketrans("", "", _MARKS)
_STAMP = r"\d\d?[/.-]\d\d?[/.-]\d{2,4},?\s\d\d?[:.]\d\d(?:[:.]\d\d)?(?:\s?[AaPp]\.?\s?[Mm]\.?)?"
_OPENING = re.compile(rf"[{_MARKS}]*(?:\[({_STAMP})\]|({_STAMP})\s[-–])\s")
_SPEAKER = re.compile(r"([^:\n]{1,60}):(?:\s|$)")
_OMITTED = re.compile(
    r"\u200e(image|video|audio|sticker|GIF|document) omitted"
    r"|\u200e?<(?:Media omitted|attached: .*)>"
)
_EDITED = re.compile(r"\s*\u200e?<This message was edited>$")
_ABOUT_THE_CHAT = re.compile(r"\u200e.*(?:end-to-end encrypted|business account|secure service)")


def is_whatsapp(written: Sequence[str]) -> bool:
    """Return whether this is a WhatsApp export.

    Other programs date their lines alike, but have ids, log levels or a speaker "User".
    """
    first = _OPENING.match(written[0])
    if not first or not ("," in first[0] or first[2] or any("\u200e" in one for one in written)):
        return False
    rests = [line[found.end() :] for line in written[:200] if (found := _OPENING.match(line))]
    names = [found[1] for rest in rests if (found := _SPEAKER.match(rest))]
    is_other = any(
        name.startswith(("[", "INFO", "DEBUG")) or side_of(name) is Role.USER for name in names
    )
    return bool(names) and not is_other


def read_whatsapp(text: TextFile) -> Iterator[Record | Notice]:
    """Yield a row per message. Only a timed line starts one, so a quoted `Name:` does not."""
    record, lines = None, list[str]()
    for number, line in text.lines():
        line = tidied(line)
        if opening := _OPENING.match(line):
            if record:
                yield _finished(record, lines)
            record, lines = _opened(number, opening)
        elif record and len(lines) < MAX_PARTS:
            lines.append(line)
    if record:
        yield _finished(record, lines)


def _opened(number: int, opening: re.Match[str]) -> tuple[Record | None, list[str]]:
    """Start a message's record, or return None for WhatsApp's own notices."""
    speaker = _SPEAKER.match(opening.string, opening.end())
    if not speaker or _ABOUT_THE_CHAT.match(opening.string, speaker.end()):
        return None, []
    name = " ".join(speaker[1].translate(_WITHOUT_MARKS).lstrip("~").split())
    date, clock = (opening[1] or opening[2]).split(maxsplit=1)
    clock = re.sub(r"[.\s]", "", re.sub(r"(?<=\d)\.(?=\d)", ":", clock))
    row = {"speaker": name, "time": f"{date} {clock}"}
    return Record(number, row, section=1), [opening.string[speaker.end() :]]


def _finished(record: Record, lines: list[str]) -> Record:
    text = _EDITED.sub("", "\n".join(lines))
    text = _OMITTED.sub(lambda found: f"[{(found[1] or 'attachment').lower()}]", text)
    record.value["text"] = text.strip().strip(_MARKS)
    return record
