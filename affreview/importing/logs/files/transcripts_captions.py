"""WebVTT and SubRip captions, as a row for each cue that names its speaker."""

import html
import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from affreview.importing.logs.files.text import TextFile
from affreview.importing.logs.labels import labelled
from affreview.importing.logs.pieces import Record
from affreview.records import Notice

_TIMING = re.compile(r"\s*((?:\d+:)?\d\d:\d\d[.,]\d+) +--> ")
_VOICE = re.compile(r"<v(?:\.[\w.-]+)?[ \t]+([^<>]{1,100})>")
_TAG = re.compile(r"</?(?:[vcibu]|lang|ruby|rt)(?:[. ][^<>]*)?>|<\d[\d:.]+>")


def recognises(written: Sequence[str]) -> bool:
    is_subrip = written[0].strip().isdecimal() and any(map(_TIMING.match, written[1:2]))
    return written[0].startswith("WEBVTT") or is_subrip


def records(text: TextFile) -> Iterator[Record | Notice]:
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
