"""WhatsApp's export of a chat, from Android or iOS, as a row for each message."""

import re
from collections.abc import Iterator, Sequence

from affreview.importing.logs.files.text import TextFile
from affreview.importing.logs.labels import tidied
from affreview.importing.logs.pieces import Record
from affreview.importing.logs.pieces_limits import MAX_PARTS
from affreview.importing.logs.speakers import side_of
from affreview.records import Notice, Role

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


def recognises(written: Sequence[str]) -> bool:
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


def records(text: TextFile) -> Iterator[Record | Notice]:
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
